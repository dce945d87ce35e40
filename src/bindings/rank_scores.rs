//! Rank-score intervals and tests for Python.

use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::rank_scores::{self as core, Interval};

use super::arrays::{Array, Matrix};
use super::quantile::{Proof, dense, fitting};
use super::run::run_reporting;

/// A restricted fit with its scores is worth this many passes, and a coefficient's bounds as many.
const PASSES: f64 = 8.0;
/// Setting up the several fits of an interval costs as much as this many rows do.
const SETUP_ROWS: usize = 500;

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn rank_intervals<'py>(
    py: Python<'py>,
    proof: &Proof,
    x: Matrix<'_>,
    y: Array<'_>,
    weights: Option<Array<'_>>,
    cutoff: f64,
    iid: bool,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let data = dense(&x, &y, &weights, proof.intercept)?;
    let count = proof.proof.level_count() * data.width();
    let work = fitting(data.rows() + SETUP_ROWS, data.width(), count, 2.0 * PASSES);
    let intervals = run_reporting(py, threads, work, progress, |runtime| {
        core::intervals(&data, &proof.proof, cutoff, iid, runtime)
    })?;
    let table = ndarray::Array2::from_shape_fn((3, count), |(field, at)| {
        let Interval { lower, upper, statistic } = intervals[at];
        [lower, upper, statistic][field]
    });
    Ok(PyArray2::from_owned_array(py, table))
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn rank_test(
    py: Python<'_>,
    proof: &Proof,
    x: Matrix<'_>,
    y: Array<'_>,
    weights: Option<Array<'_>>,
    restricted: (Matrix<'_>, bool),
    restrictions: PyReadonlyArray2<'_, f64>,
    iid: bool,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<f64>> {
    let data = dense(&x, &y, &weights, proof.intercept)?;
    let restricted = dense(&restricted.0, &y, &weights, restricted.1)?;
    let restrictions = Vec::from_iter(restrictions.as_array().iter().copied());
    let work = fitting(data.rows(), data.width(), proof.proof.level_count(), PASSES);
    run_reporting(py, threads, work, progress, |runtime| {
        core::test(&data, &proof.proof, &restricted, &restrictions, iid, runtime)
    })
}
