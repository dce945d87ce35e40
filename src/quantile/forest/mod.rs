//! Quantile regression forests (Meinshausen 2006).
//!
//! Each tree spreads one unit of mass over the training rows in the leaf that holds `x`, in
//! proportion to their weights. The quantile is the least response at which the forest's mass
//! reaches the level. Training rows are known by their rank in the responses, so a leaf is a rising
//! run of integers, and responses are only looked up.

mod descend;
mod grow;
mod mixture;
mod out_of_bag;
mod sample;
mod split;
mod tree;

use taufit_linalg::{Runtime, Table};

use crate::Result;
use crate::fit::check_levels;
use descend::{ROWS, Rows};
pub use grow::{GROWTH_COST, Grown};
use mixture::{Leaf, Mixture};
pub use sample::{SORT_COST, Sample};
pub use tree::Settings;

/// About the multiply-adds that one row takes as long as in one tree.
pub const TREE_COST: usize = 300;

/// The nodes of all trees, one tree after another, and the training rows in their leaves.
#[derive(Clone, Copy)]
pub struct Forest<'a> {
    /// Where each tree's nodes start, and where the last one's end.
    pub roots: &'a [usize],
    /// A row goes left if its value is at most this.
    pub thresholds: &'a [f64],
    /// A node's column, left child and right child, within its tree. A leaf is its own child.
    pub links: &'a [[u32; 3]],
    /// Where a leaf's rows start and end among its tree's `members`. Other nodes have none.
    pub spans: &'a [[u32; 2]],
    /// Whether a NaN goes right at a node.
    pub missing_right: &'a [bool],
    /// For each tree, the ranks of all training rows, leaf by leaf.
    pub members: &'a [u32],
    /// Rising.
    pub responses: &'a [f64],
    /// By rank; empty if the rows have equal weights.
    pub weights: &'a [f64],
    /// Beside `members`, the weight of its leaf up to each; empty if `weights` is.
    pub cumulative: &'a [f64],
    /// Whether a rank was drawn: a bit for each, the lowest first, in whole bytes for each tree.
    pub in_bag: &'a [u8],
}

impl<'a> Forest<'a> {
    pub fn trees(&self) -> usize {
        self.roots.len() - 1
    }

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
    fn leaf(&self, tree: usize, node: u32) -> Leaf<'a> {
        let span = self.spans[self.roots[tree] + node as usize];
        let [start, end] = span.map(|place| tree * self.responses.len() + place as usize);
        Leaf::new(&self.members[start..end], self.cumulative.get(start..end).unwrap_or_default())
    }

    /// Visits blocks of the rows of `out`, with a thread's scratch space and the first row's index.
    fn by_blocks<T: Send, S: Send>(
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
