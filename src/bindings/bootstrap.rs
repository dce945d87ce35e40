//! Bootstraps for Python.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::bootstrap::{self as core, Kind, Scheme, Status};

use super::arrays::{Array, Matrix};
use super::errors::to_python;
use super::quantile::{Proof, dense, reading};
use super::run::run_reporting;

/// However few its rows, a draw takes as long as reading this many more.
const ROWS_A_DRAW: usize = 2000;

fn parse(kind: &str) -> PyResult<Kind> {
    Ok(match kind {
        "exponential" => Kind::Exponential,
        "pairs" => Kind::Pairs,
        "wild" => Kind::Wild,
        "gradient" => Kind::Gradient,
        "multiplier" => Kind::Multiplier,
        _ => return Err(PyValueError::new_err(format!("unknown kind {kind:?}"))),
    })
}

pub(super) fn scheme<'a>(
    kind: &str,
    seed: u64,
    clusters: Option<&'a [i64]>,
    rows: usize,
) -> PyResult<Scheme<'a>> {
    match clusters {
        Some(codes) => Scheme::by_cluster(parse(kind)?, seed, codes).map_err(to_python),
        None => Ok(Scheme::by_row(parse(kind)?, seed, rows)),
    }
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn bootstrap(
    py: Python<'_>,
    proof: &Proof,
    x: Matrix<'_>,
    y: Array<'_>,
    weights: Option<Array<'_>>,
    kind: &str,
    clusters: Option<PyReadonlyArray1<'_, i64>>,
    seed: u64,
    mut out: PyReadwriteArray3<'_, f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(usize, usize)> {
    let (data, out) = (dense(&x, &y, &weights, proof.intercept)?, out.as_slice_mut()?);
    let codes = clusters.as_ref().map(|codes| codes.as_slice()).transpose()?;
    let scheme = scheme(kind, seed, codes, data.rows())?;
    let work = reading(data.rows() + ROWS_A_DRAW, data.width(), out.len() / data.width().max(1));
    let statuses = run_reporting(py, threads, work, progress, |runtime| {
        core::bootstrap(&data, &proof.proof, &scheme, out, runtime)
    })?;
    let draws_with = |status: Status| {
        statuses.chunks(proof.proof.level_count()).filter(|draw| draw.contains(&status)).count()
    };
    Ok((draws_with(Status::LostRank), draws_with(Status::Unbounded)))
}

#[pyfunction]
pub fn bootstrap_multipliers<'py>(
    py: Python<'py>,
    kind: &str,
    seed: u64,
    units: usize,
    draw: usize,
    tau: f64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(PyArray1::from_vec(py, Scheme::by_row(parse(kind)?, seed, units).multipliers(draw, tau)))
}
