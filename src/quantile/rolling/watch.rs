//! How long the units and the aliased columns of one window also suit those that follow.
//!
//! In the first window's whitened coordinates, `Z'Z / n` is the identity. While its trace and that
//! of its inverse stay moderate, no column has become aliased, and the whitening still serves. While
//! new rows vanish where the first window's did, no column has ceased to be aliased.

use std::ops::Range;

use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square};
use taufit_solver::RowSource;
use taufit_solver::data::collinearity::Rank;
use taufit_solver::data::field::{HIGH, RESPONSE};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::survey::Span;
use taufit_solver::data::units::{Frame, View};

use super::series::Series;
use crate::Result;

/// Either trace may grow by this factor. More would blunt the bound that proves a band.
const DRIFT: f64 = 4.0;
/// A row with more leverage than this all but takes a column with it when it leaves.
const MOST_LEVERAGE: f64 = 0.99;
/// A running sum that has fallen by this factor keeps too much rounding from its peak.
pub(super) const FALL: f64 = 16.0;
/// Responses and weights within this factor of 1 are far from overflow and from what counts as zero.
const MODERATE: f64 = 1e60;

pub(super) struct Watch<'a, 's> {
    series: &'a Series<'s>,
    runtime: Runtime<'a>,
    /// It still has the aliased columns.
    pub frame: Frame,
    pub rank: Rank,
    /// The number of the first window's first row.
    origin: usize,
    /// The rows from there on, as far as they were needed, and the same rows times the transform.
    rows: Rows,
    transformed: Vec<Block>,
    window: Range<usize>,
    /// Of `Z'Z`, without the aliased columns.
    inverse: Square,
    trace: f64,
    weight: f64,
    peak_weight: f64,
    /// Room for a whitened row, and for its product with the inverse.
    row: Vec<f64>,
    product: Vec<f64>,
}

impl<'a, 's> Watch<'a, 's> {
    pub fn new(
        series: &'a Series<'s>,
        window: &Range<usize>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let (frame, sample) = Span::framed(&series.rows(window)?, window.len(), &[], runtime)?;
        let rank = Rank::of_data(&sample, &Vec::from_iter(frame.shifts()), runtime)?;
        let (width, weight) = (rank.kept().len(), sample.weight());
        let mut inverse = Square::identity(width);
        inverse.scale(1.0 / window.len() as f64);
        Ok(Self {
            series,
            runtime,
            origin: window.start,
            rows: Rows::new(sample.width),
            transformed: Vec::new(),
            window: 0..window.len(),
            inverse,
            trace: (width * window.len()) as f64,
            weight,
            peak_weight: weight,
            row: Vec::new(),
            product: vec![0.0; width],
            frame,
            rank,
        })
    }

    /// Moves on to a later window, and says whether the first one's survey suits it.
    pub fn suits(&mut self, window: &Range<usize>) -> Result<bool> {
        let next = window.start - self.origin..window.end - self.origin;
        self.read_up_to(next.end)?;
        let last = std::mem::replace(&mut self.window, next.clone());
        for row in last.end..next.end {
            self.runtime.check()?;
            if !self.fits_frame(row) || !self.update(row, 1.0) {
                return Ok(false);
            }
        }
        for row in last.start..next.start {
            self.runtime.check()?;
            if !self.update(row, -1.0) {
                return Ok(false);
            }
        }
        let (width, rows) = (self.inverse.side() as f64, next.len() as f64);
        Ok(self.trace / rows <= DRIFT * width
            && self.inverse.trace() * rows <= DRIFT * width
            && FALL * self.weight >= self.peak_weight)
    }

    fn read_up_to(&mut self, end: usize) -> Result<()> {
        let (first, all) = (self.rows.len(), self.series.y.len() - self.origin);
        if first < end {
            let end = end.next_multiple_of(BLOCK_ROWS).min(all);
            let rows = self.origin + first..self.origin + end;
            let rows = framed_rows(self.series, &rows, &self.frame, self.runtime)?;
            self.transformed.extend(rows.transformed(&self.rank.transform, 0, self.runtime)?);
            self.rows.blocks.extend(rows.blocks);
        }
        Ok(())
    }

    /// Whether a new row keeps its digits in the frame, and lies in the first window's span.
    fn fits_frame(&self, row: usize) -> bool {
        let (block, place) = (row / BLOCK_ROWS, row % BLOCK_ROWS);
        let [y, weight] = [RESPONSE, HIGH].map(|field| self.rows.blocks[block].field(field)[place]);
        let is_moderate = |value: f64| (1.0 / MODERATE..MODERATE).contains(&value.abs());
        let mut entries = self.transformed[block].row(place).enumerate();
        (y == 0.0 || is_moderate(y))
            && is_moderate(weight)
            && self.frame.residual(y).abs() <= 2.0 * self.series.y[self.origin + row].abs()
            && entries.all(|(j, z)| !self.rank.aliased[j] || z.abs() <= self.rank.tolerances[j])
    }

    /// Adds a row (`sign` 1) or takes one away (-1), by Sherman and Morrison's formula.
    /// False if that leaves the inverse without meaning.
    fn update(&mut self, row: usize, sign: f64) -> bool {
        let (block, place) = (row / BLOCK_ROWS, row % BLOCK_ROWS);
        let entries = self.transformed[block].row(place).zip(&self.rank.aliased);
        self.row.clear();
        self.row.extend(entries.filter(|(_, aliased)| !**aliased).map(|(z, _)| z));
        for (j, entry) in self.product.iter_mut().enumerate() {
            *entry = dot(self.inverse.column(j), &self.row);
        }
        let divisor = 1.0 + sign * dot(&self.row, &self.product);
        for (j, entry) in self.product.iter().enumerate() {
            add_scaled(self.inverse.column_mut(j), -sign * entry / divisor, &self.product);
        }
        self.trace += sign * dot(&self.row, &self.row);
        self.weight += sign * 2.0 * self.rows.blocks[block].field(HIGH)[place];
        self.peak_weight = self.peak_weight.max(self.weight);
        divisor > 1.0 - MOST_LEVERAGE
    }
}

/// Some rows of the series in a frame, at the level 0.5 and numbered from the first.
pub(super) fn framed_rows(
    series: &Series<'_>,
    rows: &Range<usize>,
    frame: &Frame,
    runtime: Runtime<'_>,
) -> Result<Rows> {
    let mut framed = series.rows(rows)?.gather(&Vec::from_iter(0..rows.len()), runtime)?;
    View { frame, tau: 0.5 }.apply_to(&mut framed, runtime)?;
    Ok(framed)
}
