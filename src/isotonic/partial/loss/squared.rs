//! Squared loss: a part is cut at its mean, and is one level if nothing lies above that.

use taufit_linalg::{Result, Runtime, Total};

use crate::Interval;
use crate::observation::Observation;
use crate::partial::gain::{FixedPoint, Gain};
use crate::partial::observations::Observations;
use crate::partial::partition::{self, Part, Rule, Step};

/// If `|sum of gains| <= sum of |gains| / 2^CANCELLED_BITS` on both sides of a cut, both have the
/// part's mean up to rounding. Such a cut is not made: it could split a level one tie at a time.
const CANCELLED_BITS: u32 = 51;

pub fn fit(whole: impl Part, mut data: Observations, runtime: Runtime<'_>) -> Result<Vec<f64>> {
    let (count, scale) = (data.nodes(), data.rescale());
    let pooled = data.into_pooled(|rows| {
        let summary = Summary::of(rows.iter().copied());
        Observation { y: summary.mean(), weight: summary.weight }
    });
    let mut fitted = partition::fit(whole, count, &AtMean { pooled }, runtime)?;
    fitted.iter_mut().for_each(|value| *value /= scale);
    Ok(fitted)
}

/// A weighted mean in two terms, so that deviations from it keep their digits beside any offset.
struct Summary {
    centre: f64,
    correction: f64,
    weight: f64,
    /// The weighted sum of absolute deviations: zero if all values are equal.
    spread: f64,
    /// The position of the first of the heaviest observations.
    heaviest: usize,
}

impl Summary {
    #[inline]
    fn of(rows: impl Iterator<Item = Observation> + Clone) -> Self {
        let origin = rows.clone().find(|row| row.weight > 0.0).map_or(0.0, |row| row.y);
        let (mut weight, mut sum, mut heaviest, mut top_weight) = (0.0, 0.0, 0, 0.0);
        for (position, row) in rows.clone().enumerate() {
            weight += row.weight;
            sum += row.weight * (row.y - origin);
            if row.weight > top_weight {
                (heaviest, top_weight) = (position, row.weight);
            }
        }
        let divisor = f64::max(weight, f64::MIN_POSITIVE);
        let centre = origin + sum / divisor;
        let (mut rest, mut spread) = (Total::default(), 0.0);
        for row in rows {
            let deviation = row.weight * (row.y - centre);
            rest.add(deviation);
            spread += deviation.abs();
        }
        Self { centre, correction: rest.value() / divisor, weight, spread, heaviest }
    }

    fn mean(&self) -> f64 {
        self.centre + self.correction
    }
}

struct AtMean {
    /// The mean and the weight of each node.
    pooled: Vec<Observation>,
}

/// What rounding left in the sum of the gains, and the node that was charged with it.
#[derive(Default)]
struct Imbalance {
    total: Gain,
    position: usize,
}

impl Rule for AtMean {
    type Scratch = Imbalance;

    fn alone(&self, node: u32) -> f64 {
        let Observation { y, weight } = self.pooled[node as usize];
        if weight > 0.0 { y } else { f64::NAN }
    }

    fn step(
        &self,
        nodes: &[u32],
        within: Interval,
        gains: &mut [Gain],
        imbalance: &mut Imbalance,
    ) -> Step {
        let rows = nodes.iter().map(|&node| self.pooled[node as usize]);
        let summary = Summary::of(rows.clone());
        let mean = within.clamp(summary.mean());
        if summary.spread == 0.0 {
            return Step::Level(mean);
        }
        let (fixed, mut total) = (FixedPoint::new(2.0 * summary.spread), 0);
        for (gain, row) in gains.iter_mut().zip(rows) {
            *gain = fixed.gain(row.weight * (row.y - summary.centre - summary.correction));
            total += *gain;
        }
        // With a total of exactly zero, an empty cut proves that no node lies below the mean either.
        gains[summary.heaviest] -= total;
        *imbalance = Imbalance { total, position: summary.heaviest };
        Step::Cut { threshold: mean, least_above: mean }
    }

    fn is_level(&self, gains: &[Gain], upper: &[bool], imbalance: &Imbalance) -> bool {
        if !upper.contains(&true) {
            return true;
        }
        let (mut upper_sum, mut upper_size, mut size) = (0, 0, 0);
        for (&gain, &is_upper) in gains.iter().zip(upper) {
            let mask = -Gain::from(is_upper);
            upper_sum += gain & mask;
            upper_size += gain.abs() & mask;
            size += gain.abs();
        }
        // The sums of the lower and the upper side, as they were before the imbalance was charged.
        let mut sums = [-upper_sum, upper_sum];
        sums[usize::from(upper[imbalance.position])] += imbalance.total;
        let mut sides = sums.into_iter().zip([size - upper_size, upper_size]);
        sides.all(|(sum, size)| sum.abs() <= size >> CANCELLED_BITS)
    }
}
