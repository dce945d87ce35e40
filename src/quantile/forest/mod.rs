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
mod predict;
mod sample;
mod split;
mod tree;

pub use grow::{GROWTH_COST, Grown};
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
}
