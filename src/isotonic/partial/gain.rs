//! Gains are integers, so that a cut is exact: no flow is left over by rounding, and a light node
//! is not lost in a sum of heavy ones.

pub type Gain = i128;

/// A gain is `high * 2^LOW_BITS + low`. With `|high| < 2^(HIGH_BITS + 1)` both halves fit an `i64`,
/// and sums of gains have room to spare.
const HIGH_BITS: i64 = 59;
const LOW_BITS: u32 = 62;

/// Turns floats into gains, keeping 120 bits below a bound on the sum of their magnitudes.
#[derive(Clone, Copy)]
pub struct FixedPoint {
    scale: f64,
}

impl FixedPoint {
    pub fn new(bound: f64) -> Self {
        Self { scale: scale_to(bound, HIGH_BITS) }
    }

    /// In two halves, because a direct cast to 128 bits is a slow library call.
    #[inline]
    pub fn gain(self, value: f64) -> Gain {
        let scaled = value * self.scale;
        let high = scaled as i64;
        let low = ((scaled - high as f64) * (1u64 << LOW_BITS) as f64) as i64;
        (Gain::from(high) << LOW_BITS) + Gain::from(low)
    }
}

/// The power of two `scale` with `2^exponent <= scale * |magnitude| < 2^(exponent + 1)`, if finite.
pub fn scale_to(magnitude: f64, exponent: i64) -> f64 {
    let own = (magnitude.abs().to_bits() >> 52) as i64 - 1023;
    f64::from_bits((((exponent - own).clamp(-1022, 1022) + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_is_the_scaled_value_even_far_below_the_bound() {
        let fixed = FixedPoint::new(1.5);
        for value in [1.5, -1.0 / 3.0, 1e-9, -7e-20, 0.0] {
            assert_eq!(fixed.gain(value), (value * 2f64.powi(121)) as Gain);
        }
    }
}
