//! The multiplier bootstrap: `b + H^-1 sum_i m_i (g_i - mean g)`, with Powell's kernel estimate of `H`.

use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Triangle, require};
use taufit_solver::RowSource;
use taufit_solver::data::residuals::residuals;

use super::fitted::{Fitted, Sink};
use super::multipliers::Scheme;
use super::scores::perturbations;
use crate::inference::{Bandwidth, Kernel, Spread, Weighting};
use crate::{Error, Result};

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
    let (sample, tau) = (fitted.residuals(runtime)?, fitted.data.view.tau);
    let width = Bandwidth::HallSheather.inside(sample.values.len() as f64, tau);
    let kernel = sample.normal_kernel(tau, width, runtime)?;
    require(matches!(kernel, Kernel::Normal(_)), || {
        "kind='multiplier' needs a density, but half the residuals are equal: use another kind"
            .into()
    })?;
    let (centre, weigh) = (fitted.centre, Weighting::Sampling.in_frame(&fitted.survey.frame));
    let factors = |block: &Block, out: &mut [f64]| {
        kernel.fill(block, &residuals(block, centre), weigh, out);
    };
    let rows = (fitted.data, fitted.data.source.rows());
    let gram = fitted.survey.whitening.gram(rows, factors, runtime)?;
    gram.cholesky().ok_or(Error::Overflow)
}
