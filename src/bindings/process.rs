//! The quantile process for Python.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::process::{self as core, Distributions, Process, Query, SORT_COST};

use super::arrays::Matrix;
use super::records::{Options, Rows, Vector, vector};
use super::run::run;

/// The multiply-adds that the pivots of one row are worth, for each coefficient.
const PIVOT_WORK: f64 = 2000.0;
/// What a pivot costs whatever the width, in columns.
const PIVOT_COLUMNS: usize = 10;

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Steps {
    tau: Vector,
    coef: Vector,
    loss: Vector,
    aliased: Vec<usize>,
    changed_rows: Vector<u32>,
    changed_scores: Vector,
    changes: Vector<u64>,
}

#[derive(FromPyObject)]
struct ScoreLog<'py> {
    changed_rows: PyReadonlyArray1<'py, u32>,
    changed_scores: PyReadonlyArray1<'py, f64>,
    changes: PyReadonlyArray1<'py, u64>,
}

#[derive(FromPyObject)]
pub struct Pieces<'py> {
    tau: PyReadonlyArray1<'py, f64>,
    coef: PyReadonlyArray2<'py, f64>,
    scores: ScoreLog<'py>,
}

#[pyfunction]
pub fn process(py: Python<'_>, rows: Rows<'_>, options: Options) -> PyResult<Steps> {
    let data = rows.dense(options.intercept)?;
    let work = PIVOT_WORK * data.rows() as f64 * (data.width() + PIVOT_COLUMNS) as f64;
    let Process { tau, coef, loss, scores, aliased } =
        options.run(py, work, |runtime| core::process(&data, runtime))?;
    Ok(Steps {
        coef: vector(py, coef),
        tau: vector(py, tau),
        loss: vector(py, loss),
        aliased,
        changed_rows: vector(py, scores.rows),
        changed_scores: vector(py, scores.values),
        changes: vector(py, scores.ends),
    })
}

#[pyfunction]
pub fn process_scores(
    py: Python<'_>,
    pieces: Pieces<'_>,
    levels: PyReadonlyArray1<'_, f64>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let ScoreLog { changed_rows, changed_scores, changes } = &pieces.scores;
    let log = (changed_rows.as_slice()?, changed_scores.as_slice()?, changes.as_slice()?);
    let (tau, levels, out) = (pieces.tau.as_slice()?, levels.as_slice()?, out.as_slice_mut()?);
    run(py, Some(1), out.len() as f64, |runtime| core::rank_scores(tau, log, levels, out, runtime))
}

#[pyfunction]
pub fn process_distribution(
    x: Matrix<'_>,
    pieces: Pieces<'_>,
    intercept: bool,
    cdf: bool,
    at: PyReadonlyArray2<'_, f64>,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (py, x, tau, coef) = (at.py(), x.view(), pieces.tau.as_slice()?, pieces.coef.as_array());
    let (at, out) = (at.as_array(), out.as_slice_mut()?);
    let query = if cdf { Query::Cdf } else { Query::Quantile };
    run(
        py,
        threads,
        SORT_COST as f64 * at.nrows() as f64 * (tau.len() + at.ncols()) as f64,
        |runtime| Distributions::new(tau, coef, intercept)?.evaluate(query, x, at, out, runtime),
    )
}
