//! How far to either side of a level its density is estimated from.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bandwidth {
    /// Best for the coverage of a 95% interval.
    HallSheather,
    /// Best for the mean squared error of the sparsity.
    Bofinger,
}

impl Bandwidth {
    /// `h`, on the scale of tau.
    pub fn width(self, rows: f64, tau: f64) -> f64 {
        let normal = Normal::standard();
        let z = normal.inverse_cdf(tau.min(1.0 - tau));
        // In this form nothing underflows at extreme levels.
        let shape = (normal.pdf(z) / (2.0 * z * z + 1.0).sqrt()).cbrt();
        match self {
            Self::HallSheather => {
                shape * shape * (1.5 * normal.inverse_cdf(0.975).powi(2) / rows).cbrt()
            }
            Self::Bofinger => shape.powf(2.4) * (4.5 / rows).powf(0.2),
        }
    }

    /// The same, halved until `tau - h` and `tau + h` are levels.
    pub fn inside(self, rows: f64, tau: f64) -> f64 {
        let mut width = self.width(rows, tau);
        while tau - width <= 0.0 || tau + width >= 1.0 {
            width /= 2.0;
        }
        width
    }
}

/// The distance between the normal quantiles at `tau - width` and `tau + width`.
pub fn normal_span(tau: f64, width: f64) -> f64 {
    let (normal, tail) = (Normal::standard(), tau.min(1.0 - tau));
    normal.inverse_cdf(tail + width) - normal.inverse_cdf((tail - width).max(f64::MIN_POSITIVE))
}
