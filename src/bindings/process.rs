//! The quantile process for Python.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::process::{self as core, Distributions, Process, Query, SORT_COST};

use super::arrays::{Array, Matrix};
use super::quantile::dense;
use super::run::{run, run_reporting};

/// The multiply-adds that the pivots of one row are worth, for each coefficient.
const PIVOT_WORK: f64 = 2000.0;
/// What a pivot costs whatever the width, in columns.
const PIVOT_COLUMNS: usize = 10;

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
type Log<'py> = (Vector<'py, u32>, Vector<'py>, Vector<'py, u64>);
type BorrowedLog<'py> =
    (PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, u64>);
type Solution<'py> = (Vector<'py>, Vector<'py>, Vector<'py>, Vec<usize>, Log<'py>);

#[pyfunction]
pub fn process<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    intercept: bool,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Solution<'py>> {
    let data = dense(&x, &y, &weights, intercept)?;
    let work = PIVOT_WORK * data.rows() as f64 * (data.width() + PIVOT_COLUMNS) as f64;
    let Process { tau, coef, loss, scores, aliased } =
        run_reporting(py, threads, work, progress, |runtime| core::process(&data, runtime))?;
    let log = (
        scores.rows.into_pyarray(py),
        scores.values.into_pyarray(py),
        scores.ends.into_pyarray(py),
    );
    Ok((tau.into_pyarray(py), coef.into_pyarray(py), loss.into_pyarray(py), aliased, log))
}

#[pyfunction]
pub fn process_scores(
    py: Python<'_>,
    tau: PyReadonlyArray1<'_, f64>,
    log: BorrowedLog<'_>,
    levels: PyReadonlyArray1<'_, f64>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let log = (log.0.as_slice()?, log.1.as_slice()?, log.2.as_slice()?);
    let (tau, levels, out) = (tau.as_slice()?, levels.as_slice()?, out.as_slice_mut()?);
    run(py, Some(1), out.len() as f64, |runtime| core::rank_scores(tau, log, levels, out, runtime))
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn process_distribution(
    py: Python<'_>,
    x: Matrix<'_>,
    tau: PyReadonlyArray1<'_, f64>,
    coef: PyReadonlyArray2<'_, f64>,
    intercept: bool,
    cdf: bool,
    at: PyReadonlyArray2<'_, f64>,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (x, tau, coef) = (x.view(), tau.as_slice()?, coef.as_array());
    let (at, out) = (at.as_array(), out.as_slice_mut()?);
    let query = if cdf { Query::Cdf } else { Query::Quantile };
    run(
        py,
        threads,
        SORT_COST as f64 * at.nrows() as f64 * (tau.len() + at.ncols()) as f64,
        |runtime| Distributions::new(tau, coef, intercept)?.evaluate(query, x, at, out, runtime),
    )
}
