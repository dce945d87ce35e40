//! Intervals for a dose by the local delta method: the bounds on the rate, over the curve's slope.

use taufit_linalg::{Result, Runtime};

use super::bounds::Bounds;
use super::counts::rounded;
use super::polyline::{Place, is_constant, tighten};
use crate::{Interval, Means};

/// `least slope = LEAST_RISE * min(gaps, MOST_GAPS) / range of doses`. Without the cap it overtakes
/// the true slope: with 600 doses, 90% intervals would cover half the time.
const MOST_GAPS: usize = 20;

// The other constants are those of the R package cir, whose intervals these reproduce.
/// The least rise in rate over one mean gap between doses, so that flat stretches have an interval.
const LEAST_RISE: f64 = 0.01;
/// Bounds are also found this far inside each end of a segment, where the slope is the segment's.
const INSET: f64 = 0.05;
/// The spacing of the grid on which slopes are averaged, as a share of the mean segment.
const GRID_STEP: f64 = 0.05;

/// Points along the curve, with what is known at each.
#[derive(Default)]
pub(super) struct Delta {
    dose: Vec<f64>,
    rate: Vec<f64>,
    rate_lower: Vec<f64>,
    rate_upper: Vec<f64>,
    dose_lower: Vec<f64>,
    dose_upper: Vec<f64>,
}

impl Delta {
    /// `gaps` counts those between the doses before pooling. `None` if the method has no answer:
    /// one of its bounds is then the same dose for every rate.
    pub fn new(
        nodes: &Means,
        level: f64,
        gaps: usize,
        runtime: Runtime<'_>,
    ) -> Result<Option<Self>> {
        let nodes = Means { y: nodes.y.iter().copied().map(rounded).collect(), ..nodes.clone() };
        let (x, y, bounds) = (&nodes.x, &nodes.y, Bounds::new(&nodes, level, runtime)?);
        if is_constant(y) {
            return Ok(None);
        }
        let mean_gap = (x[x.len() - 1] - x[0]) / gaps.min(MOST_GAPS) as f64;
        let slope = |dose| slope_at(x, y, dose).max(LEAST_RISE / mean_gap);
        let grid = fine_grid(x);
        let slopes: Vec<f64> = grid.iter().copied().map(slope).collect();

        let mut delta = Self { dose: evaluation_points(x), ..Self::default() };
        for &dose in &delta.dose {
            runtime.check()?;
            let rate = Place::nearest(x, dose).of(y);
            let Interval { low: lower, high: upper } = bounds.at(dose);
            let (rise, fall, local) = (upper - rate, rate - lower, slope(dose));
            let within = |from: f64, to: f64| {
                let start = grid.partition_point(|&point| point < from);
                slopes[start..grid.partition_point(|&point| point <= to).max(start)].iter()
            };
            let left = weighted_slope(within(dose - rise / local, dose)).unwrap_or(local);
            let right = weighted_slope(within(dose, dose + fall / local).rev()).unwrap_or(local);
            delta.rate.push(rate);
            delta.rate_lower.push(lower);
            delta.rate_upper.push(upper);
            delta.dose_lower.push(dose - rise / left);
            delta.dose_upper.push(dose + fall / right);
        }
        tighten(&mut delta.dose_lower, &mut delta.dose_upper);
        Ok((!is_constant(&delta.dose_lower) && !is_constant(&delta.dose_upper)).then_some(delta))
    }

    /// The interval for a `target` within the curve's range. `curved` bows it outward between
    /// the points, as suits adaptive designs.
    pub fn interval(&self, target: f64, curved: bool) -> Interval {
        // The rates are rounded, so a target at an end of the curve can be just beyond them.
        let place = Place::nearest(&self.rate, target);
        let (mut lower, mut upper) = if curved {
            let first = self.rate.partition_point(|&rate| rate < self.rate[place.before]);
            let next = if place.share > 0.0 { place.before + 1 } else { first };
            let (low, high) = (&self.dose_lower, &self.dose_upper);
            (
                low[first] + (low[next] - low[first]) * place.share.powi(2),
                high[next] - (high[next] - high[first]) * (1.0 - place.share).powi(2),
            )
        } else {
            (place.of(&self.dose_lower), place.of(&self.dose_upper))
        };
        // Doses at which the bounds on the rate exclude the target are left out.
        if let Some(crossing) = Place::find(&self.rate_upper, target) {
            lower = lower.max(crossing.of(&self.dose));
        }
        if let Some(crossing) = Place::find(&self.rate_lower, target) {
            upper = upper.min(crossing.of(&self.dose));
        }
        Interval { low: lower, high: upper }
    }
}

/// The slope of the segment; at an inner node, the mean of its two.
fn slope_at(x: &[f64], y: &[f64], dose: f64) -> f64 {
    let segment = |j: usize| (y[j + 1] - y[j]) / (x[j + 1] - x[j]);
    let j = Place::nearest(x, dose).before.min(x.len() - 2);
    if j > 0 && dose == x[j] { (segment(j - 1) + segment(j)) / 2.0 } else { segment(j) }
}

/// The mean of slopes given from the farthest to the nearest, with weights 1, 4, 9...
fn weighted_slope<'a>(slopes: impl Iterator<Item = &'a f64>) -> Option<f64> {
    let (mut rank, mut sum, mut total) = (0.0, 0.0, 0.0);
    for slope in slopes {
        rank += 1.0;
        sum += rank * rank * slope;
        total += rank * rank;
    }
    (total > 0.0).then(|| sum / total)
}

fn evaluation_points(x: &[f64]) -> Vec<f64> {
    let along = |before| [0.0, INSET, 1.0 - INSET].map(|share| Place { before, share }.of(x));
    (0..x.len() - 1).flat_map(along).chain([x[x.len() - 1]]).collect()
}

/// The nodes and an even grid. A grid point that misses a node by one rounding counts again, as
/// it does in cir, so the order of these operations matters.
fn fine_grid(x: &[f64]) -> Vec<f64> {
    let (first, last, segments) = (x[0], x[x.len() - 1], (x.len() - 1) as f64);
    let step = GRID_STEP * (last - first) / segments;
    let steps = (segments / GRID_STEP).round() as usize;
    let even = (0..=steps).map(|i| (first + i as f64 * step).min(last));
    let mut grid: Vec<f64> = even.chain(x.iter().copied()).collect();
    grid.sort_by(f64::total_cmp);
    grid.dedup();
    grid
}
