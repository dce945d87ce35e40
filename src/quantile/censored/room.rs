//! How far a row lies from its limits.

/// How far a response is from its limits: 0 if it is censored there, and infinite if it has none.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub below: f64,
    pub above: f64,
}

impl Room {
    /// The residual of the fitted value, once that is brought within the limits.
    pub fn clamp(self, residual: f64) -> f64 {
        residual.max(-self.above).min(self.below)
    }

    /// How far within the limits the fitted value is.
    pub fn margin(self, residual: f64) -> f64 {
        (self.below - residual).min(self.above + residual)
    }
}
