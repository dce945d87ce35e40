//! A k-d tree that finds the highest value among the points at or below a given one.

use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::{Result, Runtime};

use super::highest::Side;
use super::keyed::Keyed;

/// Points in a leaf. Reading a few more is cheaper than another level of unpredictable branches.
const LEAF: usize = 8;
/// [`arrange`] checks for an interrupt before it halves this many points or more.
const CHECKED_FROM: usize = 1 << 16;

/// Where the points of `start..end` are halved.
fn middle(start: usize, end: usize) -> usize {
    start + (end - start).div_ceil(LEAF) / 2 * LEAF
}

/// The sequence in which a tree holds these points, which have `width` coordinates each.
pub fn arrange(coordinates: &[f64], width: usize) -> Vec<u32> {
    fn halve(items: &mut [Keyed], coordinates: &[f64], width: usize, axis: usize) {
        for Keyed { key, index } in items.iter_mut() {
            *key = coordinates[*index as usize * width + axis];
        }
        let compare = |a: &Keyed, b: &Keyed| a.key.total_cmp(&b.key).then(a.index.cmp(&b.index));
        if items.len() <= LEAF {
            return items.sort_unstable_by(compare);
        }
        if items.len() >= CHECKED_FROM {
            checkpoint();
        }
        let half = middle(0, items.len());
        items.select_nth_unstable_by(half, compare);
        let (left, right) = items.split_at_mut(half);
        halve(left, coordinates, width, (axis + 1) % width);
        halve(right, coordinates, width, (axis + 1) % width);
    }
    let mut items = Keyed::numbered(coordinates.chunks_exact(width).map(|_| 0.0));
    halve(&mut items, coordinates, width, 0);
    items.into_iter().map(|item| item.index).collect()
}

#[inline]
fn at_or_below(point: &[f64], other: &[f64]) -> bool {
    point.iter().zip(other).fold(true, |all, (a, b)| all & (a <= b))
}

/// A tree searches below a query. One that is to search above holds every coordinate negated.
pub struct Tree {
    width: usize,
    sign: f64,
    /// The caller's number for each point.
    points: Vec<u32>,
    /// For each point, its value and then its coordinates.
    entries: Vec<f64>,
    /// For each subtree, its highest value and then the least coordinates of its points that have
    /// a value. The halves of subtree `k` are `2k` and `2k + 1`.
    summaries: Vec<f64>,
}

/// A search in progress.
struct Search<'a> {
    query: &'a [f64],
    skipped: Option<u32>,
    /// Bit `k` reverses the order of the halves at depth `k`; the top 16 bits say where to start
    /// in a leaf, as a share of its points.
    route: u64,
    value: f64,
    found: Option<u32>,
}

impl Tree {
    /// `sequence` comes from [`arrange`]. Call [`Tree::assign`] before any search.
    pub fn new(coordinates: &[f64], width: usize, sequence: &[u32], side: Side) -> Self {
        let (sign, mut points) = (side.sign(), sequence.to_vec());
        let mut entries = Vec::with_capacity(points.len() * (width + 1));
        if side == Side::Above {
            points.reverse();
        }
        for &point in &points {
            entries.push(f64::NEG_INFINITY);
            entries.extend(coordinates[point as usize * width..][..width].iter().map(|x| sign * x));
        }
        let subtrees = 2 * points.len().div_ceil(LEAF).next_power_of_two();
        Self { width, sign, points, entries, summaries: vec![0.0; subtrees * (width + 1)] }
    }

    /// Where the points of `start..end` are halved, if they are not a leaf.
    #[inline]
    fn halves(&self, start: usize, end: usize) -> Option<usize> {
        let half = middle(start, end);
        (half > start).then_some(if self.sign > 0.0 { half } else { start + end - half })
    }

    /// Gives each point a value. One whose value is minus infinity is never found.
    pub fn assign(&mut self, value: impl Fn(usize) -> f64) {
        for (entry, &point) in self.entries.chunks_exact_mut(self.width + 1).zip(&self.points) {
            entry[0] = value(point as usize);
        }
        self.summarise(1, 0, self.points.len());
    }

    fn summarise(&mut self, subtree: usize, start: usize, end: usize) {
        let (stride, half) = (self.width + 1, self.halves(start, end));
        if let Some(half) = half {
            self.summarise(2 * subtree, start, half);
            self.summarise(2 * subtree + 1, half, end);
        }
        let (earlier, later) = self.summaries.split_at_mut((subtree + 1) * stride);
        let summary = &mut earlier[subtree * stride..];
        let members = match half {
            Some(_) => &later[(subtree - 1) * stride..][..2 * stride],
            None => &self.entries[start * stride..end * stride],
        };
        summary.fill(f64::INFINITY);
        summary[0] = f64::NEG_INFINITY;
        for member in members.chunks_exact(stride).filter(|member| member[0] > f64::NEG_INFINITY) {
            summary[0] = summary[0].max(member[0]);
            for (least, &coordinate) in summary[1..].iter_mut().zip(&member[1..]) {
                *least = if coordinate < *least { coordinate } else { *least };
            }
        }
    }

    /// The point of highest value above `floor` on the tree's side of `query`, other than `skipped`.
    /// `buffer` is scratch space.
    pub fn highest(
        &self,
        query: &[f64],
        floor: f64,
        skipped: Option<u32>,
        buffer: &mut Vec<f64>,
    ) -> Option<u32> {
        self.run(Search { query, skipped, route: 0, value: floor, found: None }, buffer)
    }

    /// One of the points of highest value on the tree's side of `query`. A `route` of zero tends
    /// to find a near one, and random routes spread over all of them.
    pub fn any(&self, query: &[f64], route: u64, buffer: &mut Vec<f64>) -> Option<u32> {
        self.run(
            Search { query, skipped: None, route, value: f64::NEG_INFINITY, found: None },
            buffer,
        )
    }

    fn run(&self, search: Search<'_>, buffer: &mut Vec<f64>) -> Option<u32> {
        buffer.clear();
        buffer.extend(search.query.iter().map(|x| self.sign * x));
        let mut search = Search { query: buffer, ..search };
        self.visit(1, 0, self.points.len(), &mut search);
        search.found
    }

    #[inline(always)]
    fn visit(&self, subtree: usize, start: usize, end: usize, search: &mut Search<'_>) {
        let summary = &self.summaries[subtree * (self.width + 1)..][..self.width + 1];
        if (summary[0] > search.value) & at_or_below(&summary[1..], search.query) {
            self.enter(subtree, start, end, search);
        }
    }

    fn enter(&self, subtree: usize, start: usize, end: usize, search: &mut Search<'_>) {
        if let Some(half) = self.halves(start, end) {
            let mut halves = [(2 * subtree + 1, half, end), (2 * subtree, start, half)];
            if search.route >> subtree.ilog2() & 1 == 1 {
                halves.reverse();
            }
            return halves
                .into_iter()
                .for_each(|(half, start, end)| self.visit(half, start, end, search));
        }
        let first = start + (((search.route >> 48) as usize * (end - start)) >> 16);
        for position in (first..end).chain(start..first).rev() {
            let entry = &self.entries[position * (self.width + 1)..][..self.width + 1];
            let point = self.points[position];
            if (entry[0] > search.value) & at_or_below(&entry[1..], search.query)
                && search.skipped != Some(point)
            {
                (search.value, search.found) = (entry[0], Some(point));
            }
        }
    }
}

/// Searches in one task: enough to hide the cost of asking whether to stop.
const BATCH: usize = 64;
/// Multiply-adds that take as long as a typical search.
const SEARCH_COST: usize = 1000;

/// Fills `answers` in parallel, from `search(index, scratch space)`.
pub fn search_all<T: Send>(
    answers: &mut [T],
    runtime: Runtime<'_>,
    search: impl Fn(usize, &mut Vec<f64>) -> T + Sync,
) -> Result<()> {
    let mut batches: Vec<_> = answers.chunks_mut(BATCH).collect();
    Ok(runtime.for_each(&mut batches, BATCH * SEARCH_COST, |batch, answers| {
        let mut buffer = Vec::new();
        for (index, answer) in (batch * BATCH..).zip(answers.iter_mut()) {
            *answer = search(index, &mut buffer);
        }
    })?)
}
