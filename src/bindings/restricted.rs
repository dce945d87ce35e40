//! Penalised, constrained and non-crossing fits for Python.

use std::collections::BTreeSet;

use ndarray::Array2;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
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
type Grid<'py> = Bound<'py, PyArray2<f64>>;
/// As a plain fit, but each level has a proof of its own, on the columns that it was solved for.
type Fitted<'py> = (Grid<'py>, Vec<usize>, &'static str, Vec<Record>, Vec<(Vec<usize>, Proof)>);

/// The lower of two levels in increasing order, a row at which they touch, and its multiplier.
type Active = (usize, usize, f64);

/// The terms of a fit that has none, for those that the caller leaves out.
struct Unrestricted([Vec<f64>; 3], Array2<f64>);

impl Unrestricted {
    fn new(width: usize) -> Self {
        let vectors = [0.0, f64::NEG_INFINITY, f64::INFINITY].map(|value| vec![value; width]);
        Self(vectors, Array2::zeros((0, width)))
    }

    fn terms(&self) -> Terms<'_> {
        let Self([penalties, lower, upper], matrix) = self;
        Terms { penalties, bounds: [lower, upper], matrix: matrix.view(), limits: [&[], &[]] }
    }
}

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
    penalties: Option<Vector<'py>>,
    bounds: Option<Limits<'py>>,
    constraints: Option<(PyReadonlyArray2<'py, f64>, Limits<'py>)>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Fitted<'py>, bool, Grid<'py>, Grid<'py>)> {
    let (data, method) = (dense(&x, &y, &weights, intercept)?, method_named(method, settings)?);
    let none = Unrestricted::new(data.width());
    let mut terms = none.terms();
    if let Some(penalties) = &penalties {
        terms.penalties = penalties.as_slice()?;
    }
    if let Some((lower, upper)) = &bounds {
        terms.bounds = [lower.as_slice()?, upper.as_slice()?];
    }
    if let Some((matrix, (lower, upper))) = &constraints {
        (terms.matrix, terms.limits) = (matrix.as_array(), [lower.as_slice()?, upper.as_slice()?]);
    }
    let work = fitting(data.rows() + terms.matrix.nrows(), data.width(), taus.len(), 4.0);
    let solutions = run_reporting(py, threads, work, progress, |runtime| {
        let terms = Terms { matrix: terms.matrix.view(), ..terms };
        core::fit_restricted(&data, &taus, terms, start.as_deref(), method, runtime)
    })?;
    let stacked = |part: fn(&Restricted) -> &Vec<f64>| {
        PyArray2::from_vec2(py, &Vec::from_iter(solutions.iter().map(part).cloned()))
    };
    let coef = stacked(|one| &one.level.coef)?;
    let of_bounds = stacked(|one| &one.bound_multipliers)?;
    let of_constraints = stacked(|one| &one.constraint_multipliers)?;
    let aliased = BTreeSet::from_iter(solutions.iter().flat_map(|one| one.aliased.clone()));
    let (binding, method) = (solutions.iter().any(|one| one.binding), solutions[0].method);
    let parts =
        |one: Restricted| (record(one.level), (one.columns, Proof { proof: one.proof, intercept }));
    let (records, proofs) = solutions.into_iter().map(parts).unzip();
    let fitted = (coef, Vec::from_iter(aliased), name_of(method), records, proofs);
    Ok((fitted, binding, of_bounds, of_constraints))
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
    let (none, work) = (Unrestricted::new(width), fitting(data.rows(), width, scales.len(), 2.0));
    let (mut losses, mut aliased) = (Vec::new(), Vec::new());
    run_reporting(py, threads, work, progress, |runtime| {
        let mut rows = out.chunks_exact_mut(width.max(1));
        let terms = Terms { penalties, ..none.terms() };
        core::lasso_path(&data, tau, terms, &scales, runtime, |solution| {
            rows.next().into_iter().for_each(|row| row.copy_from_slice(&solution.level.coef));
            losses.push(solution.level.loss);
            aliased.clone_from(&solution.aliased);
        })
    })?;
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
) -> PyResult<(quantile::Fitted<'py>, Grid<'py>, Vec<Active>, bool)> {
    let (data, method) = (dense(&x, &y, &weights, intercept)?, method_named(method, settings)?);
    let work = fitting(data.rows(), data.width(), taus.len(), 10.0 * taus.len() as f64);
    let joint = run_reporting(py, threads, work, progress, |runtime| {
        noncrossing::fit_noncrossing(&data, &taus, start.as_deref(), method, runtime)
    })?;
    let forces = PyArray2::from_vec2(py, &joint.forces)?;
    let active = joint.active.iter().map(|one| (one.link, one.row, one.multiplier)).collect();
    Ok((quantile::fitted(py, joint.fit, intercept), forces, active, joint.binding))
}
