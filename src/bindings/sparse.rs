//! Fixed effects and sparse designs for Python.

use numpy::{PyReadonlyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_linalg::{Error, Runtime, require};
use taufit_quantile::sparse::{self as core, Columns, Csr, Fit, Level, Model, proof};
use taufit_quantile::{Effort, Method};

use super::arrays::{Array, Matrix};
use super::records::{Fitted, Grid, Options, Vector, grid, vector};
use super::run::run;

#[derive(FromPyObject)]
pub enum Covariates<'py> {
    Dense(Matrix<'py>),
    Sparse(
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, i32>,
        PyReadonlyArray1<'py, f64>,
        usize,
    ),
}

/// Python's `SparseRows`: X, the sets of labels, y, the weights and the penalties.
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

#[pyclass(frozen, module = "taufit._core")]
pub struct SparseProof {
    taus: Vec<f64>,
    levels: Vec<Level>,
    checksum: u64,
    #[pyo3(get)]
    rank: usize,
}

impl SparseProof {
    /// Checks that these are the rows that were fitted, and fills each level's row of `out`.
    fn fill(
        &self,
        py: Python<'_>,
        arrays: Arrays<'_>,
        out: &mut [f64],
        threads: Option<usize>,
        fill: impl Fn(&Model<'_>, usize, &mut [f64], Runtime<'_>) -> taufit_linalg::Result<()> + Sync,
    ) -> PyResult<()> {
        let model = arrays.model()?;
        run(py, threads, work(&model, 1 + out.len() / model.rows().max(1)), |runtime| {
            let same = match model.check(runtime) {
                Err(Error::BadValue { .. }) => false,
                checksum => checksum? == self.checksum,
            };
            require(same, || {
                "X, y, the weights or the labels have changed since they were first read".into()
            })?;
            let mut levels = (0..self.levels.len()).zip(out.chunks_exact_mut(model.rows()));
            levels.try_for_each(|(level, out)| fill(&model, level, out, runtime))
        })
    }
}

#[pymethods]
impl SparseProof {
    fn require_unchanged(
        &self,
        py: Python<'_>,
        arrays: Arrays<'_>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        self.fill(py, arrays, &mut [], threads, |_, _, _, _| Ok(()))
    }

    fn residuals(
        &self,
        arrays: Arrays<'_>,
        mut out: PyReadwriteArray2<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        self.fill(out.py(), arrays, out.as_slice_mut()?, threads, |model, level, out, runtime| {
            proof::fill_residuals(model, &self.levels[level], out, runtime)
        })
    }

    fn dual(
        &self,
        arrays: Arrays<'_>,
        mut out: PyReadwriteArray2<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        self.fill(out.py(), arrays, out.as_slice_mut()?, threads, |model, level, out, _| {
            proof::fill_duals(model, &self.levels[level], self.taus[level], out);
            Ok(())
        })
    }

    fn basis(&self, py: Python<'_>, level: usize) -> Vector<i64> {
        vector(py, self.levels[level].basis.iter().map(|&(row, _)| row as i64).collect())
    }

    fn effects(&self, py: Python<'_>, set: usize) -> Grid {
        grid(py, self.levels.len(), self.levels.iter().flat_map(|level| proof::effects(level, set)))
    }
}

#[pyfunction]
pub fn sparse_fit(py: Python<'_>, arrays: Arrays<'_>, options: Options) -> PyResult<Fitted> {
    let (model, first) = (arrays.model()?, usize::from(options.intercept));
    let work = work(&model, PASSES * options.levels.len());
    let (checksum, Fit { levels, aliased, rank }) = options.run(py, work, |runtime| {
        Ok((model.check(runtime)?, core::solve(&model, &options.levels, runtime)?))
    })?;
    let as_dense = |level: &Level| taufit_quantile::Level {
        coef: [&[level.intercept][..first], &level.coef].concat(),
        loss: level.loss,
        basis: level.basis.iter().map(|&(row, _)| row).collect(),
        unique: level.unique,
        effort: Effort { passes: level.effort.iterations, ..level.effort },
    };
    let (reported, aliased) =
        (levels.iter().map(as_dense).collect(), aliased.iter().map(|j| first + j));
    let proof = SparseProof { taus: options.levels, levels, checksum, rank };
    Fitted::new(py, reported, aliased.collect(), Method::InteriorPoint, proof)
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
