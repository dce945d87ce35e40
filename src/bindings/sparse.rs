//! Fixed effects and sparse designs for Python.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::sparse::{self as core, Columns, Csr, Level, Model};

use super::arrays::{Array, Matrix};
use super::run::{run, run_reporting};

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;

#[derive(FromPyObject)]
pub enum Covariates<'py> {
    Sparse(
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, i32>,
        PyReadonlyArray1<'py, f64>,
        usize,
    ),
    Dense(Matrix<'py>),
}

/// X, the sets of labels, y, the weights and the penalties.
#[derive(FromPyObject)]
pub struct Arrays<'py>(
    Covariates<'py>,
    Vec<PyReadonlyArray1<'py, i64>>,
    Array<'py>,
    Option<Array<'py>>,
    PyReadonlyArray1<'py, f64>,
);

impl Arrays<'_> {
    pub(super) fn model(&self) -> PyResult<Model<'_>> {
        let Self(x, sets, y, weights, penalty) = self;
        let x = match x {
            Covariates::Dense(matrix) => Columns::Dense(matrix.view()),
            Covariates::Sparse(starts, columns, values, width) => Columns::Sparse(Csr {
                starts: starts.as_slice()?,
                columns: columns.as_slice()?,
                values: values.as_slice()?,
                width: *width,
            }),
        };
        let sets = sets.iter().map(|set| set.as_slice()).collect::<Result<_, _>>()?;
        let weights = weights.as_ref().map(Array::view);
        Ok(Model { x, sets, y: y.view(), weights, penalty: penalty.as_slice()? })
    }
}

/// The multiply-adds of this many passes.
pub(super) fn work(model: &Model<'_>, passes: usize) -> f64 {
    (8 * model.rows() + 4 * model.entries()) as f64 * passes as f64
}

/// A fit is worth about this many.
pub(super) const PASSES: usize = 60;

type Solved<'py> = (
    (f64, Vector<'py>, Vec<Vector<'py>>),
    (f64, bool, usize, usize),
    (Vector<'py, i64>, Vector<'py>, Vector<'py, u8>, Vector<'py, u8>),
);

fn level_for_python(py: Python<'_>, level: Level) -> Solved<'_> {
    let Level { coef, intercept, effects, loss, unique, basis, above, on_fit, effort } = level;
    let effects = effects.into_iter().map(|set| set.into_pyarray(py)).collect();
    let rows = PyArray1::from_iter(py, basis.iter().map(|&(row, _)| row as i64));
    let duals = PyArray1::from_iter(py, basis.iter().map(|&(_, dual)| dual));
    (
        (intercept, coef.into_pyarray(py), effects),
        (loss, unique, effort.pivots, effort.iterations),
        (rows, duals, above.into_pyarray(py), on_fit.into_pyarray(py)),
    )
}

#[pyfunction]
pub fn sparse_fit<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    taus: Vec<f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Vec<Solved<'py>>, Vec<usize>, usize, u64)> {
    let model = arrays.model()?;
    let work = work(&model, PASSES * taus.len());
    let (checksum, fit) = run_reporting(py, threads, work, progress, |runtime| {
        Ok((model.check(runtime)?, core::fit(&model, &taus, runtime)?))
    })?;
    let levels = fit.levels.into_iter().map(|level| level_for_python(py, level)).collect();
    Ok((levels, fit.aliased, fit.rank, checksum))
}

#[pyfunction]
pub fn sparse_checksum(
    py: Python<'_>,
    arrays: Arrays<'_>,
    threads: Option<usize>,
) -> PyResult<u64> {
    let model = arrays.model()?;
    run(py, threads, work(&model, 1), |runtime| model.check(runtime))
}

#[pyfunction]
pub fn partial_out(
    py: Python<'_>,
    arrays: Arrays<'_>,
    mut columns: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (model, columns) = (arrays.model()?, columns.as_slice_mut()?);
    run(py, threads, work(&model, 4 + 4 * columns.len() / model.rows().max(1)), |runtime| {
        model.check(runtime)?;
        core::partial_out(&model, columns, runtime)
    })
}
