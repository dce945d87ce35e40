//! Total-variation splines for Python.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use taufit_quantile::spline::{self, Shape};

use super::run::run_reporting;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// The knots, their values, the penalty, the loss and the dual.
type Level<'py> = (Vector<'py>, Vector<'py>, f64, f64, Vector<'py>);

/// Multiply-adds that a fit takes for each row, roughly.
const WORK_PER_ROW: f64 = 3000.0;

#[pyfunction]
pub fn quantile_spline<'py>(
    x: PyReadonlyArray1<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    levels: Vec<(f64, Option<f64>)>,
    shape: (i8, i8),
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Level<'py>>> {
    let (py, x, y) = (x.py(), x.as_slice()?, y.as_slice()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let shape = Shape { monotone: shape.0, curvature: shape.1 };
    let work = WORK_PER_ROW * x.len() as f64 * levels.len() as f64;
    let splines = run_reporting(py, threads, work, progress, |runtime| {
        spline::fit(x, y, weights, &levels, shape, runtime)
    })?;
    let array = |values| PyArray1::from_vec(py, values);
    let level = |fit: spline::Spline| {
        (array(fit.knots), array(fit.values), fit.penalty, fit.loss, array(fit.dual))
    };
    Ok(splines.into_iter().map(level).collect())
}
