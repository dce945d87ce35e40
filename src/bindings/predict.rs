//! Predictions and their rearrangement, for Python.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::{self as core};

use super::arrays::Matrix;
use super::quantile::reading;
use super::run::run;

#[pyfunction]
pub fn predict(
    py: Python<'_>,
    x: Matrix<'_>,
    coef: PyReadonlyArray2<'_, f64>,
    intercept: bool,
    order: Option<Vec<usize>>,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (x, coef, out) = (x.view(), coef.as_array(), out.as_slice_mut()?);
    run(py, threads, reading(out.len(), coef.ncols(), 1), |runtime| {
        core::predict(x, intercept, coef, order.as_deref(), out, runtime)
    })
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn predict_groups(
    py: Python<'_>,
    x: Matrix<'_>,
    coef: PyReadonlyArray3<'_, f64>,
    groups: PyReadonlyArray1<'_, i64>,
    intercept: bool,
    order: Option<Vec<usize>>,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (x, coef, groups) = (x.view(), coef.as_array(), groups.as_slice()?);
    let out = out.as_slice_mut()?;
    run(py, threads, reading(out.len(), coef.dim().2, 1), |runtime| {
        core::predict_groups(x, intercept, coef, groups, order.as_deref(), out, runtime)
    })
}

#[pyfunction]
pub fn rearrange(
    py: Python<'_>,
    predictions: Matrix<'_>,
    order: Option<Vec<usize>>,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (predictions, out) = (predictions.view(), out.as_slice_mut()?);
    let order = order.unwrap_or_else(|| (0..predictions.width()).collect());
    run(py, threads, reading(out.len(), 1, 1), |runtime| {
        core::rearrange(predictions, &order, out, runtime)
    })
}
