//! The fit to one chunk of rows, in cache.

use std::ops::Range;

use taufit_linalg::kernels::range;
use taufit_linalg::simd::{Simd, arch, with_simd};

use super::group::GROUP;
use super::hull::Hull;
use super::rows::{CHUNK, GLANCE, Marks, Rows, Totals};
use super::stack::{Segment, Stack};
use crate::chain::Chain;
use crate::interval::between;

/// A chunk's fit is kept as its values, not as segments, if `blocks > rows / DENSE`.
const DENSE: usize = 8;

/// A run of rows that are pooled.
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
    responses: Vec<f64>,
    weights: Vec<f64>,
    hull: Hull,
    blocks: Vec<Segment>,
    pools: Vec<Pool>,
}

impl Scratch {
    pub fn new(chain: &impl Chain) -> Self {
        let (rows, weighted) = (chain.len().min(CHUNK), chain.is_weighted());
        let room = rows + 2 * GROUP;
        Self {
            responses: vec![0.0; room],
            weights: vec![0.0; if weighted { room } else { 0 }],
            hull: Hull::new(rows, weighted),
            blocks: Vec::new(),
            pools: Vec::new(),
        }
    }

    /// Fits the chunk `rows`, and adds it to `stack`.
    pub fn fit(&mut self, chain: &impl Chain, rows: Range<usize>, stack: &mut Stack) {
        chain.responses(rows.clone(), &mut self.responses[..rows.len()]);
        let Some(fall) = first_fall(&self.responses[..rows.len()]) else {
            return stack.push_rising(chain, rows, None);
        };
        if chain.is_weighted() {
            chain.weights(rows.clone(), &mut self.weights[..rows.len()]);
        }
        if let Some(values) = condense(self, rows.len(), fall, stack.top()) {
            return stack.push_rising(chain, rows, Some(values));
        }
        for &block in &self.blocks {
            stack.push(chain, Segment { start: rows.start + block.start, ..block }, rows.end);
        }
    }

    /// Returns the fitted values, or else leaves a few [`Scratch::blocks`], which may still fall.
    #[inline(always)]
    fn condense<S: Simd, const WEIGHTED: bool>(
        &mut self,
        simd: S,
        len: usize,
        fall: f64,
        top: Option<Segment>,
    ) -> Option<Vec<f64>> {
        let rows = Rows { len, responses: &self.responses, weights: &self.weights };
        self.blocks.clear();
        if let Some(top) = top
            && let Some(block) = swallowed::<S, WEIGHTED>(simd, rows, top)
        {
            self.blocks.push(block);
            return None;
        }
        let corners = self.hull.corners::<S, WEIGHTED>(simd, rows, fall);
        if let Some(corners) = &corners
            && DENSE * corners.len <= len
        {
            for run in corners.runs() {
                let totals @ Totals { sum, weight } = rows.totals::<S, WEIGHTED>(simd, run.clone());
                let (start, mean) = (run.start, rows.mean(run, totals));
                self.blocks.push(Segment { start, sum, weight, mean });
            }
            return None;
        }
        let mut values = rows.responses[..len + 2 * GROUP].to_vec();
        if let Some(corners) = corners {
            for run in corners.into_long_runs() {
                // Both arms do the same. With a constant `reach`, the first has no loop.
                match run.end - run.start {
                    len @ 1..=GROUP => {
                        level::<S, WEIGHTED>(simd, rows, run.start, len, GROUP, &mut values)
                    }
                    len => level::<S, WEIGHTED>(simd, rows, run.start, len, len, &mut values),
                }
            }
        }
        let falls = Marks::above(simd, &values, &values[1..], len - 1);
        finish::<WEIGHTED>(&values[..len], rows.weights, &falls, &mut self.pools);
        self.pools.iter().for_each(|pool| values[pool.first..pool.end].fill(pool.mean));
        Some(values)
    }
}

#[with_simd(condense = arch())]
#[inline(always)]
fn condense_with<S: Simd>(
    simd: S,
    scratch: &mut Scratch,
    len: usize,
    fall: f64,
    top: Option<Segment>,
) -> Option<Vec<f64>> {
    if scratch.weights.is_empty() {
        scratch.condense::<S, false>(simd, len, fall, top)
    } else {
        scratch.condense::<S, true>(simd, len, fall, top)
    }
}

/// The size of the first fall from one response to the next, if there is any.
#[with_simd(first_fall = arch())]
#[inline(always)]
fn first_fall_with<S: Simd>(_simd: S, responses: &[f64]) -> Option<f64> {
    // Pairs that are compared without a branch, which lets the compiler vectorise them.
    const RUN: usize = 64;
    for (before, after) in responses.chunks(RUN).zip(responses[1..].chunks(RUN)) {
        let mut pairs = before.iter().zip(after);
        if pairs.clone().fold(false, |falls, (a, b)| falls | (a > b)) {
            return pairs.find_map(|(a, b)| (a > b).then_some(a - b));
        }
    }
    None
}

/// Pools the `len` rows from `start` on in `values`, whose later rows are still the responses.
///
/// It writes `reach >= len` values, and then puts back the responses that it overwrote past `len`.
#[inline(always)]
fn level<S: Simd, const WEIGHTED: bool>(
    simd: S,
    rows: Rows<'_>,
    start: usize,
    len: usize,
    reach: usize,
    values: &mut [f64],
) {
    let near = start..start + reach + GROUP;
    let weights = if WEIGHTED { &rows.weights[near.clone()] } else { &[] };
    let rows = Rows { len, responses: &rows.responses[near.clone()], weights };
    let values = &mut values[near];
    values[..reach].fill(rows.mean(0..len, rows.totals::<S, WEIGHTED>(simd, 0..len)));
    values[len..len + GROUP].copy_from_slice(&rows.responses[len..len + GROUP]);
}

/// All the `rows` as one block, if the block on `top` of the stack takes in every one of them.
#[inline(always)]
fn swallowed<S: Simd, const WEIGHTED: bool>(
    simd: S,
    rows: Rows<'_>,
    top: Segment,
) -> Option<Segment> {
    let responses = &rows.responses[..rows.len];
    if !responses.iter().step_by(GLANCE).all(|&y| y < top.mean) {
        return None;
    }
    let (low, high) = range(responses);
    let Totals { sum, weight } = rows.totals::<S, WEIGHTED>(simd, 0..rows.len);
    let block = Segment { start: 0, sum, weight, mean: between(sum / weight, low, high) };
    (high < top.mean && high < top.pool(block).mean).then_some(block)
}

/// Pools what still `falls` among `values`. The rows in between are not touched.
#[inline(never)]
fn finish<const WEIGHTED: bool>(
    values: &[f64],
    weights: &[f64],
    falls: &Marks,
    pools: &mut Vec<Pool>,
) {
    let weight_of = |row: usize| if WEIGHTED { weights[row] } else { 1.0 };
    let with = |(sum, weight): (f64, f64), row: usize| {
        (sum + values[row] * weight_of(row), weight + weight_of(row))
    };
    pools.clear();
    let mut end = 0;
    while let Some(mut first) = falls.next(end) {
        let (mut sum, mut weight) = with(with((-0.0, -0.0), first), first + 1);
        end = first + 2;
        let floor = loop {
            while end < values.len() && values[end] * weight < sum {
                ((sum, weight), end) = (with((sum, weight), end), end + 1);
            }
            let (reached, limit) = (first, pools.last().map_or(0, |pool| pool.end));
            while first > limit && values[first - 1] * weight > sum {
                first -= 1;
                (sum, weight) = with((sum, weight), first);
            }
            let floor = if first > limit {
                values[first - 1]
            } else {
                pools.last().map_or(f64::MIN, |pool| pool.mean)
            };
            if let Some(pool) = pools.pop_if(|pool| first == limit && pool.mean * weight > sum) {
                (sum, weight, first) = (sum + pool.sum, weight + pool.weight, pool.first);
            } else if end < values.len() && values[end] < floor {
                // Rounding can let a pool pass both of its neighbours though they are out of order.
                ((sum, weight), end) = (with((sum, weight), end), end + 1);
            } else if first == reached {
                break floor;
            }
        };
        let mean = between(sum / weight, floor, values.get(end).map_or(f64::MAX, |&next| next));
        pools.push(Pool { first, end, sum, weight, mean });
    }
}
