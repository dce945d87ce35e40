//! Quantile regression for Python.

use numpy::PyReadwriteArray2;
use pyo3::prelude::*;
use taufit_quantile::{self as core, Dense, Method, RowSource};

use super::arrays::{Array, Matrix};
use super::errors::to_python;
use super::records::{Fitted, Options, Rows};
use super::run::run;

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
    /// The coefficients that were solved for, if the others may have been left out.
    pub(super) columns: Option<Vec<usize>>,
}

impl Proof {
    /// The part of the data that was solved for.
    fn source<'a>(
        &self,
        x: &'a Matrix<'_>,
        y: &'a Array<'_>,
        weights: &'a Option<Array<'_>>,
    ) -> PyResult<Dense<'a>> {
        let data = dense(x, y, weights, self.intercept)?;
        let some = self.columns.as_ref().filter(|columns| columns.len() < data.width());
        Ok(some.map(|columns| data.select(columns)).unwrap_or(data))
    }
}

#[pymethods]
impl Proof {
    fn to_bytes(&self) -> Vec<u8> {
        self.proof.to_bytes()
    }

    #[staticmethod]
    fn of_partition(bytes: &[u8], intercept: bool, rows: usize, checksum: u64) -> PyResult<Self> {
        let proof = core::Proof::of_partition(bytes, rows, checksum).map_err(to_python)?;
        Ok(Self { proof, intercept, columns: None })
    }

    fn require_unchanged(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        y: Array<'_>,
        weights: Option<Array<'_>>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let data = self.source(&x, &y, &weights)?;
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
        let (data, out) = (self.source(&x, &y, &weights)?, out.as_slice_mut()?);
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
        let (data, out) = (self.source(&x, &y, &weights)?, out.as_slice_mut()?);
        run(py, threads, reading(out.len(), data.width(), 1), |runtime| {
            self.proof.dual(&data, out, runtime)
        })
    }
}

#[pyfunction]
pub fn fit(py: Python<'_>, rows: Rows<'_>, options: Options) -> PyResult<Fitted> {
    let Options { levels, intercept, method, start, .. } = &options;
    let data = rows.dense(*intercept)?;
    let passes = if matches!(method, Method::Simplex | Method::InteriorPoint) { 6.0 } else { 2.0 };
    let work = fitting(data.rows(), data.width(), levels.len(), passes);
    let fit = options.run(py, work, |runtime| {
        core::fit_from(&data, levels, start.as_deref(), *method, runtime)
    })?;
    fitted(py, fit, *intercept)
}

pub(super) fn fitted(py: Python<'_>, fit: core::Fit, intercept: bool) -> PyResult<Fitted> {
    let proof = Proof { proof: fit.proof, intercept, columns: None };
    Fitted::new(py, fit.levels, fit.aliased, fit.method, proof)
}
