//! Windows that share their units and their aliased columns, with what all levels need of them.

use std::ops::Range;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::square::{add_scaled, norm};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime};
use taufit_solver::Method;
use taufit_solver::data::checks::working_numbers;
use taufit_solver::data::field::{HIGH, ID};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::units::Frame;
use taufit_solver::data::whitening::Whitening;

use super::series::Series;
use super::watch::{Watch, framed_rows};
use crate::Result;
use crate::restricted::{Shared, Terms};
use crate::single::summed_penalties;

pub(super) struct Window {
    /// Numbered from the first row of the stretch.
    pub rows: Range<usize>,
    pub weight: f64,
    /// The weighted sum of its whitened rows, scaled to length 1.
    pub preference: Vec<f64>,
}

pub(super) struct Stretch {
    /// The number of its first row in the series.
    pub origin: usize,
    pub windows: Vec<Window>,
    pub frame: Frame,
    pub whitening: Whitening,
    /// The rows of all its windows.
    pub rows: Rows,
    pub whitened: Vec<Block>,
    pub weights: Vec<f64>,
    /// Of the whitened rows; never zero.
    pub lengths: Vec<f64>,
    /// The rows of the terms, with the first window's penalties. Limits have infinite intervals.
    pub pinned: Rows,
}

impl Stretch {
    /// The stretch that starts at the first of the `windows`. `None` if no other can follow that.
    pub fn new(
        series: &Series<'_>,
        windows: &[Range<usize>],
        runtime: Runtime<'_>,
    ) -> Result<Option<Self>> {
        let [first, .., last] = windows else { return Ok(None) };
        ensure_room(working_numbers((last.end - first.start) as f64, series.width()))?;
        let (mut watch, mut count) = (Watch::new(series, first, runtime)?, 1);
        while count < windows.len() && watch.suits(&windows[count])? {
            count += 1;
        }
        let kept = watch.rank.kept();
        if count == 1 || kept.is_empty() {
            return Ok(None);
        }
        let (frame, whitening, mut pinned) = match series.terms {
            None => {
                let (whitening, none) = (watch.rank.whitening(&kept), Rows::new(kept.len()));
                let mut frame = watch.frame.clone();
                frame.kept = kept;
                (frame, whitening, none)
            }
            Some(terms) => {
                let data = series.rows(first)?;
                let terms = Terms { penalties: &summed_penalties(&data, terms), ..terms };
                let shared = Shared::new(&data, terms, Method::Simplex, runtime)?;
                let survey = shared.survey();
                (survey.frame, survey.whitening, shared.rows())
            }
        };
        drop(watch);

        let origin = first.start;
        let rows = framed_rows(series, &(origin..windows[count - 1].end), &frame, runtime)?;
        (0..pinned.len()).for_each(|term| pinned.set(term, ID, (rows.len() + term) as f64));
        let mut stretch = Self {
            origin,
            windows: Vec::with_capacity(count),
            whitened: whitening.rows(&rows, 0, runtime)?,
            weights: rows.field(HIGH).iter().map(|half| 2.0 * half).collect(),
            lengths: Vec::with_capacity(rows.len()),
            frame,
            whitening,
            rows,
            pinned,
        };
        stretch.measure(&windows[..count], runtime)?;
        Ok(Some(stretch))
    }

    /// Copies a whitened row into `entries`.
    pub fn read(&self, row: usize, entries: &mut [f64]) {
        let values = self.whitened[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
        entries.iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
    }

    /// Finds the length of each row, and the sums of each window.
    fn measure(&mut self, windows: &[Range<usize>], runtime: Runtime<'_>) -> Result<()> {
        let (mut sum, mut entries) = (vec![0.0; self.rows.width], vec![0.0; self.rows.width]);
        let (mut last, mut weight) = (0..0, 0.0);
        for window in windows {
            let rows = window.start - self.origin..window.end - self.origin;
            for (changed, sign) in [(last.end..rows.end, 1.0), (last.start..rows.start, -1.0)] {
                for row in changed {
                    if row.is_multiple_of(BLOCK_ROWS) {
                        runtime.check()?;
                    }
                    self.read(row, &mut entries);
                    add_scaled(&mut sum, sign * self.weights[row], &entries);
                    weight += sign * self.weights[row];
                    if sign > 0.0 {
                        self.lengths.push(norm(&entries).max(f64::MIN_POSITIVE));
                    }
                }
            }
            let length = norm(&sum).max(f64::MIN_POSITIVE);
            let preference = sum.iter().map(|entry| entry / length).collect();
            self.windows.push(Window { rows: rows.clone(), weight, preference });
            last = rows;
        }
        Ok(())
    }
}
