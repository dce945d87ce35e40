//! Following many flat edges for the price of one factor.
//!
//! The optima of a model with thousands of effects have thousands of flat edges, and a pivot on each
//! would take quadratic time. A flat edge changes no dual. It also stays an edge after a step along
//! another, unless it moves the row that entered there.

use super::pivot::MOVES;
use super::{Prices, Release, Simplex};
use crate::Result;
use crate::sparse::design::largest;
use crate::sparse::local::{LocalEdge, LocalEdges};

/// From this many flat edges, looking at them together beats a pivot or a solve for each.
const MANY_EDGES: usize = 16;
/// The search for local edges ends once this many more have been wide than local.
const PATIENCE: usize = 8;

impl Simplex<'_> {
    /// Whether the vertex is optimal, and has so many flat edges to look at that a slide may pay.
    pub(super) fn could_slide(&self, Prices { releases, level }: &Prices) -> bool {
        self.slides
            && releases.len() + level.len() >= MANY_EDGES
            && releases.iter().all(|release| release.excess == 0.0)
    }

    /// Steps along each local edge that is preferred, and returns whether there was one. The basis
    /// must be newly factored, and must then be factored again.
    ///
    /// The level edges that it finds not to be preferred are taken out of `prices`.
    pub(super) fn slide(&mut self, prices: &mut Prices) -> Result<bool> {
        let design = self.problem.design;
        let columns =
            self.columns.get_or_insert_with(|| design.sparse.transposed(design.sparse_width));
        let mut edges = LocalEdges::new(design, columns, &self.basis);
        let (mut preferred, mut unknown, mut credit) = (Vec::new(), Vec::new(), PATIENCE);
        let level = prices.level.iter().map(|release| (release, self.last_move));
        for (&release, judge) in level.chain(prices.releases.iter().map(|release| (release, None)))
        {
            self.runtime.check()?;
            let edge = if credit > 0 { edges.edge(release.slot, release.side) } else { None };
            let Some(edge) = edge else {
                credit = credit.saturating_sub(1);
                unknown.extend(judge.map(|_| release));
                continue;
            };
            credit += 1;
            if judge.is_none_or(|last_move| self.lean * last_move(&edge.coefficients) > 0.0) {
                preferred.push((release, edge));
            }
        }
        (prices.level, self.slides) = (unknown, credit > 0);
        let mut moved = false;
        for (release, edge) in preferred {
            moved |= self.follow(release, edge);
        }
        Ok(moved)
    }

    /// Goes to the first row that the edge meets, unless an earlier step has spoilt the edge.
    fn follow(
        &mut self,
        release: Release,
        LocalEdge { coefficients, mut rates }: LocalEdge,
    ) -> bool {
        let (leaving, least) = (self.basis.rows[release.slot], MOVES * largest(&coefficients));
        rates.retain(|(_, rate)| rate.abs() > least);
        if rates.iter().any(|&(row, _)| self.is_basic[row] && row != leaving) {
            return false;
        }
        let ahead = rates.iter().filter(|&&(row, rate)| self.closes(row, rate));
        let first = ahead.min_by_key(|&&(row, rate)| self.breakpoint(row, rate));
        let Some(&entering) = first else { return false };
        self.basis.rows[release.slot] = entering.0;
        self.band.iter_mut().for_each(|band| band.push(entering.0));
        self.band_design = None;
        self.step(leaving, entering, rates.into_iter());
        true
    }
}
