//! Least-squares isotonic regression, by pooling adjacent violators.
//!
//! On noisy data the classic stack mispredicts a branch on nearly every row. Violators may be
//! pooled in any order, so each cache-sized chunk is fitted alone, mostly by rounds without
//! branches. A stack then pools the chunks, and tasks join their stacks in the same way.

mod chunk;
mod group;
mod hull;
mod points;
mod rows;
mod stack;

use taufit_linalg::simd::{Simd, arch, with_simd};
use taufit_linalg::{Result, Runtime};

use crate::chain::Chain;
use chunk::Scratch;
use rows::CHUNK;
pub(crate) use stack::{Segment, Stack};

/// Rows of the output that one task writes at a time.
const WRITTEN: usize = 1 << 14;
/// Levels of up to this many rows are written without a loop.
const SHORT: usize = 16;
/// Multiply-adds that take as long as pooling a row, and as writing one.
const POOL_COST: usize = 8;
const WRITE_COST: usize = 4;

/// Sets the first `len` of `values`. It may set up to [`SHORT`], since a fixed length needs no loop.
#[inline(always)]
fn fill(values: &mut [f64], len: usize, value: f64) {
    match values.first_chunk_mut::<SHORT>() {
        Some(short) if len <= SHORT => *short = [value; SHORT],
        _ => values[..len].fill(value),
    }
}

/// The non-decreasing fit to `chain`.
pub(crate) fn pool(chain: &impl Chain, runtime: Runtime<'_>) -> Result<Stack> {
    let start = || (Stack::default(), Scratch::new(chain));
    let visit =
        |(stack, scratch): &mut (Stack, Scratch), index: usize, (): &mut ()| -> Result<()> {
            scratch.fit(chain, index * CHUNK..chain.len().min((index + 1) * CHUNK), stack);
            Ok(())
        };
    let chunks = &mut vec![(); chain.len().div_ceil(CHUNK)];
    let join = |(stack, _): &mut (Stack, Scratch), (later, _)| stack.join(chain, later);
    runtime.fold(chunks, POOL_COST * CHUNK, start, visit, join).map(|(stack, _)| stack)
}

/// Writes `restore` of each row's fitted value.
pub(crate) fn fit(
    chain: &impl Chain,
    restore: impl Fn(f64) -> f64 + Copy + Sync,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let stack = pool(chain, runtime)?;
    let runs = &mut out.chunks_mut(WRITTEN).collect::<Vec<_>>();
    Ok(runtime.for_each(runs, WRITE_COST * WRITTEN, |index, out| {
        write(&stack, chain, restore, index * WRITTEN, out)
    })?)
}

/// Writes the rows from `first` on.
#[with_simd(write = arch())]
#[inline(always)]
fn write_with<S: Simd, C: Chain, F: Fn(f64) -> f64>(
    _simd: S,
    stack: &Stack,
    chain: &C,
    restore: F,
    first: usize,
    out: &mut [f64],
) {
    stack.for_each(
        first..first + out.len(),
        #[inline(always)]
        |rows, level| {
            let (len, rest) = (rows.len(), &mut out[rows.start - first..]);
            match level {
                Some(level) => fill(rest, len, restore(level)),
                None => {
                    if let Some(values) = stack.kept(rows.clone()) {
                        rest.iter_mut().zip(values).for_each(|(out, &value)| *out = restore(value));
                    } else {
                        chain.responses(rows, &mut rest[..len]);
                        rest[..len].iter_mut().for_each(|value| *value = restore(*value));
                    }
                }
            }
        },
    );
}
