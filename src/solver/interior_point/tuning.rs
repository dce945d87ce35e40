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
