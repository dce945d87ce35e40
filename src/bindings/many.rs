//! Batches of quantile regressions for Python.

use numpy::{PyReadonlyArray1, PyReadwriteArray1, PyReadwriteArray2, PyReadwriteArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::{Batch, Dense, Results, fit_groups, fit_responses};

use super::errors::to_python;
use super::quantile::fitting;
use super::records::{Columns, Options};
use super::restricted::{Terms, Unrestricted};

#[derive(FromPyObject)]
pub struct Problems<'py> {
    x: Columns<'py>,
    y: Columns<'py>,
    weights: Option<Columns<'py>>,
    groups: Option<PyReadonlyArray1<'py, i64>>,
    terms: Option<Terms<'py>>,
    drop_missing: bool,
}

#[derive(FromPyObject)]
pub struct Outputs<'py> {
    coef: PyReadwriteArray3<'py, f64>,
    loss: PyReadwriteArray2<'py, f64>,
    unique: PyReadwriteArray2<'py, bool>,
    aliased: PyReadwriteArray2<'py, bool>,
    observations: PyReadwriteArray1<'py, i64>,
}

#[pyfunction]
pub fn fit_many(
    py: Python<'_>,
    problems: Problems<'_>,
    options: Options,
    mut out: Outputs<'_>,
) -> PyResult<Vec<(usize, PyErr)>> {
    let (Problems { x, y, weights, groups, .. }, taus) = (&problems, &options.levels);
    let (x, y, intercept) = (x.values.view(), y.values.view(), options.intercept);
    let weights = weights.as_ref().map(|weights| weights.values.view());
    let codes = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
    let one_column = y.width() == 1 && weights.as_ref().is_none_or(|weights| weights.width() == 1);
    if y.width() == 0 || (codes.is_some() && !one_column) {
        return Err(PyValueError::new_err("y must have a column, and with groups only one"));
    }
    let results = Results {
        coef: out.coef.as_slice_mut()?,
        loss: out.loss.as_slice_mut()?,
        unique: out.unique.as_slice_mut()?,
        aliased: out.aliased.as_slice_mut()?,
        rows: out.observations.as_slice_mut()?,
    };
    let none = Unrestricted::new(x.width() + usize::from(intercept));
    let terms = problems.terms.as_ref().map(|terms| terms.view(&none)).transpose()?;
    let batch = Batch { taus, intercept, terms, drop_missing: problems.drop_missing };
    let work = fitting(y.column(0).shape()[0] * y.width(), x.width(), taus.len(), 6.0);
    let failures = options.run(py, work, |runtime| match codes {
        None => fit_responses(&x, &y, weights.as_ref(), batch, results, runtime),
        Some(codes) => {
            let data =
                Dense::new(x, y.column(0), weights.map(|weights| weights.column(0)), intercept)?;
            fit_groups(&data, codes, batch, results, runtime)
        }
    })?;
    Ok(failures.into_iter().map(|(problem, error)| (problem, to_python(error))).collect())
}
