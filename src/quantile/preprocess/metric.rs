//! How far each row's fitted value may be off after a fit to a sample.
//!
//! The error of that fit has a covariance proportional to `H^-1 J H^-1`, where `J = X'X` and `H`
//! weights each row by the density of its residual at zero. A row's *reach* is the standard error
//! of its fitted value. It is large for a rare or far-out row, as leverage is, and also for a row
//! from a noisy part of the data, which leverage misses.

use taufit_linalg::select::quantile;
use taufit_linalg::{Block, Square, Triangle};

use super::screen::{Screen, radius};
use crate::problem::Context;
use crate::problem::field::REACH;
use crate::rows::{Gram, Rows, Scan, weights};
use crate::{Result, knob};

/// Rows looked at for the typical reach.
const PROBE: usize = 64;

pub(crate) struct Metric {
    /// The reach of a row is the length of `x' transform`, or `floor` if that is more.
    pub transform: Triangle,
    pub floor: f64,
}

/// `H` in whitened coordinates, from the rows of a band of this radius.
pub(super) fn hessian(context: &Context<'_>, near: &Rows, radius: f64) -> Result<Square> {
    let factors = |block: &Block, out: &mut [f64]| {
        weights(block, out);
        for (out, reach) in out.iter_mut().zip(&block.field(REACH)[..block.len()]) {
            *out /= 2.0 * radius * reach;
        }
    };
    let gram = Gram { width: near.width, transform: Some(&context.whitening.transform), factors };
    Ok(near.scan(&gram, context.runtime)?.0)
}

impl Metric {
    fn apply(transform: Triangle, eps: f64, sample: &mut Rows, context: &Context<'_>) -> Result<Self> {
        let mut reaches = sample.pick(sample.spread(PROBE)).values(|block, out| taufit_linalg::kernels::row_lengths(block, &transform, 0.0, out));
        let floor = (eps * quantile(&mut reaches, 0.9)).max(1e-100);
        sample.set_reach(&transform, floor, context.runtime)?;
        Ok(Self { transform, floor })
    }

    /// Estimates the metric and `H` around `centre`, and sets the reach of the sample's rows.
    ///
    /// The kernel that estimates the density is the band itself, `share` of the rows wide. It
    /// starts from leverage, and each round reshapes it by the last estimate.
    pub fn estimate(context: &Context<'_>, sample: &mut Rows, centre: &[f64], share: f64, eps: f64) -> Result<(Self, Square)> {
        let whitening = &context.whitening.transform;
        let mut metric = Self::apply(whitening.clone(), eps, sample, context)?;
        let mut estimate = Square::identity(sample.width);
        for _ in 0..knob("ROUNDS", 2.0) as usize {
            let radius = radius(sample, centre, context.dither, share).max(1e-100);
            let near = sample.scan(&Screen::within(radius, centre, context.dither), context.runtime)?.near;
            estimate = hessian(context, &near, radius)?;
            // A direction that the band misses gets a long reach, not an infinite one.
            estimate.add_to_diagonal(1e-10 * estimate.trace());
            let scale = estimate.trace();
            let mut unit = estimate.clone();
            unit.scale(1.0 / scale);
            metric = Self::apply(whitening.divided_by(&unit.root_of_square()), eps, sample, context)?;
        }
        Ok((metric, estimate))
    }
}
