//! Censored quantile regression for Python.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::censored::{self as core, Censoring, Fit, Rule};

use super::arrays::{Array, Matrix};
use super::bootstrap::scheme;
use super::quantile::{dense, fitting};
use super::records::{Grid, Options, Rows, grid};
use super::run::run_reporting;

/// An estimate is worth about this many passes over the rows.
const PASSES: f64 = 100.0;

/// The fields of Python's `Censoring`.
#[derive(FromPyObject)]
pub struct Given<'py> {
    method: String,
    events: PyReadonlyArray1<'py, bool>,
    below: PyReadonlyArray1<'py, f64>,
    above: PyReadonlyArray1<'py, f64>,
    steps: usize,
    bandwidth: Option<f64>,
}

impl Given<'_> {
    fn view(&self) -> PyResult<Censoring<'_>> {
        let (below, above) = (self.below.as_slice()?, self.above.as_slice()?);
        let (events, steps) = (self.events.as_slice()?, self.steps);
        Ok(match self.method.as_str() {
            "powell" => Censoring::Limits { below, above, powell: true },
            "three-step" => Censoring::Limits { below, above, powell: false },
            "portnoy" => Censoring::Path { events, rule: Rule::Portnoy, steps },
            "peng-huang" => Censoring::Path { events, rule: Rule::PengHuang, steps },
            "wang-wang" => Censoring::Local { events, bandwidth: self.bandwidth },
            other => return Err(PyValueError::new_err(format!("unknown method {other:?}"))),
        })
    }
}

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Censored {
    coef: Grid,
    loss: Vec<f64>,
    aliased: Vec<usize>,
    bandwidth: Option<f64>,
    checksum: u64,
}

#[pyfunction]
pub fn fit_censored(
    py: Python<'_>,
    rows: Rows<'_>,
    options: Options,
    censoring: Given<'_>,
) -> PyResult<Censored> {
    let (data, censoring) = (rows.dense(options.intercept)?, censoring.view()?);
    let taus = &options.levels;
    let work = fitting(data.rows(), data.width(), taus.len(), PASSES);
    let Fit { coef, loss, aliased, bandwidth, checksum } =
        options.run(py, work, |runtime| core::fit(&data, censoring, taus, runtime))?;
    Ok(Censored { coef: grid(py, taus.len(), coef), loss, aliased, bandwidth, checksum })
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn bootstrap_censored<'py>(
    py: Python<'py>,
    x: Matrix<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    intercept: bool,
    censoring: Given<'py>,
    fit: (Vec<f64>, PyReadonlyArray2<'py, f64>, u64),
    draws: (String, Option<PyReadonlyArray1<'py, i64>>, u64),
    mut out: PyReadwriteArray3<'py, f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<()> {
    let (data, censoring) = (dense(&x, &y, &weights, intercept)?, censoring.view()?);
    let (fit, out) = ((&fit.0[..], fit.1.as_slice()?, fit.2), out.as_slice_mut()?);
    let codes = draws.1.as_ref().map(|codes| codes.as_slice()).transpose()?;
    let scheme = scheme(&draws.0, draws.2, codes, data.rows())?;
    let work = fitting(data.rows(), data.width(), out.len() / data.width().max(1), PASSES);
    run_reporting(py, threads, work, progress, |runtime| {
        core::bootstrap(&data, censoring, fit, &scheme, out, runtime)
    })
}
