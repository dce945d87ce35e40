//! The quantiles of a regression forest (Meinshausen 2006), from trees that were grown elsewhere.
//!
//! Each tree spreads one unit of mass over the training rows in the leaf that holds `x`, in
//! proportion to their weights. The quantile is the least response at which the forest's mass
//! reaches the level. Training rows are known by their rank in the responses, so a leaf is a rising
//! run of integers, and responses are only looked up.

mod descend;
mod mixture;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, Table, require};

use crate::Result;
use crate::fit::check_levels;
use descend::{ROWS, Rows};
use mixture::{Leaf, Mixture};

/// About the multiply-adds that one row takes as long as in one tree.
pub const TREE_COST: usize = 300;
/// Stands for the leaf of a row in a tree that was grown on it.
const IN_BAG: u32 = u32::MAX;

/// The nodes of all trees, one tree after another, and the training rows in their leaves.
#[derive(Clone, Copy)]
pub struct Forest<'a> {
    /// Where each tree's nodes start, and where the last one's end.
    pub roots: &'a [usize],
    /// A row goes left if its value is at most this.
    pub thresholds: &'a [f64],
    /// A node's column, left child and right child, within its tree. A leaf is its own child.
    pub links: &'a [[u32; 3]],
    /// Where a node's rows start and end among its tree's `members`.
    pub spans: &'a [[u32; 2]],
    /// For each tree, the ranks of all training rows, leaf by leaf.
    pub members: &'a [u32],
    /// Rising.
    pub responses: &'a [f64],
    /// By rank; empty if the rows have equal weights.
    pub weights: &'a [f64],
    /// Beside `members`, the weight of its leaf up to each; empty if `weights` is.
    pub cumulative: &'a [f64],
}

/// Fills one tree's `spans`, `members` and `cumulative` from the leaf of each training row.
pub fn fill_leaves(
    leaves: &[isize],
    weights: &[f64],
    spans: &mut [[u32; 2]],
    members: &mut [u32],
    cumulative: &mut [f64],
) {
    spans.fill([0, 0]);
    leaves.iter().for_each(|&leaf| spans[leaf as usize][1] += 1);
    let mut start = 0;
    for span in spans.iter_mut() {
        (*span, start) = ([start, start], start + span[1]);
    }
    for (rank, &leaf) in leaves.iter().enumerate() {
        let [start, end] = &mut spans[leaf as usize];
        let place = *end as usize;
        members[place] = rank as u32;
        if let Some(weight) = weights.get(rank) {
            cumulative[place] = weight + if end > start { cumulative[place - 1] } else { 0.0 };
        }
        *end += 1;
    }
}

impl<'a> Forest<'a> {
    pub fn trees(&self) -> usize {
        self.roots.len() - 1
    }

    /// Fills `out` (rows x trees) with the node at which each row ends.
    pub fn apply(&self, x: Table<'_>, out: &mut [isize], runtime: Runtime<'_>) -> Result<()> {
        let trees = self.trees();
        self.by_blocks(out, trees, runtime, Rows::default, |rows, first, out| {
            rows.descend(self, &x, first..first + out.len() / trees)?;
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
            rows.descend(self, &x, first..first + out.len() / taus.len())?;
            for (row, out) in out.chunks_mut(taus.len()).enumerate() {
                runtime.check()?;
                let leaves = rows.leaves(row).iter().enumerate();
                mixture.quantiles(leaves.map(|(tree, &node)| self.leaf(tree, node)), None, out);
            }
            Ok(())
        })
    }

    /// Fills `out` (ranks x levels) with each training row's quantiles, from the trees that were
    /// grown without it and the other rows of its leaves; NaN if there is no such tree.
    ///
    /// `in_bag` has a bit for each rank, the lowest first, in whole bytes for each tree.
    pub fn out_of_bag(
        &self,
        in_bag: &[u8],
        taus: &[f64],
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        check_levels(taus)?;
        let (rows, bytes) = (self.responses.len(), self.responses.len().div_ceil(8));
        require(in_bag.len() == bytes * self.trees(), || "the bags do not fit the trees".into())?;
        ensure_room(self.members.len() as f64 / 2.0)?;
        let mut nodes = vec![Vec::new(); self.trees()];
        runtime.for_each(&mut nodes, 10 * rows, |tree, nodes| {
            *nodes = self.unseen_leaves(tree, &in_bag[tree * bytes..][..bytes]);
        })?;
        let start = || Mixture::new(self, taus);
        self.by_blocks(out, taus.len(), runtime, start, |mixture, first, out| {
            for (rank, out) in (first..).zip(out.chunks_mut(taus.len())) {
                runtime.check()?;
                let unseen = nodes.iter().enumerate().filter(|(_, nodes)| nodes[rank] != IN_BAG);
                let leaves = unseen.map(|(tree, nodes)| self.leaf(tree, nodes[rank]));
                mixture.quantiles(leaves, Some(rank as u32), out);
            }
            Ok(())
        })
    }

    /// The leaf of each training row in one tree, or [`IN_BAG`].
    fn unseen_leaves(&self, tree: usize, in_bag: &[u8]) -> Vec<u32> {
        let mut nodes = vec![IN_BAG; self.responses.len()];
        for node in 0..(self.roots[tree + 1] - self.roots[tree]) as u32 {
            for &rank in self.leaf(tree, node).ranks {
                let drawn = in_bag[rank as usize / 8] >> (rank % 8) & 1 == 1;
                nodes[rank as usize] = if drawn { IN_BAG } else { node };
            }
        }
        nodes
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
