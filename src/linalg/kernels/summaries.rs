//! Sums, ranges and checksums.

use crate::Block;
use crate::hash::{GOLDEN, mix};
use crate::simd::{Simd, SimdExt, arch, with_simd};

/// The sum of a padded column or field.
#[with_simd(sum = arch())]
#[inline(always)]
pub fn sum_with<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut total = simd.splat(0.0);
    for at in simd.steps(values.len()) {
        total += simd.load(values, at);
    }
    total.sum()
}

/// The smallest and the largest of `values`.
#[with_simd(range = arch())]
#[inline(always)]
pub fn range_with<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
    let (vectors, tail) = S::as_simd_f64s(values);
    let (mut low, mut high) = (simd.splat(f64::INFINITY), simd.splat(f64::NEG_INFINITY));
    for &vector in vectors {
        (low, high) = (low.min(simd.wrap(vector)), high.max(simd.wrap(vector)));
    }
    tail.iter().fold((low.smallest(), high.largest()), |(low, high), &x| (low.min(x), high.max(x)))
}

/// As [`range`], or `None` if any value is not finite.
#[with_simd(finite_range = arch())]
#[inline(always)]
pub fn finite_range_with<S: Simd>(simd: S, values: &[f64]) -> Option<(f64, f64)> {
    let largest = values.iter().fold(0, |largest, value| largest.max(value.to_bits() << 1));
    (largest < f64::INFINITY.to_bits() << 1).then_some(range_with(simd, values))
}

/// A checksum of the columns and the first `fields` fields, or `None` if any value is not finite.
///
/// It changes with any one value, and with the order of the rows.
#[with_simd(checksum = arch())]
#[inline(always)]
pub fn checksum_with<S: Simd>(_simd: S, block: &Block, fields: usize) -> Option<u64> {
    const RUN: usize = crate::block::PADDING;
    let (mut sums, mut largest) = ([0u64; RUN], [0u64; RUN]);
    let mut pacer = block.upcoming.paced(0..1, fields + block.width());
    for index in 0..fields + block.width() {
        pacer.step();
        let values = if index < fields { block.field(index) } else { block.column(index - fields) };
        for run in values.as_chunks::<RUN>().0 {
            for lane in 0..RUN {
                let bits = run[lane].to_bits();
                sums[lane] = (sums[lane].rotate_left(23) ^ bits).wrapping_mul(GOLDEN);
                largest[lane] = largest[lane].max(bits << 1);
            }
        }
    }
    let (mut sum, mut top) = (0u64, 0);
    for lane in 0..RUN {
        sum = sum.wrapping_add(mix(sums[lane].wrapping_add(lane as u64)));
        top = top.max(largest[lane]);
    }
    (top < f64::INFINITY.to_bits() << 1).then_some(sum)
}
