//! What the dense solver takes for rounding. These decide what counts as proved, where the
//! constants of each `tuning` module only change the time.

// Residuals.
/// A residual counts as zero within this share of `|y| + |x|'|b|`. The simplex is stricter on its
/// own rows, which leaves room for the tied rows that it never sees.
pub const ZERO: f64 = 32.0 * f64::EPSILON;
/// Any residual below this is zero. The frame keeps real ones far above it, and the simplex uses
/// the range below it for infinitesimals.
pub(crate) const NEGLIGIBLE: f64 = 1e-150;
/// The pivots treat a residual as a tie within this share of `|y| + |x|'|b|`.
pub(crate) const TIE: f64 = 4.0 * f64::EPSILON;
/// Rows that are tied in decimal are only nearly tied in binary, and planes through some of them
/// differ by a few hundred roundings: by less than this share.
pub const NOISE: f64 = 1024.0 * f64::EPSILON;
/// Residuals that were updated in place are zero within this many times their likely error.
pub(crate) const GLIDING_TIE: f64 = 64.0;
/// They are computed afresh once that error is this share of the dither, which is far below the
/// usual gap between two of them.
pub(crate) const STALE: f64 = 1e-5;
/// The least dither, as a share of the fitted values: a thousand roundings, so that it is not lost.
pub(crate) const LEAST_DITHER: f64 = 1024.0 * f64::EPSILON;

// Collinear columns.
/// A column is aliased when what the earlier ones leave of it is this small a share of the terms
/// that cancelled. Data printed with twelve digits is still seen to be collinear.
pub const ALIASED: f64 = 1e-11;
/// A column is also aliased when this share of it is left, as in R's `lm`, if that looks like the
/// rounding of data that was printed or stored in single precision.
pub(crate) const ROUNDED: f64 = 1e-7;
/// Data that shows no rounding is trusted further: to this share of the largest term that cancels.
/// Beyond it, a coefficient would lose over half of a double's digits.
pub(crate) const UNROUNDED: f64 = 1e-8;
/// Each power of a year or a time keeps a smaller share than the one before, but no less than its
/// square. Rounding sets in abruptly: it keeps under this fraction of that square.
pub(crate) const ABRUPT: f64 = 1e-3;
/// An earlier column takes part in a cancellation if its term is this share of the column.
pub(crate) const INVOLVED: f64 = 1e-3;
/// Data is rounded with its offset, and a sample decides whether a modest one is taken away. So an
/// offset counts in the size of such a column up to this many times what centring leaves.
pub(crate) const MODEST_OFFSET: f64 = 100.0;
/// Centring is exact, so of the offset that it removed only this share counts as such a term.
pub(crate) const OFFSET_SHARE: f64 = 1e-3;
/// A round trusts a remainder down to this share of its terms: its square then has five digits.
pub(crate) const RESOLVED: f64 = 1e-5;

// Bands.
/// The share of the clearance that is relied on. The rest covers rounding.
pub const TRUSTED: f64 = 0.99;
/// A row moves along a rival direction, whose terms add up to 1, if it does by this much.
pub(crate) const RIVAL_MOVES: f64 = 1e-11;
/// The objective falls for ever along a ray if its slope is beyond this share of its terms.
pub(crate) const FALLING: f64 = 1e-10;

// The slopes and duals of the simplex.
/// The rounding error of a slope along a unit edge, as a share of the duals summed to form it.
pub(crate) const FLAT: f64 = 8.0 * f64::EPSILON;
/// Along an edge without end, this many times the relative error of a row counts as that too.
pub(crate) const FORGIVEN: f64 = 64.0;
/// No optimum is claimed once that error is this share of the heaviest row's weight.
pub(crate) const BLIND: f64 = 0.01;
/// A basis dual that is outside its interval by this many flat slopes is not simply cut back.
pub(crate) const OVERSHOOT: f64 = 64.0;
/// Updates that have left this many flat slopes in `Z'd + c` have spoilt the inverse too.
pub(crate) const DRIFTED: f64 = 1e4;
/// A unit edge that moves less than this along a preferred direction does not move along it.
pub(crate) const INDIFFERENT: f64 = 1e-9;

// The edges and bases of the simplex.
/// A row whose rate is below this share of its length is parallel to the edge but for rounding.
pub(crate) const PARALLEL: f64 = 1e-14;
/// The same for a tied row. Those come first on an edge, so a false rate would be pivoted on.
pub(crate) const PARALLEL_TIE: f64 = 1e-9;
/// A flat edge among limits may have no end, and would then stop at a row whose rate is rounding.
/// So a row counts as parallel to it up to this share of its length.
pub(crate) const PARALLEL_TO_FLAT: f64 = 1e-10;
/// Among limits, an edge has levelled out when only this share of its descent is left.
pub(crate) const LEVEL_ENOUGH: f64 = 1e-8;
/// A likely row joins the first basis if at least this share of it is independent of those before it.
pub(crate) const INDEPENDENT: f64 = 1e-6;
/// A coefficient that is this small beside the last correction is that correction's own error.
/// Setting it to zero makes true zeros exact; a small true value returns with the next one.
pub(crate) const CORRECTION_ERROR: f64 = 1e-9;
/// The most that plain arithmetic may magnify rounding by. Few designs go beyond, and pay for it.
pub(crate) const MAGNIFICATION: f64 = 1e5;
/// Edges that shrink by this factor in one pivot keep too much of their former rounding error.
pub(crate) const SHRINKAGE: f64 = 100.0;
/// An edge this long leaves as many roundings in each update of the duals, so they are refined.
pub(crate) const LONG_EDGE: f64 = 1e4;
