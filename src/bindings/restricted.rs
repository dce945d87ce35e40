//! Penalised, constrained and non-crossing fits for Python.

use std::collections::BTreeSet;

use ndarray::Array2;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use taufit_quantile::noncrossing::Joint;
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

impl Terms<'_> {
    /// These terms, with those of `none` for any that are left out.
    pub(super) fn view<'a>(&'a self, none: &'a Unrestricted) -> PyResult<core::Terms<'a>> {
        let mut terms = none.terms();
        if let Some(penalties) = &self.penalties {
            terms.penalties = penalties.as_slice()?;
        }
        if let Some(bounds) = &self.bounds {
            terms.bounds = bounds.view()?;
        }
        if let Some(Constraints { matrix, limits }) = &self.constraints {
            (terms.matrix, terms.limits) = (matrix.as_array(), limits.view()?);
        }
        Ok(terms)
    }
}

#[derive(FromPyObject)]
pub struct Order<'py> {
    gaps: Option<PyReadonlyArray2<'py, f64>>,
    points: Option<Rows<'py>>,
}

impl Multipliers {
    /// Adds the forces between the levels.
    fn with_order<F>(self, py: Python<'_>, joint: &Joint<F>) -> PyResult<Self> {
        let touches = joint.active.iter().map(|one| {
            Py::new(py, Touch { level: one.link, row: one.row, multiplier: one.multiplier })
        });
        Ok(Self {
            binding: self.binding || joint.binding,
            crossing: grid(py, joint.forces.len(), joint.forces.concat()),
            active: touches.collect::<PyResult<_>>()?,
            ..self
        })
    }

    fn of_limits(py: Python<'_>, solutions: &[Restricted]) -> Self {
        let stacked = |part: fn(&Restricted) -> &Vec<f64>| {
            grid(py, solutions.len(), solutions.iter().flat_map(part).copied())
        };
        Self {
            binding: solutions.iter().any(|one| one.binding),
            bounds: stacked(|one| &one.bound_multipliers),
            constraints: stacked(|one| &one.constraint_multipliers),
            crossing: grid(py, 0, []),
            active: Vec::new(),
        }
    }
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
    let terms = given.view(&none)?;
    let work = fitting(data.rows() + terms.matrix.nrows(), data.width(), levels.len(), 4.0);
    let solutions = options.run(py, work, |runtime| {
        let terms = core::Terms { matrix: terms.matrix.view(), ..terms };
        core::fit_restricted(&data, levels, terms, start.as_deref(), *method, runtime)
    })?;
    let multipliers = Multipliers::of_limits(py, &solutions);
    Ok((each_with_proof(py, solutions, *intercept)?, multipliers))
}

#[pyfunction]
pub fn fit_restricted_noncrossing(
    py: Python<'_>,
    rows: Rows<'_>,
    options: Options,
    given: Terms<'_>,
    order: Order<'_>,
) -> PyResult<(Fitted, Multipliers)> {
    let Options { levels, intercept, method, start, .. } = &options;
    let (data, count) = (rows.dense(*intercept)?, levels.len());
    let none = Unrestricted::new(data.width());
    let terms = given.view(&none)?;
    let gaps = order.gaps.as_ref().map(|gaps| gaps.as_slice()).transpose()?;
    let points = order.points.as_ref().map(|points| points.dense(*intercept)).transpose()?;
    let work =
        fitting(data.rows() + terms.matrix.nrows(), data.width(), count, 10.0 * count as f64);
    let joint = options.run(py, work, |runtime| {
        let terms = core::Terms { matrix: terms.matrix.view(), ..terms };
        let (order, start) =
            (noncrossing::Order { gaps, points: points.as_ref() }, start.as_deref());
        noncrossing::fit_restricted_noncrossing(
            &data, levels, terms, order, start, *method, runtime,
        )
    })?;
    let multipliers = Multipliers::of_limits(py, &joint.fit).with_order(py, &joint)?;
    Ok((each_with_proof(py, joint.fit, *intercept)?, multipliers))
}

fn each_with_proof(
    py: Python<'_>,
    solutions: Vec<Restricted>,
    intercept: bool,
) -> PyResult<Fitted> {
    let aliased = BTreeSet::from_iter(solutions.iter().flat_map(|one| one.aliased.clone()));
    let method = solutions[0].method;
    let parts = |Restricted { level, proof, columns, .. }| {
        (level, Proof { proof, intercept, columns: Some(columns) })
    };
    let (levels, proofs): (_, Vec<_>) = solutions.into_iter().map(parts).unzip();
    Fitted::new(py, levels, Vec::from_iter(aliased), method, proofs)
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
    let unlimited = Multipliers {
        bounds: grid(py, count, vec![0.0; count * data.width()]),
        constraints: grid(py, count, []),
        binding: false,
        crossing: grid(py, 0, []),
        active: Vec::new(),
    };
    let multipliers = unlimited.with_order(py, &joint)?;
    Ok((fitted(py, joint.fit, *intercept)?, multipliers))
}
