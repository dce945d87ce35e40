//! From any optimum to the one that a dense fit returns.
//!
//! That has the lowest weighted mean of the fitted values, and then the smallest coefficients from
//! the last to the first. The interior point cannot aim at such an order, so it is applied last.

use taufit_linalg::hash::mix;

use super::{LastMove, Release, Simplex};
use crate::Result;

impl<'a> Simplex<'a> {
    /// Follows flat edges from an optimum, where `weights` gives those of the mean. It may take
    /// `budget` more pivots, and returns whether they were enough.
    pub fn choose(
        &mut self,
        weights: impl FnOnce() -> Vec<f64>,
        last_move: LastMove<'a>,
        budget: usize,
    ) -> Result<bool> {
        if self.loose_slots().next().is_none() {
            return Ok(true);
        }
        self.preferred = self.problem.design.transposed_times::<false>(&weights());
        self.last_move = Some(last_move);
        self.run(self.pivots + budget)
    }

    /// One of these flat edges, along which the mean is level, that the coefficients prefer.
    pub(super) fn by_coefficients(&self, mut level: Vec<Release>) -> Option<Release> {
        let last_move = self.last_move.filter(|_| !level.is_empty())?;
        // Each edge costs a solve, so the search does not begin with the same ones every time.
        let first = mix(self.pivots as u64) % level.len() as u64;
        level.rotate_left(first as usize);
        level.into_iter().find(|&release| self.lean * last_move(&self.edge(release)) > 0.0)
    }
}
