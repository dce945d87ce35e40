//! Centered isotonic regression and dose finding for Python.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_isotonic::Means;
use taufit_isotonic::centered::{self as core, DoseInterval, Pooling};

use super::arrays::Array;
use super::isotonic::{Floats, ModelArguments, SEARCHING, as_model, series};
use super::run::run;

type Input<'py> = PyReadonlyArray1<'py, f64>;

/// Trials run on the calling thread, and are polled as long jobs: a node can take a millisecond.
const ONE_THREAD: Option<usize> = Some(1);
const TRIAL_WORK: f64 = f64::INFINITY;

fn means(x: Input<'_>, y: Input<'_>, weights: Input<'_>) -> Means {
    let [x, y, weights] = [x, y, weights].map(|values| values.as_array().to_vec());
    Means { x, y, weights }
}

#[pyfunction]
pub fn centered_knots<'py>(
    py: Python<'py>,
    x: Array<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    model: ModelArguments<'_>,
    binomial: Option<bool>,
    threads: Option<usize>,
) -> PyResult<[Floats<'py>; 2]> {
    let (series, model) = (series(&y, Some(&x), &weights)?, as_model(model)?);
    let work = y.view().shape()[0] as f64 * SEARCHING;
    let knots =
        run(py, threads, work, |runtime| core::centered_knots(&series, model, binomial, runtime))?;
    Ok([knots.x, knots.y].map(|values| PyArray1::from_vec(py, values)))
}

#[pyfunction]
pub fn is_binomial(py: Python<'_>, y: Array<'_>, weights: Option<Array<'_>>) -> PyResult<bool> {
    let (y, weights) = (y.view(), weights.as_ref().map(Array::view));
    run(py, ONE_THREAD, TRIAL_WORK, |runtime| core::is_binomial(&y, weights.as_ref(), runtime))
}

#[pyfunction]
pub fn event_rates<'py>(
    py: Python<'py>,
    events: Array<'_>,
    trials: Option<Array<'_>>,
) -> PyResult<Floats<'py>> {
    let (events, trials) = (events.view(), trials.as_ref().map(Array::view));
    let rates = run(py, ONE_THREAD, TRIAL_WORK, |runtime| {
        core::event_rates(&events, trials.as_ref(), runtime)
    })?;
    Ok(PyArray1::from_vec(py, rates))
}

/// The equal parts of `out`, each of length `len`.
fn parts<const N: usize>(out: &mut [f64], len: usize) -> PyResult<[&mut [f64]; N]> {
    let parts: Vec<_> = out.chunks_exact_mut(len.max(1)).collect();
    parts.try_into().map_err(|_| PyValueError::new_err("out has the wrong length"))
}

#[pyclass(frozen, module = "taufit._core")]
pub struct Trial(core::Trial);

#[pymethods]
impl Trial {
    #[new]
    fn new(
        py: Python<'_>,
        doses: Input<'_>,
        rates: Input<'_>,
        trials: Input<'_>,
        increasing: bool,
        shrink_to: Option<f64>,
        pooling: &str,
    ) -> PyResult<Self> {
        let pooling = match pooling {
            "interior" => Pooling::InteriorTies,
            "all" => Pooling::AllTies,
            "none" => Pooling::NoTies,
            "uncentered" => Pooling::Uncentered,
            _ => return Err(PyValueError::new_err(format!("unknown pooling {pooling:?}"))),
        };
        let rates = means(doses, rates, trials);
        run(py, ONE_THREAD, TRIAL_WORK, |runtime| {
            core::Trial::new(rates, increasing, shrink_to, pooling, runtime).map(Self)
        })
    }

    fn nodes<'py>(&self, py: Python<'py>) -> [Floats<'py>; 3] {
        let Means { x, y, weights } = self.0.nodes();
        [x, y, weights].map(|values| PyArray1::from_vec(py, values))
    }

    fn rate_intervals(
        &self,
        py: Python<'_>,
        doses: Input<'_>,
        level: f64,
        mut out: PyReadwriteArray1<'_, f64>,
    ) -> PyResult<()> {
        let doses = doses.as_slice()?;
        let out = parts(out.as_slice_mut()?, doses.len())?;
        run(py, ONE_THREAD, TRIAL_WORK, |runtime| self.0.rate_intervals(doses, level, out, runtime))
    }

    fn doses(
        &self,
        py: Python<'_>,
        targets: Input<'_>,
        level: f64,
        method: &str,
        mut out: PyReadwriteArray1<'_, f64>,
    ) -> PyResult<()> {
        let method = match method {
            "local" => DoseInterval::Local,
            "curved" => DoseInterval::Curved,
            "global" => DoseInterval::Global,
            _ => return Err(PyValueError::new_err(format!("unknown method {method:?}"))),
        };
        let targets = targets.as_slice()?;
        let out = parts(out.as_slice_mut()?, targets.len())?;
        run(py, ONE_THREAD, TRIAL_WORK, |runtime| {
            self.0.doses(targets, level, method, out, runtime)
        })
    }
}
