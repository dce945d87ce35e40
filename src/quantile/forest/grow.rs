//! Growing many trees side by side, and joining them into the arrays of a [`Forest`].

use taufit_linalg::memory::{OutOfMemory, ensure_room};
use taufit_linalg::{Runtime, require};

use super::Forest;
use super::sample::Sample;
use super::tree::{self, Node, Settings, Tree};
use crate::Result;

/// About the multiply-adds that growing a tree takes as long as, for each row and searched column.
pub const GROWTH_COST: usize = 200;

/// The arrays that [`Forest`] describes, other than the sample's.
pub struct Grown {
    pub roots: Vec<usize>,
    pub thresholds: Vec<f64>,
    pub links: Vec<[u32; 3]>,
    pub spans: Vec<[u32; 2]>,
    pub missing_right: Vec<bool>,
    pub members: Vec<u32>,
    pub cumulative: Vec<f64>,
    pub in_bag: Vec<u8>,
    /// Each column's share of a tree's fall in squared error, summed over the trees.
    pub importances: Vec<f64>,
}

impl Grown {
    /// Grows a tree for each seed, unless they would take more than `room` bytes.
    pub fn new(
        sample: &Sample,
        settings: Settings,
        seeds: &[u64],
        room: f64,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let (rows, weighted) = (sample.responses.len(), sample.weights.len());
        let has_rows = !sample.counted.is_empty() && settings.draws != Some(0);
        require(has_rows && settings.min_leaf > 0, || "a leaf needs a row".into())?;
        // The nodes are held twice while they are joined.
        let bytes = |nodes: usize| {
            seeds.len() as f64 * (4 * rows + 8 * weighted + 2 * size_of::<Node>() * nodes) as f64
        };
        let fits = |bytes: f64| if bytes <= room { Ok(()) } else { Err(OutOfMemory(bytes)) };
        fits(bytes(1))?;
        ensure_room(bytes(1) / 8.0)?;

        let mut members = vec![0; seeds.len() * rows];
        let mut cumulative = vec![0.0; seeds.len() * weighted];
        let mut sums = cumulative.chunks_mut(rows);
        let mut jobs: Vec<_> =
            members.chunks_mut(rows).map(|rows| (Tree::default(), rows, sums.next())).collect();
        runtime.fold(
            &mut jobs,
            rows * settings.features * GROWTH_COST,
            || (),
            |(), index, (tree, members, cumulative)| -> Result<()> {
                *tree = tree::grow(sample, settings, seeds[index], members, runtime)?;
                if let Some(cumulative) = cumulative {
                    accumulate(tree, members, &sample.weights, cumulative);
                }
                Ok(fits(bytes(tree.nodes.len()))?)
            },
            |(), ()| (),
        )?;
        let trees: Vec<_> = jobs.into_iter().map(|(tree, ..)| tree).collect();

        let nodes: usize = trees.iter().map(|tree| tree.nodes.len()).sum();
        ensure_room((nodes * size_of::<Node>() / 8) as f64)?;
        let mut grown = Self {
            roots: vec![0],
            thresholds: Vec::with_capacity(nodes),
            links: Vec::with_capacity(nodes),
            spans: Vec::with_capacity(nodes),
            missing_right: Vec::with_capacity(nodes),
            members,
            cumulative,
            in_bag: vec![],
            importances: vec![0.0; sample.columns.len()],
        };
        for tree in trees {
            runtime.check()?;
            grown.push(tree);
        }
        Ok(grown)
    }

    fn push(&mut self, Tree { nodes, in_bag, gains }: Tree) {
        self.thresholds.extend(nodes.iter().map(|node| node.threshold));
        self.links.extend(nodes.iter().map(|node| node.link));
        self.spans.extend(nodes.iter().map(|node| node.span));
        self.missing_right.extend(nodes.iter().map(|node| node.missing_right));
        self.roots.push(self.links.len());
        self.in_bag.extend(in_bag);
        let total: f64 = gains.iter().sum();
        if total > 0.0 {
            self.importances.iter_mut().zip(gains).for_each(|(sum, gain)| *sum += gain / total);
        }
    }

    pub fn view<'a>(&'a self, sample: &'a Sample) -> Forest<'a> {
        Forest {
            roots: &self.roots,
            thresholds: &self.thresholds,
            links: &self.links,
            spans: &self.spans,
            missing_right: &self.missing_right,
            members: &self.members,
            responses: &sample.responses,
            weights: &sample.weights,
            cumulative: &self.cumulative,
            in_bag: &self.in_bag,
        }
    }
}

/// Fills `cumulative` with the weight of each member's leaf up to it.
fn accumulate(tree: &Tree, members: &[u32], weights: &[f64], cumulative: &mut [f64]) {
    for node in &tree.nodes {
        let mut total = 0.0;
        for place in node.span[0] as usize..node.span[1] as usize {
            total += weights[members[place] as usize];
            cumulative[place] = total;
        }
    }
}
