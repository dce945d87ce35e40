//! The lasso's path for Python.

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::restricted::{self, Stage, Step, Terms};
use taufit_quantile::sparse::{self, Model};
use taufit_quantile::{Dense, Distinct, RowSource};

use super::quantile::{fitting, reading};
use super::records::{Options, Rows};
use super::restricted::Unrestricted;
use super::sparse::{Arrays, PASSES, work};

#[derive(FromPyObject)]
pub enum Stored<'py> {
    Dense(Rows<'py>),
    Sparse(Arrays<'py>),
}

#[pyclass(frozen, get_all, module = "taufit._core")]
#[derive(Default)]
pub struct Traced {
    losses: Vec<f64>,
    aliased: Vec<usize>,
}

#[pyfunction]
pub fn lasso_path(
    py: Python<'_>,
    rows: Stored<'_>,
    options: Options,
    penalties: PyReadonlyArray1<'_, f64>,
    scales: Vec<f64>,
    mut out: PyReadwriteArray2<'_, f64>,
) -> PyResult<Traced> {
    let penalties = penalties.as_slice()?;
    let mut lines = out.as_slice_mut()?.chunks_exact_mut(penalties.len().max(1));
    let mut traced = Traced::default();
    let next = |last: Option<Step>| {
        if let Some(Step { coef, loss, aliased, .. }) = last {
            lines.next().into_iter().for_each(|line| line.copy_from_slice(&coef));
            traced.losses.push(loss);
            traced.aliased = aliased;
        }
        scales.get(traced.losses.len()).map(|&scale| Stage { scale, shares: None })
    };
    follow(py, &rows, &options, penalties, scales.len(), next)?;
    Ok(traced)
}

#[pyfunction]
pub fn steered_lassos(
    py: Python<'_>,
    rows: Stored<'_>,
    options: Options,
    penalties: PyReadonlyArray1<'_, f64>,
    count: usize,
    steer: Py<PyAny>,
) -> PyResult<Vec<usize>> {
    let (penalties, mut aliased) = (penalties.as_slice()?, Vec::new());
    let mut steering = Steering { steer, width: penalties.len(), raised: None };
    let next = |last: Option<Step>| {
        let found = last.map(|step| {
            aliased = step.aliased;
            (step.coef, step.loss)
        });
        steering.ask(found)
    };
    follow(py, &rows, &options, penalties, count, next)?;
    steering.raised.map_or(Ok(aliased), Err)
}

#[pyfunction]
pub fn steered_levels(
    py: Python<'_>,
    rows: Rows<'_>,
    options: Options,
    penalties: PyReadonlyArray1<'_, f64>,
    steer: Py<PyAny>,
) -> PyResult<()> {
    let (data, penalties) = (rows.dense(options.intercept)?, penalties.as_slice()?);
    let none = Unrestricted::new(data.width());
    let mut steering = Steering { steer, width: penalties.len(), raised: None };
    let next = |last: Option<Vec<Step>>| {
        steering.ask(last.map(|steps| {
            let sizes = Vec::from_iter(steps.iter().map(|step| step.basis.len()));
            (steps.into_iter().flat_map(|step| step.coef).collect(), sizes)
        }))
    };
    options.run(py, fitting(data.rows(), data.width(), options.levels.len(), 4.0), |runtime| {
        let terms = Terms { penalties, ..none.terms() };
        restricted::lasso_paths(&data, &options.levels, terms, runtime, next)
    })?;
    steering.raised.map_or(Ok(()), Err)
}

/// A Python function that chooses each stage. An exception ends the path, and is kept.
struct Steering {
    steer: Py<PyAny>,
    width: usize,
    raised: Option<PyErr>,
}

impl Steering {
    /// `last` has the coefficients of the last stage, and what else the function needs of it.
    fn ask<T: for<'py> IntoPyObject<'py>>(&mut self, last: Option<(Vec<f64>, T)>) -> Option<Stage> {
        let ask = |py: Python<'_>| {
            let found = last.map(|(coef, more)| (PyArray1::from_vec(py, coef), more));
            let asked: Option<(f64, PyReadonlyArray1<'_, f64>)> =
                self.steer.bind(py).call1((found,))?.extract()?;
            let Some((scale, shares)) = asked else { return Ok(None) };
            if shares.as_slice()?.len() != self.width {
                return Err(PyValueError::new_err("each coefficient needs a share"));
            }
            Ok(Some(Stage { scale, shares: Some(shares.as_slice()?.to_vec()) }))
        };
        Python::attach(ask).unwrap_or_else(|error| {
            self.raised = Some(error);
            None
        })
    }
}

/// Solves the stages that `next` returns, of which there are about `count`.
fn follow(
    py: Python<'_>,
    rows: &Stored<'_>,
    options: &Options,
    penalties: &[f64],
    count: usize,
    next: impl FnMut(Option<Step>) -> Option<Stage> + Send,
) -> PyResult<()> {
    let first = usize::from(options.intercept);
    match rows {
        Stored::Dense(rows) => {
            let data = rows.dense(options.intercept)?;
            let none = Unrestricted::new(data.width());
            options.run(py, fitting(data.rows(), data.width(), count, 2.0), |runtime| {
                let trace = |data: &Dense<'_>| {
                    let terms = Terms { penalties, ..none.terms() };
                    restricted::lasso_path(data, options.levels[0], terms, runtime, next)
                };
                match Distinct::find(&data, count, runtime)? {
                    Some(distinct) => trace(&distinct.source()),
                    None => trace(&data),
                }
            })
        }
        Stored::Sparse(arrays) => {
            let model = Model { penalty: &penalties[first..], ..arrays.model()? };
            options.run(py, work(&model, PASSES * count), |runtime| {
                model.check(runtime)?;
                sparse::lasso_path(&model, options.levels[0], runtime, next)
            })
        }
    }
}

#[pyfunction]
pub fn largest_penalty(
    py: Python<'_>,
    rows: Stored<'_>,
    options: Options,
    penalties: PyReadonlyArray1<'_, f64>,
) -> PyResult<f64> {
    let (penalties, tau) = (penalties.as_slice()?, options.levels[0]);
    match &rows {
        Stored::Dense(rows) => {
            let data = rows.dense(options.intercept)?;
            options.run(py, reading(data.rows(), data.width(), 1), |runtime| {
                restricted::largest_scale(&data, tau, penalties, runtime)
            })
        }
        Stored::Sparse(arrays) => {
            let penalty = &penalties[usize::from(options.intercept)..];
            let model = Model { penalty, ..arrays.model()? };
            options.run(py, work(&model, PASSES), |runtime| {
                model.check(runtime)?;
                sparse::largest_scale(&model, tau, runtime)
            })
        }
    }
}
