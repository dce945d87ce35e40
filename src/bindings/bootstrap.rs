//! Bootstraps for Python.

use std::num::NonZeroUsize;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_quantile::RowSource;
use taufit_quantile::bootstrap::{self as core, Kind, Scheme, Status};
use taufit_quantile::sparse::{self, Fit, Tilts};

use super::arrays::{Array, Matrix};
use super::errors::to_python;
use super::quantile::{Proof, dense, reading};
use super::run::run_reporting;
use super::sparse::{Arrays, PASSES, work};

/// However few its rows, a draw takes as long as reading this many more.
const ROWS_A_DRAW: usize = 2000;

/// The fields of Python's `Scheme`.
#[derive(FromPyObject)]
pub struct Perturbation<'py> {
    kind: String,
    clusters: Option<PyReadonlyArray1<'py, i64>>,
    seed: u64,
    block: Option<NonZeroUsize>,
    factors: Option<PyReadonlyArray2<'py, f64>>,
}

impl Perturbation<'_> {
    pub(super) fn view(&self, rows: usize) -> PyResult<Scheme<'_>> {
        if let Some(factors) = &self.factors {
            return Scheme::given(factors.as_slice()?, rows).map_err(to_python);
        }
        let kind = match (self.kind.as_str(), self.block) {
            ("exponential", _) => Kind::Exponential,
            ("pairs", _) => Kind::Pairs,
            ("wild", _) => Kind::Wild,
            ("gradient", _) => Kind::Gradient,
            ("multiplier", _) => Kind::Multiplier,
            ("block", Some(length)) => Kind::Block(length.get()),
            (other, _) => return Err(PyValueError::new_err(format!("unknown kind {other:?}"))),
        };
        match &self.clusters {
            Some(codes) => {
                Scheme::by_cluster(kind, self.seed, codes.as_slice()?).map_err(to_python)
            }
            None => Ok(Scheme::by_row(kind, self.seed, rows)),
        }
    }
}

#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn bootstrap(
    py: Python<'_>,
    proof: &Proof,
    x: Matrix<'_>,
    y: Array<'_>,
    weights: Option<Array<'_>>,
    scheme: Perturbation<'_>,
    mut out: PyReadwriteArray3<'_, f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(usize, usize)> {
    let (data, out) = (dense(&x, &y, &weights, proof.intercept)?, out.as_slice_mut()?);
    let scheme = scheme.view(data.rows())?;
    let work = reading(data.rows() + ROWS_A_DRAW, data.width(), out.len() / data.width().max(1));
    let statuses = run_reporting(py, threads, work, progress, |runtime| {
        core::bootstrap(&data, &proof.proof, &scheme, out, runtime)
    })?;
    let draws_with = |status: Status| {
        statuses.chunks(proof.proof.level_count()).filter(|draw| draw.contains(&status)).count()
    };
    Ok((draws_with(Status::LostRank), draws_with(Status::Unbounded)))
}

#[pyfunction]
pub fn bootstrap_multipliers<'py>(
    py: Python<'py>,
    scheme: Perturbation<'py>,
    rows: usize,
    draw: usize,
    tau: f64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(PyArray1::from_vec(py, scheme.view(rows)?.multipliers(draw, tau)))
}

/// Fills `out` with each draw's intercept and coefficients at each level, or with NaN if the draw
/// has more than `aliased` aliased columns.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn sparse_bootstrap(
    py: Python<'_>,
    arrays: Arrays<'_>,
    taus: Vec<f64>,
    aliased: usize,
    scheme: Perturbation<'_>,
    mut out: PyReadwriteArray3<'_, f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<()> {
    let (model, mut out) = (arrays.model()?, out.as_array_mut());
    let (scheme, draws) = (scheme.view(model.rows())?, out.dim().0);
    let keep = |fit: Fit| {
        let levels = fit.levels.into_iter().filter(|_| fit.aliased.len() <= aliased);
        Vec::from_iter(levels.flat_map(|level| [level.intercept].into_iter().chain(level.coef)))
    };
    let work = work(&model, PASSES * taus.len() * draws);
    let kept = run_reporting(py, threads, work, progress, |runtime| {
        model.check(runtime)?;
        sparse::bootstrap(&model, &taus, &scheme, draws, keep, runtime)
    })?;
    out.fill(f64::NAN);
    for (mut draw, values) in out.outer_iter_mut().zip(kept) {
        draw.iter_mut().zip(values.into_iter().flatten()).for_each(|(out, value)| *out = value);
    }
    Ok(())
}

/// The fields of Python's `Tilts`.
#[derive(FromPyObject)]
pub struct LinearTerms<'py> {
    levels: Vec<f64>,
    coef: PyReadonlyArray2<'py, f64>,
    reach: PyReadonlyArray2<'py, f64>,
    terms: PyReadonlyArray3<'py, f64>,
}

#[pyfunction]
pub fn gradient_draws(
    py: Python<'_>,
    arrays: Arrays<'_>,
    tilts: LinearTerms<'_>,
    mut out: PyReadwriteArray3<'_, f64>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<()> {
    let (model, out) = (arrays.model()?, out.as_slice_mut()?);
    let tilts = Tilts {
        taus: &tilts.levels,
        coef: tilts.coef.as_slice()?,
        reach: tilts.reach.as_slice()?,
        terms: tilts.terms.as_slice()?,
    };
    let work = work(&model, PASSES * out.len() / model.width().max(1));
    run_reporting(py, threads, work, progress, |runtime| {
        model.check(runtime)?;
        sparse::gradient_draws(&model, &tilts, out, runtime)
    })
}
