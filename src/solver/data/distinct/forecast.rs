//! Whether merging pays, as far as a small sample shows.

use taufit_linalg::hash::uniform;
use taufit_linalg::{Block, Runtime};

use super::catalogue::hashes;
use crate::Result;
use crate::data::field::RESPONSE;
use crate::data::source::{RowSource, Stored};

/// With fewer rows than this, or fewer rows times solves than `LEAST_WORK`, there is little to save.
const LEAST_ROWS: usize = 512;
const LEAST_WORK: usize = 8192;
/// Merging pays if `rows / distinct rows >= LEAST_COPIES + PASS_COST / (columns * solves)`, since a
/// solve's cost a row grows faster with the columns than that of the pass. Fewer columns than
/// `LEAST_COLUMNS` make neither much quicker.
const LEAST_COPIES: f64 = 2.0;
const PASS_COST: f64 = 400.0;
const LEAST_COLUMNS: usize = 6;
/// A table of more rows than this misses the cache, and the pass costs as much as four fits. It then
/// needs many solves, or so many copies that they crowd the solver's bands.
const CACHED_ROWS: f64 = 12_000.0;
const MANY_SOLVES: usize = 6;
const CROWDING_COPIES: f64 = 300.0;
/// Chao's estimate is low if some rows are far commoner than others. A pass that has begun is still
/// worth finishing, until it finds this many times the distinct rows that would have paid.
const OVERRUN: f64 = 3.0;
/// The sample is large enough to hold about this many equal pairs, if merging only just pays.
const PAIRS: f64 = 24.0;
/// The responses of one row of the sample in this many are looked at first.
const GLANCE: usize = 3;

/// What to expect of merging.
pub(super) struct Forecast {
    /// The number of distinct rows.
    pub expected: usize,
    /// With more than this many, the pass should be given up.
    pub limit: usize,
}

/// `None` if merging is not likely to pay for this many solves.
pub(super) fn forecast(
    source: &impl RowSource,
    stored: &dyn Stored,
    solves: usize,
    runtime: Runtime<'_>,
) -> Result<Option<Forecast>> {
    let rows = source.rows();
    if !(LEAST_ROWS..u32::MAX as usize).contains(&rows) || rows.saturating_mul(solves) < LEAST_WORK
    {
        return Ok(None);
    }
    let work = source.width().max(LEAST_COLUMNS) as f64 * solves as f64;
    let mut most = rows as f64 / (LEAST_COPIES + PASS_COST / work);
    let limit = (OVERRUN * most) as usize;
    if solves < MANY_SOLVES {
        most = most.min(CACHED_ROWS.max(rows as f64 / CROWDING_COPIES));
    }
    // The draws are independent, since a stratified sample misses copies that are neighbours.
    let size = (2.0 * PAIRS * most).sqrt() as u64;
    let ids = Vec::from_iter((0..size).map(|draw| (uniform(draw) * rows as f64) as usize));
    if !any_response_repeats(stored, &ids[..ids.len() / GLANCE]) {
        return Ok(None);
    }
    let expected = distinct_rows(source, ids, runtime)?;
    Ok((expected <= most).then_some(Forecast { expected: expected as usize, limit }))
}

/// What makes two rows equal: their `x` from the column `first` on, and then their response.
pub(super) fn key(block: &Block, first: usize) -> Vec<&[f64]> {
    let columns = (first..block.width()).map(|column| block.column(column));
    columns.chain([block.field(RESPONSE)]).map(|values| &values[..block.len()]).collect()
}

/// Chao's estimate of the number of distinct rows, from those with these numbers.
fn distinct_rows(
    source: &impl RowSource,
    mut ids: Vec<usize>,
    runtime: Runtime<'_>,
) -> Result<f64> {
    ids.sort_unstable();
    ids.dedup();
    let mut seen = Vec::with_capacity(ids.len());
    for block in &source.gather(&ids, runtime)?.blocks {
        seen.extend_from_slice(&hashes(&key(block, 0))[..block.len()]);
    }
    seen.sort_unstable();
    let counts = Vec::from_iter(seen.chunk_by(u64::eq).map(<[u64]>::len));
    let seen_times = |times| counts.iter().filter(|&&count| count == times).count() as f64;
    let (once, twice) = (seen_times(1), seen_times(2));
    Ok(counts.len() as f64 + once * (once - 1.0) / (2.0 * (twice + 1.0)))
}

/// Continuous data stops here, before any of X is read.
fn any_response_repeats(stored: &dyn Stored, ids: &[usize]) -> bool {
    let mut responses = vec![0.0; ids.len()];
    stored.responses(ids, &mut responses);
    let mut rows = Vec::from_iter(responses.iter().map(|y| y.to_bits()).zip(ids));
    rows.sort_unstable_by_key(|&(bits, _)| bits);
    rows.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
}
