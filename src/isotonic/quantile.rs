//! Isotonic regression under the check loss, in O(n log n).
//!
//! Let `f(t)` be the least loss of the rows so far with no fitted value above `t`. It is convex,
//! piecewise linear and non-increasing. A heap holds its kinks, each with the slope that it adds. A
//! row adds a kink, and the rising part that this creates is flattened by taking slope off the top.

use std::cell::Cell;
use std::collections::BinaryHeap;

use taufit_linalg::select::{from_key, key};
use taufit_linalg::{Result, Runtime};

use crate::chain::{CHECK_EVERY, Chain};
use crate::observation::Observation;

/// Slopes that differ by less than this share of a row's are equal but for rounding.
const EQUAL: f64 = 1e-9;

/// Kinks are ordered by `place` alone, which is the [`key`] of a response.
struct Kink {
    place: u64,
    slope: Cell<f64>,
}

impl PartialEq for Kink {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl Eq for Kink {}

impl PartialOrd for Kink {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Kink {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.place.cmp(&other.place)
    }
}

/// Writes the smallest non-decreasing fit at level `tau`. With `mirrored`, the chain holds `-y` for
/// a decreasing fit, whose smallest optimum is minus the largest one for `-y` at level `1 - tau`.
pub(crate) fn fit(
    chain: &impl Chain,
    tau: f64,
    mirrored: bool,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (falling, rising) = if mirrored { (1.0 - tau, tau) } else { (tau, 1.0 - tau) };
    // A kink that is used up exactly leaves a flat piece. Dropping it takes that piece's lower end.
    let leeway = EQUAL * falling.min(rising) * if mirrored { -1.0 } else { 1.0 };
    let mut kinks = BinaryHeap::<Kink>::new();
    for (row, out) in out.iter_mut().enumerate() {
        if row % CHECK_EVERY == 0 {
            runtime.check()?;
        }
        let Observation { y, weight } = chain.get(row);
        let (place, mut excess) = (key(y), rising * weight);
        while let Some(top) = kinks.peek().filter(|top| top.place > place) {
            if top.slope.get() > excess + leeway * weight {
                top.slope.set(top.slope.get() - excess);
                excess = 0.0;
                break;
            }
            excess -= top.slope.get();
            kinks.pop();
        }
        kinks.push(Kink { place, slope: Cell::new(falling * weight + (rising * weight - excess)) });
        *out = from_key(kinks.peek().map_or(place, |top| top.place));
    }
    for row in (1..out.len()).rev() {
        out[row - 1] = out[row - 1].min(out[row]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::by_definition::{Random, smallest_quantile_fit};

    #[test]
    fn the_fit_is_the_smallest_optimum_in_either_direction() {
        let mut random = Random::default();
        for case in 0..300 {
            let (rows, tau) = (random.rows(1 + case % 8), (1 + random.index(7)) as f64 / 8.0);
            let mut fitted = vec![0.0; rows.len()];
            fit(&rows, tau, false, &mut fitted, Runtime::SERIAL).unwrap();
            assert_eq!(fitted, smallest_quantile_fit(&rows, tau, &|i, j| i <= j));

            let negated = Vec::from_iter(rows.iter().map(|&row| Observation { y: -row.y, ..row }));
            fit(&negated, tau, true, &mut fitted, Runtime::SERIAL).unwrap();
            fitted.iter_mut().for_each(|value| *value = -*value);
            assert_eq!(fitted, smallest_quantile_fit(&rows, tau, &|i, j| i >= j));
        }
    }

    #[test]
    fn a_tie_that_rounding_upsets_goes_to_the_smaller_value() {
        for tenths in 1..10 {
            let rows =
                Vec::from_iter((1..=10).rev().map(|y| Observation { y: y.into(), weight: 1.0 }));
            let mut fitted = [0.0; 10];
            fit(&rows, f64::from(tenths) / 10.0, false, &mut fitted, Runtime::SERIAL).unwrap();
            assert_eq!(fitted, [f64::from(tenths); 10]);
        }
    }
}
