//! Penalised, constrained and non-crossing fits for Python.

use ndarray::{Array2, ArrayView2};
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::restricted::{self as core, Restricted, Terms};
use taufit_quantile::{RowSource, noncrossing};

use super::arrays::{Array, Flattened, Matrix};
use super::quantile::{
    self, Proof, Record, dense, fitting, method_named, name_of, reading, record,
};
use super::run::{run, run_reporting};

type Vector<'py> = PyReadonlyArray1<'py, f64>;
type Limits<'py> = (Vector<'py>, Vector<'py>);
/// The coefficients, the multipliers of the bounds, and those of the constraints.
type Vectors<'py> = [Bound<'py, PyArray1<f64>>; 3];
type Fitted<'py> = (Vectors<'py>, bool, Vec<usize>, &'static str, Record, Vec<usize>, Proof);

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn fit_restricted<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    taus: Vec<f64>,
    intercept: bool,
    method: &str,
    settings: Option<(f64, usize, f64)>,
    threads: Option<usize>,
    start: Option<Flattened>,
    penalties: Vector<'py>,
    bounds: Limits<'py>,
    matrix: PyReadonlyArray2<'py, f64>,
    limits: Limits<'py>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Fitted<'py>>> {
    let (data, method) = (dense(&x, &y, &weights, intercept)?, method_named(method, settings)?);
    let (penalties, matrix) = (penalties.as_slice()?, matrix.as_array());
    let bounds = [bounds.0.as_slice()?, bounds.1.as_slice()?];
    let limits = [limits.0.as_slice()?, limits.1.as_slice()?];
    let work = fitting(data.rows() + matrix.nrows(), data.width(), taus.len(), 4.0);
    let solutions = run_reporting(py, threads, work, progress, |runtime| {
        let terms = Terms { penalties, bounds, matrix: matrix.view(), limits };
        core::fit_restricted(&data, &taus, terms, start.as_deref(), method, runtime)
    })?;
    let fitted = |mut one: Restricted| {
        let coef = std::mem::take(&mut one.level.coef);
        let vectors = [coef, one.bound_multipliers, one.constraint_multipliers];
        (
            vectors.map(|vector| PyArray1::from_vec(py, vector)),
            one.binding,
            one.aliased,
            name_of(one.method),
            record(one.level),
            one.columns,
            Proof { proof: one.proof, intercept },
        )
    };
    Ok(solutions.into_iter().map(fitted).collect())
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn lasso_path<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    tau: f64,
    intercept: bool,
    penalties: Vector<'py>,
    scales: Vec<f64>,
    mut out: PyReadwriteArray2<'py, f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Vec<f64>, Vec<usize>)> {
    let data = dense(&x, &y, &weights, intercept)?;
    let (penalties, out, width) = (penalties.as_slice()?, out.as_slice_mut()?, data.width());
    let (lower, upper) = (vec![f64::NEG_INFINITY; width], vec![f64::INFINITY; width]);
    let none = Array2::zeros((0, width));
    let (mut losses, mut aliased) = (Vec::new(), Vec::new());
    run_reporting(
        py,
        threads,
        fitting(data.rows(), width, scales.len(), 2.0),
        progress,
        |runtime| {
            let matrix: ArrayView2<'_, f64> = none.view();
            let terms = Terms { penalties, bounds: [&lower, &upper], matrix, limits: [&[], &[]] };
            let mut rows = out.chunks_exact_mut(width.max(1));
            core::lasso_path(&data, tau, terms, &scales, runtime, |solution| {
                rows.next().into_iter().for_each(|row| row.copy_from_slice(&solution.level.coef));
                losses.push(solution.level.loss);
                aliased.clone_from(&solution.aliased);
            })
        },
    )?;
    Ok((losses, aliased))
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn largest_penalty<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    tau: f64,
    intercept: bool,
    penalties: Vector<'py>,
    threads: Option<usize>,
) -> PyResult<f64> {
    let (data, penalties) = (dense(&x, &y, &weights, intercept)?, penalties.as_slice()?);
    run(py, threads, reading(data.rows(), data.width(), 1), |runtime| {
        core::largest_scale(&data, tau, penalties, runtime)
    })
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn fit_noncrossing<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    taus: Vec<f64>,
    intercept: bool,
    method: &str,
    settings: Option<(f64, usize, f64)>,
    threads: Option<usize>,
    start: Option<Flattened>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(quantile::Fitted<'py>, Bound<'py, PyArray2<f64>>, bool)> {
    let (data, method) = (dense(&x, &y, &weights, intercept)?, method_named(method, settings)?);
    let work = fitting(data.rows(), data.width(), taus.len(), 10.0 * taus.len() as f64);
    let joint = run_reporting(py, threads, work, progress, |runtime| {
        noncrossing::fit_noncrossing(&data, &taus, start.as_deref(), method, runtime)
    })?;
    let forces = PyArray2::from_vec2(py, &joint.forces)?;
    Ok((quantile::fitted(py, joint.fit, intercept), forces, joint.binding))
}
