//! What is to be fitted.

use taufit_linalg::{Result, require};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Increasing,
    Decreasing,
    /// Increasing, then decreasing.
    Peak,
    Valley,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    Squared,
    /// The check loss at this level. Of its optima, the pointwise smallest is returned.
    Quantile(f64),
    /// The largest weighted error.
    Maximum,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Model {
    pub shape: Shape,
    pub loss: Loss,
    /// The least and the greatest fitted value allowed.
    pub bounds: (f64, f64),
}

impl Default for Model {
    fn default() -> Self {
        Self {
            shape: Shape::Increasing,
            loss: Loss::Squared,
            bounds: (f64::NEG_INFINITY, f64::INFINITY),
        }
    }
}

impl Model {
    pub(crate) fn validate(&self) -> Result<()> {
        let level = !matches!(self.loss, Loss::Quantile(tau) if !(0.0 < tau && tau < 1.0));
        require(level, || "tau must be strictly between 0 and 1".into())?;
        require(self.bounds.0 <= self.bounds.1, || "y_min must not exceed y_max".into())?;
        require(!self.turns() || self.loss == Loss::Squared, || {
            "a unimodal fit needs squared loss".into()
        })
    }

    pub(crate) fn turns(&self) -> bool {
        matches!(self.shape, Shape::Peak | Shape::Valley)
    }

    /// The solvers fit rising shapes. The others are those of `-y`.
    pub(crate) fn sign(&self) -> f64 {
        if matches!(self.shape, Shape::Increasing | Shape::Peak) { 1.0 } else { -1.0 }
    }
}
