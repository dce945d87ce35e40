//! What is to be fitted.

use taufit_linalg::{Result, require};

use crate::Interval;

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
    pub bounds: Interval,
}

impl Default for Model {
    fn default() -> Self {
        Self { shape: Shape::Increasing, loss: Loss::Squared, bounds: Interval::ALL }
    }
}

impl Model {
    pub(crate) fn validate(&self) -> Result<()> {
        let valid_tau = !matches!(self.loss, Loss::Quantile(tau) if !(0.0 < tau && tau < 1.0));
        require(valid_tau, || "tau must be strictly between 0 and 1".into())?;
        require(self.bounds.low <= self.bounds.high, || "y_min must not exceed y_max".into())?;
        require(!self.is_unimodal() || self.loss != Loss::Maximum, || {
            "a unimodal fit needs squared, absolute or quantile loss".into()
        })
    }

    pub(crate) fn is_unimodal(&self) -> bool {
        matches!(self.shape, Shape::Peak | Shape::Valley)
    }

    /// Whether the fit is monotone least squares, which pooling adjacent violators finds.
    pub(crate) fn is_pava(&self) -> bool {
        self.loss == Loss::Squared && !self.is_unimodal()
    }

    /// The solvers fit only increasing and peaked shapes. They fit the other two to `-y`.
    pub(crate) fn sign(&self) -> f64 {
        if matches!(self.shape, Shape::Increasing | Shape::Peak) { 1.0 } else { -1.0 }
    }
}
