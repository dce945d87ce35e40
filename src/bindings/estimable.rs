//! The test of which sums of fixed effects are estimable, for Python.

use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use taufit_quantile::sparse::estimable;

use super::run::run;

/// The multiply-adds that a label of a row is worth, allowing for fill.
const LABEL_WORK: f64 = 1000.0;

#[pyfunction]
pub fn null_keys<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'py, i64>,
    labels: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let sets = rows.as_array().ncols();
    let rows = Vec::from_iter(rows.as_array().iter().map(|&label| label as usize));
    let keys = run(py, Some(1), LABEL_WORK * rows.len() as f64, |runtime| {
        estimable::null_keys(&rows, sets, labels, runtime)
    })?;
    Ok(PyArray1::from_iter(py, keys.into_iter().map(|key| key as i64)))
}
