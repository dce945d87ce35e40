//! The parts of the default errors, for Python.
//!
//! The records reach Python as dictionaries. `_training/sums.py` describes their fields.

use ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use taufit_linalg::symmetric::product;
use taufit_quantile::RowSource;
use taufit_quantile::inference::smoothed::{self as core, Clustered, Panel};

use super::inference::{Grid, Training, grid, of_columns, weighting};
use super::quantile::{Proof, dense, fitting};
use super::run::{run, run_reporting};

#[derive(IntoPyObject)]
pub struct Smoothed<'py> {
    rows: f64,
    effective_rows: f64,
    transform: Grid<'py>,
    directions: Grid<'py>,
    levels: Vec<Option<Level<'py>>>,
    lone: Bound<'py, PyArray1<bool>>,
    group_length: Option<f64>,
}

#[derive(IntoPyObject)]
struct Level<'py> {
    inverse: Grid<'py>,
    sparsity: f64,
    variance: Grid<'py>,
    smoothing: Grid<'py>,
    shift: Bound<'py, PyArray1<f64>>,
    heap: Grid<'py>,
    rival: Bound<'py, PyArray1<f64>>,
    axes: Grid<'py>,
    bread_noise: Grid<'py>,
    meat_noise: Grid<'py>,
    window: Bound<'py, PyBytes>,
}

#[derive(IntoPyObject)]
pub struct Near<'py> {
    ids: Bound<'py, PyArray1<i64>>,
    values: Grid<'py>,
}

/// The fields of [`Panel`], as the attributes of a named tuple.
#[derive(FromPyObject)]
pub struct PanelArrays<'py> {
    columns: PyReadonlyArray2<'py, f64>,
    sets: Vec<PyReadonlyArray1<'py, i64>>,
    response: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    frequency: bool,
    taus: Vec<f64>,
    residuals: PyReadonlyArray2<'py, f64>,
}

fn with_rows_of<'py>(py: Python<'py>, len: usize, values: Vec<f64>) -> Grid<'py> {
    let rows = Array2::from_shape_vec((values.len() / len.max(1), len), values);
    rows.expect("the values are whole rows").into_pyarray(py)
}

fn near_arrays(py: Python<'_>, near: core::Near, rank: usize) -> Near<'_> {
    Near { ids: near.ids.into_pyarray(py), values: with_rows_of(py, rank + 2, near.values) }
}

pub(super) fn smoothed_arrays(py: Python<'_>, found: core::Smoothed) -> Smoothed<'_> {
    let rank = found.directions.len();
    let level = |level: core::Level| Level {
        inverse: grid(py, &level.inverse),
        sparsity: level.sparsity,
        variance: grid(py, &level.variance),
        smoothing: grid(py, &level.smoothing),
        shift: level.shift.into_pyarray(py),
        heap: grid(py, &level.heap),
        rival: level.rival.into_pyarray(py),
        axes: with_rows_of(py, rank, level.axes.concat()),
        bread_noise: grid(py, &level.bread_noise),
        meat_noise: grid(py, &level.meat_noise),
        window: PyBytes::new(py, &level.window),
    };
    Smoothed {
        rows: found.rows,
        effective_rows: found.effective_rows,
        transform: of_columns(py, &found.transform, rank),
        directions: of_columns(py, &found.directions, found.lone.len()),
        levels: found.levels.into_iter().map(|own| own.map(level)).collect(),
        lone: found.lone.into_pyarray(py),
        group_length: found.group_length,
    }
}

#[pyfunction]
pub fn smoothed<'py>(
    py: Python<'py>,
    proof: &Proof,
    training: Training<'py>,
    frequency: bool,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Smoothed<'py>> {
    let (x, y, weights) = training;
    let data = dense(&x, &y, &weights, proof.intercept)?;
    let work = fitting(data.rows(), data.width(), 2 * proof.proof.level_count(), 2.0);
    // A row without a weight has the frequency 1, and so its copies can be merged.
    let weighting = weighting(frequency || weights.is_none());
    let found = run_reporting(py, threads, work, progress, |runtime| {
        core::smoothed(&data, &proof.proof, weighting, runtime)
    })?;
    Ok(smoothed_arrays(py, found))
}

#[pyfunction]
pub fn smoothed_within<'py>(
    py: Python<'py>,
    panel: PanelArrays<'py>,
    keep_rows: bool,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Smoothed<'py>, Vec<Near<'py>>)> {
    let rank = panel.columns.shape()[0];
    let panel = Panel {
        columns: panel.columns.as_slice()?,
        sets: panel.sets.iter().map(|set| set.as_slice()).collect::<Result<_, _>>()?,
        response: panel.response.as_slice()?,
        weights: panel.weights.as_slice()?,
        weighting: weighting(panel.frequency),
        taus: &panel.taus,
        residuals: panel.residuals.as_slice()?,
    };
    let work = fitting(panel.response.len(), rank, panel.taus.len(), 20.0);
    let (found, rows) = run_reporting(py, threads, work, progress, |runtime| {
        core::smoothed_within(&panel, keep_rows, runtime)
    })?;
    let rows = rows.into_iter().map(|near| near_arrays(py, near, rank)).collect();
    Ok((smoothed_arrays(py, found), rows))
}

#[pyfunction]
pub fn near_rows<'py>(
    py: Python<'py>,
    proof: &Proof,
    training: Training<'py>,
    window: &[u8],
    threads: Option<usize>,
) -> PyResult<Near<'py>> {
    let (x, y, weights) = training;
    let data = dense(&x, &y, &weights, proof.intercept)?;
    let near = run(py, threads, fitting(data.rows(), data.width(), 1, 2.0), |runtime| {
        core::near_rows(&data, &proof.proof, window, runtime)
    })?;
    Ok(near_arrays(py, near, proof.proof.frame.kept.len()))
}

#[pyfunction]
pub fn pool_scores(
    py: Python<'_>,
    values: PyReadonlyArray2<'_, f64>,
    codes: PyReadonlyArray1<'_, i64>,
    inverse: Option<PyReadonlyArray2<'_, f64>>,
    mut scores: PyReadwriteArray2<'_, f64>,
) -> PyResult<()> {
    let (clusters, width) = scores.as_array().dim();
    let rows = Clustered { values: values.as_slice()?, codes: codes.as_slice()?, width, clusters };
    let (inverse, scores) = (inverse.as_ref().map(|one| one.as_array()), scores.as_slice_mut()?);
    run(py, Some(1), fitting(rows.codes.len(), width, 1, 1.0), |runtime| {
        rows.add_scores(scores, runtime)?;
        let Some(inverse) = inverse else { return Ok(()) };
        let sums = ndarray::ArrayView2::from_shape((clusters, width), &*scores);
        let pulls = product(sums.expect("this is the shape of the array"), inverse);
        rows.undo_pulls(&Vec::from_iter(pulls.iter().copied()), scores, runtime)
    })
}

#[pyfunction]
pub fn pool_shares<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<'py, f64>,
    codes: PyReadonlyArray1<'py, i64>,
    clusters: usize,
    axes: PyReadonlyArray2<'py, f64>,
) -> PyResult<Grid<'py>> {
    let (count, width) = axes.as_array().dim();
    let rows = Clustered { values: values.as_slice()?, codes: codes.as_slice()?, width, clusters };
    let axes = Vec::from_iter(axes.as_array().iter().copied());
    let work = fitting(rows.codes.len(), width, 1, 1.0);
    Ok(with_rows_of(py, count, run(py, Some(1), work, |runtime| rows.shares(&axes, runtime))?))
}
