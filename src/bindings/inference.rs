//! The parts of standard errors, for Python.

use ndarray::{Array2, Array3};
use numpy::{
    IntoPyArray, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadwriteArray2,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::inference::{self as core, Bandwidth, Density, Weighting};

use super::arrays::{Array, Matrix};
use super::quantile::{Proof, dense, fitting, reading};
use super::run::{run, run_reporting};

pub(super) type Training<'py> = (Matrix<'py>, Array<'py>, Option<Array<'py>>);
pub(super) type Sandwich<'py> = (
    (f64, f64),
    [Bound<'py, PyArray2<f64>>; 2],
    [Bound<'py, PyArray3<f64>>; 2],
    Vec<(f64, f64, f64)>,
);

fn rule(bofinger: bool) -> Bandwidth {
    if bofinger { Bandwidth::Bofinger } else { Bandwidth::HallSheather }
}

pub(super) fn weighting(frequency: bool) -> Weighting {
    if frequency { Weighting::Frequency } else { Weighting::Sampling }
}

/// The bandwidth on the scale of tau, and the distance between the normal quantiles at its ends.
#[pyfunction]
pub fn bandwidth(rows: f64, tau: f64, bofinger: bool) -> (f64, f64) {
    let width = rule(bofinger).inside(rows, tau);
    (width, core::normal_span(tau, width))
}

#[pyfunction]
pub fn sandwich<'py>(
    py: Python<'py>,
    proof: &Proof,
    training: Training<'py>,
    settings: (String, bool, bool),
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Sandwich<'py>> {
    let ((x, y, weights), estimator) = (training, estimator(settings)?);
    let data = dense(&x, &y, &weights, proof.intercept)?;
    let work = fitting(data.rows(), data.width(), 2 * proof.proof.level_count(), 2.0);
    let found = run_reporting(py, threads, work, progress, |runtime| {
        core::sandwich(&data, &proof.proof, estimator, runtime)
    })?;
    Ok(sandwich_arrays(py, &found, data.width()))
}

pub(super) fn estimator(
    settings: (String, bool, bool),
) -> PyResult<(Density, Bandwidth, Weighting)> {
    let (density, bofinger, frequency) = settings;
    let density = match density.as_str() {
        "unit" => Density::Unit,
        "common" => Density::Common,
        "quotient" => Density::Quotient,
        "normal" => Density::NormalKernel,
        "uniform" => Density::UniformKernel,
        _ => return Err(PyValueError::new_err(format!("unknown density {density:?}"))),
    };
    Ok((density, rule(bofinger), weighting(frequency)))
}

pub(super) fn sandwich_arrays<'py>(
    py: Python<'py>,
    found: &core::Sandwich,
    width: usize,
) -> Sandwich<'py> {
    let (rank, levels) = (found.directions.len(), &found.levels);
    let frames = [
        Array2::from_shape_fn((rank, rank), |(i, j)| found.transform.column(j)[i]),
        Array2::from_shape_fn((width, rank), |(i, j)| found.directions[j][i]),
    ];
    let shape = (levels.len(), rank, rank);
    let squares = [
        Array3::from_shape_fn(shape, |(k, i, j)| levels[k].hessian.column(i)[j]),
        Array3::from_shape_fn(shape, |(k, i, j)| levels[k].on_fit.column(i)[j]),
    ];
    (
        (found.rows, found.effective_rows),
        frames.map(|array| array.into_pyarray(py)),
        squares.map(|array| array.into_pyarray(py)),
        levels.iter().map(|level| (level.bandwidth, level.tied, level.crossed)).collect(),
    )
}

#[pyfunction]
pub fn cluster_sums<'py>(
    py: Python<'py>,
    level: (PyRef<'py, Proof>, usize),
    training: Training<'py>,
    clusters: (PyReadonlyArray1<'py, i64>, bool),
    mut scores: PyReadwriteArray2<'py, f64>,
    squares: (PyReadonlyArray2<'py, f64>, PyReadwriteArray2<'py, f64>),
    threads: Option<usize>,
) -> PyResult<()> {
    let ((proof, level), (x, y, weights)) = (level, training);
    let ((codes, frequency), (directions, mut squares)) = (clusters, squares);
    let (data, proof) = (dense(&x, &y, &weights, proof.intercept)?, &proof.proof);
    let clusters = (codes.as_slice()?, weighting(frequency));
    let (scores, squares) = (scores.as_slice_mut()?, squares.as_slice_mut()?);
    let directions: Vec<f64> = directions.as_array().iter().copied().collect();
    run(py, threads, reading(data.rows(), data.width(), 2), |runtime| {
        core::cluster_sums(&data, (proof, level), clusters, scores, (&directions, squares), runtime)
    })
}

#[pyfunction]
pub fn prediction_errors(
    py: Python<'_>,
    x: Matrix<'_>,
    roots: PyReadonlyArray3<'_, f64>,
    intercept: bool,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (x, roots, out) = (x.view(), roots.as_array(), out.as_slice_mut()?);
    run(py, threads, fitting(out.len(), roots.dim().1, 1, 1.0), |runtime| {
        taufit_quantile::prediction_errors(x, intercept, roots, out, runtime)
    })
}
