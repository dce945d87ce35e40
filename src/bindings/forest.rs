//! Quantile forests for Python.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use taufit_quantile::forest::{self, Forest, GROWTH_COST, Grown, SORT_COST, Sample, TREE_COST};

use super::arrays::Matrix;
use super::run::run;

/// A `taufit._forest.settings.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    draws: Option<usize>,
    min_leaf: usize,
    features: usize,
    max_depth: Option<usize>,
    max_leaves: Option<usize>,
}

/// The training rows, coded once for all the forests that a fit grows.
#[pyclass(frozen)]
pub struct ForestSample {
    sample: Sample,
    room: f64,
    threads: Option<usize>,
}

#[pymethods]
impl ForestSample {
    #[new]
    fn new(
        py: Python<'_>,
        x: Matrix<'_>,
        y: PyReadonlyArray1<'_, f64>,
        weights: PyReadonlyArray1<'_, f64>,
        room: f64,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (x, y, weights) = (x.view(), y.as_slice()?, weights.as_slice()?);
        let work = y.len() as f64 * (x.width() * SORT_COST) as f64;
        let sample = run(py, threads, work, |runtime| Sample::new(x, y, weights, runtime))?;
        Ok(Self { sample, room, threads })
    }

    fn grow<'py>(
        &self,
        py: Python<'py>,
        settings: Settings,
        seeds: Vec<u64>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let grown = self.grown(py, settings, &seeds)?;
        let arrays = PyDict::new(py);
        arrays.set_item("roots", grown.roots.into_pyarray(py))?;
        arrays.set_item("thresholds", grown.thresholds.into_pyarray(py))?;
        arrays.set_item("links", grown.links.into_flattened().into_pyarray(py))?;
        arrays.set_item("spans", grown.spans.into_flattened().into_pyarray(py))?;
        arrays.set_item("missing_right", grown.missing_right.into_pyarray(py))?;
        arrays.set_item("members", grown.members.into_pyarray(py))?;
        arrays.set_item("cumulative", grown.cumulative.into_pyarray(py))?;
        arrays.set_item("in_bag", grown.in_bag.into_pyarray(py))?;
        arrays.set_item("importances", grown.importances.into_pyarray(py))?;
        arrays.set_item("responses", PyArray1::from_slice(py, self.sample.responses()))?;
        arrays.set_item("weights", PyArray1::from_slice(py, self.sample.weights()))?;
        arrays.set_item("order", PyArray1::from_slice(py, &self.sample.order))?;
        Ok(arrays)
    }

    fn trial<'py>(
        &self,
        py: Python<'py>,
        settings: Settings,
        seeds: Vec<u64>,
        taus: Vec<f64>,
        rows: usize,
        trees: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let grown = self.grown(py, settings, &seeds)?;
        let (forest, ranks) = (grown.view(&self.sample), self.sample.spread(rows));
        let losses = run(py, self.threads, work(&forest, ranks.len()), |runtime| {
            forest.expected_losses(&ranks, &taus, trees, runtime)
        })?;
        Ok(losses.into_pyarray(py))
    }
}

impl ForestSample {
    fn grown(&self, py: Python<'_>, settings: Settings, seeds: &[u64]) -> PyResult<Grown> {
        let Settings { draws, min_leaf, features, max_depth, max_leaves } = settings;
        let settings = forest::Settings { draws, min_leaf, features, max_depth, max_leaves };
        let work = (self.sample.order.len() * features * GROWTH_COST) as f64 * seeds.len() as f64;
        run(py, self.threads, work, |runtime| {
            Grown::new(&self.sample, settings, seeds, self.room, runtime)
        })
    }
}

/// The arrays of a `taufit._forest.trees.Trees`.
#[derive(FromPyObject)]
pub struct Trees<'py> {
    roots: PyReadonlyArray1<'py, usize>,
    thresholds: PyReadonlyArray1<'py, f64>,
    links: PyReadonlyArray2<'py, u32>,
    spans: PyReadonlyArray2<'py, u32>,
    missing_right: PyReadonlyArray1<'py, bool>,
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
            missing_right: self.missing_right.as_slice()?,
            members: self.members.as_slice()?,
            responses: self.responses.as_slice()?,
            weights: self.weights.as_slice()?,
            cumulative: self.cumulative.as_slice()?,
            in_bag: self.in_bag.as_slice()?,
        })
    }
}

fn work(forest: &Forest<'_>, rows: usize) -> f64 {
    rows as f64 * (forest.trees() * TREE_COST) as f64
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
    let out = out.as_slice_mut()?;
    run(py, threads, work(&forest, rows), |runtime| match x {
        Some(x) => forest.predict(x, &taus, out, runtime),
        None => forest.out_of_bag(&taus, out, runtime),
    })
}
