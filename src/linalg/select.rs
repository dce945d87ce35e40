//! Order statistics in linear time.

use std::hint::select_unpredictable;

/// An integer that is ordered as the number is. The two zeros share one.
#[inline(always)]
pub fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

#[inline(always)]
pub fn from_key(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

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

/// Partitions made by the quick rule before the sure one, in case its pivots keep being poor.
const QUICK_ROUNDS: usize = 48;
/// If no more than about this many items come first, they are picked out one by one.
const PICKED: f64 = 5.0;

/// Moves the item with the least key to the front, without a branch.
#[inline(always)]
fn pick_least(items: &mut [Weighted]) {
    let (mut least, mut place) = (items[0].key, 0);
    for (next, item) in items.iter().enumerate().skip(1) {
        place = select_unpredictable(item.key < least, next, place);
        least = least.min(item.key);
    }
    items.swap(0, place);
}

/// Moves the items that are `first` to the front without a branch. Returns how many they are.
#[inline(always)]
fn partition(items: &mut [Weighted], first: impl Fn(u64) -> bool) -> usize {
    let mut count = 0;
    for next in 0..items.len() {
        let item = items[next];
        (items[next], items[count]) = (items[count], item);
        count += usize::from(first(item.key));
    }
    count
}

/// Moves some of the least items to the front, but not all, and returns how many.
#[inline(always)]
fn split(part: &mut [Weighted], at_median: bool) -> usize {
    let (a, b, c) = (part[0].key, part[part.len() / 2].key, part[part.len() - 1].key);
    let mut pivot = a.min(b).max(a.max(b).min(c));
    if at_median {
        pivot = part.select_nth_unstable_by_key(part.len() / 2, |item| item.key).1.key;
    }
    let mut count = partition(part, |key| key < pivot);
    if count == 0 {
        count = partition(part, |key| key == pivot);
    }
    if count == part.len() {
        // The keys are equal, so any order will do.
        count /= 2;
    }
    count
}

/// Finds the first item, in order of key, at which the weights add up to `target` (or the last).
///
/// Returns its position after reordering `items`, which must not be empty, so that exactly the
/// items that precede it come before it.
pub fn weighted(items: &mut [Weighted], mut target: f64) -> usize {
    let (mut start, mut end) = (0, items.len());
    let mut total: f64 = items.iter().map(|item| item.weight).sum();
    for round in 0.. {
        let part = &mut items[start..end];
        if part.len() == 1 {
            break;
        }
        let count = if round < QUICK_ROUNDS && target * part.len() as f64 <= PICKED * total {
            pick_least(part);
            1
        } else {
            split(part, round >= QUICK_ROUNDS)
        };
        let weight: f64 = part[..count].iter().map(|item| item.weight).sum();
        if weight >= target {
            (end, total) = (start + count, weight);
        } else {
            (start, target, total) = (start + count, target - weight, total - weight);
        }
    }
    start
}
