//! A first basis from rows that are likely to be in the last, at the cost of one factorisation.

use taufit_linalg::BLOCK_ROWS;
use taufit_linalg::elimination::{Candidate, independent_rows};

use super::line_search::{HIGH, LENGTH, LOW, RESIDUAL, SIDE, advance};
use super::state::{Simplex, Slot};
use super::tuning::{CANDIDATES, LIGHTEST};
use crate::Result;
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::tolerances::{INDEPENDENT, NEGLIGIBLE};

impl Simplex<'_> {
    /// Replaces the artificial rows by as many `candidates` as are independent. Their weights are
    /// between [`LIGHTEST`] and 1.
    pub fn crash(&mut self, mut candidates: Vec<Candidate>) -> Result<()> {
        candidates.retain(|candidate| self.get(candidate.row, LENGTH) > 0.0);
        for candidate in &mut candidates {
            candidate.weight /= self.get(candidate.row, LENGTH);
        }
        let least = INDEPENDENT * LIGHTEST;
        let basis = independent_rows(&self.blocks, self.slots.len(), &candidates, least);
        for (slot, row) in basis.into_iter().enumerate() {
            let Some(row) = row else { continue };
            let (low, high) = (self.get(row, LOW), self.get(row, HIGH));
            self.slots[slot] = Slot { row: Some(row), dual: 0.0, low, high };
            self.set(row, SIDE, 0.0);
        }
        self.refactor()
    }

    /// Starts at `centre` on the dithered response, with a basis of the rows nearest to it.
    ///
    /// Their responses are in effect moved onto `centre`. The vertex through them as they are would
    /// magnify the error of `centre`, and would lose the sides that the dither gives to tied rows.
    pub fn crash_at(&mut self, rows: &Rows, centre: &[f64], dither: f64) -> Result<()> {
        self.load_residuals(rows, centre)?;
        let residuals = rows.values(|block, out| dithered(block, centre, dither, out));
        for (index, residuals) in residuals.chunks(BLOCK_ROWS).enumerate() {
            let block = &mut self.blocks[index];
            for (row, &residual) in residuals.iter().enumerate() {
                block.field_mut(RESIDUAL)[row] = residual;
                block.field_mut(SIDE)[row] = 1f64.copysign(residual);
            }
            advance(block, index, 0.0, Some(0.0));
        }

        let distance = |row: usize| residuals[row].abs() / self.get(row, LENGTH).max(NEGLIGIBLE);
        let mut nearest = Vec::from_iter(0..rows.len());
        nearest.sort_unstable_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        nearest.truncate((CANDIDATES * rows.width as f64) as usize);
        let typical = nearest.get(nearest.len() / 2).map_or(0.0, |&row| distance(row)) + NEGLIGIBLE;
        let weight = |row: usize| (typical / (typical + distance(row))).max(LIGHTEST);
        self.crash(nearest.iter().map(|&row| Candidate { row, weight: weight(row) }).collect())
    }
}
