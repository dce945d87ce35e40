//! The lasso's path for Python.

use numpy::{PyReadonlyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::restricted::{self, Step, Terms};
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
    let (penalties, first) = (penalties.as_slice()?, usize::from(options.intercept));
    let mut lines = out.as_slice_mut()?.chunks_exact_mut(penalties.len().max(1));
    let mut traced = Traced::default();
    let keep = |Step { coef, loss, aliased, .. }| {
        lines.next().into_iter().for_each(|line| line.copy_from_slice(&coef));
        traced.losses.push(loss);
        traced.aliased = aliased;
    };
    match &rows {
        Stored::Dense(rows) => {
            let data = rows.dense(options.intercept)?;
            let none = Unrestricted::new(data.width());
            options.run(py, fitting(data.rows(), data.width(), scales.len(), 2.0), |runtime| {
                let trace = |data: &Dense<'_>| {
                    let terms = Terms { penalties, ..none.terms() };
                    restricted::lasso_path(data, options.levels[0], terms, &scales, runtime, keep)
                };
                match Distinct::find(&data, scales.len(), runtime)? {
                    Some(distinct) => trace(&distinct.source()),
                    None => trace(&data),
                }
            })
        }
        Stored::Sparse(arrays) => {
            let model = Model { penalty: &penalties[first..], ..arrays.model()? };
            options.run(py, work(&model, PASSES * scales.len()), |runtime| {
                model.check(runtime)?;
                sparse::lasso_path(&model, options.levels[0], &scales, runtime, keep)
            })
        }
    }?;
    Ok(traced)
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
