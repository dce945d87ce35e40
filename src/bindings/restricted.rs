//! Penalised, constrained and non-crossing fits for Python.

use std::collections::BTreeSet;

use ndarray::Array2;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use taufit_quantile::restricted::{self as core, Restricted};
use taufit_quantile::{RowSource, noncrossing};

use super::quantile::{Proof, fitted, fitting};
use super::records::{Fitted, Grid, Options, Rows, grid};

#[derive(FromPyObject)]
struct Limits<'py> {
    lower: PyReadonlyArray1<'py, f64>,
    upper: PyReadonlyArray1<'py, f64>,
}

impl Limits<'_> {
    fn view(&self) -> PyResult<[&[f64]; 2]> {
        Ok([self.lower.as_slice()?, self.upper.as_slice()?])
    }
}

#[derive(FromPyObject)]
struct Constraints<'py> {
    matrix: PyReadonlyArray2<'py, f64>,
    limits: Limits<'py>,
}

#[derive(FromPyObject)]
pub struct Terms<'py> {
    penalties: Option<PyReadonlyArray1<'py, f64>>,
    bounds: Option<Limits<'py>>,
    constraints: Option<Constraints<'py>>,
}

/// The terms of a fit that has none, for those that the caller leaves out.
pub(super) struct Unrestricted([Vec<f64>; 3], Array2<f64>);

impl Unrestricted {
    pub fn new(width: usize) -> Self {
        let vectors = [0.0, f64::NEG_INFINITY, f64::INFINITY].map(|value| vec![value; width]);
        Self(vectors, Array2::zeros((0, width)))
    }

    pub fn terms(&self) -> core::Terms<'_> {
        let Self([penalties, lower, upper], matrix) = self;
        core::Terms { penalties, bounds: [lower, upper], matrix: matrix.view(), limits: [&[], &[]] }
    }
}

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Touch {
    level: usize,
    row: usize,
    multiplier: f64,
}

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Multipliers {
    binding: bool,
    bounds: Grid,
    constraints: Grid,
    crossing: Grid,
    active: Vec<Py<Touch>>,
}

#[pyfunction]
pub fn fit_restricted(
    py: Python<'_>,
    rows: Rows<'_>,
    options: Options,
    given: Terms<'_>,
) -> PyResult<(Fitted, Multipliers)> {
    let Options { levels, intercept, method, start, .. } = &options;
    let data = rows.dense(*intercept)?;
    let none = Unrestricted::new(data.width());
    let mut terms = none.terms();
    if let Some(penalties) = &given.penalties {
        terms.penalties = penalties.as_slice()?;
    }
    if let Some(bounds) = &given.bounds {
        terms.bounds = bounds.view()?;
    }
    if let Some(Constraints { matrix, limits }) = &given.constraints {
        (terms.matrix, terms.limits) = (matrix.as_array(), limits.view()?);
    }
    let work = fitting(data.rows() + terms.matrix.nrows(), data.width(), levels.len(), 4.0);
    let solutions = options.run(py, work, |runtime| {
        let terms = core::Terms { matrix: terms.matrix.view(), ..terms };
        core::fit_restricted(&data, levels, terms, start.as_deref(), *method, runtime)
    })?;
    let stacked = |part: fn(&Restricted) -> &Vec<f64>| {
        grid(py, levels.len(), solutions.iter().flat_map(part).copied())
    };
    let multipliers = Multipliers {
        binding: solutions.iter().any(|one| one.binding),
        bounds: stacked(|one| &one.bound_multipliers),
        constraints: stacked(|one| &one.constraint_multipliers),
        crossing: grid(py, 0, []),
        active: Vec::new(),
    };
    let aliased = BTreeSet::from_iter(solutions.iter().flat_map(|one| one.aliased.clone()));
    let method = solutions[0].method;
    let parts = |Restricted { level, proof, columns, .. }| {
        (level, Proof { proof, intercept: *intercept, columns: Some(columns) })
    };
    let (levels, proofs): (_, Vec<_>) = solutions.into_iter().map(parts).unzip();
    Ok((Fitted::new(py, levels, Vec::from_iter(aliased), method, proofs)?, multipliers))
}

#[pyfunction]
pub fn fit_noncrossing(
    py: Python<'_>,
    rows: Rows<'_>,
    options: Options,
) -> PyResult<(Fitted, Multipliers)> {
    let Options { levels, intercept, method, start, .. } = &options;
    let (data, count) = (rows.dense(*intercept)?, levels.len());
    let work = fitting(data.rows(), data.width(), count, 10.0 * count as f64);
    let joint = options.run(py, work, |runtime| {
        noncrossing::fit_noncrossing(&data, levels, start.as_deref(), *method, runtime)
    })?;
    let touches = joint.active.iter().map(|one| {
        Py::new(py, Touch { level: one.link, row: one.row, multiplier: one.multiplier })
    });
    let multipliers = Multipliers {
        binding: joint.binding,
        bounds: grid(py, count, vec![0.0; count * data.width()]),
        constraints: grid(py, count, []),
        crossing: grid(py, joint.forces.len(), joint.forces.concat()),
        active: touches.collect::<PyResult<_>>()?,
    };
    Ok((fitted(py, joint.fit, *intercept)?, multipliers))
}
