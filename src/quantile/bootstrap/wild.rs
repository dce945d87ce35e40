//! The responses of the wild bootstrap: `x'b + m |r + leverage (tau - [r < 0]) / f(0)|`.

use std::f64::consts::TAU;

use taufit_linalg::kernels::{product, row_lengths};
use taufit_linalg::{Block, Runtime, Strip, Triangle};
use taufit_solver::RowSource;
use taufit_solver::data::field::RESPONSE;
use taufit_solver::data::pass::{Gram, Scan, weights};
use taufit_solver::data::residuals::residuals;

use super::fitted::Fitted;
use super::scores::scores;
use crate::inference::variance;
use crate::{Error, Result};

/// The density is estimated from at most this many order statistics, since its cost is their
/// square. It only scales a correction that vanishes as `p / n`.
const DENSITY_POINTS: usize = 512;

pub(super) struct Wild<'a> {
    centre: &'a [f64],
    /// A row's leverage is `|w x' transform|^2`.
    transform: Triangle,
    density: f64,
}

/// What the draws share of one block's responses.
pub(super) struct Responses {
    fitted: Strip,
    sizes: Strip,
}

impl<'a> Wild<'a> {
    pub fn new(fitted: &Fitted<'a, impl RowSource>, runtime: Runtime<'_>) -> Result<Self> {
        let (centre, whitening) = (fitted.centre, &fitted.survey.whitening.transform);
        let factors = |block: &Block, out: &mut [f64]| {
            weights(block, out);
            out.iter_mut().for_each(|weight| *weight *= *weight);
        };
        let gram = Gram { width: centre.len(), transform: Some(whitening), factors };
        let root = fitted.data.scan(&gram, runtime)?.0.cholesky().ok_or(Error::Overflow)?;
        let mut values = fitted.residuals(runtime)?.values;
        let (rows, count) = (values.len(), values.len().min(DENSITY_POINTS));
        let ranks = Vec::from_iter((0..count).map(|k| (2 * k + 1) * rows / (2 * count)));
        select_all(&mut values, 0, &ranks, runtime)?;
        let density = density_at_zero(&Vec::from_iter(ranks.iter().map(|&rank| values[rank])));
        Ok(Self { centre, transform: whitening.divided_by(&root), density })
    }

    pub fn responses(&self, block: &Block) -> Responses {
        let (mut fitted, mut lengths) = (Strip::default(), Strip::default());
        product(block, self.centre, &mut fitted);
        row_lengths(block, &self.transform, 0.0, &mut lengths);
        let mut sizes = residuals(block, self.centre);
        let scores = scores(block, &sizes, |residual| residual >= 0.0);
        for (size, (length, score)) in sizes.iter_mut().zip(lengths.iter().zip(scores.iter())) {
            *size = (*size + length * length * score / self.density).abs();
        }
        Responses { fitted, sizes }
    }
}

impl Responses {
    /// Gives `block` the responses of the draw with these multipliers.
    pub fn apply(&self, multipliers: &[f64], block: &mut Block) {
        let rows = self.fitted.iter().zip(self.sizes.iter()).zip(multipliers);
        for (y, ((fitted, size), multiplier)) in block.field_mut(RESPONSE).iter_mut().zip(rows) {
            *y = fitted + multiplier * size;
        }
    }
}

/// Puts the order statistics of these increasing `ranks` in place. `values` start at rank `first`.
fn select_all(
    values: &mut [f64],
    first: usize,
    ranks: &[usize],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (lower, [rank, higher @ ..]) = ranks.split_at(ranks.len() / 2) else { return Ok(()) };
    runtime.check()?;
    let (below, _, above) = values.select_nth_unstable_by(rank - first, f64::total_cmp);
    select_all(below, first, lower, runtime)?;
    select_all(above, rank + 1, higher, runtime)
}

/// Silverman's adaptive normal kernel estimate. It is infinite if half of `sorted` are equal.
fn density_at_zero(sorted: &[f64]) -> f64 {
    let (len, quarter) = (sorted.len() as f64, sorted.len().div_ceil(4));
    let spread = (sorted[sorted.len() - quarter] - sorted[quarter - 1]) / 1.34;
    let bandwidth = 0.9 * len.powf(-0.2) * spread.min(variance(sorted, None).sqrt());
    if bandwidth <= 0.0 {
        return f64::INFINITY;
    }
    let kernel = |distance: f64, width: f64| (-0.5 * (distance / width).powi(2)).exp() / width;
    let pilot = |at: &f64| sorted.iter().map(|value| kernel(at - value, bandwidth)).sum::<f64>();
    let logs: Vec<f64> = sorted.iter().map(|at| pilot(at).ln()).collect();
    let mean = logs.iter().sum::<f64>() / len;
    let adapted =
        |(&value, log): (&f64, &f64)| kernel(value, bandwidth * (0.5 * (mean - log)).exp());
    sorted.iter().zip(&logs).map(adapted).sum::<f64>() / (len * TAU.sqrt())
}
