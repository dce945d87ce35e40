//! Estimating the Hessian, and with it the metric, from the band of a sample.

use taufit_linalg::kernels::{lengths_and_product, product, range};
use taufit_linalg::select::quantile;
use taufit_linalg::square::norm;
use taufit_linalg::{Block, Square, Strip, Triangle};

use super::metric::Metric;
use super::screen::Screen;
use super::tuning::{
    ALIKE, COSTLY_WIDTH, OUTLYING_ROWS, PROBE, ROUNDS, SETTLED, UNMIXED_FROM, UNMIXED_LOSS,
};
use crate::Result;
use crate::data::field::REACH;
use crate::data::pass::{Scan, weights};
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::problem::Context;

/// `H` in whitened coordinates, from the rows of the band that `screen` kept.
pub(crate) fn hessian(context: &Context<'_>, near: &Rows, screen: &Screen<'_>) -> Result<Square> {
    let factors = |block: &Block, out: &mut [f64]| {
        weights(block, out);
        for (out, reach) in out.iter_mut().zip(&block.field(REACH)[..block.len()]) {
            *out /= (screen.limits[0] + screen.limits[1]) * reach;
        }
    };
    context.whitening.gram((near, near.len()), factors, context.runtime)
}

impl Metric {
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
        let mut reaches = sample.field(REACH);
        for _ in 0..ROUNDS {
            let screen = Screen::closest(context, sample, centre, share)?;
            estimate = hessian(context, &sample.scan(&screen, runtime)?.near, &screen)?;
            // A direction that the band misses gets a long reach, not an infinite one.
            estimate.add_to_diagonal(1e-10 * estimate.trace());
            let mut unit = estimate.clone();
            unit.scale(1.0 / estimate.trace());
            metric = bounded(whitening.divided_by(&unit.root_of_square()));
            metric.assign(sample, runtime)?;
            let mut shrinkage = std::mem::replace(&mut reaches, sample.field(REACH));
            shrinkage.iter_mut().zip(&reaches).for_each(|(before, now)| *before /= now);
            let (least, most) = range(&shrinkage);
            if most < SETTLED * least {
                break;
            }
        }

        metric.limit_outliers(&reaches, OUTLYING_ROWS * sample.width);
        let typical = norm(&reaches) / (reaches.len() as f64).sqrt();
        if sample.width >= COSTLY_WIDTH && range(&reaches).1 < ALIKE * typical {
            metric = Self { transform: None, floor: typical, ..metric };
            metric.assign(sample, runtime)?;
        }
        Ok((metric, estimate))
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
