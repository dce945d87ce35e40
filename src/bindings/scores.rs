//! The scores of predicted quantiles, for Python.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_linalg::Runtime;
use taufit_quantile::{self as core, Forecasts, RowSource};

use super::quantile::reading;
use super::records::Rows;
use super::run::run;

/// The predictions are the columns of the rows' X.
#[derive(FromPyObject)]
pub struct Scored<'py> {
    data: Rows<'py>,
    drop_missing: bool,
    threads: Option<usize>,
}

impl Scored<'_> {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Forecasts<'_>, Runtime<'_>) -> core::Result<T> + Send,
    ) -> PyResult<T> {
        let (data, drop_missing) = (&self.data.dense(false)?, self.drop_missing);
        run(py, self.threads, reading(data.rows(), data.width(), 1), |runtime| {
            job(Forecasts { data, drop_missing }, runtime)
        })
    }
}

#[derive(IntoPyObject)]
pub struct Losses {
    sums: Vec<f64>,
    weight: f64,
}

#[derive(IntoPyObject)]
pub struct Covered {
    below: Vec<f64>,
    reached: Vec<f64>,
    weight: f64,
    norm: f64,
}

#[pyfunction]
pub fn pinball_sums(py: Python<'_>, scored: Scored<'_>, taus: Vec<f64>) -> PyResult<Losses> {
    let core::Losses { sums, weight } =
        scored.run(py, |forecasts, runtime| core::pinball_sums(forecasts, &taus, runtime))?;
    Ok(Losses { sums, weight })
}

#[pyfunction]
pub fn pinball_rows(
    py: Python<'_>,
    scored: Scored<'_>,
    taus: Vec<f64>,
    factors: Vec<f64>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let (scores, out) = (out.as_array().ncols(), out.as_slice_mut()?);
    scored.run(py, |forecasts, runtime| {
        core::pinball_rows(forecasts, &taus, &factors, scores, out, runtime)
    })
}

#[pyfunction]
pub fn coverage_sums(py: Python<'_>, scored: Scored<'_>) -> PyResult<Covered> {
    let core::Covered { below, reached, weight, norm } = scored.run(py, core::coverage_sums)?;
    Ok(Covered { below, reached, weight, norm })
}

#[pyfunction]
pub fn positions(
    py: Python<'_>,
    scored: Scored<'_>,
    taus: Vec<f64>,
    scores: Vec<f64>,
    mut out: PyReadwriteArray1<'_, f64>,
    mut tied: PyReadwriteArray1<'_, bool>,
) -> PyResult<()> {
    let (out, tied) = (out.as_slice_mut()?, tied.as_slice_mut()?);
    scored.run(py, |forecasts, runtime| {
        core::positions(forecasts, &taus, &scores, out, tied, runtime)
    })
}

#[derive(FromPyObject)]
pub struct Runs<'py> {
    scores: PyReadonlyArray1<'py, f64>,
    cumulative: PyReadonlyArray1<'py, f64>,
    starts: Vec<usize>,
    targets: PyReadonlyArray1<'py, f64>,
}

#[pyfunction]
pub fn shifted_quantiles(
    py: Python<'_>,
    given: Runs<'_>,
    shifts: PyReadonlyArray2<'_, f64>,
    groups: PyReadonlyArray1<'_, i64>,
    mut out: PyReadwriteArray1<'_, f64>,
) -> PyResult<()> {
    let runs = core::Runs {
        scores: given.scores.as_slice()?,
        cumulative: given.cumulative.as_slice()?,
        starts: &given.starts,
        targets: given.targets.as_slice()?,
    };
    let (shifts, groups, out) = (shifts.as_array(), groups.as_slice()?, out.as_slice_mut()?);
    run(py, None, 500.0 * shifts.len() as f64, |runtime| {
        core::shifted_quantiles(&runs, shifts, groups, out, runtime)
    })
}
