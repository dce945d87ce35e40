//! Products of a [`Block`] with vectors and small matrices.
//!
//! A row's result never depends on where in which block the row lies. Vectors with one entry a row
//! are at least as long as the padded block.

// Tiles of registers are indexed by counters, which is what the compiler unrolls.
#![allow(clippy::needless_range_loop)]

mod gram;
mod products;
mod summaries;
mod transform;

pub use gram::*;
pub use products::*;
pub use summaries::*;
pub use transform::*;

use crate::simd::{Lanes, Simd, SimdExt};

/// Independent sums kept in flight, to hide the latency of a multiply-add.
pub const UNROLL: usize = 4;

/// Loads `UNROLL` vectors in a row, starting at `values[at]`.
#[inline(always)]
fn load_run<S: Simd>(simd: S, values: &[f64], at: usize) -> [Lanes<S>; UNROLL] {
    let run = &values[at..at + UNROLL * S::F64_LANES];
    let mut vectors = [simd.splat(0.0); UNROLL];
    for (k, vector) in vectors.iter_mut().enumerate() {
        *vector = simd.load(run, k * S::F64_LANES);
    }
    vectors
}

#[inline(always)]
fn store_run<S: Simd>(vectors: [Lanes<S>; UNROLL], values: &mut [f64], at: usize) {
    let run = &mut values[at..at + UNROLL * S::F64_LANES];
    for (k, vector) in vectors.into_iter().enumerate() {
        vector.store(run, k * S::F64_LANES);
    }
}
