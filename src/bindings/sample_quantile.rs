//! Sample quantiles for Python.

use pyo3::prelude::*;

use super::arrays::Array;
use super::quantile::reading;
use super::run::run;

#[pyfunction]
pub fn sample_quantiles(
    py: Python<'_>,
    y: Array<'_>,
    weights: Option<Array<'_>>,
    taus: Vec<f64>,
    threads: Option<usize>,
) -> PyResult<Vec<f64>> {
    let (y, weights) = (y.view(), weights.as_ref().map(Array::view));
    // The rows are read three times, however many levels there are.
    run(py, threads, reading(y.shape()[0], 0, 3), |runtime| {
        taufit_quantile::sample_quantiles(y, weights, &taus, runtime)
    })
}
