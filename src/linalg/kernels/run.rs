//! A run of vectors that a kernel works on together.

use crate::simd::{Lanes, Simd, SimdExt};

/// Independent sums kept in flight, to hide the latency of a multiply-add.
pub const UNROLL: usize = 4;

/// Loads `UNROLL` vectors in a row, starting at `values[at]`.
#[inline(always)]
pub(super) fn load_run<S: Simd>(simd: S, values: &[f64], at: usize) -> [Lanes<S>; UNROLL] {
    let run = &values[at..at + UNROLL * S::F64_LANES];
    let mut vectors = [simd.splat(0.0); UNROLL];
    for (k, vector) in vectors.iter_mut().enumerate() {
        *vector = simd.load(run, k * S::F64_LANES);
    }
    vectors
}

#[inline(always)]
pub(super) fn store_run<S: Simd>(vectors: [Lanes<S>; UNROLL], values: &mut [f64], at: usize) {
    let run = &mut values[at..at + UNROLL * S::F64_LANES];
    for (k, vector) in vectors.into_iter().enumerate() {
        vector.store(run, k * S::F64_LANES);
    }
}
