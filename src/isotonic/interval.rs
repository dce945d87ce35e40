//! A range of numbers that includes its ends.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// From the least to the greatest of `values`.
    #[inline]
    pub(crate) fn spanning(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values.into_iter().fold(empty, |Self { low, high }, value| Self {
            low: if value < low { value } else { low },
            high: if value > high { value } else { high },
        })
    }

    #[inline(always)]
    pub(crate) fn clamp(self, value: f64) -> f64 {
        let value = if value < self.low { self.low } else { value };
        if value > self.high { self.high } else { value }
    }
}

/// Clamps `value`, and turns NaN into `low`. A mean that is kept between its terms in this way is
/// exact when they are equal, however it was rounded.
#[inline(always)]
pub(crate) fn between(value: f64, low: f64, high: f64) -> f64 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}
