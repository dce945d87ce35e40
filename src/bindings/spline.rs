//! Total-variation splines for Python.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use taufit_quantile::spline::{self, Shape};

use super::records::{Options, Vector, vector};

/// Multiply-adds that a fit takes for each row, roughly.
const WORK_PER_ROW: f64 = 3000.0;

#[derive(FromPyObject)]
pub struct Problem<'py> {
    x: PyReadonlyArray1<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    penalties: Vec<Option<f64>>,
    monotone: i8,
    curvature: i8,
}

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Spline {
    knots: Vector,
    values: Vector,
    penalty: f64,
    loss: f64,
    dual: Vector,
}

#[pyfunction]
pub fn quantile_spline(
    py: Python<'_>,
    problem: Problem<'_>,
    options: Options,
) -> PyResult<Vec<Spline>> {
    let (x, y) = (problem.x.as_slice()?, problem.y.as_slice()?);
    let weights = problem.weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let shape = Shape { monotone: problem.monotone, curvature: problem.curvature };
    let levels = Vec::from_iter(options.levels.iter().copied().zip(problem.penalties));
    let work = WORK_PER_ROW * x.len() as f64 * levels.len() as f64;
    let splines =
        options.run(py, work, |runtime| spline::fit(x, y, weights, &levels, shape, runtime))?;
    let record = |spline::Spline { knots, values, penalty, loss, dual, .. }| {
        let [knots, values, dual] = [knots, values, dual].map(|own| vector(py, own));
        Spline { knots, values, penalty, loss, dual }
    };
    Ok(splines.into_iter().map(record).collect())
}
