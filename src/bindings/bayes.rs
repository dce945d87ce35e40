//! Posterior samplers for Python.

use numpy::{PyReadonlyArray2, PyReadwriteArray3};
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::bayes::{self as core, Prior, Proposal, Scale, Schedule};

use super::inference::{Training, weighting};
use super::quantile::{Proof, dense, fitting};
use super::run::{run, run_reporting};

type Settings = (u64, usize, usize);

fn columns(matrix: &PyReadonlyArray2<'_, f64>) -> Vec<Vec<f64>> {
    matrix.as_array().columns().into_iter().map(|column| column.to_vec()).collect()
}

#[pyclass(frozen, module = "taufit._core")]
pub struct Posterior(core::Posterior);

impl Posterior {
    /// The schedule that fills `out`, and its multiply-adds.
    fn plan(&self, settings: Settings, out: &PyReadwriteArray3<'_, f64>) -> (Schedule, f64) {
        let ((seed, warmup, thin), (chains, draws, _)) = (settings, out.as_array().dim());
        let steps = chains as f64 * (warmup + draws) as f64 * thin as f64;
        (Schedule { seed, warmup, draws, thin }, steps * self.0.cost() as f64)
    }
}

#[pymethods]
impl Posterior {
    #[new]
    fn new<'py>(
        py: Python<'py>,
        level: (PyRef<'py, Proof>, usize),
        training: Training<'py>,
        frequency: bool,
        axes: PyReadonlyArray2<'py, f64>,
        prior: (Vec<f64>, Vec<f64>),
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let ((proof, level), (x, y, weights), (mean, precision)) = (level, training, prior);
        let (data, proof) = (dense(&x, &y, &weights, proof.intercept)?, &proof.proof);
        let (axes, prior) = (columns(&axes), Prior { mean, precision });
        run(py, threads, fitting(data.rows(), data.width(), 1, 2.0), |runtime| {
            core::Posterior::new(&data, (proof, level), weighting(frequency), &axes, prior, runtime)
        })
        .map(Self)
    }

    #[getter]
    fn unit(&self) -> f64 {
        self.0.unit()
    }

    fn gibbs(
        &self,
        py: Python<'_>,
        scale: (f64, bool),
        settings: Settings,
        mut out: PyReadwriteArray3<'_, f64>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let scale = if scale.1 { Scale::Sampled(scale.0) } else { Scale::Fixed(scale.0) };
        let ((schedule, work), out) = (self.plan(settings, &out), out.as_slice_mut()?);
        run_reporting(py, threads, work, progress, |runtime| {
            self.0.gibbs(scale, schedule, out, runtime)
        })
    }

    fn metropolis(
        &self,
        py: Python<'_>,
        proposal: (Vec<f64>, PyReadonlyArray2<'_, f64>, Vec<f64>),
        settings: Settings,
        mut out: PyReadwriteArray3<'_, f64>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let proposal = Proposal { centre: proposal.0, axes: columns(&proposal.1), fit: proposal.2 };
        let ((schedule, work), out) = (self.plan(settings, &out), out.as_slice_mut()?);
        run_reporting(py, threads, work, progress, |runtime| {
            self.0.metropolis(&proposal, schedule, out, runtime)
        })
    }
}
