//! One long step, on the band or on all the rows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use taufit_linalg::select::key;

use super::{Release, Simplex};
use crate::Result;
use crate::sparse::problem::Problem;

/// A row moves along an edge if it does by this share of the edge's largest coefficient.
pub(super) const MOVES: f64 = 1e-11;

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
        let moving = rates.iter().enumerate().filter(|(_, rate)| rate.abs() > least);
        let closing = moving.filter(|&(at, &rate)| self.closes(row_at(at), rate));
        let breakpoint = |(at, &rate)| Reverse((self.breakpoint(row_at(at), rate), at));
        let mut ahead = BinaryHeap::from_iter(closing.map(breakpoint));
        let (mut slope, mut end) = (excess - self.slack[slot], None);
        while let Some(Reverse((_, at))) = ahead.pop() {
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

        let leaving = self.basis.rows[slot];
        self.basis.exchange(slot, row_at(end));
        let all = rates.iter().enumerate().map(|(at, &rate)| (row_at(at), rate));
        let moved = all.filter(|&(row, rate)| rate.abs() > least || row == leaving);
        self.step(leaving, (row_at(end), rates[end]), moved);
        self.band = band;
        Ok(true)
    }

    /// Whether a residual that grows at this rate will reach zero.
    #[inline(always)]
    pub(super) fn closes(&self, row: usize, rate: f64) -> bool {
        !self.is_basic[row] & (self.above[row] == (rate < 0.0))
    }

    /// The length of the step at which it does, and then that of the noise, as keys to sort by.
    #[inline(always)]
    pub(super) fn breakpoint(&self, row: usize, rate: f64) -> (u64, u64) {
        (key(-self.residuals[row] / rate), key(-self.ties[row] / rate))
    }

    /// Moves each of `rows` at its rate, until the `entering` one reaches zero at its own.
    pub(super) fn step(
        &mut self,
        leaving: usize,
        (entering, rate): (usize, f64),
        rows: impl Iterator<Item = (usize, f64)>,
    ) {
        let design = self.problem.design;
        let (step, tie_step) = (-self.residuals[entering] / rate, -self.ties[entering] / rate);
        for (row, rate) in rows {
            let before = self.outside_dual(row);
            self.is_basic[row] = (self.is_basic[row] && row != leaving) || row == entering;
            self.place(row, self.residuals[row] + step * rate, self.ties[row] + tie_step * rate);
            let change = self.outside_dual(row) - before;
            if change != 0.0 {
                design.all_entries(row).for_each(|(j, x)| self.target[j] -= change * x);
            }
        }
    }
}
