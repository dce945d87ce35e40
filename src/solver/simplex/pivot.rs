//! One pivot: how far to go along an edge, and the basis that follows.

use taufit_linalg::select::{self, Weighted};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block};

use super::line_search::{HIGH, LOW, RESIDUAL, Ray, SIDE, advance, breakpoints};
use super::state::{Move, Release, Simplex, Slot};
use super::tuning::{CHECK_EVERY, REFACTOR_EVERY, WINDOWS};
use crate::Result;
use crate::data::pass::block_cost;
use crate::tolerances::{LEVEL_ENOUGH, NEGLIGIBLE, PARALLEL_TO_FLAT};

impl Simplex<'_> {
    pub fn direction(&self, release: Release) -> Vec<f64> {
        self.edges.edge(release.slot).iter().map(|entry| release.sign * entry).collect()
    }

    /// The breakpoints along the edge, far enough out to use up its descent. `None` if none do.
    pub fn search(&mut self, release: Release) -> Result<Option<Vec<Weighted>>> {
        let direction = self.direction(release);
        let length = self.edges.lengths[release.slot];
        let flat = self.open && release.descent == 0.0;
        let noise = if flat { self.noise.max(PARALLEL_TO_FLAT) } else { self.noise };
        // Past the last broken limit the slope can be exactly zero, which rounding must not hide.
        let needed = release.descent * if self.open { 1.0 - LEVEL_ENOUGH } else { 1.0 };
        for window in WINDOWS {
            let limit = window * self.recent_step / length;
            let ray = Ray { direction: &direction, length, noise, limit };
            let visit = |found: &mut Vec<Weighted>, index, block: &mut Block| -> Result<()> {
                breakpoints(block, index, &ray, found);
                Ok(())
            };
            let found = self.runtime.fold(
                &mut self.blocks,
                block_cost(0, direction.len()),
                || Vec::with_capacity(BLOCK_ROWS / 2),
                visit,
                Vec::extend,
            )?;
            if !found.is_empty() && found.iter().map(|point| point.weight).sum::<f64>() >= needed {
                return Ok(Some(found));
            }
            if limit == f64::INFINITY {
                break;
            }
        }
        Ok(None)
    }

    /// Takes one long step, past every breakpoint that still lowers the objective.
    pub fn pivot(&mut self, release: Release) -> Result<Move> {
        let Some(mut found) = self.search(release)? else { return Ok(Move::Endless) };
        let last = select::weighted(&mut found, release.descent);
        let (entering, step) = (found[last].index, f64::from_bits(found[last].key));
        for &Weighted { index: row, .. } in &found[..last] {
            let side = -self.get(row, SIDE);
            self.set(row, SIDE, side);
            self.add_excess(row, side * (self.get(row, HIGH) - self.get(row, LOW)));
        }

        let leaving = self.slots[release.slot];
        let change = if release.sign > 0.0 { leaving.low } else { leaving.high } - leaving.dual;
        match leaving.row {
            Some(row) => {
                self.set(row, SIDE, -release.sign);
                self.set(row, RESIDUAL, 0.0);
                self.add_excess(row, change);
            }
            None => self.excess[release.slot] += change,
        }
        let (low, high) = (self.get(entering, LOW), self.get(entering, HIGH));
        let dual = if self.get(entering, SIDE) > 0.0 { high } else { low };
        self.slots[release.slot] = Slot { row: Some(entering), dual, low, high };
        self.set(entering, SIDE, 0.0);

        let distance = step * self.edges.lengths[release.slot];
        let real = self.get(entering, RESIDUAL).abs() > NEGLIGIBLE;
        add_scaled(
            &mut self.displacement,
            if real { release.sign * step } else { 0.0 },
            self.edges.edge(release.slot),
        );
        self.travel += distance;
        let memory = if self.recent_step.is_finite() { 0.3 * self.recent_step } else { 0.0 };
        self.recent_step = distance.max(memory);
        let drift = real.then_some(self.noise * self.travel);
        self.runtime.for_each(&mut self.blocks, block_cost(0, 0), |index, block| {
            advance(block, index, step, drift)
        })?;

        self.edges
            .exchange(release.slot, self.blocks[entering / BLOCK_ROWS].row(entering % BLOCK_ROWS));
        self.absorb_excess();
        self.updates += 1;
        if self.updates.is_multiple_of(CHECK_EVERY) {
            self.runtime.check()?;
        }
        if self.updates >= REFACTOR_EVERY.max(2 * self.slots.len()) {
            self.refactor()?;
        }
        Ok(if real { Move::Real } else { Move::Infinitesimal })
    }
}
