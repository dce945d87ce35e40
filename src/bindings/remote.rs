//! Fits on rows that other processes hold: the client's side and the workers'.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use taufit_linalg::{Interrupted, Result, Runtime};
use taufit_quantile::remote::{self, Partition};
use taufit_quantile::{self as core, RowSource};

use super::inference::{Sandwich, Training, estimator, sandwich_arrays, weighting};
use super::quantile::{Proof, dense, fitted, reading};
use super::records::{Fitted, Options};
use super::run::{run, run_reporting};
use super::smoothed::{Smoothed, smoothed_arrays};

#[pyclass(frozen, module = "taufit._core")]
pub struct Remote {
    shape: (usize, usize),
    bytes: usize,
    read: Py<PyAny>,
}

impl Remote {
    /// Runs `job` on the calling thread, which is therefore the one that Ctrl-C finds reading.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        intercept: bool,
        progress: Option<Py<PyAny>>,
        job: impl FnOnce(&remote::Remote<'_>, Runtime<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let raised = OnceLock::new();
        let transport = |requests: Vec<Vec<u8>>, rows: Option<Vec<usize>>| {
            let read = |py: Python<'_>| {
                let answers: Vec<PyBackedBytes> =
                    self.read.bind(py).call1((requests, rows))?.extract()?;
                PyResult::Ok(answers.iter().map(|answer| answer.to_vec()).collect())
            };
            Python::attach(read).map_err(|error| {
                drop(raised.set(error));
                Interrupted.into()
            })
        };
        let (rows, width) = (self.shape.0, self.shape.1 + usize::from(intercept));
        let source = remote::Remote::new(rows, width, self.bytes, &transport);
        let outcome =
            run_reporting(py, Some(1), f64::MAX, progress, |runtime| job(&source, runtime));
        drop(source);
        raised.into_inner().map_or(outcome, Err)
    }
}

#[pymethods]
impl Remote {
    #[new]
    fn new(shape: (usize, usize), bytes: usize, read: Py<PyAny>) -> Self {
        Self { shape, bytes, read }
    }

    fn fit(&self, py: Python<'_>, options: Options) -> PyResult<Fitted> {
        let Options { levels: taus, intercept, method, start, report: progress, .. } = options;
        let fit = self.run(py, intercept, progress, |source, runtime| {
            core::fit_from(source, &taus, start.as_deref(), method, runtime)
        })?;
        fitted(py, fit, intercept)
    }

    fn smoothed<'py>(
        &self,
        py: Python<'py>,
        proof: &Proof,
        frequency: bool,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Smoothed<'py>> {
        let found = self.run(py, proof.intercept, progress, |source, runtime| {
            core::inference::smoothed::smoothed(source, &proof.proof, weighting(frequency), runtime)
        })?;
        Ok(smoothed_arrays(py, found))
    }

    fn sandwich<'py>(
        &self,
        py: Python<'py>,
        proof: &Proof,
        settings: (String, bool, bool),
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Sandwich<'py>> {
        let estimator = estimator(settings)?;
        let found = self.run(py, proof.intercept, progress, |source, runtime| {
            core::inference::sandwich(source, &proof.proof, estimator, runtime)
        })?;
        Ok(sandwich_arrays(py, &found, self.shape.1 + usize::from(proof.intercept)))
    }
}

#[pyfunction]
pub fn answer_requests(
    py: Python<'_>,
    requests: Vec<PyBackedBytes>,
    rows: Training<'_>,
    intercept: bool,
    first: usize,
    threads: Option<usize>,
) -> PyResult<(u64, Vec<Vec<u8>>)> {
    let partition = Partition { rows: dense(&rows.0, &rows.1, &rows.2, intercept)?, first };
    let requests: Vec<&[u8]> = requests.iter().map(|request| &request[..]).collect();
    let work = reading(partition.rows.rows(), partition.rows.width(), requests.len().max(1));
    run(py, threads, work, |runtime| partition.answer(&requests, runtime))
}

#[pyfunction]
pub fn merge_answers(
    py: Python<'_>,
    request: &[u8],
    answers: Vec<PyBackedBytes>,
) -> PyResult<Vec<u8>> {
    let answers: Vec<&[u8]> = answers.iter().map(|answer| &answer[..]).collect();
    run(py, Some(1), 0.0, |_| remote::merge_answers(request, &answers))
}
