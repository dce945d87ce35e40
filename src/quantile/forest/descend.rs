//! Sending a block of rows down every tree.
//!
//! One descent waits on memory at each node and mispredicts half its branches. Several in lockstep
//! overlap the waits and have no branch, and a block shares each tree's upper nodes in the cache.

use std::ops::Range;

use taufit_linalg::{Argument, Error, Runtime, Table};

use super::Forest;
use crate::Result;

/// Rows in a block: their values and leaves fit the second-level cache beside a tree.
pub const ROWS: usize = 256;
/// Rows that descend together. All wait for the deepest, so more would waste steps.
const LANES: usize = 8;
/// Trees between two questions whether to stop: about a millisecond for a full block.
const TREES_PER_CHECK: usize = 128;

/// A block's values, column by column, and its leaves, row by row.
#[derive(Default)]
pub struct Rows {
    values: Vec<f64>,
    leaves: Vec<u32>,
    trees: usize,
}

impl Rows {
    /// Finds the leaves of at most [`ROWS`] rows of `x`.
    pub fn descend(
        &mut self,
        forest: &Forest<'_>,
        x: &Table<'_>,
        rows: Range<usize>,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let stride = rows.len().next_multiple_of(LANES);
        let complete = self.read(x, rows, stride)?;
        self.trees = forest.trees();
        self.leaves.resize(stride * self.trees, 0);
        for (tree, ends) in forest.roots.windows(2).enumerate() {
            if (tree + 1) % TREES_PER_CHECK == 0 {
                runtime.check()?;
            }
            let thresholds = &forest.thresholds[ends[0]..ends[1]];
            let links = &forest.links[ends[0]..ends[1]];
            let missing_right = &forest.missing_right[ends[0]..ends[1]];
            for first in (0..stride).step_by(LANES) {
                let values = &self.values[first..];
                let nodes = if complete {
                    lockstep(links, values, stride, |node, value| value > thresholds[node])
                } else {
                    lockstep(links, values, stride, |node, value| {
                        (value > thresholds[node]) | (value.is_nan() & missing_right[node])
                    })
                };
                for (row, node) in (first..).zip(nodes) {
                    self.leaves[row * self.trees + tree] = node;
                }
            }
        }
        Ok(())
    }

    /// The node at which a row of the block ends in each tree.
    pub fn leaves(&self, row: usize) -> &[u32] {
        &self.leaves[row * self.trees..][..self.trees]
    }

    /// Returns whether no value is NaN.
    fn read(&mut self, x: &Table<'_>, rows: Range<usize>, stride: usize) -> Result<bool> {
        self.values.resize(stride * x.width(), 0.0);
        for (column, values) in self.values.chunks_mut(stride).enumerate() {
            x.column(column).read(rows.clone(), values);
        }
        let places = self.values.iter().enumerate().filter(|(_, value)| value.is_infinite());
        match places.min_by_key(|(place, _)| place % stride) {
            None => Ok(!self.values.iter().any(|value| value.is_nan())),
            Some((place, &value)) => Err(Error::BadValue {
                argument: Argument::Column(place / stride),
                row: rows.start + place % stride,
                value,
            }),
        }
    }
}

#[inline]
fn lockstep(
    links: &[[u32; 3]],
    values: &[f64],
    stride: usize,
    goes_right: impl Fn(usize, f64) -> bool,
) -> [u32; LANES] {
    let mut nodes = [0; LANES];
    loop {
        let mut moved = 0;
        for (lane, node) in nodes.iter_mut().enumerate() {
            let link = &links[*node as usize];
            let right = goes_right(*node as usize, values[link[0] as usize * stride + lane]);
            let child = link[1 + usize::from(right)];
            moved |= child ^ *node;
            *node = child;
        }
        if moved == 0 {
            return nodes;
        }
    }
}
