//! Isotonic regression on a line, for Python.

use ndarray::Ix2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_isotonic::{
    self as core, Band, Curve, Interval, Knots, Loss, Means, Model, Series, Shape,
};

use super::arrays::Array;
use super::errors::to_python;
use super::run::run;

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;
/// The shape, the loss, the level and the two bounds.
pub type ModelArguments<'a> = (&'a str, &'a str, f64, f64, f64);

/// Multiply-adds that take as long as pooling a row, and as sorting it or looking it up.
const POOLING: f64 = 15.0;
pub const SEARCHING: f64 = 120.0;

pub fn as_model((shape, loss, tau, low, high): ModelArguments<'_>) -> PyResult<Model> {
    let unknown = |name| PyValueError::new_err(format!("unknown shape or loss {name:?}"));
    let shape = match shape {
        "increasing" => Shape::Increasing,
        "decreasing" => Shape::Decreasing,
        "peak" => Shape::Peak,
        "valley" => Shape::Valley,
        _ => return Err(unknown(shape)),
    };
    let loss = match loss {
        "squared" => Loss::Squared,
        "quantile" => Loss::Quantile(tau),
        "max" => Loss::Maximum,
        _ => return Err(unknown(loss)),
    };
    Ok(Model { shape, loss, bounds: Interval { low, high } })
}

pub fn series<'a>(
    y: &'a Array<'_>,
    x: Option<&'a Array<'_>>,
    weights: &'a Option<Array<'_>>,
) -> PyResult<Series<'a>> {
    Series::new(y.view(), x.map(Array::view), weights.as_ref().map(Array::view)).map_err(to_python)
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn isotonic<'py>(
    py: Python<'py>,
    y: Bound<'py, PyAny>,
    x: Bound<'py, PyAny>,
    weights: Bound<'py, PyAny>,
    groups: Option<PyReadonlyArray1<'py, i64>>,
    model: ModelArguments<'_>,
    mut out: PyReadwriteArray1<'py, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (model, out) = (as_model(model)?, out.as_slice_mut()?);
    let work = out.len() as f64 * if x.is_none() { POOLING } else { SEARCHING };
    if let Ok(y) = y.extract::<Array<'_>>() {
        let (x, weights): (Option<Array<'_>>, _) = (x.extract()?, weights.extract()?);
        let series = series(&y, x.as_ref(), &weights)?;
        let codes = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
        return run(py, threads, work, |runtime| match codes {
            Some(codes) => core::fit_groups(&series, codes, model, out, runtime),
            None => core::fit(&series, model, out, runtime),
        });
    }
    let y: Array<'_, Ix2> = y.extract()?;
    let [x, weights]: [Option<Array<'_, Ix2>>; 2] = [x.extract()?, weights.extract()?];
    let (y, x, weights) =
        (y.view(), x.as_ref().map(Array::view), weights.as_ref().map(Array::view));
    run(py, threads, work, |runtime| {
        core::fit_each(&y, x.as_ref(), weights.as_ref(), model, out, runtime)
    })
}

#[pyfunction]
pub fn isotonic_knots<'py>(
    py: Python<'py>,
    x: Array<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    model: ModelArguments<'_>,
    strict: bool,
    threads: Option<usize>,
) -> PyResult<(Floats<'py>, Floats<'py>)> {
    let (series, model) = (series(&y, Some(&x), &weights)?, as_model(model)?);
    let knots = if strict { core::strict_knots } else { core::knots };
    let work = y.view().shape()[0] as f64 * SEARCHING;
    let Knots { x, y } = run(py, threads, work, |runtime| knots(&series, model, runtime))?;
    Ok((x.into_pyarray(py), y.into_pyarray(py)))
}

/// The x and the y of the lower steps, and those of the upper.
#[pyfunction]
pub fn isotonic_band<'py>(
    py: Python<'py>,
    x: Array<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    model: ModelArguments<'_>,
    level: f64,
    threads: Option<usize>,
) -> PyResult<[Floats<'py>; 4]> {
    let (series, loss) = (series(&y, Some(&x), &weights)?, as_model(model)?.loss);
    let work = y.view().shape()[0] as f64 * 10.0 * SEARCHING;
    let Band { lower, upper } =
        run(py, threads, work, |runtime| core::band(&series, loss, level, runtime))?;
    Ok([lower.x, lower.y, upper.x, upper.y].map(|values| values.into_pyarray(py)))
}

#[pyfunction]
pub fn distinct_means<'py>(
    py: Python<'py>,
    x: Array<'py>,
    y: Array<'py>,
    weights: Option<Array<'py>>,
    threads: Option<usize>,
) -> PyResult<(Floats<'py>, Floats<'py>, Floats<'py>)> {
    let series = series(&y, Some(&x), &weights)?;
    let work = y.view().shape()[0] as f64 * SEARCHING;
    let Means { x, y, weights } =
        run(py, threads, work, |runtime| core::distinct_means(&series, runtime))?;
    Ok((x.into_pyarray(py), y.into_pyarray(py), weights.into_pyarray(py)))
}

#[pyfunction]
pub fn interpolate(
    py: Python<'_>,
    knots_x: PyReadonlyArray1<'_, f64>,
    knots_y: PyReadonlyArray1<'_, f64>,
    step: bool,
    x: Array<'_>,
    mut out: PyReadwriteArray1<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let curve = Curve::new(knots_x.as_slice()?, knots_y.as_slice()?, step).map_err(to_python)?;
    let (x, out) = (x.view(), out.as_slice_mut()?);
    run(py, threads, out.len() as f64 * SEARCHING, |runtime| curve.evaluate(&x, out, runtime))
}

#[pyfunction]
pub fn invert(
    py: Python<'_>,
    knots_x: PyReadonlyArray1<'_, f64>,
    knots_y: PyReadonlyArray1<'_, f64>,
    step: bool,
    y: Array<'_>,
    mut out: PyReadwriteArray1<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let curve = Curve::new(knots_x.as_slice()?, knots_y.as_slice()?, step).map_err(to_python)?;
    let (y, out) = (y.view(), out.as_slice_mut()?);
    run(py, threads, out.len() as f64 * SEARCHING, |runtime| curve.invert(&y, out, runtime))
}
