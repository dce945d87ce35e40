//! Sample quantiles for Python.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::Array;
use super::quantile::reading;
use super::run::run;

#[pyfunction]
pub fn sample_quantiles<'py>(
    py: Python<'py>,
    y: Array<'_>,
    weights: Option<Array<'_>>,
    taus: PyReadonlyArray1<'_, f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let taus = taus.as_slice()?;
    let (y, weights) = (y.view(), weights.as_ref().map(Array::view));
    // The rows are read three times, however many levels there are.
    let quantiles = run(py, threads, reading(y.shape()[0], 0, 3), |runtime| {
        taufit_quantile::sample_quantiles(y, weights, taus, runtime)
    })?;
    Ok(PyArray1::from_vec(py, quantiles))
}
