//! Which basis row to release: to lower the objective, and then to reach the preferred optimum.

use std::cmp::Reverse;

use taufit_linalg::BLOCK_ROWS;
use taufit_linalg::square::dot;

use super::line_search::SLACK;
use super::state::{Move, Release, Simplex, Slot};
use super::tuning::MAX_PIVOTS_A_COLUMN;
use crate::data::rows::Rows;
use crate::tolerances::{INDIFFERENT, NOISE, TIE};
use crate::{Error, Result};

/// Whether there are other optima.
pub(super) enum Others {
    None,
    /// Some lie in this whitened direction.
    Along(Vec<f64>),
    /// Rounding hides the answer.
    Unknown,
}

impl Simplex<'_> {
    /// Pivots to the preferred optimum. If there is none, returns an edge that never ends.
    pub fn optimise(&mut self, pivots: &mut usize) -> Result<Option<Vec<f64>>> {
        // An updated inverse that absorbs new intervals is checked by one more refresh.
        let (mut fresh, mut wanted) = (!self.new_intervals || self.updates == 0, 1.0);
        self.refresh()?;
        for _ in 0..MAX_PIVOTS_A_COLUMN * (self.slots.len() + 5) {
            // Flat edges are told from steep ones, and optimality declared, on fresh sums alone.
            match self.steepest().or_else(|| self.preferred(wanted).filter(|_| fresh)) {
                Some(release) => {
                    *pivots += 1;
                    if self.pivot(release)? == Move::Endless {
                        // Only fresh sums tell a flat edge, as beside a limit, from one that falls.
                        if !fresh {
                            self.refresh()?;
                            fresh = true;
                            continue;
                        }
                        if self.open && self.forgives(release) {
                            continue;
                        }
                        // With no glob every edge ends. A flat one that seems not to is held only by
                        // rows too light to count, so the other way is as good.
                        if (self.linear.mass > 0.0 && !self.open) || release.descent > 0.0 {
                            return Ok(Some(self.direction(release)));
                        }
                        wanted = 0.0;
                        if self.slots[release.slot].row.is_none()
                            && self.pivot(Release { sign: -release.sign, ..release })?
                                == Move::Endless
                        {
                            return Ok(Some(self.direction(release)));
                        }
                    }
                    fresh = false;
                }
                None if fresh => return Ok(None),
                None => {
                    self.refresh()?;
                    fresh = true;
                }
            }
        }
        Err(Error::Unproved("the simplex reached its limit on pivots"))
    }

    /// Looks for a less preferred optimum than `coef`, the one just found. This spoils the basis.
    pub fn others(&mut self, rows: &Rows, coef: &[f64], pivots: &mut usize) -> Result<Others> {
        let too_light = |(slot, length): (&Slot, &f64)| slot.high - slot.low <= self.flat * length;
        if self.slots.iter().zip(&self.edges.lengths).any(too_light) {
            return Ok(Others::Unknown);
        }
        if self.preferred(-1.0).is_some() {
            self.reload(rows, coef)?;
        }
        for _ in 0..MAX_PIVOTS_A_COLUMN * self.slots.len().max(1) {
            let Some(release) = self.preferred(-1.0) else { return Ok(Others::None) };
            *pivots += 1;
            let direction = self.direction(release);
            let moved = self.pivot(release)?;
            if moved == Move::Endless || (moved == Move::Real && !self.was_tied(release.slot)) {
                return Ok(Others::Along(direction));
            }
        }
        Ok(Others::Unknown)
    }

    /// Whether the row in `slot` was tied, but for rounding, where the residuals were loaded.
    fn was_tied(&self, slot: usize) -> bool {
        self.slots[slot].row.is_some_and(|row| {
            let entries = self.blocks[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
            let residual: f64 = entries.zip(&self.displacement).map(|(z, moved)| z * moved).sum();
            residual.abs() <= NOISE / TIE * self.get(row, SLACK)
        })
    }

    /// The edge along which the objective falls fastest. Artificial rows leave first.
    pub fn steepest(&self) -> Option<Release> {
        let mut best = ((false, 0.0), None);
        for (k, (slot, length)) in self.slots.iter().zip(&self.edges.lengths).enumerate() {
            let (under, over) = (slot.low - slot.dual, slot.dual - slot.high);
            let descent = under.max(over) - self.flat * length;
            let merit = (slot.row.is_none(), descent / length);
            if descent > 0.0 && merit > best.0 {
                best = (
                    merit,
                    Some(Release { slot: k, sign: if under > over { 1.0 } else { -1.0 }, descent }),
                );
            }
        }
        best.1
    }

    /// A flat edge that leads to a more preferred optimum (`wanted` 1) or a less preferred (-1).
    /// With `wanted` 0, only artificial rows are released.
    ///
    /// Optima are ordered by their value along the preference, and then by their coefficients from
    /// the last to the first. The whitening is triangular, so it keeps that order.
    pub fn preferred(&self, wanted: f64) -> Option<Release> {
        let mut releases = self.slots.iter().enumerate().filter_map(|(k, slot)| {
            let (edge, length) = (self.edges.edge(k), self.edges.lengths[k]);
            let (rising, falling) = (slot.dual - slot.low, slot.high - slot.dual);
            if rising.min(falling) > self.flat * length || (wanted == 0.0 && slot.row.is_some()) {
                return None;
            }
            let moves =
                std::iter::once(dot(&self.preference, edge)).chain(edge.iter().rev().copied());
            let (place, amount) =
                moves.enumerate().find(|(_, amount)| amount.abs() > INDIFFERENT * length)?;
            let sign = (-wanted).signum() * amount.signum();
            // An interval narrower than the rounding error is left only by its nearer end.
            let nearer = slot.row.is_none() || (sign > 0.0) == (rising < falling);
            let merit = (slot.row.is_none(), Reverse(place), amount.abs() / length);
            nearer.then_some((merit, Release { slot: k, sign, descent: 0.0 }))
        });
        // Limits can leave a face of optima with many dimensions, too wide for the first edge found.
        let chosen = if self.open {
            releases.reduce(|best, next| if next.0 > best.0 { next } else { best })
        } else {
            releases.next()
        };
        chosen.map(|(_, release)| release)
    }
}
