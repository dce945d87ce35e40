//! Quantiles and losses at the training rows. A row uses only the trees that were grown without
//! it, and is left out of its own leaves.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};
use taufit_solver::data::checks::check_levels;

use super::Forest;
use super::mixture::{Leaf, Mixture};
use crate::Result;

/// Stands for the leaf of a row in a tree that was grown on it.
const IN_BAG: u32 = u32::MAX;

/// For each tree, the leaf of each rank, or [`IN_BAG`].
struct Unseen {
    nodes: Vec<Vec<u32>>,
}

impl Unseen {
    fn new(forest: &Forest<'_>, runtime: Runtime<'_>) -> Result<Self> {
        let (rows, bytes) = (forest.responses.len(), forest.responses.len().div_ceil(8));
        let fits = forest.in_bag.len() == bytes * forest.trees();
        require(fits, || "the bags do not fit the trees".into())?;
        ensure_room(forest.members.len() as f64 / 2.0)?;
        let mut nodes = vec![Vec::new(); forest.trees()];
        runtime.for_each(&mut nodes, 10 * rows, |tree, nodes| {
            let in_bag = &forest.in_bag[tree * bytes..][..bytes];
            *nodes = vec![IN_BAG; rows];
            for node in 0..(forest.roots[tree + 1] - forest.roots[tree]) as u32 {
                for &rank in forest.leaf(tree, node).ranks {
                    let drawn = in_bag[rank as usize / 8] >> (rank % 8) & 1 == 1;
                    nodes[rank as usize] = if drawn { IN_BAG } else { node };
                }
            }
        })?;
        Ok(Self { nodes })
    }

    fn leaves<'a>(&self, forest: &Forest<'a>, rank: u32) -> impl Iterator<Item = Leaf<'a>> {
        let nodes = self.nodes.iter().map(move |nodes| nodes[rank as usize]).enumerate();
        nodes.filter(|&(_, node)| node != IN_BAG).map(|(tree, node)| forest.leaf(tree, node))
    }
}

impl Forest<'_> {
    /// Fills `out` (ranks x levels) with the quantiles; NaN for a row that every tree was grown on.
    pub fn out_of_bag(&self, taus: &[f64], out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        check_levels(taus)?;
        let unseen = Unseen::new(self, runtime)?;
        let start = || Mixture::new(self, taus);
        self.by_blocks(out, taus.len(), runtime, start, |mixture, first, out| {
            for (rank, out) in (first as u32..).zip(out.chunks_mut(taus.len())) {
                runtime.check()?;
                mixture.quantiles(unseen.leaves(self, rank), Some(rank), out);
            }
            Ok(())
        })
    }

    /// The weighted pinball loss over `taus` that a forest of `trees` trees like these would have at
    /// each of `ranks`, in a unit that cannot overflow. NaN for a row that under two trees left out.
    ///
    /// A row has few trees, which would count against small leaves. The loss with `k` trees is about
    /// `a + b / k`, so it is found with all of them and with each half, and extrapolated.
    pub fn expected_losses(
        &self,
        ranks: &[u32],
        taus: &[f64],
        trees: usize,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        check_levels(taus)?;
        let unseen = Unseen::new(self, runtime)?;
        let unit = 4.0 * (taus.len() * ranks.len()) as f64;
        let mut losses = vec![0.0; ranks.len()];
        let start = || (Mixture::new(self, taus), vec![0.0; taus.len()]);
        self.by_blocks(&mut losses, 1, runtime, start, |(mixture, quantiles), first, out| {
            for (&rank, out) in ranks[first..].iter().zip(out) {
                runtime.check()?;
                let mut loss = |skip: usize, step: usize| -> f64 {
                    let leaves = unseen.leaves(self, rank).skip(skip).step_by(step);
                    mixture.quantiles(leaves, Some(rank), quantiles);
                    let y = self.responses[rank as usize];
                    let residuals = quantiles.iter().map(|quantile| y / unit - quantile / unit);
                    residuals.zip(taus).map(|(r, tau)| r * (tau - f64::from(r < 0.0))).sum()
                };
                let (whole, halved) = (loss(0, 1), loss(0, 2).midpoint(loss(1, 2)));
                let share = unseen.leaves(self, rank).count() as f64 / trees as f64;
                let weight = self.weights.get(rank as usize).copied().unwrap_or(1.0);
                *out = weight * (whole - (halved - whole) * (1.0 - share));
            }
            Ok(())
        })?;
        Ok(losses)
    }
}
