//! The caller's arrays for one fit, checked and brought to units in which no sum overflows.

use std::ops::Range;

use taufit_linalg::kernels::finite_range;
use taufit_linalg::{Argument, Error, Result, Runtime, Values, require};

use crate::{Interval, Model};

/// Responses are scaled down if their weighted sum could exceed `HUGE`, and up by `2^TINY_SHIFT` if
/// all are below `TINY`. Every scale is a power of two, so that nothing is rounded.
const HUGE: f64 = 1e307;
const TINY: f64 = 1e-200;
const TINY_SHIFT: i32 = 600;
/// Weights are rescaled when the largest is this many times more or less than 1.
const ORDINARY_WEIGHT: f64 = 1e6;
/// They are shifted by at most this many binary places, so that the scale itself is finite.
const MAX_SHIFT: f64 = 1000.0;
/// A positive weight stays at least this, however far below the largest it is.
const LEAST_WEIGHT: f64 = 1e-290;
/// Rows that are checked at a time, so that a converted copy of them stays in the first-level cache.
const CHECKED: usize = 1024;

/// Responses with optional positions and weights. Without `x`, the rows are in order.
pub struct Series<'a> {
    pub(crate) y: Values<'a>,
    pub(crate) x: Option<Values<'a>>,
    pub(crate) weights: Option<Values<'a>>,
}

/// The map between the caller's units and the solvers'.
#[derive(Clone, Copy)]
pub(crate) struct Units {
    /// The factor on the responses, which is negative for a falling shape, and that on the weights.
    pub response: f64,
    pub weight: f64,
    /// The size of the largest response, in the solvers' units.
    pub largest: f64,
    /// The largest weight, in the solvers' units.
    pub heaviest: f64,
    pub has_zero_weights: bool,
    bounds: Interval,
}

/// The largest absolute response, and the largest and the least weight.
#[derive(Clone, Copy)]
pub(crate) struct Extremes {
    largest: f64,
    heaviest: f64,
    lightest: f64,
}

impl Extremes {
    const NONE: Self = Self { largest: 0.0, heaviest: 0.0, lightest: f64::MAX };

    fn include(&mut self, other: Self) {
        self.largest = self.largest.max(other.largest);
        self.heaviest = self.heaviest.max(other.heaviest);
        self.lightest = self.lightest.min(other.lightest);
    }
}

impl Units {
    #[inline(always)]
    pub fn scaled_weight(&self, weight: f64) -> f64 {
        (weight * self.weight).max(LEAST_WEIGHT)
    }

    /// The bounds on the fit, in the solvers' units.
    pub fn scaled_bounds(&self) -> Interval {
        Interval::spanning([self.bounds.low * self.response, self.bounds.high * self.response])
    }

    /// The map from a solver's value to the caller's. Clipping keeps a monotone fit optimal.
    pub fn restore(&self) -> impl Fn(f64) -> f64 + Copy + Sync + use<> {
        let (factor, bounds) = (1.0 / self.response, self.bounds);
        move |value| bounds.clamp(value * factor)
    }
}

impl<'a> Series<'a> {
    pub fn new(y: Values<'a>, x: Option<Values<'a>>, weights: Option<Values<'a>>) -> Result<Self> {
        let matched = [&x, &weights].into_iter().flatten().all(|other| other.shape() == y.shape());
        require(matched, || "x, y and the weights differ in length".into())?;
        require(y.shape()[0] > 0, || "y has no rows".into())?;
        Ok(Self { y, x, weights })
    }

    pub(crate) fn len(&self) -> usize {
        self.y.shape()[0]
    }

    fn arguments(&self) -> impl Iterator<Item = (Argument, &Values<'a>)> {
        let all = [
            (Argument::Column(0), self.x.as_ref()),
            (Argument::Response, Some(&self.y)),
            (Argument::Weights, self.weights.as_ref()),
        ];
        all.into_iter().filter_map(|(argument, values)| Some((argument, values?)))
    }

    fn first_bad_value(&self, rows: Range<usize>) -> Error {
        let in_row = |row| {
            self.arguments().find_map(|(argument, values)| {
                let value = values.get(row);
                let bad = !value.is_finite() || (argument == Argument::Weights && value < 0.0);
                bad.then_some(Error::BadValue { argument, row, value })
            })
        };
        rows.into_iter().find_map(in_row).unwrap_or(Error::DataChanged)
    }

    /// Checks every value on the way.
    pub(crate) fn extremes(&self, runtime: Runtime<'_>) -> Result<Extremes> {
        let visit = |(extremes, buffer): &mut (Extremes, Vec<f64>), index: usize, (): &mut ()| {
            let rows = index * CHECKED..self.len().min((index + 1) * CHECKED);
            for (argument, values) in self.arguments() {
                match (argument, finite_range(values.view(rows.clone(), buffer))) {
                    (Argument::Column(_), Some(_)) => {}
                    (Argument::Response, Some((low, high))) => {
                        extremes.include(Extremes { largest: high.max(-low), ..Extremes::NONE })
                    }
                    (Argument::Weights, Some((lightest, heaviest))) if lightest >= 0.0 => {
                        extremes.include(Extremes { largest: 0.0, heaviest, lightest })
                    }
                    _ => return Err(self.first_bad_value(rows)),
                }
            }
            Ok(())
        };
        let blocks = &mut vec![(); self.len().div_ceil(CHECKED)];
        let none = Extremes { heaviest: f64::from(self.weights.is_none()), ..Extremes::NONE };
        let start = || (none, vec![0.0; self.len().min(CHECKED)]);
        let merge = |(all, _): &mut (Extremes, _), (later, _)| all.include(later);
        runtime.fold(blocks, 2 * CHECKED, start, visit, merge).map(|(extremes, _)| extremes)
    }

    /// Checks the values and the model, and chooses the units.
    pub(crate) fn units(&self, model: Model, runtime: Runtime<'_>) -> Result<Units> {
        model.validate()?;
        let Extremes { largest, heaviest, lightest } = self.extremes(runtime)?;
        require(heaviest > 0.0, || "weights are all zero".into())?;
        let ordinary = (1.0 / ORDINARY_WEIGHT..ORDINARY_WEIGHT).contains(&heaviest);
        let shift = if ordinary { 0.0 } else { -heaviest.log2().clamp(-MAX_SHIFT, MAX_SHIFT) };
        let weight = 2f64.powi(shift as i32);
        let headroom = HUGE / (self.len() as f64 * (heaviest * weight).max(1.0));
        let scale = match largest {
            _ if largest > headroom => 2f64.powi(-(largest / headroom).log2().ceil() as i32),
            TINY.. => 1.0,
            _ => 2f64.powi(TINY_SHIFT),
        };
        Ok(Units {
            response: model.sign() * scale,
            weight,
            largest: largest * scale,
            heaviest: heaviest * weight,
            has_zero_weights: lightest == 0.0,
            bounds: model.bounds,
        })
    }
}
