//! The fit to one chunk of rows, in cache.

use std::ops::Range;

use taufit_linalg::simd::{Simd, arch, with_simd};

use super::round::{Blocks, SPARE, between, round};
use super::sieve::{passes, sieve};
use super::stack::{Segment, Stack};
use crate::chain::Chain;

/// Rows in a chunk: its arrays fit the first-level cache.
pub(super) const CHUNK: usize = 1024;
/// A round is made only if it pools one block in this many. Otherwise the branches are predictable.
const WORTH_A_ROUND: usize = 4;
/// Fewer blocks than this are not worth a round.
const FEW: usize = 24;
/// A fit with a level for every this many rows is kept as its values, not as segments.
const DENSE: usize = 8;

/// A run of blocks pooled after the rounds.
#[derive(Clone, Copy)]
struct Pool {
    first: usize,
    end: usize,
    sum: f64,
    weight: f64,
    mean: f64,
}

/// Room for one chunk at a time.
pub(super) struct Scratch {
    numbers: Vec<f64>,
    ends: Vec<u32>,
    pools: Vec<Pool>,
    levels: Vec<Segment>,
}

/// How many of `means` are above the one before, and how many below.
#[inline(always)]
fn rises_and_falls(means: &[f64]) -> (usize, usize) {
    let pairs = means.iter().zip(&means[1..]);
    pairs.fold((0, 0), |(rises, falls), (a, b)| {
        (rises + usize::from(a < b), falls + usize::from(a > b))
    })
}

#[with_simd(is_in_order = arch())]
#[inline(always)]
fn is_in_order_with<S: Simd>(_simd: S, responses: &[f64]) -> bool {
    // Noisy rows are told at once.
    [&responses[..responses.len().min(33)], responses]
        .into_iter()
        .all(|part| rises_and_falls(part).1 == 0)
}

/// Pools the `rows`, whose responses are the `means`, for as long as that pays without branches.
/// Returns how many blocks are left.
#[with_simd(condense = arch())]
#[inline(always)]
fn condense_with<S: Simd, C: Chain>(
    simd: S,
    chain: &C,
    rows: Range<usize>,
    blocks: &mut Blocks<'_>,
    spans: &mut [f64],
) -> usize {
    // With eight lanes a round is quick enough to start from single rows.
    let (mut len, by_rounds) = (rows.len(), S::F64_LANES == 8);
    let passes = if by_rounds || len < FEW { 0 } else { passes(&blocks.means[..len]) };
    if passes == 0 || chain.is_weighted() {
        chain.weights(rows, &mut blocks.weights[..len]);
    }
    if passes == 0 {
        let rows = blocks.means.iter().zip(&*blocks.weights);
        blocks.sums[..len].iter_mut().zip(rows).for_each(|(sum, (y, weight))| *sum = y * weight);
        blocks.ends.iter_mut().zip(1..len as u32 + 1).for_each(|(end, row)| *end = row);
        if !by_rounds {
            return len;
        }
    } else if chain.is_weighted() {
        len = sieve::<S, true>(simd, blocks, spans, len, passes);
    } else {
        len = sieve::<S, false>(simd, blocks, spans, len, passes);
    }
    let mut expected = len - 1 - rises_and_falls(&blocks.means[..len]).0;
    while len >= FEW && WORTH_A_ROUND * expected > len {
        let left = round(simd, blocks, len);
        (len, expected) = (left, (len - left) * left / len);
    }
    len
}

/// Pools what still falls among the first `len` blocks. The blocks in between are not touched.
fn finish(blocks: &Blocks<'_>, len: usize, pools: &mut Vec<Pool>) {
    let (means, sums, weights) =
        (&blocks.means[..len], &blocks.sums[..len], &blocks.weights[..len]);
    pools.clear();
    let mut next = 1;
    while let Some(fall) = (next..len).find(|&block| means[block] < means[block - 1]) {
        let (mut first, mut end) = (fall - 1, fall + 1);
        let (mut sum, mut weight) = (sums[first] + sums[fall], weights[first] + weights[fall]);
        let floor = loop {
            while end < len && means[end] * weight < sum {
                (sum, weight, end) = (sum + sums[end], weight + weights[end], end + 1);
            }
            let (reached, limit) = (first, pools.last().map_or(0, |pool| pool.end));
            while first > limit && means[first - 1] * weight > sum {
                first -= 1;
                (sum, weight) = (sum + sums[first], weight + weights[first]);
            }
            let floor = if first > limit {
                means[first - 1]
            } else {
                pools.last().map_or(f64::MIN, |pool| pool.mean)
            };
            if let Some(pool) = pools.pop_if(|pool| first == limit && pool.mean * weight > sum) {
                (sum, weight, first) = (sum + pool.sum, weight + pool.weight, pool.first);
            } else if end < len && means[end] < floor {
                // Rounding can let a pool pass both of its neighbours though they are out of order.
                (sum, weight, end) = (sum + sums[end], weight + weights[end], end + 1);
            } else if first == reached {
                break floor;
            }
        };
        let mean = between(sum / weight, floor, means.get(end).map_or(f64::MAX, |&next| next));
        pools.push(Pool { first, end, sum, weight, mean });
        next = end + 1;
    }
}

/// The fitted value of each of the `rows`.
#[with_simd(values = arch())]
#[inline(always)]
fn values_with<S: Simd>(
    _simd: S,
    blocks: &mut Blocks<'_>,
    len: usize,
    pools: &[Pool],
    rows: usize,
) -> Vec<f64> {
    pools.iter().for_each(|pool| blocks.means[pool.first..pool.end].fill(pool.mean));
    if len == rows {
        return blocks.means[..rows].to_vec();
    }
    let mut start = 0;
    for (&mean, &end) in blocks.means[..len].iter().zip(&*blocks.ends) {
        super::fill::<8>(&mut blocks.lows[start..], end as usize - start, mean);
        start = end as usize;
    }
    blocks.lows[..rows].to_vec()
}

impl Scratch {
    pub fn new(rows: usize) -> Self {
        let room = rows.min(CHUNK).next_multiple_of(8) + SPARE;
        Self {
            numbers: vec![0.0; 6 * room + 8],
            ends: vec![0; room],
            pools: Vec::new(),
            levels: Vec::new(),
        }
    }

    /// Fits the chunk `rows`, and adds it to `stack`.
    pub fn fit(&mut self, chain: &impl Chain, rows: Range<usize>, stack: &mut Stack) {
        let aligned = self.numbers.as_ptr().align_offset(64).min(8);
        let mut arrays = self.numbers[aligned..].chunks_exact_mut(self.ends.len());
        let [means, sums, weights, lows, highs, spans] =
            std::array::from_fn(|_| arrays.next().expect("there are six"));
        chain.responses(rows.clone(), &mut means[..rows.len()]);
        if is_in_order(&means[..rows.len()]) {
            return stack.push_rising(chain, rows, None);
        }
        let mut blocks = Blocks { means, sums, weights, ends: &mut self.ends, lows, highs };
        let len = condense(chain, rows.clone(), &mut blocks, spans);
        finish(&blocks, len, &mut self.pools);

        let levels = len - self.pools.iter().map(|pool| pool.end - pool.first - 1).sum::<usize>();
        if DENSE * levels > rows.len() {
            let values = values(&mut blocks, len, &self.pools, rows.len());
            return stack.push_rising(chain, rows, Some(values));
        }
        let Blocks { means, sums, weights, ends, .. } = blocks;
        let start = |block: usize| {
            rows.start + block.checked_sub(1).map_or(0, |before| ends[before] as usize)
        };
        let alone = |block: usize| Segment {
            start: start(block),
            sum: sums[block],
            weight: weights[block],
            mean: means[block],
        };
        let mut next = 0;
        self.levels.clear();
        for &Pool { first, end, sum, weight, mean } in &self.pools {
            self.levels.extend((next..first).map(alone));
            self.levels.push(Segment { start: start(first), sum, weight, mean });
            next = end;
        }
        self.levels.extend((next..len).map(alone));
        stack.extend(chain, &self.levels, rows.end);
    }
}
