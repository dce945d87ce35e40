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
#[cfg(test)]
mod samples;
mod stack;

use taufit_linalg::simd::{Simd, arch, with_simd};
use taufit_linalg::{Result, Runtime};

use crate::chain::Chain;
use chunk::Scratch;
use rows::CHUNK;
pub(crate) use stack::{Segment, Stack};

/// Rows of the output that one task writes at a time.
const WRITTEN: usize = 1 << 14;
/// Multiply-adds that take as long as pooling a row, and as writing one.
const POOL_COST: usize = 8;
const WRITE_COST: usize = 4;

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
            let out = &mut out[rows.start - first..rows.end - first];
            if let Some(level) = level {
                out.fill(restore(level));
            } else if let Some(values) = stack.kept(rows.clone()) {
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = restore(value));
            } else {
                chain.responses(rows, out);
                out.iter_mut().for_each(|value| *value = restore(*value));
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::samples::samples;
    use super::*;
    use crate::by_definition::{Random, assert_close, hull_slopes};
    use crate::observation::Observation;

    fn fitted(rows: &Vec<Observation>, runtime: Runtime<'_>) -> Vec<f64> {
        let mut out = vec![0.0; rows.len()];
        fit(rows, |value| value, &mut out, runtime).unwrap();
        assert!(out.is_sorted());
        out
    }

    #[test]
    fn the_fit_is_the_slope_of_the_convex_hull() {
        let mut random = Random::default();
        for len in (1..20).chain([65, 500, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK + 7]) {
            for rows in samples(len, &mut random) {
                assert_close(&fitted(&rows, Runtime::SERIAL), &hull_slopes(&rows));
            }
        }
    }

    /// A monotone fit is optimal if, in each level, the residuals sum to zero and no prefix of them
    /// sums to less. This takes linear time, and so reaches series that are shared among tasks.
    #[test]
    fn joined_tasks_meet_the_conditions_of_optimality() {
        for rows in samples(80 * CHUNK + 3, &mut Random::default()) {
            let values = fitted(&rows, Runtime::PARALLEL);
            assert!(values == fitted(&rows, Runtime::SERIAL));
            let mut rows = rows.iter();
            for level in values.chunk_by(|a, b| a == b) {
                let (mut sum, mut tolerance) = (0.0, 0.0);
                for (value, row) in level.iter().zip(&mut rows) {
                    sum += row.weight * (row.y - value);
                    tolerance += 1e-12 * row.weight * (row.y.abs() + value.abs());
                    assert!(sum >= -tolerance);
                }
                assert!(sum <= tolerance);
            }
        }
    }

    #[test]
    fn equal_responses_come_back_unchanged() {
        let mut random = Random::default();
        let row = |row| Observation {
            y: if row < 2500 { 0.1 } else { 0.7 },
            weight: 0.5 + random.uniform(),
        };
        let mut rows = Vec::from_iter((0..5000).map(row));
        rows.swap(2499, 2500);
        let values = fitted(&rows, Runtime::SERIAL);
        assert!(values[..2499] == [0.1; 2499] && values[2501..] == [0.7; 2499]);
    }
}
