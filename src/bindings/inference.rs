//! The parts of standard errors, for Python.

use ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadwriteArray2,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::symmetric::eigen;
use taufit_linalg::{Error, Square, require};
use taufit_quantile::RowSource;
use taufit_quantile::inference::{self as core, Bandwidth, Density, Weighting};

use super::arrays::{Array, Matrix};
use super::quantile::{Proof, dense, fitting, reading};
use super::run::{run, run_reporting};

pub(super) type Training<'py> = (Matrix<'py>, Array<'py>, Option<Array<'py>>);
pub(super) type Sandwich<'py> = ((f64, f64), [Bound<'py, PyArray2<f64>>; 2], Vec<Bread<'py>>);
/// `H`, its part from the rows on the fit and its ceiling; the bandwidth, ties and crossings.
type Bread<'py> = ([Option<Bound<'py, PyArray2<f64>>>; 3], f64, f64, f64);
type Inverse<'py> = (Bound<'py, PyArray2<f64>>, [Option<Bound<'py, PyArray1<bool>>>; 2], bool);
/// The eigenvalues and the eigenvectors.
type Eigen<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);
pub(super) type Groups = (f64, f64, f64, Vec<f64>, bool);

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
        "quotient" => Density::Quotient { checked: false },
        "checked quotient" => Density::Quotient { checked: true },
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
    let array = |square: &Square| {
        Array2::from_shape_fn((rank, rank), |(i, j)| square.column(i)[j]).into_pyarray(py)
    };
    let bread = |level: &core::Bread| {
        let squares = [Some(&level.hessian), Some(&level.on_fit), level.ceiling.as_ref()];
        (squares.map(|square| square.map(array)), level.bandwidth, level.tied, level.crossed)
    };
    (
        (found.rows, found.effective_rows),
        frames.map(|array| array.into_pyarray(py)),
        levels.iter().map(bread).collect(),
    )
}

#[pyfunction]
pub fn bread<'py>(
    py: Python<'py>,
    directions: PyReadonlyArray2<'py, f64>,
    hessian: PyReadonlyArray2<'py, f64>,
    on_fit: Option<PyReadonlyArray2<'py, f64>>,
    ceiling: Option<PyReadonlyArray2<'py, f64>>,
) -> PyResult<Inverse<'py>> {
    let (directions, hessian) = (directions.as_array(), hessian.as_array());
    let [on_fit, ceiling] =
        [&on_fit, &ceiling].map(|square| square.as_ref().map(|one| one.as_array()));
    let work = fitting(hessian.nrows(), hessian.nrows(), 1, 1.0);
    let found = run(py, Some(1), work, |_| core::invert(directions, hessian, on_fit, ceiling))?;
    let masks = [found.without_density, found.only_on_fit]
        .map(|mask| mask.contains(&true).then(|| mask.into_pyarray(py)));
    Ok((found.bread.into_pyarray(py), masks, found.capped))
}

/// Unlike NumPy's `eigh`, this stops on Ctrl-C.
#[pyfunction]
pub fn symmetric_eigen<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<'py, f64>,
) -> PyResult<Eigen<'py>> {
    let matrix = matrix.as_array();
    let (values, vectors) =
        run(py, Some(1), fitting(matrix.nrows(), matrix.nrows(), 1, 1.0), |_| {
            require(matrix.is_square(), || "the matrix is not square".into())?;
            ensure_room(8.0 * matrix.len() as f64)?;
            eigen(matrix).ok_or(Error::Overflow)
        })?;
    Ok((values.into_pyarray(py), vectors.into_pyarray(py)))
}

#[pyfunction]
pub fn groups(
    py: Python<'_>,
    proof: &Proof,
    training: Training<'_>,
    frequency: bool,
    threads: Option<usize>,
) -> PyResult<Groups> {
    let (x, y, weights) = training;
    let data = dense(&x, &y, &weights, proof.intercept)?;
    let model = (proof.intercept, weights.is_some().then_some(weighting(frequency)));
    run(py, threads, reading(data.rows(), data.width(), 1), |runtime| {
        core::groups(&data, &proof.proof, model, runtime).map(groups_tuple)
    })
}

pub(super) fn groups_tuple(found: core::Groups) -> Groups {
    (found.rows, found.weight, found.effective_rows, found.sizes, found.short_panel)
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
