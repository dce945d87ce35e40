//! Growing one squared-error tree.
//!
//! The drawn rows choose the splits, and all rows follow them. Both lists are partitioned stably,
//! so each node is a rising run of ranks in each.

use std::collections::BinaryHeap;
use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::Runtime;
use taufit_linalg::select::key;

use super::sample::{Column, Sample};
use super::split::{Split, Splitter};
use crate::Result;

/// Rows that are drawn or searched between two questions whether to stop.
const ROWS_PER_CHECK: usize = 1 << 16;

/// How each tree is grown.
#[derive(Clone, Copy)]
pub struct Settings {
    /// Draws with replacement, or `None` to take every row once.
    pub draws: Option<usize>,
    /// The fewest distinct drawn rows in a leaf.
    pub min_leaf: usize,
    /// The columns that a split chooses from.
    pub features: usize,
    pub max_depth: Option<usize>,
    pub max_leaves: Option<usize>,
}

/// One node, with the fields that [`Forest`](super::Forest) describes.
#[derive(Clone, Copy)]
pub struct Node {
    pub threshold: f64,
    pub link: [u32; 3],
    pub span: [u32; 2],
    pub missing_right: bool,
}

#[derive(Clone, Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// A bit for each rank, the lowest first.
    pub in_bag: Vec<u8>,
    /// Each column's fall in squared error, in any unit.
    pub gains: Vec<f64>,
}

/// What a node needs until it is split.
struct Branch {
    depth: usize,
    drawn: Range<usize>,
    /// The columns that are not known to be constant here.
    columns: Vec<u32>,
}

struct Grower<'a> {
    sample: &'a Sample,
    settings: Settings,
    runtime: Runtime<'a>,
    rng: Xoshiro256PlusPlus,
    /// By rank, a row's weight times the number of its draws.
    bag: Vec<f64>,
    drawn: Vec<u32>,
    splitter: Splitter,
    nodes: Vec<Node>,
    /// Beside `nodes`, the splits that are found and not yet made.
    waiting: Vec<Option<Box<(Branch, Split)>>>,
    /// The priority and index of the waiting nodes.
    queue: BinaryHeap<(u64, usize)>,
    unchecked: usize,
}

/// Grows a tree, and fills `members` with the ranks of all rows, leaf by leaf.
pub fn grow(
    sample: &Sample,
    settings: Settings,
    seed: u64,
    members: &mut [u32],
    runtime: Runtime<'_>,
) -> Result<Tree> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let bag = draw(sample, settings.draws, &mut rng, runtime)?;
    let bits = |rows: &[f64]| rows.iter().rfold(0, |byte, &row| byte << 1 | u8::from(row > 0.0));
    let in_bag = bag.chunks(8).map(bits).collect();
    members.iter_mut().zip(0..).for_each(|(member, rank)| *member = rank);
    let (mut drawn, mut spare) = (members.to_vec(), vec![0; members.len()]);
    let count = partition(&mut drawn, &mut spare, |rank| bag[rank as usize] == 0.0);

    let mut grower = Grower {
        sample,
        settings,
        runtime,
        rng,
        bag,
        drawn,
        splitter: Splitter::new(settings.min_leaf),
        nodes: vec![],
        waiting: vec![],
        queue: BinaryHeap::new(),
        unchecked: 0,
    };
    let columns = (0..sample.columns.len() as u32).collect();
    grower.add_leaf([0, members.len() as u32], Branch { depth: 0, drawn: 0..count, columns })?;
    let mut gains = vec![0.0; sample.columns.len()];
    for _ in 1..settings.max_leaves.unwrap_or(usize::MAX) {
        let Some((_, node)) = grower.queue.pop() else { break };
        let split = grower.divide(node, members, &mut spare)?;
        gains[split.column as usize] += split.gain;
    }
    grower.nodes.shrink_to_fit();
    Ok(Tree { nodes: grower.nodes, in_bag, gains })
}

fn draw(
    sample: &Sample,
    draws: Option<usize>,
    rng: &mut impl Rng,
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let mut bag = vec![0.0; sample.responses.len()];
    let mut take = |rank: u32| bag[rank as usize] += sample.weight(rank);
    let Some(draws) = draws else {
        sample.counted.iter().copied().for_each(take);
        return Ok(bag);
    };
    for done in (0..draws).step_by(ROWS_PER_CHECK) {
        runtime.check()?;
        for _ in 0..ROWS_PER_CHECK.min(draws - done) {
            take(sample.counted[rng.random_range(0..sample.counted.len() as u32) as usize]);
        }
    }
    Ok(bag)
}

impl Grower<'_> {
    /// Makes a node's split, and returns it.
    fn divide(&mut self, node: usize, members: &mut [u32], spare: &mut [u32]) -> Result<Split> {
        let (branch, split) = *self.waiting[node].take().expect("a queued node has a split");
        let column = &self.sample.columns[split.column as usize];
        let (code, threshold) = place_threshold(column, &split, &mut self.rng);
        let goes_right = |rank: u32| {
            let own = column.codes[rank as usize];
            if own < column.missing {
                return own > code;
            }
            let value = column.values[own as usize];
            value > threshold || (value.is_nan() && split.missing_right)
        };
        let [start, end] = self.nodes[node].span;
        let left = partition(&mut members[start as usize..end as usize], spare, goes_right);
        let middle = start + left as u32;
        let Branch { depth, drawn, columns } = branch;
        let border = drawn.start + partition(&mut self.drawn[drawn.clone()], spare, goes_right);

        let child = self.nodes.len() as u32;
        self.nodes[node] = Node {
            threshold,
            link: [split.column, child, child + 1],
            span: [0, 0],
            missing_right: split.missing_right,
        };
        let depth = depth + 1;
        let left = Branch { depth, drawn: drawn.start..border, columns: columns.clone() };
        self.add_leaf([start, middle], left)?;
        self.add_leaf([middle, end], Branch { depth, drawn: border..drawn.end, columns })?;
        Ok(split)
    }

    /// Adds a leaf, and queues its best split if it has one.
    fn add_leaf(&mut self, span: [u32; 2], mut branch: Branch) -> Result<()> {
        let node = self.nodes.len();
        let link = [0, node as u32, node as u32];
        self.nodes.push(Node { threshold: 0.0, link, span, missing_right: false });
        let split = self.best_split(&mut branch)?;
        if let Some(split) = split {
            // Leaves that are limited go to the best splits. Otherwise the newest is in the cache.
            let priority = if self.settings.max_leaves.is_some() { key(split.gain) } else { 0 };
            self.queue.push((priority, node));
        }
        self.waiting.push(split.map(|split| Box::new((branch, split))));
        Ok(())
    }

    /// Searches columns in random order: as many as the settings say, and then until one varies.
    /// The gain is put in a unit that is the same for all nodes.
    fn best_split(&mut self, branch: &mut Branch) -> Result<Option<Split>> {
        let (sample, ranks) = (self.sample, &self.drawn[branch.drawn.clone()]);
        if self.settings.max_depth == Some(branch.depth)
            || !self.splitter.start(ranks, &sample.responses, &self.bag)
        {
            return Ok(None);
        }
        // The first `varied` of the branch's columns have been searched.
        let (columns, mut varied) = (&mut branch.columns, 0);
        for tried in 0..sample.columns.len() {
            if varied == columns.len() || (tried >= self.settings.features && varied > 0) {
                break;
            }
            // A place past the end stands for one of the constant columns.
            let place =
                varied + self.rng.random_range(0..(sample.columns.len() - tried) as u32) as usize;
            let Some(&column) = columns.get(place) else { continue };
            if self.splitter.search(column, &sample.columns[column as usize], ranks) {
                columns.swap(varied, place);
                varied += 1;
            } else {
                columns.swap_remove(place);
            }
            self.unchecked += ranks.len();
            if self.unchecked >= ROWS_PER_CHECK {
                self.unchecked = 0;
                self.runtime.check()?;
            }
        }
        let [least, greatest] = [0, sample.counted.len() - 1]
            .map(|place| sample.responses[sample.counted[place] as usize] / 2.0);
        let unit = self.splitter.weight * (self.splitter.range / (greatest - least)).powi(2);
        Ok(self.splitter.best.map(|split| Split { gain: split.gain * unit, ..split }))
    }
}

/// Returns the last code on the left of a split, and its threshold.
///
/// The threshold falls at random between the drawn rows on either side. A new value between two
/// training values then gets some of the mass of each, and more of the nearer one's.
fn place_threshold(column: &Column, split: &Split, rng: &mut impl Rng) -> (u32, f64) {
    if split.above == column.missing {
        return (column.missing - 1, f64::INFINITY);
    }
    let code = rng.random_range(split.below..split.above);
    let (low, high) = (column.values[code as usize], column.values[code as usize + 1]);
    let share: f64 = rng.random();
    (code, (low * (1.0 - share) + high * share).clamp(low, high.next_down()))
}

/// Moves the ranks that go right to the end, keeping their order. Returns how many go left.
fn partition(ranks: &mut [u32], spare: &mut [u32], goes_right: impl Fn(u32) -> bool) -> usize {
    let mut left = 0;
    for place in 0..ranks.len() {
        // Writing to both sides needs no branch, which would be mispredicted half the time.
        let rank = ranks[place];
        (ranks[left], spare[place - left]) = (rank, rank);
        left += usize::from(!goes_right(rank));
    }
    let right = &mut ranks[left..];
    right.copy_from_slice(&spare[..right.len()]);
    left
}
