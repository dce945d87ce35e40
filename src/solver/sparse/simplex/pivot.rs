//! One long step, on the band or on all the rows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use taufit_linalg::select::key;

use super::{Release, Simplex};
use crate::Result;
use crate::sparse::problem::Problem;

/// A row moves along an edge if it does by this share of the edge's largest coefficient.
const MOVES: f64 = 1e-11;

impl Simplex<'_> {
    /// How fast each coefficient falls when this row is released.
    pub(super) fn edge(&self, release: Release) -> Vec<f64> {
        let mut unit = vec![0.0; self.problem.design.width()];
        unit[release.slot] = release.side;
        self.basis.solve(unit)
    }

    /// Follows an edge while the objective falls. Returns whether it had an end.
    pub(super) fn pivot(&mut self, release: Release) -> Result<bool> {
        let Problem { design, low, high, .. } = self.problem;
        let (Release { slot, excess, .. }, edge) = (release, self.edge(release));
        let least = MOVES * edge.iter().fold(0.0f64, |largest, value| largest.max(value.abs()));
        if let (Some(band), None) = (&mut self.band, &self.band_design) {
            band.sort();
            band.dedup();
            self.band_design = Some(design.select(band, self.runtime)?);
        }
        // How fast each residual grows.
        let rates = self.band_design.as_ref().unwrap_or(design).times(&edge, self.runtime)?;
        let band = self.band.take();
        let row_at = |at: usize| band.as_ref().map_or(at, |band| band[at]);
        let length = |at: usize| {
            (-self.residuals[row_at(at)] / rates[at], -self.ties[row_at(at)] / rates[at])
        };
        let closing = |&at: &usize| {
            (rates[at].abs() > least)
                & !self.is_basic[row_at(at)]
                & (self.above[row_at(at)] == (rates[at] < 0.0))
        };
        let breakpoint = |at: usize| Reverse((key(length(at).0), key(length(at).1), at));
        let mut ahead = BinaryHeap::from_iter((0..rates.len()).filter(closing).map(breakpoint));
        let (mut slope, mut end) = (excess - self.slack[slot], None);
        while let Some(Reverse((_, _, at))) = ahead.pop() {
            end = Some(at);
            slope -= rates[at].abs() * (high[row_at(at)] - low[row_at(at)]);
            if slope <= 0.0 {
                break;
            }
        }
        let Some(end) = end.filter(|_| slope <= 0.0 || band.is_none()) else {
            self.band = band;
            return Ok(false);
        };

        let (leaving, entering, (step, tie_step)) =
            (self.basis.rows[slot], row_at(end), length(end));
        self.basis.exchange(slot, entering);
        for (at, rate) in rates.into_iter().enumerate() {
            let row = row_at(at);
            if rate.abs() <= least && row != leaving {
                continue;
            }
            let before = self.outside_dual(row);
            self.is_basic[row] = (self.is_basic[row] && row != leaving) || row == entering;
            self.place(row, self.residuals[row] + step * rate, self.ties[row] + tie_step * rate);
            let change = self.outside_dual(row) - before;
            if change != 0.0 {
                design.all_entries(row).for_each(|(j, x)| self.target[j] -= change * x);
            }
        }
        self.band = band;
        Ok(true)
    }
}
