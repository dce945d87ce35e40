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

/// The function `f` of the rows so far.
pub(crate) struct Kinks {
    heap: BinaryHeap<Kink>,
    /// The slopes of a unit of weight's loss, below its response and above.
    falling: f64,
    rising: f64,
    leeway: f64,
}

impl Kinks {
    /// With `mirrored`, the rows hold `-y`. The smallest optimum for y is minus the largest one for
    /// `-y` at level `1 - tau`.
    pub fn new(tau: f64, mirrored: bool) -> Self {
        let (falling, rising) = if mirrored { (1.0 - tau, tau) } else { (tau, 1.0 - tau) };
        // A kink that is used up exactly leaves a flat piece. Dropping it takes that piece's lower end.
        let leeway = EQUAL * falling.min(rising) * if mirrored { -1.0 } else { 1.0 };
        Self { heap: BinaryHeap::new(), falling, rising, leeway }
    }

    /// Adds a row, and returns how much the least loss rises.
    #[inline(always)]
    pub fn add(&mut self, Observation { y, weight }: Observation) -> f64 {
        let (place, mut excess, mut loss) = (key(y), self.rising * weight, 0.0);
        while let Some(top) = self.heap.peek().filter(|top| top.place > place) {
            loss += top.slope.get().min(excess.max(0.0)) * (from_key(top.place) - y);
            if top.slope.get() > excess + self.leeway * weight {
                top.slope.set(top.slope.get() - excess);
                excess = 0.0;
                break;
            }
            excess -= top.slope.get();
            self.heap.pop();
        }
        let slope = Cell::new(self.falling * weight + (self.rising * weight - excess));
        self.heap.push(Kink { place, slope });
        loss
    }
}

/// Writes the smallest non-decreasing fit at level `tau`. See [`Kinks::new`] for `mirrored`.
pub(crate) fn fit(
    chain: &impl Chain,
    tau: f64,
    mirrored: bool,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let mut kinks = Kinks::new(tau, mirrored);
    for (row, out) in out.iter_mut().enumerate() {
        if row % CHECK_EVERY == 0 {
            runtime.check()?;
        }
        kinks.add(chain.get(row));
        *out = from_key(kinks.heap.peek().expect("a row leaves a kink").place);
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
