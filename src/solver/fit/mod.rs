//! A dense fit: the choice of a method, the levels, and the proof that each is optimal.

mod duals;
mod fitted_rows;
pub mod levels;
mod merged;
pub mod method;
pub(crate) mod proof;
pub mod solve;
