//! Quantile regression for Python.

use numpy::{PyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::{self as core, Dense, Effort, Level, Method, Preprocessing, RowSource};

use super::arrays::{Array, Flattened, Matrix};
use super::errors::to_python;
use super::run::{run, run_reporting};

pub fn dense<'a>(
    x: &'a Matrix<'_>,
    y: &'a Array<'_>,
    weights: &'a Option<Array<'_>>,
    intercept: bool,
) -> PyResult<Dense<'a>> {
    Dense::new(x.view(), y.view(), weights.as_ref().map(Array::view), intercept).map_err(to_python)
}

/// The multiply-adds of reading this many rows and columns once for each level.
pub(super) fn reading(rows: usize, width: usize, levels: usize) -> f64 {
    rows as f64 * (width + 4) as f64 * levels as f64 * 4.0
}

/// The same for fitting them, by a method that is worth this many passes.
pub fn fitting(rows: usize, width: usize, levels: usize, passes: f64) -> f64 {
    reading(rows, width, levels) * (passes + width as f64 / 8.0)
}

#[pyclass(frozen, module = "taufit._core")]
pub struct Proof {
    pub(super) proof: core::Proof,
    pub(super) intercept: bool,
}

#[pymethods]
impl Proof {
    fn to_bytes(&self) -> Vec<u8> {
        self.proof.to_bytes()
    }

    #[staticmethod]
    fn of_partition(bytes: &[u8], intercept: bool, rows: usize, checksum: u64) -> PyResult<Self> {
        let proof = core::Proof::of_partition(bytes, rows, checksum).map_err(to_python)?;
        Ok(Self { proof, intercept })
    }

    fn require_unchanged(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        y: Array<'_>,
        weights: Option<Array<'_>>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let data = dense(&x, &y, &weights, self.intercept)?;
        run(py, threads, reading(data.rows(), data.width(), 1), |runtime| {
            self.proof.require_unchanged(&data, runtime)
        })
    }

    fn residuals(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        y: Array<'_>,
        weights: Option<Array<'_>>,
        mut out: PyReadwriteArray2<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (data, out) = (dense(&x, &y, &weights, self.intercept)?, out.as_slice_mut()?);
        run(py, threads, reading(out.len(), data.width(), 1), |runtime| {
            self.proof.residuals(&data, out, runtime)
        })
    }

    fn dual(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        y: Array<'_>,
        weights: Option<Array<'_>>,
        mut out: PyReadwriteArray2<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (data, out) = (dense(&x, &y, &weights, self.intercept)?, out.as_slice_mut()?);
        run(py, threads, reading(out.len(), data.width(), 1), |runtime| {
            self.proof.dual(&data, out, runtime)
        })
    }
}

pub(super) type Record = (f64, bool, Vec<usize>, usize, usize, usize, usize, usize);
pub(super) type Fitted<'py> =
    (Bound<'py, PyArray2<f64>>, Vec<usize>, &'static str, Vec<Record>, Proof);

pub(super) fn record(level: Level) -> Record {
    let Effort { pivots, iterations, passes, sample, band } = level.effort;
    (level.loss, level.unique, level.basis, pivots, iterations, passes, sample, band)
}

pub(super) fn method_named(name: &str, settings: Option<(f64, usize, f64)>) -> PyResult<Method> {
    let settings = settings.map(|(mm_factor, max_bad_fixups, eps)| Preprocessing {
        mm_factor,
        max_bad_fixups,
        eps,
    });
    match name {
        "auto" => Ok(Method::Auto),
        "br" => Ok(Method::Simplex),
        "fn" => Ok(Method::InteriorPoint),
        "pfn" => Ok(Method::Preprocessing(settings.unwrap_or_default())),
        _ => Err(PyValueError::new_err(format!("unknown method {name:?}"))),
    }
}

pub(super) fn name_of(method: Method) -> &'static str {
    match method {
        Method::Simplex => "br",
        Method::InteriorPoint => "fn",
        Method::Auto | Method::Preprocessing(_) => "pfn",
    }
}

#[pyfunction]
#[pyo3(signature = (x, y, weights, taus, intercept, method, settings, threads, start=None, progress=None))]
#[allow(clippy::too_many_arguments)]
pub fn fit<'py>(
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
) -> PyResult<Fitted<'py>> {
    let method = method_named(method, settings)?;
    let data = dense(&x, &y, &weights, intercept)?;
    let passes = if matches!(method, Method::Simplex | Method::InteriorPoint) { 6.0 } else { 2.0 };
    let work = fitting(data.rows(), data.width(), taus.len(), passes);
    let fit = run_reporting(py, threads, work, progress, |runtime| {
        core::fit_from(&data, &taus, start.as_deref(), method, runtime)
    })?;

    Ok(fitted(py, fit, intercept))
}

pub(super) fn fitted(py: Python<'_>, fit: core::Fit, intercept: bool) -> Fitted<'_> {
    let shape = (fit.levels.len(), fit.levels[0].coef.len());
    let coef = ndarray::Array2::from_shape_fn(shape, |(k, j)| fit.levels[k].coef[j]);
    let method = name_of(fit.method);
    let records = fit.levels.into_iter().map(record).collect();
    (
        PyArray2::from_array(py, &coef),
        fit.aliased,
        method,
        records,
        Proof { proof: fit.proof, intercept },
    )
}
