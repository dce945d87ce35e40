//! The leaves and the quantiles of new rows.

use taufit_linalg::{Runtime, Table};
use taufit_solver::data::checks::check_levels;

use super::descend::{ROWS, Rows};
use super::mixture::{Leaf, Mixture};
use super::{Forest, TREE_COST};
use crate::Result;

impl<'a> Forest<'a> {
    /// Fills `out` (rows x trees) with the node at which each row ends.
    pub fn apply(&self, x: Table<'_>, out: &mut [isize], runtime: Runtime<'_>) -> Result<()> {
        let trees = self.trees();
        self.by_blocks(out, trees, runtime, Rows::default, |rows, first, out| {
            rows.descend(self, &x, first..first + out.len() / trees, runtime)?;
            for (row, out) in out.chunks_mut(trees).enumerate() {
                out.iter_mut().zip(rows.leaves(row)).for_each(|(out, &leaf)| *out = leaf as isize);
            }
            Ok(())
        })
    }

    /// Fills `out` (rows x levels) with the quantiles at the rows of `x`.
    pub fn predict(
        &self,
        x: Table<'_>,
        taus: &[f64],
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        check_levels(taus)?;
        let start = || (Rows::default(), Mixture::new(self, taus));
        self.by_blocks(out, taus.len(), runtime, start, |(rows, mixture), first, out| {
            rows.descend(self, &x, first..first + out.len() / taus.len(), runtime)?;
            for (row, out) in out.chunks_mut(taus.len()).enumerate() {
                runtime.check()?;
                let leaves = rows.leaves(row).iter().enumerate();
                mixture.quantiles(leaves.map(|(tree, &node)| self.leaf(tree, node)), None, out);
            }
            Ok(())
        })
    }

    #[inline]
    pub(super) fn leaf(&self, tree: usize, node: u32) -> Leaf<'a> {
        let span = self.spans[self.roots[tree] + node as usize];
        let [start, end] = span.map(|place| tree * self.responses.len() + place as usize);
        Leaf::new(&self.members[start..end], self.cumulative.get(start..end).unwrap_or_default())
    }

    /// Visits blocks of the rows of `out`, with a thread's scratch space and the first row's index.
    pub(super) fn by_blocks<T: Send, S: Send>(
        &self,
        out: &mut [T],
        width: usize,
        runtime: Runtime<'_>,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut blocks: Vec<_> = out.chunks_mut(ROWS * width).collect();
        let visit = |scratch: &mut S, block, out: &mut &mut [T]| visit(scratch, block * ROWS, out);
        runtime
            .fold(&mut blocks, ROWS * self.trees() * TREE_COST, start, visit, |_, _| ())
            .map(drop)
    }
}
