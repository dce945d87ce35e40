//! Products of a [`Block`] with vectors and small matrices.
//!
//! A row's result never depends on where in which block the row lies. Vectors with one entry a row
//! are at least as long as the padded block.

// Tiles of registers are indexed by counters, which is what the compiler unrolls.
#![allow(clippy::needless_range_loop)]

mod gram;
mod products;
mod run;
mod summaries;
mod transform;

pub use gram::*;
pub use products::*;
pub use run::UNROLL;
pub use summaries::*;
pub use transform::*;
