//! The flat fit at a value of the response that holds most of the window.
//!
//! On a coarse scale the estimate jumps between such a fit and others, which no density shows.

use serde::{Deserialize, Serialize};
use taufit_linalg::Block;
use taufit_linalg::square::add_scaled;
use taufit_solver::data::pass::Pass;
use taufit_solver::data::residuals::residuals;
use taufit_solver::data::wire::{Portable, Wire};

use super::band::hard_score;
use crate::inference::weighting::Weigh;

/// While the flat fit is not rejected by this many errors of its loss, the interval reaches it.
const REJECTED: f64 = 1.5;

/// With `D` a row's loss at the flat fit less that at the exact one, and `w` the weight of one
/// observation: the sums over observations of `w D`, `w^2`, `w^2 D` and `w^2 D^2`.
pub(super) type Excess = [f64; 4];

/// Adds a row of `count` observations with these residuals at the flat and the exact fit.
pub(super) fn add_excess(
    sums: &mut Excess,
    tau: f64,
    (count, w): (f64, f64),
    flat: f64,
    exact: f64,
) {
    let extra = flat * hard_score(tau, flat) - exact * hard_score(tau, exact);
    add_scaled(sums, count * w, &[extra, w, w * extra, w * extra * extra]);
}

pub(super) struct Rival {
    /// The exact fit less the flat one.
    pub away: Vec<f64>,
    pub excess: Excess,
}

impl Rival {
    /// Its share of the root of the covariance, given the total weight and the mean loss.
    pub fn deviation(self, weight: f64, loss: f64) -> Vec<f64> {
        let [total, squares, cross, spread] = self.excess;
        let mean = total / weight;
        let noise = (spread - 2.0 * mean * cross + mean * mean * squares).sqrt();
        let factor = if noise > 1e-9 * loss { (total / noise).max(REJECTED).recip() } else { 0.0 };
        self.away.iter().map(|entry| factor * entry).collect()
    }
}

/// The pass that finds the [`Excess`] of one fit over another.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contest {
    pub(super) tau: f64,
    pub(super) flat: Vec<f64>,
    pub(super) exact: Vec<f64>,
    pub(super) weigh: Weigh,
    /// The factor on the weights.
    pub(super) unit: f64,
}

impl Portable for Contest {
    const NAME: &str = "contest";
}

impl Pass for Contest {
    type Summary = Excess;

    fn start(&self, _: usize) -> Excess {
        [0.0; 4]
    }

    fn visit(&self, sums: &mut Excess, _: usize, block: &Block) {
        let (counts, scales) = self.weigh.split(block);
        let (flat, exact) = (residuals(block, &self.flat), residuals(block, &self.exact));
        for i in (0..block.len()).filter(|&i| scales[i] > 0.0) {
            add_excess(sums, self.tau, (counts[i], self.unit * scales[i]), flat[i], exact[i]);
        }
    }

    fn merge(&self, sums: &mut Excess, later: Excess) {
        add_scaled(sums, 1.0, &later);
    }

    fn wire(&self) -> Option<Wire<Excess>> {
        Wire::of(self)
    }
}
