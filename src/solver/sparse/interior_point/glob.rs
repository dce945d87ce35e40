//! The rows that a band leaves out, summed.

use taufit_linalg::square::add_scaled;

/// `X'd` of the rows left behind. Their duals near their bounds in proportion to the softness.
pub(super) struct Glob {
    pub at_bounds: Vec<f64>,
    pub per_softness: Vec<f64>,
}

impl Glob {
    pub fn zero(width: usize) -> Self {
        Self { at_bounds: vec![0.0; width], per_softness: vec![0.0; width] }
    }

    pub fn at(&self, softness: f64) -> Vec<f64> {
        let mut sum = self.at_bounds.clone();
        add_scaled(&mut sum, softness, &self.per_softness);
        sum
    }
}
