//! Sums, ranges and checksums.

use crate::hash::{GOLDEN, mix};
use crate::simd::{Simd, SimdExt, arch, with_simd};
use crate::{BLOCK_ROWS, Block};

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

/// Whether no value is infinite or NaN.
#[with_simd(all_finite = arch())]
#[inline(always)]
pub fn all_finite_with<S: Simd>(_simd: S, values: &[f64]) -> bool {
    // One added to an exponent of all ones carries into the sign's place.
    let carry = |value: &f64| value.abs().to_bits() + f64::MIN_POSITIVE.to_bits();
    values.iter().fold(0, |carries, value| carries | carry(value)) >> 63 == 0
}

/// As [`range`], or `None` if any value is not finite.
#[with_simd(finite_range = arch())]
#[inline(always)]
pub fn finite_range_with<S: Simd>(simd: S, values: &[f64]) -> Option<(f64, f64)> {
    all_finite_with(simd, values).then_some(range_with(simd, values))
}

/// A key for each row of a block, so that a value counts differently in every place.
static KEYS: [u64; BLOCK_ROWS] = {
    let (mut keys, mut row) = ([0; BLOCK_ROWS], 0);
    while row < BLOCK_ROWS {
        keys[row] = mix(GOLDEN.wrapping_mul(row as u64 + 1));
        row += 1;
    }
    keys
};

/// A checksum of the columns and the first `fields` fields, or `None` if any value is not finite.
///
/// It misses a change of a value, or of the order of the rows, about once in 2^32 times. It
/// multiplies halves of words, since only AVX-512 can multiply whole ones.
#[with_simd(checksum = arch())]
#[inline(always)]
pub fn checksum_with<S: Simd>(_simd: S, block: &Block, fields: usize) -> Option<u64> {
    let (mut total, mut spoiled) = (0u64, 0);
    let mut pacer = block.upcoming.paced(0..1, fields + block.width());
    for index in 0..fields + block.width() {
        pacer.step();
        let values = if index < fields { block.field(index) } else { block.column(index - fields) };
        let mut sum = 0u64;
        for (value, key) in values.iter().zip(&KEYS) {
            let word = value.to_bits() ^ key;
            sum = sum.wrapping_add((word & 0xffff_ffff) * (word >> 32));
            spoiled |= (value * 0.0).to_bits();
        }
        total = mix(total.wrapping_add(sum));
    }
    (spoiled << 1 == 0).then_some(total)
}
