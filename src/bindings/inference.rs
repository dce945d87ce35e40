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
pub(super) type Grid<'py> = Bound<'py, PyArray2<f64>>;
/// The eigenvalues and the eigenvectors.
type Eigen<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<f64>>);

// These records reach Python as dictionaries. `_training/sums.py` describes their fields.

#[derive(IntoPyObject)]
pub struct Sandwich<'py> {
    rows: f64,
    effective_rows: f64,
    transform: Grid<'py>,
    directions: Grid<'py>,
    levels: Vec<Bread<'py>>,
}

#[derive(IntoPyObject)]
struct Bread<'py> {
    hessian: Grid<'py>,
    on_fit: Grid<'py>,
    bandwidth: f64,
    tied: f64,
    crossed: f64,
}

#[derive(IntoPyObject)]
pub struct Inverse<'py> {
    bread: Grid<'py>,
    without_density: Bound<'py, PyArray1<bool>>,
    only_on_fit: Bound<'py, PyArray1<bool>>,
}

pub(super) fn grid<'py>(py: Python<'py>, square: &Square) -> Grid<'py> {
    Array2::from_shape_fn((square.side(), square.side()), |(i, j)| square.column(j)[i])
        .into_pyarray(py)
}

/// The matrix with these columns, each of `len` entries.
pub(super) fn of_columns<'py>(py: Python<'py>, columns: &[Vec<f64>], len: usize) -> Grid<'py> {
    Array2::from_shape_fn((len, columns.len()), |(i, j)| columns[j][i]).into_pyarray(py)
}

/// The bandwidth on the scale of tau.
#[pyfunction]
pub fn bandwidth(rows: f64, tau: f64, bofinger: bool) -> f64 {
    rule(bofinger).inside(rows, tau)
}

fn rule(bofinger: bool) -> Bandwidth {
    if bofinger { Bandwidth::Bofinger } else { Bandwidth::HallSheather }
}

pub(super) fn weighting(frequency: bool) -> Weighting {
    if frequency { Weighting::Frequency } else { Weighting::Sampling }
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
    let rank = found.directions.len();
    let bread = |level: &core::Bread| Bread {
        hessian: grid(py, &level.hessian),
        on_fit: grid(py, &level.on_fit),
        bandwidth: level.bandwidth,
        tied: level.tied,
        crossed: level.crossed,
    };
    let transform = Array2::from_shape_fn((rank, rank), |(i, j)| found.transform.column(j)[i]);
    Sandwich {
        rows: found.rows,
        effective_rows: found.effective_rows,
        transform: transform.into_pyarray(py),
        directions: of_columns(py, &found.directions, width),
        levels: found.levels.iter().map(bread).collect(),
    }
}

#[pyfunction]
pub fn bread<'py>(
    py: Python<'py>,
    directions: PyReadonlyArray2<'py, f64>,
    hessian: PyReadonlyArray2<'py, f64>,
    on_fit: Option<PyReadonlyArray2<'py, f64>>,
) -> PyResult<Inverse<'py>> {
    let (directions, hessian) = (directions.as_array(), hessian.as_array());
    let on_fit = on_fit.as_ref().map(|square| square.as_array());
    let work = fitting(hessian.nrows(), hessian.nrows(), 1, 1.0);
    let found = run(py, Some(1), work, |_| core::invert(directions, hessian, on_fit))?;
    Ok(Inverse {
        bread: found.bread.into_pyarray(py),
        without_density: found.without_density.into_pyarray(py),
        only_on_fit: found.only_on_fit.into_pyarray(py),
    })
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
