//! The units that the solvers work in.
//!
//! Most data is left as it is. A column that is far from zero for its spread, such as a timestamp,
//! is centred on one of its own values, and an extreme scale is divided by a power of two. Both
//! steps are exact, so ties stay ties.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::range;
use taufit_linalg::select::quantile;
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime};

use super::field::{HIGH, LOW, RESPONSE};
use super::pass::block_cost;
use super::rows::Rows;
use crate::{Error, Result};

/// Magnitudes within this factor of 1 are left alone: their eighth powers still fit a double.
const ORDINARY: f64 = 1e12;
/// A column is centred when it lies this many times its range from zero.
const COLUMN_OFFSET: f64 = 4.0;
/// The response is centred only when that saves three digits, since its far values lose some.
const RESPONSE_OFFSET: f64 = 1024.0;
/// Rows looked at for the middle and the spread of the response; a factor of two off is harmless.
const PROBE: usize = 32;

/// The map `value * scale - shift * x0`, where `x0` is the row's first column after its own map.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Unit {
    scale: f64,
    shift: f64,
}

impl Unit {
    const SAME: Unit = Unit { scale: 1.0, shift: 0.0 };

    fn scaled(magnitude: f64) -> Self {
        let ordinary = magnitude == 0.0 || (1.0 / ORDINARY..ORDINARY).contains(&magnitude);
        let exponent =
            if ordinary { return Self::SAME } else { magnitude.log2().clamp(-1000.0, 1000.0) };
        Self { scale: 2f64.powi(-exponent as i32), shift: 0.0 }
    }

    fn apply(self, values: &mut [f64], first: &[f64]) {
        let rows = values.iter_mut().zip(first);
        vectorised(
            #[inline(always)]
            move || {
                rows.for_each(|(value, first)| *value = *value * self.scale - self.shift * first)
            },
        );
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    columns: Vec<Unit>,
    response: Unit,
    weight: Unit,
    /// The columns that are not aliased.
    pub kept: Vec<usize>,
    /// The median of the response, in this frame.
    pub middle: f64,
    /// Its typical distance from there, ties aside.
    pub spread: f64,
}

fn extent(sample: &Rows, values: impl Fn(&Block) -> &[f64]) -> (f64, f64) {
    let ranges = sample.blocks.iter().map(|block| range(&values(block)[..block.len()]));
    ranges.fold((f64::INFINITY, f64::NEG_INFINITY), |all, one| (all.0.min(one.0), all.1.max(one.1)))
}

/// The median of the values that are not zero, in size. `None` if all are.
pub fn typical_size(values: &mut Vec<f64>) -> Option<f64> {
    values.retain_mut(|value| {
        *value = value.abs();
        *value > 0.0
    });
    (!values.is_empty()).then(|| quantile(values, 0.5))
}

/// Whether a response with this range can be solved for in the caller's units.
pub fn is_ordinary((low, high): (f64, f64)) -> bool {
    let size = high.max(-low);
    Unit::scaled(size) == Unit::SAME && size <= RESPONSE_OFFSET * (high - low)
}

impl Frame {
    pub fn new(sample: &Rows) -> Self {
        let mut columns = Vec::with_capacity(sample.width);
        // Centring is a change of coordinates only if the first column is a constant.
        let mut constant = None;
        for column in 0..sample.width {
            let (low, high) = extent(sample, |block| block.column(column));
            let mut unit = Unit::scaled(low.abs().max(high.abs()));
            match constant {
                None if column == 0 && low == high && low != 0.0 => {
                    constant = Some(low * unit.scale)
                }
                Some(constant) if low.abs().min(high.abs()) > COLUMN_OFFSET * (high - low) => {
                    unit.shift = low * unit.scale / constant;
                }
                _ => {}
            }
            columns.push(unit);
        }

        // Halves, so that no difference overflows.
        let half =
            |row: usize| 0.5 * sample.blocks[row / BLOCK_ROWS].field(RESPONSE)[row % BLOCK_ROWS];
        let mut probe: Vec<f64> = sample.spread(PROBE).map(half).collect();
        let middle = quantile(&mut probe, 0.5);
        probe.iter_mut().for_each(|y| *y -= middle);
        let spread = typical_size(&mut probe).unwrap_or_else(|| {
            let (low, high) = extent(sample, |block| block.field(RESPONSE));
            (0.5 * high - middle).max(middle - 0.5 * low)
        });
        let mut response = Unit::scaled(middle.abs().max(spread));
        let (mut middle, spread) = (middle * response.scale * 2.0, spread * response.scale * 2.0);
        if let Some(constant) = constant.filter(|_| middle.abs() > RESPONSE_OFFSET * spread) {
            response.shift = std::mem::take(&mut middle) / constant;
        }

        let weight = Unit::scaled(extent(sample, |block| block.field(HIGH)).1);
        let spread = if spread > 0.0 { spread } else { 1.0 };
        Self { columns, response, weight, kept: (0..sample.width).collect(), middle, spread }
    }

    /// The number of the caller's columns.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The factor on one of the caller's columns.
    pub fn scale(&self, column: usize) -> f64 {
        self.columns[column].scale
    }

    /// How far each column was moved by centring, in units of the first column.
    pub fn shifts(&self) -> impl Iterator<Item = f64> {
        self.columns.iter().map(|unit| unit.shift.abs())
    }

    /// The caller's coefficients, with zeros for the aliased columns.
    pub fn coefficients(&self, coef: &[f64]) -> Vec<f64> {
        self.in_callers_units(coef, self.response.shift)
    }

    /// The change in the caller's coefficients when those of this frame change by `step`.
    pub fn direction(&self, step: &[f64]) -> Vec<f64> {
        self.in_callers_units(step, 0.0)
    }

    fn in_callers_units(&self, coef: &[f64], mut first: f64) -> Vec<f64> {
        let mut all = vec![0.0; self.columns.len()];
        for (&column, &value) in self.kept.iter().zip(coef) {
            all[column] = value;
            first = (-self.columns[column].shift).mul_add(value, first);
        }
        if let Some(intercept) = all.first_mut() {
            *intercept += first;
        }
        for (value, unit) in all.iter_mut().zip(&self.columns) {
            // Adding zero turns a negative zero into a positive one.
            *value = *value / self.response.scale * unit.scale + 0.0;
        }
        all
    }

    /// The inverse of [`Frame::coefficients`], for the columns that are kept.
    pub fn coordinates(&self, coef: &[f64]) -> Vec<f64> {
        let scaled =
            |column: usize| coef[column] * self.response.scale / self.columns[column].scale;
        let shift: f64 =
            self.kept.iter().map(|&column| self.columns[column].shift * scaled(column)).sum();
        let first = |column| if column == 0 { shift - self.response.shift } else { 0.0 };
        self.kept.iter().map(|&column| scaled(column) + first(column)).collect()
    }

    /// The gradient of `factors'b` in this frame, up to a positive multiple; `b` is the caller's.
    pub fn gradient(&self, factors: &[f64]) -> Vec<f64> {
        let row = self.row(factors);
        let size = row.iter().fold(0.0, |size, entry| entry.abs().max(size));
        row.iter().map(|entry| entry / size).collect()
    }

    /// A row of the caller's X, in this frame.
    pub fn row(&self, entries: &[f64]) -> Vec<f64> {
        let scaled = |column: usize| entries[column] * self.columns[column].scale;
        let entry = |&column: &usize| scaled(column) - self.columns[column].shift * scaled(0);
        self.kept.iter().map(entry).collect()
    }

    /// The caller's coefficients and loss.
    pub fn restore(&self, coef: &[f64], loss: f64) -> Result<(Vec<f64>, f64)> {
        let (coef, loss) = (self.coefficients(coef), self.dual(self.residual(loss)));
        let finite = loss.is_finite() && coef.iter().all(|value| value.is_finite());
        if finite { Ok((coef, loss.max(0.0))) } else { Err(Error::Overflow) }
    }

    pub fn residual(&self, residual: f64) -> f64 {
        residual / self.response.scale
    }

    pub fn dual(&self, dual: f64) -> f64 {
        dual / self.weight.scale
    }

    pub fn aliased(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|column| self.kept.binary_search(column).is_err()).collect()
    }
}

/// How a pass sees the caller's rows: in the solvers' units, at one level.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub frame: &'a Frame,
    pub tau: f64,
}

impl View<'_> {
    pub fn width(&self) -> usize {
        self.frame.kept.len()
    }

    /// Converts a block of the caller's rows.
    pub fn apply(&self, block: &mut Block) {
        let frame = self.frame;
        if frame.response != Unit::SAME || frame.columns.iter().any(|&unit| unit != Unit::SAME) {
            let mut first = taufit_linalg::Strip::default();
            for (column, unit) in frame.columns.iter().enumerate() {
                if *unit != Unit::SAME {
                    unit.apply(block.column_mut(column), &first);
                }
                if column == 0 {
                    first[..block.padded()].copy_from_slice(block.column(0));
                }
            }
            frame.response.apply(block.field_mut(RESPONSE), &first);
        }
        if frame.kept.len() < block.width() {
            block.retain_columns(&frame.kept);
        }
        let [_, highs, lows] = block.fields_mut();
        let (scale, tau) = (frame.weight.scale, self.tau);
        let rows = highs.iter_mut().zip(lows);
        vectorised(
            #[inline(always)]
            move || {
                rows.for_each(|(high, low)| {
                    (*high, *low) = (*high * scale * tau, *high * scale * (tau - 1.0))
                })
            },
        );
    }

    /// Converts rows that were drawn or gathered.
    pub fn apply_to(&self, rows: &mut Rows, runtime: Runtime<'_>) -> Result<()> {
        rows.width = self.width();
        Ok(runtime.for_each(&mut rows.blocks, block_cost(0, 0), |_, block| self.apply(block))?)
    }
}

/// Moves converted rows to the level `tau`. Their weights change by a rounding error.
pub fn set_level(rows: &mut Rows, tau: f64) {
    const { assert!(HIGH == 1 && LOW == 2) };
    for block in &mut rows.blocks {
        let [_, highs, lows] = block.fields_mut();
        for (high, low) in highs.iter_mut().zip(lows) {
            (*high, *low) = ((*high - *low) * tau, (*high - *low) * (tau - 1.0));
        }
    }
}
