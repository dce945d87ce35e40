//! The constants that steer the interior points. None changes an answer: the simplex finishes.

use crate::band::grow::Growing;

// Frisch-Newton.
/// Runs take 4 to 20 iterations. After this many the simplex does better.
pub(super) const MAX_ITERATIONS: usize = 60;
/// Residuals looked at to choose the first softness.
pub(super) const PROBE: usize = 64;
/// The softness falls by this factor an iteration, unless the last step was shorter than `STUCK`.
pub(super) const HARDENING: f64 = 0.25;
pub(super) const STUCK: f64 = 0.2;
/// Tied rows stay undecided down to the dither. So while an iteration leaves more than `TIED` of
/// the undecided rows, the factor on the softness is squared, down to `FASTEST_HARDENING`.
pub(super) const TIED: f64 = 0.65;
pub(super) const FASTEST_HARDENING: f64 = 3e-3;
/// The last step may promise a decrease of `CENTRED * softness * undecided weight`.
pub(super) const CENTRED: f64 = 10.0;
/// A line search ends when `|slope| <= FLAT_ENOUGH * first slope`, or after `MAX_TRIALS`.
pub(super) const FLAT_ENOUGH: f64 = 0.4;
pub(super) const MAX_TRIALS: usize = 40;
/// The share of its way to a bound that a dual may go in one step.
pub(super) const CAUTION: f64 = 0.95;
/// A dual that is pressed against a bound keeps this share of the slope it would have on the path.
pub(super) const LEAST_SLOPE: f64 = 0.01;
/// Of a larger residual only the sign matters, and its square could overflow.
pub(super) const WILD: f64 = 1e100;

/// Residuals are computed afresh once the rounding of the steps is this share of the softness.
pub(super) const FRESH: f64 = 1e-3;

// Wide fits.
/// A fit is wide from `WIDE_COLUMNS`, on up to `WIDE_ROWS * columns^3` rows. The pivots that are saved
/// grow as the cube of the columns, and the further iterations read every row.
pub(crate) const WIDE_COLUMNS: usize = 64;
pub(super) const WIDE_ROWS: f64 = 0.008;
/// With pinned rows, locating the very basis takes more iterations. It pays from this many columns,
/// and if the pinned rows are few, only on `1 / PINNED_ROW_COST` of the rows.
pub const WIDE: usize = 96;
pub(super) const PINNED_ROW_COST: usize = 16;
/// At first, a row is in the preconditioner if the odds of its leverage are above this.
pub(super) const SIGNIFICANT: f64 = 0.3;
/// That limit falls by the factor `WIDENING` whenever a solution takes more than `SLOW_STEPS`.
pub(super) const SLOW_STEPS: usize = 3;
pub(super) const WIDENING: f64 = 0.15;
/// The leverages need only be rough: up to this share of their sum, or for so many rounds.
pub(super) const LEVERAGE_SHARE: f64 = 0.97;
pub(super) const LEVERAGE_ROUNDS: usize = 30;
/// Conjugate gradients end when this share of the decrement is missing, usually after a step or two.
pub(super) const NEWTON_ACCURACY: f64 = 0.01;
/// Mehrotra's method needs more, as it has no line search to catch a poor direction.
pub(super) const MEHROTRA_ACCURACY: f64 = 5e-4;
/// A solution fails after `CONJUGATE_STEPS`. After `FAILURES` of those, single precision is at its limit.
pub(super) const CONJUGATE_STEPS: usize = 12;
pub(super) const FAILURES: usize = 6;
/// A basis is located down to `DOUBTFUL_A_COLUMN * columns + LEAST_DOUBTFUL` rows in doubt.
/// Another iteration would cost more than the pivots that it saves.
pub(super) const DOUBTFUL_A_COLUMN: f64 = 0.03;
pub(super) const LEAST_DOUBTFUL: f64 = 8.0;
/// The simplex then gets the rows whose leverage is above `HOLDING`, and the nearest
/// `SPARE_A_COLUMN * columns + LEAST_UNDECIDED` others.
pub(super) const HOLDING: f64 = 0.003;
pub(super) const SPARE_A_COLUMN: f64 = 0.3;

// Mehrotra's method.
/// Runs take 8 to 60 iterations. One that is cut short leaves more for the simplex to do.
pub(super) const MEHROTRA_ITERATIONS: usize = 150;
/// The share of the way to the nearest bound that a step goes.
pub(super) const MEHROTRA_CAUTION: f64 = 0.995;

// Steps with pinned rows.
/// The share of the mean curvature that a direction has at least, though X be flat along it.
pub(super) const RIDGE: f64 = 1e-8;
/// A row this many of the longest steps away is out of reach, and is taken to be no further.
pub(super) const OUT_OF_REACH: f64 = 1e4;
/// A step is solved until its duals are off by about `sqrt(ACCURACY)` times the weight of a row.
pub(super) const ACCURACY: f64 = 0.1;
/// A basis is located down to a mean product of `BASIS_ACCURACY * row weight * dither`.
pub(super) const BASIS_ACCURACY: f64 = 1e-2;

// The crossover.
/// The interior point stops at `UNDECIDED_A_COLUMN * columns + LEAST_UNDECIDED` undecided rows.
/// Another iteration would cost more than the pivots that it saves.
pub(super) const UNDECIDED_A_COLUMN: f64 = 1.4;
pub(super) const LEAST_UNDECIDED: f64 = 30.0;
/// The simplex gets this many rows for each of those, which is nearly always enough.
pub(super) const SET_PER_UNDECIDED: f64 = 3.0;
/// A working set that proves too small grows fast, since the simplex on it is cheap.
pub(super) const CROSSOVER_BAND: Growing =
    Growing { share: 0.0, growth: 4.0, widest: 0.5, repairs: 4 };
