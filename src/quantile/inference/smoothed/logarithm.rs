//! The logarithm in a form that can be vectorised, as the library's cannot.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

/// The natural logarithm of a positive number, and about -709 at zero.
#[inline(always)]
pub(super) fn logarithm(x: f64) -> f64 {
    /// A whole number in the low bits of this is added to it.
    const WHOLE: f64 = (1u64 << 52) as f64;
    // x = m 2^e, with m between the roots of 1/2 and of 2.
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let e = f64::from_bits(WHOLE.to_bits() | biased) - (WHOLE + 1023.0);
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    // ln m = 2 atanh(s), by its series.
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (s * s) + 2.0 / odd;
    }
    e * LN_2 + s * series
}

#[test]
fn the_logarithm_is_that_of_the_library() {
    for x in (-70_000..70_000).map(|step| (f64::from(step) / 100.0).exp()) {
        assert!((logarithm(x) - x.ln()).abs() <= 1e-14 * x.ln().abs());
    }
}
