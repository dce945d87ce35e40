//! How far each row's fitted value may be off after a fit to a sample.
//!
//! The error of that fit has a covariance proportional to `H^-1 J H^-1`, where `J = X'X` and `H`
//! weights each row by the density of its residual at zero. A row's *reach* is the standard error
//! of its fitted value. It is large for a rare or far-out row, as leverage is, and also for a row
//! from a noisy part of the data, which leverage misses.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{lengths_and_product, product};
use taufit_linalg::select::quantile;
use taufit_linalg::square::norm;
use taufit_linalg::{Block, Runtime, Strip, Triangle};

use super::tuning::{OUTLYING, OUTLYING_SHARE};
use crate::Result;
use crate::data::field::REACH;
use crate::data::pass::{block_cost, triangle_cost};
use crate::data::rows::Rows;
use crate::data::wire::Sent;

/// The reach of a row is the largest of `|x' transform|`, `floor`, and `|x' ray|` for each ray.
#[derive(Clone, Serialize, Deserialize)]
pub struct Metric {
    pub(super) transform: Option<Sent<Triangle>>,
    pub(super) floor: f64,
    pub(super) rays: Vec<Vec<f64>>,
    /// A row that reaches this far is in every band.
    pub cap: f64,
}

impl Metric {
    pub fn new(transform: Triangle) -> Self {
        Self {
            transform: Some(Sent(transform)),
            floor: 1e-100,
            rays: Vec::new(),
            cap: f64::INFINITY,
        }
    }

    /// The metric with its floor and cap set from `probe`.
    pub(super) fn bounded(transform: Triangle, eps: f64, probe: &Rows) -> Self {
        let metric = Self::new(transform);
        let mut reaches = probe.values(|block, out| metric.reach(block, out));
        let (median, high) =
            (quantile(&mut reaches, 0.5), quantile(&mut reaches, 1.0 - OUTLYING_SHARE));
        let floor = metric.floor.max(eps * median);
        Self { floor, cap: (OUTLYING * median.max(floor)).max(1.01 * high), ..metric }
    }

    /// Raises the cap until about `most` of these reaches are beyond it, if more are.
    pub(super) fn limit_outliers(&mut self, reaches: &[f64], most: usize) {
        let mut beyond = Vec::from_iter(reaches.iter().copied().filter(|&reach| reach >= self.cap));
        if beyond.len() > most {
            let share = 1.0 - most as f64 / beyond.len() as f64;
            self.cap = quantile(&mut beyond, share).next_up();
        }
    }

    /// Multiply-adds a row.
    pub fn cost(&self) -> usize {
        self.transform.as_ref().map_or(0, |transform| triangle_cost(transform.0.side()))
    }

    /// By Cauchy-Schwarz, `change` moves no fitted value by more than its reach times this.
    pub fn distance(&self, mut change: Vec<f64>) -> f64 {
        let Some(Sent(transform)) = &self.transform else { return f64::INFINITY };
        transform.solve(&mut change);
        norm(&change)
    }

    pub fn reach(&self, block: &Block, out: &mut [f64]) {
        self.reach_and_product(block, out, None);
    }

    /// The reaches, and in the same read any product of coefficients into a strip.
    pub fn reach_and_product(
        &self,
        block: &Block,
        out: &mut [f64],
        fit: Option<(&[f64], &mut [f64])>,
    ) {
        if let Some(Sent(transform)) = &self.transform {
            lengths_and_product(block, transform, self.floor, out, fit);
        } else {
            out.fill(self.floor);
            fit.into_iter().for_each(|(coef, fitted)| product(block, coef, fitted));
        }
        for ray in &self.rays {
            let mut rises = Strip::default();
            product(block, ray, &mut rises);
            out.iter_mut()
                .zip(rises.iter())
                .for_each(|(reach, rise)| *reach = reach.max(rise.abs()));
        }
    }

    /// Stores each row's reach with it.
    pub fn assign(&self, rows: &mut Rows, runtime: Runtime<'_>) -> Result<()> {
        let cost = block_cost(rows.width, self.cost());
        Ok(runtime.for_each(&mut rows.blocks, cost, |_, block| {
            let (mut reaches, padded) = (Strip::default(), block.padded());
            self.reach(block, &mut reaches);
            block.field_mut(REACH).copy_from_slice(&reaches[..padded]);
        })?)
    }
}
