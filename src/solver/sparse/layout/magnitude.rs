//! Powers of two that take the units out of numbers, exactly.

/// The mean exponent of some numbers, which no outlier can move far.
#[derive(Clone, Copy, Default)]
pub(super) struct Magnitude {
    exponents: u64,
    count: u64,
}

impl Magnitude {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        self.exponents += value.to_bits() >> 52 & 0x7ff;
        self.count += u64::from(value != 0.0);
    }

    pub fn merge(&mut self, other: Self) {
        self.exponents += other.exponents;
        self.count += other.count;
    }

    /// The power of two that brings them near 1.
    pub fn scale(self) -> f64 {
        let exponent = self.exponents.checked_div(self.count).unwrap_or(1023);
        f64::from_bits((2046 - exponent.clamp(1, 2045)) << 52)
    }
}

/// Brings `values` near 1, and returns the factor.
pub(super) fn normalise(values: &mut [f64]) -> f64 {
    let mut magnitude = Magnitude::default();
    values.iter().for_each(|&value| magnitude.add(value));
    let scale = magnitude.scale();
    values.iter_mut().for_each(|value| *value *= scale);
    scale
}
