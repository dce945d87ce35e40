//! The multiplier bootstrap: `b + H^-1 sum_i m_i (g_i - mean g)`, with Powell's kernel estimate of `H`.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};
use taufit_linalg::select::quantile;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Triangle, require};

use super::scores::{perturbations, residuals, scaled_residuals, variance};
use super::{Fitted, Scheme, Sink};
use crate::pass::{Gram, Scan, weights};
use crate::{Error, Result, RowSource};

pub(super) fn draws(
    fitted: &Fitted<'_, impl RowSource>,
    scheme: &Scheme<'_>,
    count: usize,
    sink: &mut Sink<'_>,
    runtime: Runtime<'_>,
) -> Result<()> {
    let root = kernel_root(fitted, runtime)?;
    for numbers in Vec::from_iter(0..count).chunks(scheme.batch_size(0)) {
        let draws = scheme.batch(numbers, fitted.data.view.tau, runtime)?;
        for (&number, mut step) in numbers.iter().zip(perturbations(fitted, &draws, runtime)?) {
            root.solve_normal(&mut step);
            let mut coef = fitted.survey.whitening.transform.times(&step);
            add_scaled(&mut coef, 1.0, fitted.centre);
            sink(number, Ok(&coef));
        }
    }
    Ok(())
}

/// The Cholesky factor of `H = sum_i f_i w_i^2 z_i z_i'`, where `f` is a normal kernel at `w r`.
fn kernel_root(fitted: &Fitted<'_, impl RowSource>, runtime: Runtime<'_>) -> Result<Triangle> {
    let mut values = scaled_residuals(fitted, runtime)?;
    let rows = values.len() as f64;
    let deviation = (variance(&values) * rows / (rows - 1.0)).sqrt();
    let spread = (interpolated(&mut values, 0.75) - interpolated(&mut values, 0.25)) / 1.34;
    let bandwidth = hall_sheather(rows, fitted.data.view.tau) * spread.min(deviation);
    require(bandwidth > 0.0, || {
        "kind='multiplier' needs a density, but half the residuals are equal: use another kind"
            .into()
    })?;
    let (centre, normal) = (fitted.centre, Normal::standard());
    let factors = |block: &Block, out: &mut [f64]| {
        weights(block, out);
        for (weight, residual) in out.iter_mut().zip(&residuals(block, centre)[..block.len()]) {
            *weight *= *weight * normal.pdf(*weight * residual / bandwidth) / bandwidth;
        }
    };
    let transform = Some(&fitted.survey.whitening.transform);
    let gram = fitted.data.scan(&Gram { width: centre.len(), transform, factors }, runtime)?.0;
    gram.cholesky().ok_or(Error::Overflow)
}

/// The distance between the normal quantiles at `tau - h` and `tau + h`, for Hall and Sheather's `h`.
fn hall_sheather(rows: f64, tau: f64) -> f64 {
    let (normal, tail) = (Normal::standard(), tau.min(1.0 - tau));
    let z = normal.inverse_cdf(tail);
    let shape = 1.5 * (normal.inverse_cdf(0.975) * normal.pdf(z)).powi(2) / (2.0 * z * z + 1.0);
    let mut h = (shape / rows).cbrt();
    while h >= tail {
        h /= 2.0;
    }
    normal.inverse_cdf(tail + h) - normal.inverse_cdf(tail - h)
}

/// The sample quantile that interpolates linearly between order statistics.
fn interpolated(values: &mut [f64], share: f64) -> f64 {
    let (len, place) = (values.len() as f64, share * (values.len() - 1) as f64);
    let [low, high] = [0.5, 1.5].map(|step| quantile(values, (place.floor() + step) / len));
    low + place.fract() * (high - low)
}
