//! The totals that a pass keeps beside its matrices.

use serde::{Deserialize, Serialize};
use taufit_linalg::square::add_scaled;

/// The places in a [`Tally`] of the weight on the fit, the observations at which refits cross, and
/// the weighted distances between the refits.
pub(super) const TIED: usize = 0;
pub(super) const CROSSED: usize = 1;
pub(super) const GAPS: usize = 2;

/// Totals over rows, and a minimum.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub sums: [f64; 3],
    pub least: f64,
}

impl Tally {
    pub fn of(sums: [f64; 3]) -> Self {
        Self { sums, least: f64::INFINITY }
    }

    pub fn add(&mut self, other: Self) {
        add_scaled(&mut self.sums, 1.0, &other.sums);
        self.least = self.least.min(other.least);
    }
}
