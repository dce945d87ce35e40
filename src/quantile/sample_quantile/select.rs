//! Selection among items in memory, for many levels at once.

use taufit_linalg::select::key;
use taufit_linalg::{Runtime, Total};

use crate::Result;
use crate::tolerances::WEIGHT_REACHED;

/// With no more items than this for each level, sorting beats partitioning.
const SORT_BELOW: usize = 12;

/// A value as its [`key`], with its weight if there are weights.
pub(super) trait Item: Copy + Default + Send + Sync {
    const WEIGHTED: bool;

    fn new(value: f64, weight: f64) -> Self;
    fn key(&self) -> u64;
    fn weight(&self) -> f64;

    /// `total` and the weight of `items`.
    fn added(items: &[Self], mut total: Total) -> Total {
        if Self::WEIGHTED {
            items.iter().for_each(|item| total.add(item.weight()));
        } else {
            total.add(items.len() as f64);
        }
        total
    }
}

impl Item for u64 {
    const WEIGHTED: bool = false;

    fn new(value: f64, _: f64) -> Self {
        key(value)
    }

    fn key(&self) -> u64 {
        *self
    }

    fn weight(&self) -> f64 {
        1.0
    }
}

impl Item for (u64, f64) {
    const WEIGHTED: bool = true;

    fn new(value: f64, weight: f64) -> Self {
        (key(value), weight)
    }

    fn key(&self) -> u64 {
        self.0
    }

    fn weight(&self) -> f64 {
        self.1
    }
}

/// The cumulative weight that a level must reach, and the key at which it does.
pub(super) struct Target {
    weight: Total,
    pub key: u64,
}

pub(super) fn targets(taus: &[f64], total: Total) -> Vec<Target> {
    let target = |&tau: &f64| {
        let sum = tau * total.sum;
        let error = tau.mul_add(total.sum, -sum) + tau * total.error;
        let slack = WEIGHT_REACHED * (1.0 - tau) * sum;
        // Were it to underflow to zero, an empty bucket would reach it.
        Target { weight: Total { sum: sum.max(f64::MIN_POSITIVE), error: error - slack }, key: 0 }
    };
    taus.iter().map(target).collect()
}

/// Splits off the first of the rising `targets`: those that `weight` reaches.
pub(super) fn reached<'a>(targets: &mut &'a mut [Target], weight: Total) -> &'a mut [Target] {
    let excess = |needed: Total| (weight.sum - needed.sum) + (weight.error - needed.error);
    let count = targets.iter().take_while(|target| excess(target.weight) >= 0.0).count();
    targets.split_off_mut(..count).expect("the count is within the slice")
}

/// Answers `targets` from `items` of positive weight, below which lies the weight `below`.
pub(super) fn select<I: Item>(
    items: &mut [I],
    mut below: Total,
    mut targets: &mut [Target],
    runtime: Runtime<'_>,
) -> Result<()> {
    if targets.is_empty() || items.is_empty() {
        return Ok(());
    }
    runtime.check()?;
    let answer = |targets: &mut [Target], item: &I| {
        targets.iter_mut().for_each(|target| target.key = item.key());
    };
    if items.len() <= SORT_BELOW * targets.len() {
        items.sort_unstable_by_key(I::key);
        for item in &*items {
            below.add(item.weight());
            answer(reached(&mut targets, below), item);
        }
        answer(targets, &items[items.len() - 1]);
        return Ok(());
    }
    let middle = if I::WEIGHTED {
        items.len() / 2
    } else {
        (targets[targets.len() / 2].weight.sum - below.sum - 1.0).ceil() as usize
    };
    let middle = middle.clamp(1, items.len() - 2);
    let (lower, pivot, upper) = items.select_nth_unstable_by_key(middle, I::key);
    let mut through = I::added(lower, below);
    select(lower, below, reached(&mut targets, through), runtime)?;
    through.add(pivot.weight());
    answer(reached(&mut targets, through), pivot);
    select(upper, through, targets, runtime)
}
