//! Batches of quantile regressions for Python.

use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::{Dense, Results, fit_groups, fit_responses};

use super::arrays::Matrix;
use super::errors::to_python;
use super::quantile::fitting;
use super::run::run_reporting;

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn fit_many<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Matrix<'py>,
    weights: Option<Matrix<'py>>,
    groups: Option<PyReadonlyArray1<'py, i64>>,
    taus: Vec<f64>,
    intercept: bool,
    mut coef: PyReadwriteArray1<'py, f64>,
    mut loss: PyReadwriteArray1<'py, f64>,
    mut unique: PyReadwriteArray1<'py, bool>,
    mut aliased: PyReadwriteArray1<'py, bool>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<(usize, PyErr)>> {
    let (x, y, weights) = (x.view(), y.view(), weights.as_ref().map(Matrix::view));
    let codes = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
    let one_column = y.width() == 1 && weights.as_ref().is_none_or(|weights| weights.width() == 1);
    if y.width() == 0 || (codes.is_some() && !one_column) {
        return Err(PyValueError::new_err("y must have a column, and with groups only one"));
    }
    let results = Results {
        coef: coef.as_slice_mut()?,
        loss: loss.as_slice_mut()?,
        unique: unique.as_slice_mut()?,
        aliased: aliased.as_slice_mut()?,
    };
    let work = fitting(y.column(0).shape()[0] * y.width(), x.width(), taus.len(), 6.0);
    let failures = run_reporting(py, threads, work, progress, |runtime| match codes {
        None => fit_responses(&x, &y, weights.as_ref(), (&taus, intercept), results, runtime),
        Some(codes) => {
            let data =
                Dense::new(x, y.column(0), weights.map(|weights| weights.column(0)), intercept)?;
            fit_groups(&data, codes, &taus, results, runtime)
        }
    })?;
    Ok(failures.into_iter().map(|(problem, error)| (problem, to_python(error))).collect())
}
