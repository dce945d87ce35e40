//! From any optimum to the one that a dense fit returns.
//!
//! That has the lowest weighted mean of the fitted values, and then the smallest coefficients from
//! the last to the first. The interior point cannot aim at such an order, so it is applied last.

use taufit_linalg::hash::mix;

use super::may_slide;
use super::{LastMove, Prices, Release, Simplex};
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
        (self.last_move, self.slides) = (Some(last_move), may_slide(self.problem.design));
        self.run(self.pivots + budget)
    }

    /// The rows to release. If there are no others, one of a level edge that the coefficients prefer.
    pub(super) fn releases(&self, Prices { releases, mut level }: Prices) -> Vec<Release> {
        let judge = self.last_move.filter(|_| releases.is_empty() && !level.is_empty());
        let Some(last_move) = judge else { return releases };
        // Each edge costs a solve, so the search does not begin with the same ones every time.
        let first = mix(self.pivots as u64) % level.len() as u64;
        level.rotate_left(first as usize);
        let is_preferred = |&release: &Release| {
            let moves = self.edge(release).into_iter().enumerate();
            self.lean * last_move(&Vec::from_iter(moves.filter(|&(_, step)| step != 0.0))) > 0.0
        };
        Vec::from_iter(level.into_iter().find(is_preferred))
    }
}
