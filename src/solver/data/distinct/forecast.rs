//! How many rows are distinct, as far as a small sample shows.

use taufit_linalg::hash::uniform;
use taufit_linalg::{Block, Runtime};

use super::catalogue::hashes;
use crate::Result;
use crate::data::field::RESPONSE;
use crate::data::source::{RowSource, Stored};

/// The sample has `SAMPLE * sqrt(n)` rows. If each row has `k` other copies, it then holds about
/// `k * SAMPLE^2 / 2` equal pairs, whatever `n` is.
const SAMPLE: f64 = 4.0;

/// What makes two rows equal: their `x` from the column `first` on, and then their response.
pub(super) fn key(block: &Block, first: usize) -> Vec<&[f64]> {
    let columns = (first..block.width()).map(|column| block.column(column));
    columns.chain([block.field(RESPONSE)]).map(|values| &values[..block.len()]).collect()
}

/// Chao's estimate of the number of distinct rows. `None` if not even a response repeats.
pub(super) fn distinct_rows(
    source: &impl RowSource,
    stored: &dyn Stored,
    runtime: Runtime<'_>,
) -> Result<Option<f64>> {
    let rows = source.rows() as f64;
    // The draws are independent, since a stratified sample misses copies that are neighbours.
    let size = (SAMPLE * rows.sqrt()) as usize;
    let mut ids = Vec::from_iter((0..size as u64).map(|draw| (uniform(draw) * rows) as usize));
    if !any_response_repeats(stored, &ids[..size / 2]) {
        return Ok(None);
    }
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
    Ok(Some(counts.len() as f64 + once * (once - 1.0) / (2.0 * (twice + 1.0))))
}

/// Continuous data stops here, before any of X is read.
fn any_response_repeats(stored: &dyn Stored, ids: &[usize]) -> bool {
    let mut responses = vec![0.0; ids.len()];
    stored.responses(ids, &mut responses);
    let mut rows = Vec::from_iter(responses.iter().map(|y| y.to_bits()).zip(ids));
    rows.sort_unstable_by_key(|&(bits, _)| bits);
    rows.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
}
