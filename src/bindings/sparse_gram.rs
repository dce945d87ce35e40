//! The sums behind the standard errors of a sparse X. `_training/sparse_sums.py` uses them.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::inference::smoothed::{SparseLevel, SparseSample, smoothed_sparse};
use taufit_quantile::inference::sparse::{Gram, SparseRows};

use super::run::{run, run_reporting};

type Given<'py> = PyReadonlyArray1<'py, f64>;
type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// The multiply-adds that the smoothed fit of one level spends on each non-zero, roughly.
const SMOOTHING_WORK: usize = 200;

/// The fields of [`SparseSample`], as the attributes of a named tuple.
#[derive(FromPyObject)]
pub struct SampleArrays<'py> {
    response: Given<'py>,
    counts: Given<'py>,
    scales: Given<'py>,
    taus: Vec<f64>,
    residuals: PyReadonlyArray2<'py, f64>,
}

#[derive(IntoPyObject)]
pub struct Smoothed<'py> {
    unit: f64,
    lone_rows: Vec<usize>,
    levels: Vec<Option<Level<'py>>>,
}

#[derive(IntoPyObject)]
struct Level<'py> {
    sparsity: f64,
    shift: Vector<'py>,
    rival: Vector<'py>,
    hessian: Vector<'py>,
    variance: Vector<'py>,
    smoothing: Vector<'py>,
    heap: Vector<'py>,
    score: Vector<'py>,
    density: Vector<'py>,
}

#[pyclass(frozen, module = "taufit._core")]
pub struct SparseGram {
    gram: Gram,
    threads: Option<usize>,
}

impl SparseGram {
    /// Runs a job that spends about `passes` multiply-adds on each non-zero.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        passes: usize,
        job: impl FnOnce(taufit_linalg::Runtime<'_>) -> taufit_linalg::Result<T> + Send,
    ) -> PyResult<T> {
        run(py, self.threads, (self.gram.rows.entries() * passes) as f64, job)
    }
}

#[pymethods]
impl SparseGram {
    #[new]
    fn new(
        py: Python<'_>,
        arrays: (PyReadonlyArray1<'_, i64>, PyReadonlyArray1<'_, i32>, Given<'_>, usize),
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (starts, columns, values, width) = &arrays;
        let (starts, columns, values) =
            (starts.as_slice()?, columns.as_slice()?, values.as_slice()?);
        let gram = run(py, Some(1), values.len() as f64, |runtime| {
            Gram::new(SparseRows::new(starts, columns, values, *width)?, runtime)
        })?;
        Ok(Self { gram, threads })
    }

    fn inverse(
        &self,
        py: Python<'_>,
        weights: Given<'_>,
        mut out: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<()> {
        let (weights, out) = (weights.as_slice()?, out.as_slice_mut()?);
        self.run(py, 1, |runtime| self.gram.factor(weights, runtime)?.inverse(out, runtime))
    }

    fn root<'py>(
        &self,
        py: Python<'py>,
        weights: Given<'py>,
    ) -> PyResult<(Vector<'py>, Vector<'py, u32>, Vector<'py, usize>)> {
        let weights = weights.as_slice()?;
        let root = self.run(py, 1, |runtime| Ok(self.gram.factor(weights, runtime)?.root()))?;
        Ok((root.values.into_pyarray(py), root.rows.into_pyarray(py), root.starts.into_pyarray(py)))
    }

    fn fourth_powers<'py>(
        &self,
        py: Python<'py>,
        axes: PyReadonlyArray2<'py, f64>,
        first: Given<'py>,
        second: Given<'py>,
    ) -> PyResult<[Vector<'py>; 2]> {
        let (rows, axes) = (&self.gram.rows, axes.as_slice()?);
        let factors = [first.as_slice()?, second.as_slice()?];
        let sums =
            self.run(py, rows.width(), |runtime| rows.fourth_powers(axes, factors, runtime))?;
        Ok(sums.map(|own| own.into_pyarray(py)))
    }

    fn shares<'py>(
        &self,
        py: Python<'py>,
        axes: PyReadonlyArray2<'py, f64>,
        factors: Given<'py>,
        codes: PyReadonlyArray1<'py, i64>,
        clusters: usize,
    ) -> PyResult<Vector<'py>> {
        let (rows, axes, factors) = (&self.gram.rows, axes.as_slice()?, factors.as_slice()?);
        let codes = (codes.as_slice()?, clusters);
        let sums =
            self.run(py, rows.width(), |runtime| rows.shares(axes, factors, codes, runtime))?;
        Ok(sums.into_pyarray(py))
    }

    fn smoothed<'py>(
        &self,
        py: Python<'py>,
        arrays: SampleArrays<'py>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Smoothed<'py>> {
        let sample = SparseSample {
            gram: &self.gram,
            response: arrays.response.as_slice()?,
            counts: arrays.counts.as_slice()?,
            scales: arrays.scales.as_slice()?,
            taus: &arrays.taus,
            residuals: arrays.residuals.as_slice()?,
        };
        let work = (self.gram.rows.entries() * sample.taus.len() * SMOOTHING_WORK) as f64;
        let found = run_reporting(py, self.threads, work, progress, |runtime| {
            smoothed_sparse(&sample, runtime)
        })?;
        let level = |level: SparseLevel| Level {
            sparsity: level.sparsity,
            shift: level.shift.into_pyarray(py),
            rival: level.rival.into_pyarray(py),
            hessian: level.hessian.into_pyarray(py),
            variance: level.variance.into_pyarray(py),
            smoothing: level.smoothing.into_pyarray(py),
            heap: level.heap.into_pyarray(py),
            score: level.score.into_pyarray(py),
            density: level.density.into_pyarray(py),
        };
        let levels = found.levels.into_iter().map(|own| own.map(level)).collect();
        Ok(Smoothed { unit: found.unit, lone_rows: found.lone_rows, levels })
    }
}
