//! Venn-Abers calibration, for Python.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use taufit_isotonic::{self as core, VennAbers};

use super::arrays::Array;
use super::isotonic::{Floats, SEARCHING, series};
use super::run::run;

#[pyfunction]
pub fn venn_abers<'py>(
    py: Python<'py>,
    scores: Array<'py>,
    labels: Array<'py>,
    weights: Option<Array<'py>>,
    threads: Option<usize>,
) -> PyResult<(Floats<'py>, Floats<'py>, Floats<'py>)> {
    let series = series(&labels, Some(&scores), &weights)?;
    let work = labels.view().shape()[0] as f64 * SEARCHING;
    let VennAbers { starts, p0, p1 } =
        run(py, threads, work, |runtime| core::venn_abers(&series, runtime))?;
    Ok((starts.into_pyarray(py), p0.into_pyarray(py), p1.into_pyarray(py)))
}
