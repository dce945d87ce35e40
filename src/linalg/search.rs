//! Binary search for many values at once.
//!
//! One search waits on memory at every step. Several in lockstep overlap those waits and have no
//! branch to mispredict, and unlike a table of buckets they do not mind how skewed the values are.

use std::hint::select_unpredictable;

pub const BATCH: usize = 8;

/// For each query, how many of the `sorted` values come `before` it. There must be at least one.
#[inline(always)]
pub fn ranks<T: Copy>(
    sorted: &[T],
    queries: &[T; BATCH],
    before: impl Fn(T, T) -> bool,
) -> [usize; BATCH] {
    let (mut ranks, mut len) = ([0; BATCH], sorted.len());
    assert!(len > 0);
    while len > 1 {
        let half = len / 2;
        for (rank, &query) in ranks.iter_mut().zip(queries) {
            // SAFETY: `rank + len <= sorted.len()` throughout, and `half < len`. Checking the index
            // made a prediction half as slow again.
            let middle = unsafe { *sorted.get_unchecked(*rank + half) };
            *rank = select_unpredictable(before(middle, query), *rank + half, *rank);
        }
        len -= half;
    }
    for (rank, &query) in ranks.iter_mut().zip(queries) {
        *rank += usize::from(before(sorted[*rank], query));
    }
    ranks
}
