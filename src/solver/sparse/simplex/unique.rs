//! Whether an optimum is the only one.
//!
//! A dual at a bound shows a flat edge, but tied rows may stop that at once. So the flat edges are
//! followed towards the least preferred optimum, among the tied rows, until one has a length.

use super::{EXCHANGES, Simplex};
use crate::Result;
use crate::sparse::problem::Problem;

/// The search takes this many pivots, or as many as visit this many rows in all, and then gives
/// up. That keeps it a small part of a large fit.
const EFFORT: (usize, usize) = (40, 4_000_000);

impl Simplex<'_> {
    /// The slots whose dual is at a bound, so that their edge is flat.
    pub(super) fn loose_slots(&self) -> impl Iterator<Item = usize> {
        let Problem { low, high, .. } = self.problem;
        (0..self.duals.len()).filter(move |&slot| {
            let (row, dual) = (self.basis.rows[slot], self.duals[slot]);
            (dual - low[row]).min(high[row] - dual) <= self.slack[slot]
        })
    }

    /// Whether it is proved that the optimum just found is the only one.
    pub fn into_unique(mut self) -> Result<bool> {
        let design = self.problem.design;
        if self.loose_slots().next().is_none() {
            return Ok(true);
        }
        // The usual case: a group's effect can move, and the fit meets no other row of it.
        let is_tied = Vec::from_iter(self.residuals.iter().map(|&residual| residual == 0.0));
        let is_alone = |group| is_tied[design.members(group)].iter().filter(|&&t| t).count() == 1;
        if self
            .loose_slots()
            .any(|slot| design.group_of(self.basis.rows[slot]).is_some_and(is_alone))
        {
            return Ok(false);
        }

        let tied = Vec::from_iter((0..design.rows()).filter(|&row| is_tied[row]));
        let budget = EFFORT.0.max(EFFORT.1 / (tied.len() + design.width()));
        (self.band, self.band_design, self.lean) = (Some(tied), None, -1.0);
        for _ in 0..budget {
            self.runtime.check()?;
            let prices = self.price(true, true);
            let releases = self.releases(prices);
            let Some(&release) = releases.first() else { return Ok(true) };
            let rekeyed = self.rekey(&releases);
            let stopped = rekeyed || self.pivot(release)?;
            if !stopped || self.basis.rows.iter().any(|&row| !is_tied[row]) {
                break;
            }
            if rekeyed || self.basis.age() >= EXCHANGES {
                self.refactor()?;
            }
        }
        Ok(false)
    }
}
