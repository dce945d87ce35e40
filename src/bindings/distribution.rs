//! Isotonic distributional regression, for Python.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use taufit_isotonic as core;

use super::arrays::Array;
use super::isotonic::{Floats, series};
use super::run::run;

/// Multiply-adds that take as long as fitting a row, or as scoring one.
const ROW_COST: f64 = 2000.0;

type Input<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen)]
pub struct Distribution(core::Distribution);

#[pymethods]
impl Distribution {
    #[new]
    fn new(
        py: Python<'_>,
        x: Array<'_>,
        y: Array<'_>,
        weights: Option<Array<'_>>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (series, work) =
            (series(&y, Some(&x), &weights)?, y.view().shape()[0] as f64 * ROW_COST);
        run(py, threads, work, |runtime| core::Distribution::fit(&series, runtime)).map(Self)
    }

    fn places<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_slice(py, self.0.places())
    }

    fn support<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_slice(py, self.0.support())
    }

    fn read(
        &self,
        py: Python<'_>,
        what: &str,
        x: Input<'_>,
        second: Input<'_>,
        mut out: PyReadwriteArray1<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (x, second, out) = (x.as_slice()?, second.as_slice()?, out.as_slice_mut()?);
        let passes = if what == "crps" { self.0.support().len() / 10 } else { 0 };
        let work = (x.len() + passes) as f64 * ROW_COST + 10.0 * out.len() as f64;
        run(py, threads, work, |runtime| match what {
            "cdf" => self.0.cdf(x, second, out, runtime),
            "quantiles" => self.0.quantiles(x, second, out, runtime),
            "jumps" => self.0.jumps(x, second, out.as_chunks_mut().0, runtime),
            _ => self.0.crps(x, second, out, runtime),
        })
    }
}
