//! Quantile forests for Python.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use taufit_quantile::forest::{Forest, TREE_COST, fill_leaves};

use super::arrays::Matrix;
use super::run::run;

/// The arrays of a `taufit._forest.trees.Trees`.
#[derive(FromPyObject)]
pub struct Trees<'py> {
    roots: PyReadonlyArray1<'py, usize>,
    thresholds: PyReadonlyArray1<'py, f64>,
    links: PyReadonlyArray2<'py, u32>,
    spans: PyReadonlyArray2<'py, u32>,
    members: PyReadonlyArray2<'py, u32>,
    responses: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    cumulative: PyReadonlyArray2<'py, f64>,
    in_bag: PyReadonlyArray2<'py, u8>,
}

impl Trees<'_> {
    fn view(&self) -> PyResult<Forest<'_>> {
        Ok(Forest {
            roots: self.roots.as_slice()?,
            thresholds: self.thresholds.as_slice()?,
            links: self.links.as_slice()?.as_chunks().0,
            spans: self.spans.as_slice()?.as_chunks().0,
            members: self.members.as_slice()?,
            responses: self.responses.as_slice()?,
            weights: self.weights.as_slice()?,
            cumulative: self.cumulative.as_slice()?,
        })
    }
}

fn work(forest: &Forest<'_>, rows: usize) -> f64 {
    rows as f64 * (forest.trees() * TREE_COST) as f64
}

#[pyfunction]
pub fn forest_leaves(
    leaves: PyReadonlyArray1<'_, isize>,
    weights: PyReadonlyArray1<'_, f64>,
    mut spans: PyReadwriteArray2<'_, u32>,
    mut members: PyReadwriteArray1<'_, u32>,
    mut cumulative: PyReadwriteArray1<'_, f64>,
) -> PyResult<()> {
    let (leaves, weights) = (leaves.as_slice()?, weights.as_slice()?);
    let spans = spans.as_slice_mut()?.as_chunks_mut().0;
    fill_leaves(leaves, weights, spans, members.as_slice_mut()?, cumulative.as_slice_mut()?);
    Ok(())
}

#[pyfunction]
pub fn forest_apply(
    py: Python<'_>,
    trees: Trees<'_>,
    x: Matrix<'_>,
    mut out: PyReadwriteArray2<'_, isize>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (forest, x, rows) = (trees.view()?, x.view(), out.as_array().nrows());
    let out = out.as_slice_mut()?;
    run(py, threads, work(&forest, rows), |runtime| forest.apply(x, out, runtime))
}

#[pyfunction]
pub fn forest_quantiles(
    py: Python<'_>,
    trees: Trees<'_>,
    x: Option<Matrix<'_>>,
    taus: Vec<f64>,
    mut out: PyReadwriteArray2<'_, f64>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (forest, x, rows) = (trees.view()?, x.as_ref().map(Matrix::view), out.as_array().nrows());
    let (in_bag, out) = (trees.in_bag.as_slice()?, out.as_slice_mut()?);
    run(py, threads, work(&forest, rows), |runtime| match x {
        Some(x) => forest.predict(x, &taus, out, runtime),
        None => forest.out_of_bag(in_bag, &taus, out, runtime),
    })
}
