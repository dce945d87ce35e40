//! The normal law, in forms that can be vectorised.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

/// `exp(-z^2 / 2)`, and 0 where that is negligible or `z` is not a number.
#[inline(always)]
pub(super) fn bell(z: f64) -> f64 {
    let value = power_of_two(-0.5 * LOG2_E * z * z);
    if z.abs() < 12.0 { value } else { 0.0 }
}

/// `2^power`, between -1021 and 1023. The library's `exp` cannot be vectorised, and took a fifth
/// of a summary.
#[inline(always)]
pub(super) fn power_of_two(power: f64) -> f64 {
    /// Adding this rounds to a whole number, and leaves that in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    const FACTORIALS: [[f64; 2]; 6] = [
        [3628800.0, 39916800.0],
        [40320.0, 362880.0],
        [720.0, 5040.0],
        [24.0, 120.0],
        [2.0, 6.0],
        [1.0, 1.0],
    ];
    let whole = power + ROUNDER;
    let rest = (power - (whole - ROUNDER)) * LN_2;
    // The even and the odd terms of Taylor's series, side by side.
    let (square, mut parts) = (rest * rest, [0.0; 2]);
    for factorials in FACTORIALS {
        parts = [parts[0] * square + 1.0 / factorials[0], parts[1] * square + 1.0 / factorials[1]];
    }
    let series = parts[0] + rest * parts[1];
    f64::from_bits(series.to_bits().wrapping_add(whole.to_bits() << 52))
}

/// The density at `z`, and the probability beyond `|z|` on one side, by Hart's rational function.
#[inline(always)]
pub(super) fn density_and_tail(z: f64) -> (f64, f64) {
    const TERMS: [[f64; 2]; 8] = [
        [0.0, 0.0883883476483184],
        [0.0352624965998911, 1.75566716318264],
        [0.700383064443688, 16.064177579207],
        [6.37396220353165, 86.7807322029461],
        [33.912866078383, 296.564248779674],
        [112.079291497871, 637.333633378831],
        [221.213596169931, 793.826512519948],
        [220.206867912376, 440.413735824752],
    ];
    let (size, height) = (if z.abs() < 12.0 { z.abs() } else { 12.0 }, bell(z));
    let (mut above, mut below) = (0.0, 0.0);
    for terms in TERMS {
        (above, below) = (above * size + terms[0], below * size + terms[1]);
    }
    (height * (1.0 / TAU.sqrt()), height * above / below)
}

/// The density at the quantile of this level, and 0 if it is not between 0 and 1.
pub(super) fn density_at_level(level: f64) -> f64 {
    let normal = Normal::standard();
    if level > 0.0 && level < 1.0 { normal.pdf(normal.inverse_cdf(level)) } else { 0.0 }
}

#[test]
fn the_bell_is_the_exponential() {
    for z in (-1199..1200).map(|step| f64::from(step) / 100.0) {
        assert!((bell(z) / (-0.5 * z * z).exp() - 1.0).abs() < 1e-13);
    }
    assert_eq!([bell(12.0), bell(f64::NAN), bell(f64::INFINITY)], [0.0; 3]);
}

#[test]
fn the_tail_is_that_of_the_normal_law() {
    for z in (-1300..1300).map(|step| f64::from(step) / 100.0) {
        assert!((density_and_tail(z).1 - Normal::standard().sf(z.abs())).abs() < 1e-10);
    }
}
