//! A response with its weight, and what the maximum loss makes of them on any order.

/// A slack stops growing here, so that adding it to a response cannot overflow.
const MAX_SLACK: f64 = 0.25 * f64::MAX;

#[derive(Clone, Copy, Default)]
pub(crate) struct Observation {
    pub y: f64,
    pub weight: f64,
}

impl Observation {
    /// How far from `y` a fit may lie with a weighted error of at most `error`.
    #[inline]
    pub fn slack(self, error: f64) -> f64 {
        (error / self.weight).min(MAX_SLACK)
    }

    /// The least weighted error at which this and a `lower` response can share one fitted value.
    pub fn error_to_meet(self, lower: Self) -> f64 {
        (self.y - lower.y) / (self.weight.recip() + lower.weight.recip())
    }
}
