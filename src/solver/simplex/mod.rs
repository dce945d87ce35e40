//! The Barrodale-Roberts simplex, without a tableau. Every fit ends here.
//!
//! Pivots run in whitened coordinates on residuals that are updated in place. Their result is then
//! recomputed and checked on the rows as given. If rounding has misled them, they go on from the
//! fresh residuals, with the basis they have: each such round gains a double's worth of digits.

mod crash;
mod drifting;
mod edges;
mod interpolate;
mod line_search;
pub mod parametric;
mod pivot;
mod pricing;
mod resumed;
mod settle;
mod sliding;
mod solve;
mod state;
mod tuning;
mod whiten;

pub use resumed::Resumed;
pub use sliding::Surroundings;
pub use solve::solve;
pub(crate) use solve::solve_near;
