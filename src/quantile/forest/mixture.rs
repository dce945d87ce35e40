//! The quantiles of an equal mixture of leaves.
//!
//! Small leaves are read once, into buckets of ranks, and only the buckets in which a level falls
//! are put in order. Large leaves are never read through: the rank is found by bisection. Masses
//! are integers, so their sums do not depend on the order of the terms.

use super::Forest;
use crate::tolerances::MASS_REACHED;

/// The mass of all leaves together.
const MASS: f64 = (1u64 << 62) as f64;
/// The most buckets; their masses fit the first-level cache.
const BUCKETS: usize = 1024;
/// Bisecting a leaf for one level takes about as long as reading this many of its rows.
const BISECTION_COST: usize = 100;
/// More rows than this are bisected for any number of levels, which bounds a thread's memory.
const MAX_TERMS: usize = 1 << 24;
/// Sorting takes about as long for each row as tallying does for this many ranks.
const SORT_COST: usize = 8;
/// The rank of no row, and the end of a bucket's list.
const NOBODY: u32 = u32::MAX;

pub struct Leaf<'a> {
    pub ranks: &'a [u32],
    cumulative: &'a [f64],
    /// The weight of the rows that count.
    total: f64,
}

impl<'a> Leaf<'a> {
    pub fn new(ranks: &'a [u32], cumulative: &'a [f64]) -> Self {
        Self { ranks, cumulative, total: cumulative.last().copied().unwrap_or(ranks.len() as f64) }
    }

    /// The weight of the first `count` rows.
    fn weight(&self, count: usize) -> f64 {
        self.cumulative.get(count.wrapping_sub(1)).copied().unwrap_or(count as f64)
    }
}

/// One row's leaves, less the training row `own`.
struct Leaves<'a> {
    leaves: Vec<Leaf<'a>>,
    weights: &'a [f64],
    own: u32,
    own_weight: f64,
}

impl Leaves<'_> {
    #[inline(always)]
    fn mass(&self, leaf: &Leaf<'_>, weight: f64) -> u64 {
        (weight / leaf.total * (MASS / self.leaves.len() as f64)) as i64 as u64
    }

    /// Visits the rank and mass of each row of each leaf.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(u32, u64)) {
        self.leaves.iter().for_each(|leaf| self.visit(leaf, leaf.ranks, &mut visit));
    }

    /// The same for the `width` ranks from `first`.
    #[inline(always)]
    fn for_each_from(&self, first: u32, width: usize, mut visit: impl FnMut(u32, u64)) {
        for leaf in &self.leaves {
            let later = &leaf.ranks[leaf.ranks.partition_point(|&rank| rank < first)..];
            let count = later.iter().take_while(|&&rank| ((rank - first) as usize) < width).count();
            self.visit(leaf, &later[..count], &mut visit);
        }
    }

    #[inline(always)]
    fn visit(&self, leaf: &Leaf<'_>, ranks: &[u32], visit: &mut impl FnMut(u32, u64)) {
        let ranks = ranks.iter().filter(|&&rank| rank != self.own);
        if self.weights.is_empty() {
            let mass = self.mass(leaf, 1.0);
            ranks.for_each(|&rank| visit(rank, mass));
        } else {
            ranks.for_each(|&rank| visit(rank, self.mass(leaf, self.weights[rank as usize])));
        }
    }

    /// Takes `own` out of the totals. Returns whether its weight could just be subtracted, which
    /// would lose the digits of the others if it were most of a leaf.
    fn leave_out(&mut self, own: u32) -> bool {
        self.own = own;
        self.own_weight = self.weights.get(own as usize).copied().unwrap_or(1.0);
        let mut subtracted = true;
        for leaf in &mut self.leaves {
            if self.weights.is_empty() || 2.0 * self.own_weight <= leaf.total {
                leaf.total -= self.own_weight;
            } else {
                let others = leaf.ranks.iter().filter(|&&rank| rank != own);
                leaf.total = others.map(|&rank| self.weights[rank as usize]).sum();
                subtracted = false;
            }
        }
        subtracted
    }

    /// The least and the greatest rank.
    fn range(&self) -> (u32, u32) {
        self.leaves.iter().fold((u32::MAX, 0), |(least, greatest), leaf| {
            (least.min(leaf.ranks[0]), greatest.max(leaf.ranks[leaf.ranks.len() - 1]))
        })
    }
}

/// The mass that a level must reach, when each of `terms` masses was rounded down.
fn target(tau: f64, terms: usize) -> u64 {
    ((tau * MASS * (1.0 - MASS_REACHED)) as u64).saturating_sub(terms as u64).max(1)
}

/// Scratch space for finding the same levels at one row after another.
pub struct Mixture<'a> {
    responses: &'a [f64],
    /// Rising, each with its place in the output.
    levels: Vec<(f64, usize)>,
    row: Leaves<'a>,
    /// For each bucket, its mass and the last of its terms.
    masses: [u64; BUCKETS],
    lasts: [u32; BUCKETS],
    /// The rank, the term before it in its bucket, and the mass.
    terms: Vec<(u32, u32, u64)>,
    /// The ranks and masses of one bucket, in order.
    bucket: Vec<(u32, u64)>,
    /// The mass at each rank of one bucket.
    tally: Vec<u64>,
    /// For each leaf, the rows below, up to the middle of, and up to the end of the ranks in doubt.
    windows: Vec<[usize; 3]>,
}

impl<'a> Mixture<'a> {
    pub fn new(forest: &Forest<'a>, taus: &[f64]) -> Self {
        let mut levels: Vec<_> = taus.iter().copied().zip(0..).collect();
        levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            responses: forest.responses,
            levels,
            row: Leaves { leaves: vec![], weights: forest.weights, own: NOBODY, own_weight: 0.0 },
            masses: [0; BUCKETS],
            lasts: [NOBODY; BUCKETS],
            terms: vec![],
            bucket: vec![],
            tally: vec![],
            windows: vec![],
        }
    }

    /// Fills `out` with the quantiles, or NaN if there are no leaves. `own` is in every leaf.
    pub fn quantiles(
        &mut self,
        leaves: impl Iterator<Item = Leaf<'a>>,
        own: Option<u32>,
        out: &mut [f64],
    ) {
        self.row.leaves.clear();
        self.row.leaves.extend(leaves);
        self.row.own = NOBODY;
        let can_bisect = own.is_none_or(|own| self.row.leave_out(own));
        let terms: usize = self.row.leaves.iter().map(|leaf| leaf.ranks.len()).sum();
        if terms == 0 {
            out.fill(f64::NAN);
        } else if terms > MAX_TERMS
            || (can_bisect && terms / self.row.leaves.len() > BISECTION_COST * out.len())
        {
            for level in 0..out.len() {
                let (tau, place) = self.levels[level];
                out[place] = self.responses[self.bisect(target(tau, terms)) as usize];
            }
        } else {
            self.by_buckets(terms, out);
        }
    }

    fn by_buckets(&mut self, count: usize, out: &mut [f64]) {
        let (least, greatest) = self.row.range();
        // For one level, looking its bucket up in the leaves is quicker than listing every bucket.
        let listed = out.len() > 1;
        let buckets = (if listed { count } else { count / 4 }).next_power_of_two().min(BUCKETS);
        let shift = ((greatest - least) as usize / buckets + 1).next_power_of_two().ilog2();
        let bucket = |rank: u32| ((rank - least) as usize >> shift) % BUCKETS;
        let (masses, lasts) = (&mut self.masses, &mut self.lasts);
        masses[..buckets].fill(0);
        if listed {
            lasts[..buckets].fill(NOBODY);
            self.terms.resize(self.terms.len().max(count), (0, 0, 0));
            let (terms, mut next) = (&mut self.terms[..], 0);
            self.row.for_each(|rank, mass| {
                masses[bucket(rank)] += mass;
                terms[next] = (rank, lasts[bucket(rank)], mass);
                lasts[bucket(rank)] = next as u32;
                next += 1;
            });
        } else {
            self.row.for_each(|rank, mass| masses[bucket(rank)] += mass);
        }
        let total: u64 = masses[..buckets].iter().sum();

        let (mut at, mut below) = (0, 0);
        let (mut opened, mut read, mut reached) = (None, 0, 0);
        for level in 0..out.len() {
            let (tau, place) = self.levels[level];
            let target = target(tau, count).min(total);
            while below + self.masses[at] < target {
                below += self.masses[at];
                at += 1;
            }
            if opened != Some(at) {
                self.open(
                    listed.then_some(self.lasts[at]),
                    least + (at << shift) as u32,
                    1 << shift,
                );
                (opened, read, reached) = (Some(at), 0, below);
            }
            while reached < target {
                reached += self.bucket[read].1;
                read += 1;
            }
            out[place] = self.responses[self.bucket[read - 1].0 as usize];
        }
    }

    /// Puts in order the bucket with `width` ranks from `first`. If it has a list, that ends at `last`.
    fn open(&mut self, last: Option<u32>, first: u32, width: usize) {
        self.bucket.clear();
        match last {
            Some(mut last) => {
                while let Some(&(rank, before, mass)) = self.terms.get(last as usize) {
                    self.bucket.push((rank, mass));
                    last = before;
                }
            }
            None => {
                self.row.for_each_from(first, width, |rank, mass| self.bucket.push((rank, mass)))
            }
        }
        if width > SORT_COST * self.bucket.len() {
            self.bucket.sort_unstable_by_key(|&(rank, _)| rank);
        } else {
            self.tally.clear();
            self.tally.resize(width, 0);
            for (rank, mass) in self.bucket.drain(..) {
                self.tally[(rank - first) as usize] += mass;
            }
            self.bucket.extend((first..).zip(self.tally.iter().copied()));
        }
    }

    /// The least rank at which the mass reaches `target`.
    fn bisect(&mut self, target: u64) -> u32 {
        let row = &self.row;
        self.windows.clear();
        self.windows.extend(row.leaves.iter().map(|leaf| [0, 0, leaf.ranks.len()]));
        let (mut low, mut high) = row.range();
        while low < high {
            let rank = low.midpoint(high);
            let left_out = if row.own <= rank { row.own_weight } else { 0.0 };
            let mut mass = 0;
            for (leaf, [start, middle, end]) in row.leaves.iter().zip(&mut self.windows) {
                *middle = *start + leaf.ranks[*start..*end].partition_point(|&other| other <= rank);
                mass += row.mass(leaf, leaf.weight(*middle) - left_out);
            }
            let side = if mass >= target { 2 } else { 0 };
            self.windows.iter_mut().for_each(|window| window[side] = window[1]);
            (low, high) = if mass >= target { (low, rank) } else { (rank + 1, high) };
        }
        low
    }
}
