//! Rolling and expanding windows for Python.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArray3};
use pyo3::prelude::*;
use taufit_quantile::rolling::{self as core, Results, Series};

use super::quantile::fitting;
use super::records::Options;
use super::restricted::{Terms, Unrestricted};

/// Rows in the order of time, and the range of them that each window holds.
#[derive(FromPyObject)]
pub struct Windows<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    starts: PyReadonlyArray1<'py, i64>,
    ends: PyReadonlyArray1<'py, i64>,
}

#[derive(FromPyObject)]
pub struct Outputs<'py> {
    coef: PyReadwriteArray3<'py, f64>,
    loss: PyReadwriteArray2<'py, f64>,
    aliased: PyReadwriteArray2<'py, bool>,
}

#[pyfunction]
pub fn fit_windows(
    py: Python<'_>,
    given: Windows<'_>,
    options: Options,
    terms: Option<Terms<'_>>,
    mut out: Outputs<'_>,
) -> PyResult<()> {
    let (x, intercept) = (given.x.as_array(), options.intercept);
    let none = Unrestricted::new(x.ncols() + usize::from(intercept));
    let series = Series {
        x,
        y: given.y.as_array(),
        weights: given.weights.as_ref().map(|weights| weights.as_array()),
        intercept,
        terms: terms.as_ref().map(|terms| terms.view(&none)).transpose()?,
    };
    let ranges = given.starts.as_slice()?.iter().zip(given.ends.as_slice()?);
    let windows = Vec::from_iter(ranges.map(|(&start, &end)| start as usize..end as usize));
    let results = Results {
        coef: out.coef.as_array_mut(),
        loss: out.loss.as_array_mut(),
        aliased: out.aliased.as_array_mut(),
    };
    let rows = windows.iter().fold(0, |rows, window| window.len().saturating_add(rows));
    let work = fitting(rows, x.ncols(), options.levels.len(), 6.0);
    options.run(py, work, |runtime| {
        core::fit_windows(&series, &windows, &options.levels, results, runtime)
    })
}
