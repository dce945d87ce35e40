//! Least-squares isotonic regression, by pooling adjacent violators.
//!
//! On noisy data the classic stack mispredicts a branch on nearly every row. Violators may be
//! pooled in any order, so each cache-sized chunk first pools all its non-increasing runs in a few
//! rounds without branches, and only the survivors go to the stack. Tasks join their stacks.

mod stack;

use std::hint::select_unpredictable;
use std::ops::Range;

use taufit_linalg::simd::{Simd, arch, with_simd};
use taufit_linalg::{Result, Runtime};

use crate::chain::Chain;
use stack::between;
pub(crate) use stack::{Segment, Stack};

/// Rows in a chunk: its five arrays fit the first-level cache.
const CHUNK: usize = 1024;
/// A round is made only if it pools one block in this many. Otherwise the branches are predictable.
const WORTH_A_ROUND: usize = 7;
/// Fewer blocks than this go straight to the stack.
const FEW: usize = 12;
/// Rows of the output that one task writes at a time.
const WRITTEN: usize = 1 << 14;

/// The blocks of one chunk, side by side.
struct Blocks<'a> {
    means: &'a mut [f64],
    sums: &'a mut [f64],
    weights: &'a mut [f64],
    /// The row after each block's last, within the chunk.
    ends: &'a mut [u32],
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
    rises_and_falls(responses).1 == 0
}

/// Pools every non-increasing run of the first `len` blocks, and returns how many are left.
#[inline(always)]
fn round(blocks: &mut Blocks<'_>, len: usize) -> usize {
    let (means, sums) = (&mut blocks.means[..len], &mut blocks.sums[..len]);
    let (weights, ends) = (&mut blocks.weights[..len], &mut blocks.ends[..len]);
    let (mut last, mut sum, mut weight) = (0, sums[0], weights[0]);
    for next in 1..len {
        let rises = means[next] > means[next - 1];
        last = (last + usize::from(rises)).min(next);
        sum = select_unpredictable(rises, sums[next], sum + sums[next]);
        weight = select_unpredictable(rises, weights[next], weight + weights[next]);
        (sums[last], weights[last], ends[last]) = (sum, weight, ends[next]);
    }
    for (mean, (sum, weight)) in means[..=last].iter_mut().zip(sums.iter().zip(&*weights)) {
        *mean = sum / weight;
    }
    last + 1
}

/// Starts from one block a row, pools while that pays, and returns how many blocks are left.
#[with_simd(rounds = arch())]
#[inline(always)]
fn rounds_with<S: Simd>(_simd: S, responses: &[f64], blocks: &mut Blocks<'_>) -> usize {
    let mut len = responses.len();
    blocks.means[..len].copy_from_slice(responses);
    for (sum, (y, weight)) in blocks.sums.iter_mut().zip(responses.iter().zip(&*blocks.weights)) {
        *sum = y * weight;
    }
    blocks.ends.iter_mut().zip(1..len as u32 + 1).for_each(|(end, row)| *end = row);
    while len >= FEW && WORTH_A_ROUND * (len - rises_and_falls(&blocks.means[..len]).0) > len {
        len = round(blocks, len);
    }
    len
}

/// One task's stack, and its room for a chunk.
struct Task {
    stack: Stack,
    numbers: Vec<f64>,
    ends: Vec<u32>,
}

impl Task {
    fn take(&mut self, chain: &impl Chain, rows: Range<usize>) {
        let mut arrays =
            self.numbers.chunks_exact_mut(self.ends.len()).map(|array| &mut array[..rows.len()]);
        let [responses, means, sums, weights] =
            std::array::from_fn(|_| arrays.next().expect("there are four"));
        chain.responses(rows.clone(), responses);
        if is_in_order(responses) {
            return self.stack.extend_in_order(chain, rows);
        }
        chain.weights(rows.clone(), weights);
        let mut blocks = Blocks { means, sums, weights, ends: &mut self.ends };
        let (len, mut start) = (rounds(responses, &mut blocks), 0);
        let survivors = (0..len).map(|k| {
            let end = blocks.ends[k] as usize;
            // A block's mean lies between its last row and its first.
            let mean = between(blocks.means[k], responses[end - 1], responses[start]);
            let start = rows.start + std::mem::replace(&mut start, end);
            Segment { start, sum: blocks.sums[k], weight: blocks.weights[k], mean }
        });
        self.stack.extend(chain, survivors, rows.end);
    }
}

/// The non-decreasing fit to `chain`.
pub(crate) fn pool(chain: &impl Chain, runtime: Runtime<'_>) -> Result<Stack> {
    let room = chain.len().clamp(1, CHUNK).next_multiple_of(8) + 8;
    let start =
        || Task { stack: Stack::default(), numbers: vec![0.0; 4 * room], ends: vec![0; room] };
    let visit = |task: &mut Task, index: usize, (): &mut ()| -> Result<()> {
        task.take(chain, index * CHUNK..chain.len().min((index + 1) * CHUNK));
        Ok(())
    };
    let chunks = &mut vec![(); chain.len().div_ceil(CHUNK)];
    Ok(runtime
        .fold(chunks, 16 * CHUNK, start, visit, |task, later| task.stack.join(chain, later.stack))?
        .stack)
}

/// Writes `restore` of each row's fitted value.
pub(crate) fn fit(
    chain: &impl Chain,
    restore: impl Fn(f64) -> f64 + Sync,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let stack = pool(chain, runtime)?;
    Ok(runtime.for_each(
        &mut out.chunks_mut(WRITTEN).collect::<Vec<_>>(),
        4 * WRITTEN,
        |index, out| {
            let first = index * WRITTEN;
            stack.for_each(first..first + out.len(), |rows, level| {
                let (len, rest) = (rows.len(), &mut out[rows.start - first..]);
                match (level, rest.first_chunk_mut::<8>()) {
                    // A store of fixed length has no branch to mispredict. Later blocks overwrite it.
                    (Some(level), Some(eight)) if len <= 8 => *eight = [restore(level); 8],
                    (Some(level), _) => rest[..len].fill(restore(level)),
                    (None, _) => {
                        chain.responses(rows, &mut rest[..len]);
                        rest[..len].iter_mut().for_each(|value| *value = restore(*value));
                    }
                }
            });
        },
    )?)
}
