//! What the models take for rounding. The solver's own are in [`taufit_solver::tolerances`].

// The process.
/// Levels closer than this are the same level.
pub const RESOLUTION: f64 = 1e-13;
/// Two planes meet a row alike within this share of its terms, which is less than the solver's `NOISE`.
pub(crate) const ALIKE: f64 = 256.0 * f64::EPSILON;
/// The share of a ball's radius that is used. The rest covers the rounding of the distances.
pub(crate) const TRUSTED_RADIUS: f64 = 0.999;
/// An edge may have no end this close to the level 1, where every high enough plane is optimal.
pub(crate) const TOP: f64 = 1e-6;
/// Levels this close are one level when the steps at a level are counted.
pub(crate) const SAME_LEVEL: f64 = 1e-11;

// Rank scores.
/// A basis dual is clearly past its bound by `PAST_INTERVAL * its interval + PAST_SUM * the sum of all
/// duals`. That is several times what the simplex takes for flat.
pub(crate) const PAST_INTERVAL: f64 = 1e-7;
pub(crate) const PAST_SUM: f64 = 64.0 * f64::EPSILON;
/// Decimals that tie on paper miss by a few roundings: far less than this share of the response's spread.
pub(crate) const DECIMAL_TIE: f64 = 1e-12;
/// A gap between two fitted quantiles is none below this share of the mean gap.
pub(crate) const NO_GAP: f64 = 1e-8;
/// A row without a gap keeps this share of the typical density, so that `H` has an inverse.
pub(crate) const LEAST_DENSITY: f64 = 1e-10;
/// The nearest point is found when its squared distance is known to this share, or this much if small.
pub(crate) const DISTANCE_KNOWN: f64 = 1e-11;
/// Responses of size 1 are rounded to multiples of this, so that those which tie on paper do tie.
pub(crate) const RESPONSE_GRID: f64 = 1.0 / (1u64 << 40) as f64;

// Non-crossing levels.
/// A pivot below this share of its diagonal entry is rounding, and its unknown is left alone.
pub(crate) const LOST_PIVOT: f64 = 1e-15;
/// Levels touch if a multiplier between them is this share of a row's weight.
pub(crate) const LEAST_FORCE: f64 = 1e-4;
/// A term below this share of a level's fitted values is what refinement leaves of a zero.
pub(crate) const LEFT_OF_ZERO: f64 = 1e-24;

// Censored fits.
/// An interval shorter than this, for each unit of weight, is a point.
pub(crate) const POINT: f64 = 1e-13;
/// Along a unit edge, a slope or a row's rate below this is rounding.
pub(crate) const FLAT_EDGE: f64 = 1e-10;
/// A valley must be lower by this many typical residuals a row, to be more than rounding.
pub(crate) const DEEPER: f64 = 1e-11;
/// A row that moves less than this along every free edge depends on those in the basis.
pub(crate) const INDEPENDENT: f64 = 1e-6;
/// A fitted value that moves less than this along an edge stays where it is but for rounding.
pub(crate) const STILL: f64 = 1e-10;
/// A loss must fall by this share to count as lower.
pub(crate) const GAIN: f64 = 1e-13;
/// The logit stops once a step promises less than this of the mean log likelihood.
pub(crate) const LOGIT_SETTLED: f64 = 1e-13;
/// A chance that is within this of what the level allows is not below it.
pub(crate) const EQUAL_CHANCE: f64 = 1e-6;
/// Scores within this share of each other are tied, and stay or go together.
pub(crate) const TIED_SCORES: f64 = 1e-7;
/// Residuals are rounded to this share of their typical size, so that ties survive any units.
pub(crate) const RESIDUAL_GRID: f64 = 1.0 / (1u64 << 30) as f64;

// Splines.
/// A residual below this share of its terms is rounding, and leaves the row on the side it had.
pub(crate) const SPLINE_TIE: f64 = 1e-14;
/// A knot this close to the chord of its neighbours, for the size of their values, is no bend.
pub(crate) const STRAIGHT: f64 = 1e-14;
/// A step ends when all but this share of its gain is used, so that rounding cannot carry it on to
/// a row that barely moves.
pub(crate) const UNUSED_GAIN: f64 = 1e-10;
/// A dual is out of its interval when it is so by this share of the terms that make it.
pub(crate) const DUAL_OUTSIDE: f64 = 2e-12;
/// A residual, a bend or a rise below this share of its terms and a typical response is zero.
pub(crate) const PRIMAL_PROOF: f64 = 1e-12;
/// The dual's equations and intervals hold to this share of the sum of its sizes.
pub(crate) const DUAL_PROOF: f64 = 1e-9;
/// An x below this share of the largest is zero, so that products of gaps cannot underflow.
pub(crate) const NEGLIGIBLE_X: f64 = 1e-100;
/// Scores closer than this, for a unit of weight, are equal, and the smoother curve wins.
pub(crate) const SAME_SCORE: f64 = 1e-11;

// Forests and sample quantiles.
/// A split's gain must be this many times the best so far, so that rounding never chooses between equals.
pub(crate) const CLEARLY_MORE: f64 = 1.0 + 1e-9;
/// Gains below this are rounding.
pub(crate) const NO_GAIN: f64 = 1e-20;
/// A mass this close to a level's, as a share of it, has reached it: 0.1 + 0.2 must reach 0.3.
pub(crate) const MASS_REACHED: f64 = 1e-13;
/// A cumulative weight this close to `tau W`, as a share of `tau (1 - tau) W`, has reached it. The
/// simplex calls the same slope flat, so an intercept-only fit picks the same value.
pub(crate) const WEIGHT_REACHED: f64 = 16.0 * f64::EPSILON;
