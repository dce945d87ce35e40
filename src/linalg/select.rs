//! Order statistics in linear time.

/// The value below which about `share` of `values` lie; they are reordered. Zero if there is none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = ((share * values.len() as f64) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// An item for [`weighted`].
#[derive(Clone, Copy)]
pub struct Weighted {
    pub key: u64,
    pub weight: f64,
    pub index: usize,
}

/// Below this many items, sorting beats partitioning.
const SORT_BELOW: usize = 12;

/// Finds the first item, in order of key, at which the weights add up to `target` (or the last).
///
/// Returns its position after reordering `items`, which must not be empty, so that exactly the
/// items that precede it come before it.
pub fn weighted(items: &mut [Weighted], mut target: f64) -> usize {
    let (mut start, mut end) = (0, items.len());
    while end - start > SORT_BELOW {
        let half = (end - start) / 2;
        let (before, ..) = items[start..end].select_nth_unstable_by_key(half, |item| item.key);
        let weight: f64 = before.iter().map(|item| item.weight).sum();
        if weight >= target {
            end = start + half;
        } else {
            target -= weight;
            start += half;
        }
    }
    items[start..end].sort_unstable_by_key(|item| item.key);
    let reached = items[start..end].iter().position(|item| {
        target -= item.weight;
        target <= 0.0
    });
    reached.map_or(end - 1, |offset| start + offset)
}
