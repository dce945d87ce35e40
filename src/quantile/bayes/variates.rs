//! Random numbers a block at a time, in loops without branches that the compiler vectorises.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI};

use taufit_linalg::hash::{GOLDEN, uniform};
use taufit_linalg::simd::{Simd, SimdExt};
use taufit_linalg::{BLOCK_ROWS, Strip};

const ONE: u64 = 1f64.to_bits();
/// Added to the bits of 2^52, a small integer becomes the last digits of a double.
const INTEGERS: f64 = (1u64 << 52) as f64;

/// Uniform numbers strictly between 0 and 1: the hashes of the Weyl sequence that `key` starts.
#[inline(always)]
pub(super) fn uniforms(mut key: u64, out: &mut [f64]) {
    for out in out {
        *out = uniform(key) + f64::EPSILON / 2.0;
        key = key.wrapping_add(GOLDEN);
    }
}

/// Squares of standard normals for a padded block, by Box and Muller's method.
#[inline(always)]
pub(super) fn chi_squares<S: Simd>(simd: S, key: u64, out: &mut [f64]) {
    uniforms(key, out);
    let (radii, angles) = out.split_at_mut(out.len() / 2);
    logarithms(simd, radii);
    for at in simd.steps(radii.len()) {
        let angle = (simd.load(angles, at) - simd.splat(0.5)) * simd.splat(PI);
        let (square, mut series) = (angle * angle, simd.splat(0.0));
        for term in SINE {
            series = series.mul_add(square, simd.splat(term));
        }
        let (radius, sine) = (-simd.load(radii, at), angle * series);
        (radius * (simd.splat(1.0) + sine)).abs().store(radii, at);
        (radius * (simd.splat(1.0) - sine)).abs().store(angles, at);
    }
}

/// The series of `sin(x) / x` in `x^2`, highest term first: 13 digits up to a right angle.
const SINE: [f64; 9] = {
    let (mut terms, mut k) = ([1.0; 9], 1);
    while k < 9 {
        terms[8 - k] = -terms[9 - k] / (2 * k * (2 * k + 1)) as f64;
        k += 1;
    }
    terms
};

/// Replaces up to a block of positive normal numbers by their logarithms, to 13 digits.
#[inline(always)]
pub(super) fn logarithms<S: Simd>(simd: S, values: &mut [f64]) {
    debug_assert!(values.len() <= BLOCK_ROWS);
    let (mut exponents, least) = (Strip::default(), FRAC_1_SQRT_2.to_bits());
    // Each value is a power of two times a number within a factor of sqrt(2) of 1.
    for (value, exponent) in values.iter_mut().zip(exponents.iter_mut()) {
        let bits = value.to_bits().wrapping_add(ONE - least);
        *exponent = f64::from_bits(INTEGERS.to_bits() | bits >> 52) - (INTEGERS + 1023.0);
        *value = f64::from_bits((bits & ((1 << 52) - 1)) + least);
    }
    for at in simd.steps(values.len()) {
        let (value, one) = (simd.load(values, at), simd.splat(1.0));
        let ratio = (value - one) / (value + one);
        let (square, mut series) = (ratio * ratio, simd.splat(0.0));
        for odd in [15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
            series = series.mul_add(square, simd.splat(2.0 / odd));
        }
        simd.load(&exponents, at).mul_add(simd.splat(LN_2), ratio * series).store(values, at);
    }
}
