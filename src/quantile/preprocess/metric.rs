//! How far each row's fitted value may be off after a fit to a sample.
//!
//! The error of that fit has a covariance proportional to `H^-1 J H^-1`, where `J = X'X` and `H`
//! weights each row by the density of its residual at zero. A row's *reach* is the standard error
//! of its fitted value. It is large for a rare or far-out row, as leverage is, and also for a row
//! from a noisy part of the data, which leverage misses.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{lengths_and_product, product, range};
use taufit_linalg::select::quantile;
use taufit_linalg::square::norm;
use taufit_linalg::{Block, Runtime, Square, Strip, Triangle};

use super::screen::Screen;
use crate::Result;
use crate::pass::{Scan, block_cost, triangle_cost, weights};
use crate::problem::Context;
use crate::problem::field::REACH;
use crate::residuals::dithered;
use crate::rows::Rows;
use crate::source::wire::Sent;

/// Rows looked at for the typical reach.
const PROBE: usize = 200;
/// Each round of the estimate can lengthen a reach several times over. A third gains nothing.
const ROUNDS: usize = 2;
/// The estimate has settled when a round changes no reach this many times more than another.
const SETTLED: f64 = 1.8;
/// From this many columns a reach costs more than reading the row, so all rows get the same one if
/// none in the sample is this many times the typical.
const COSTLY_WIDTH: usize = 24;
const ALIKE: f64 = 1.8;
/// Uncorrelated columns need no mixing, which is most of the cost of a reach. It is left out if the
/// band then covers at most this many times fewer standard errors.
const UNMIXED_LOSS: f64 = 1.04;
/// With fewer rows in the sample, finding that out costs what it saves.
const UNMIXED_FROM: usize = 2048;
/// A row always joins the band if its reach is this many times the median, and in this top share.
/// The sample holds too few such rows to say where the fit will pass them.
const OUTLYING: f64 = 4.0;
const OUTLYING_SHARE: f64 = 0.03;

/// The reach of a row is the largest of `|x' transform|`, `floor`, and `|x' ray|` for each ray.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Metric {
    transform: Option<Sent<Triangle>>,
    floor: f64,
    rays: Vec<Vec<f64>>,
    /// A row that reaches this far is in every band.
    pub cap: f64,
}

/// `H` in whitened coordinates, from the rows of the band that `screen` kept.
pub(super) fn hessian(context: &Context<'_>, near: &Rows, screen: &Screen<'_>) -> Result<Square> {
    let factors = |block: &Block, out: &mut [f64]| {
        weights(block, out);
        for (out, reach) in out.iter_mut().zip(&block.field(REACH)[..block.len()]) {
            *out /= (screen.limits[0] + screen.limits[1]) * reach;
        }
    };
    context.whitening.gram((near, near.len()), factors, context.runtime)
}

/// The arrow of `transform` if it serves about as well, and otherwise `transform`.
///
/// The bound on a fitted value's error is a reach times a distance. Both are compared in their mean
/// squares, for an error whose covariance is `transform transform'`.
fn simplified(transform: Triangle, probe: &Rows) -> Triangle {
    let arrow = transform.arrow();
    let reach = |of: &Triangle| {
        norm(&probe.values(|block, out| lengths_and_product(block, of, 0.0, out, None)))
    };
    let distance = |j: usize| {
        let mut error = transform.column(j).to_vec();
        arrow.solve(&mut error);
        norm(&error)
    };
    // An arrow is solved as a whole triangle, so a few columns stand for many.
    let columns = (0..arrow.side()).rev().step_by(arrow.side().div_ceil(COSTLY_WIDTH));
    let distances: Vec<f64> = columns.map(distance).collect();
    let distance = norm(&distances) / (distances.len() as f64).sqrt();
    if distance * reach(&arrow) <= UNMIXED_LOSS * reach(&transform) { arrow } else { transform }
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
    fn bounded(transform: Triangle, eps: f64, probe: &Rows) -> Self {
        let metric = Self::new(transform);
        let mut reaches = probe.values(|block, out| metric.reach(block, out));
        let (median, high) =
            (quantile(&mut reaches, 0.5), quantile(&mut reaches, 1.0 - OUTLYING_SHARE));
        let floor = metric.floor.max(eps * median);
        Self { floor, cap: (OUTLYING * median.max(floor)).max(1.01 * high), ..metric }
    }

    /// Estimates the metric and `H` around `centre`, and sets the reach of the sample's rows.
    ///
    /// The kernel that estimates the density is the band itself, `share` of the rows wide. It
    /// starts from leverage, and each round reshapes it by the last estimate.
    pub fn estimate(
        context: &Context<'_>,
        sample: &mut Rows,
        centre: &[f64],
        share: f64,
        eps: f64,
    ) -> Result<(Self, Square)> {
        let (whitening, runtime) = (&context.whitening.transform, context.runtime);
        let probe = sample.pick(sample.spread(PROBE));
        let is_large = sample.len() >= UNMIXED_FROM;
        let bounded = |transform| {
            Self::bounded(
                if is_large { simplified(transform, &probe) } else { transform },
                eps,
                &probe,
            )
        };
        let mut metric = bounded(whitening.clone());
        let mut estimate = Square::identity(sample.width);
        metric.assign(sample, runtime)?;
        for _ in 0..ROUNDS {
            let screen = Screen::closest(context, sample, centre, share)?;
            estimate = hessian(context, &sample.scan(&screen, runtime)?.near, &screen)?;
            // A direction that the band misses gets a long reach, not an infinite one.
            estimate.add_to_diagonal(1e-10 * estimate.trace());
            let mut unit = estimate.clone();
            unit.scale(1.0 / estimate.trace());
            metric = bounded(whitening.divided_by(&unit.root_of_square()));
            let before = sample.field(REACH);
            metric.assign(sample, runtime)?;
            let growth: Vec<f64> =
                sample.field(REACH).iter().zip(before).map(|(now, before)| now / before).collect();
            let (least, most) = range(&growth);
            if most < SETTLED * least {
                break;
            }
        }

        let all = sample.field(REACH);
        let typical = norm(&all) / (all.len() as f64).sqrt();
        if sample.width >= COSTLY_WIDTH && range(&all).1 < ALIKE * typical {
            metric = Self { transform: None, floor: typical, ..metric };
            metric.assign(sample, runtime)?;
        }
        Ok((metric, estimate))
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

    /// Stretches the band of `screen` along `ray`, until it gains `share` of the sample's rows.
    pub fn stretch(&mut self, mut ray: Vec<f64>, sample: &Rows, screen: &Screen<'_>, share: f64) {
        let mut steps = sample.values(|block, out| {
            let mut rises = Strip::default();
            product(block, &ray, &mut rises);
            dithered(block, screen.centre, screen.dither, out);
            for (out, (rise, reach)) in out.iter_mut().zip(rises.iter().zip(block.field(REACH))) {
                *out = if out.abs() > screen.limits[usize::from(*out > 0.0)] * reach {
                    (*out / rise).abs()
                } else {
                    f64::INFINITY
                };
            }
        });
        // Where the ray meets fewer rows than that, it is followed far beyond the last of them.
        let step = quantile(&mut steps, share);
        let largest = ray.iter().fold(0.0, |largest, entry| entry.abs().max(largest));
        let scale = (step / screen.limits[0].min(screen.limits[1])).min(1e100 / largest);
        ray.iter_mut().for_each(|entry| *entry *= scale);
        self.rays.push(ray);
    }
}
