//! Posterior samplers for Python.

use numpy::{PyReadonlyArray2, PyReadwriteArray3};
use pyo3::prelude::*;
use taufit_linalg::Runtime;
use taufit_quantile::RowSource;
use taufit_quantile::bayes::{self as core, Prior, Scale, Schedule};

use super::inference::weighting;
use super::quantile::{Proof, fitting};
use super::records::Rows;
use super::run::{run, run_reporting};

#[derive(FromPyObject)]
struct Coordinates<'py> {
    axes: PyReadonlyArray2<'py, f64>,
    mean: PyReadonlyArray2<'py, f64>,
    precision: Vec<f64>,
}

#[derive(FromPyObject)]
struct Proposal<'py> {
    centre: Vec<f64>,
    root: PyReadonlyArray2<'py, f64>,
    fit: Vec<f64>,
}

#[derive(FromPyObject)]
struct Run {
    seed: u64,
    warmup: usize,
    thin: usize,
    threads: Option<usize>,
    report: Option<Py<PyAny>>,
}

fn columns(matrix: &PyReadonlyArray2<'_, f64>) -> Vec<Vec<f64>> {
    matrix.as_array().columns().into_iter().map(|column| column.to_vec()).collect()
}

#[pyclass(frozen, module = "taufit._core")]
pub struct Posterior(core::Posterior);

impl Posterior {
    /// Fills `out` by a sampler.
    fn sample(
        &self,
        Run { seed, warmup, thin, threads, report }: Run,
        mut out: PyReadwriteArray3<'_, f64>,
        sampler: impl FnOnce(Schedule, &mut [f64], Runtime<'_>) -> taufit_linalg::Result<()> + Send,
    ) -> PyResult<()> {
        let (py, (chains, draws, _)) = (out.py(), out.as_array().dim());
        let steps = chains as f64 * (warmup + draws) as f64 * thin as f64;
        let (schedule, out) = (Schedule { seed, warmup, draws, thin }, out.as_slice_mut()?);
        run_reporting(py, threads, steps * self.0.cost() as f64, report, |runtime| {
            sampler(schedule, out, runtime)
        })
    }
}

#[pymethods]
impl Posterior {
    #[new]
    fn new(
        py: Python<'_>,
        rows: Rows<'_>,
        proof: &Proof,
        level: usize,
        coordinates: Coordinates<'_>,
        frequency: bool,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (data, proof) = (rows.dense(proof.intercept)?, &proof.proof);
        let Coordinates { axes, mean, precision } = coordinates;
        let mean = mean.as_array().row(level).to_vec();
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
        scale: f64,
        sampled: bool,
        run: Run,
        out: PyReadwriteArray3<'_, f64>,
    ) -> PyResult<()> {
        let scale = if sampled { Scale::Sampled(scale) } else { Scale::Fixed(scale) };
        self.sample(run, out, |schedule, out, runtime| self.0.gibbs(scale, schedule, out, runtime))
    }

    fn metropolis(
        &self,
        given: Proposal<'_>,
        run: Run,
        out: PyReadwriteArray3<'_, f64>,
    ) -> PyResult<()> {
        let proposal =
            core::Proposal { centre: given.centre, axes: columns(&given.root), fit: given.fit };
        self.sample(run, out, |schedule, out, runtime| {
            self.0.metropolis(&proposal, schedule, out, runtime)
        })
    }
}
