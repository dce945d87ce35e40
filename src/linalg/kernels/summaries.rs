//! Sums and ranges.

use crate::simd::{Simd, SimdExt, arch, vectorised, with_simd};
use crate::square::mapped_dot;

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

/// [`crate::square::dot`] for long vectors. Its bits are the same on every processor.
pub fn long_dot(a: &[f64], b: &[f64]) -> f64 {
    let len = a.len().min(b.len());
    vectorised(
        #[inline(always)]
        || mapped_dot(&a[..len], &b[..len], |value| value),
    )
}

/// The smallest and the largest of those `values` that are not NaN.
#[with_simd(range = arch())]
#[inline(always)]
pub fn range_with<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
    let (vectors, tail) = S::as_simd_f64s(values);
    let (mut low, mut high) = (simd.splat(f64::INFINITY), simd.splat(f64::NEG_INFINITY));
    for &vector in vectors {
        (low, high) = (simd.wrap(vector).min(low), simd.wrap(vector).max(high));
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
