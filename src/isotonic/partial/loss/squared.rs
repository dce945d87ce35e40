//! Squared loss: a part is cut at its mean, and is one level if nothing lies above that.

use taufit_linalg::{Result, Runtime, Total};

use crate::partial::observations::{Observation, Observations};
use crate::partial::partition::{self, FixedPoint, Gain, Interval, Part, Rule, Step};

/// A side whose gains cancel in this many leading bits has the part's mean, up to their rounding.
/// Cutting it off could go on one tie at a time.
const CANCELLED_BITS: u32 = 51;

pub fn fit(whole: impl Part, mut data: Observations, runtime: Runtime<'_>) -> Result<Vec<f64>> {
    let (count, scale) = (data.nodes(), data.rescale());
    let rule = Means(data.into_one_for_each_node(|rows| {
        let summary = Summary::of(rows.iter().copied());
        Observation { y: summary.mean(), weight: summary.weight }
    }));
    let mut fitted = partition::fit(whole, count, &rule, runtime)?;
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
        let (mut weight, mut sum, mut heaviest) = (0.0, 0.0, (0, 0.0));
        for (position, row) in rows.clone().enumerate() {
            weight += row.weight;
            sum += row.weight * (row.y - origin);
            if row.weight > heaviest.1 {
                heaviest = (position, row.weight);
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
        Self { centre, correction: rest.value() / divisor, weight, spread, heaviest: heaviest.0 }
    }

    fn mean(&self) -> f64 {
        self.centre + self.correction
    }
}

struct Means(Vec<Observation>);

/// What rounding left in the sum of the gains, and the node that was charged with it.
#[derive(Default)]
struct Imbalance {
    total: Gain,
    position: usize,
}

impl Rule for Means {
    type Scratch = Imbalance;

    fn alone(&self, node: u32) -> f64 {
        let Observation { y, weight } = self.0[node as usize];
        if weight > 0.0 { y } else { f64::NAN }
    }

    fn step(
        &self,
        nodes: &[u32],
        within: Interval,
        gains: &mut [Gain],
        imbalance: &mut Imbalance,
    ) -> Step {
        let rows = nodes.iter().map(|&node| self.0[node as usize]);
        let summary = Summary::of(rows.clone());
        let mean = summary.mean().clamp(within.low, within.high);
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
        Step::Cut(mean)
    }

    fn is_level(&self, gains: &[Gain], upper: &[bool], imbalance: &Imbalance) -> bool {
        if !upper.contains(&true) {
            return true;
        }
        let (mut won, mut upper_size, mut size) = (0, 0, 0);
        for (&gain, &is_upper) in gains.iter().zip(upper) {
            let mask = -Gain::from(is_upper);
            won += gain & mask;
            upper_size += gain.abs() & mask;
            size += gain.abs();
        }
        let mut sums = [-won, won];
        sums[usize::from(upper[imbalance.position])] += imbalance.total;
        let mut sides = sums.into_iter().zip([size - upper_size, upper_size]);
        sides.all(|(sum, size)| sum.abs() <= size >> CANCELLED_BITS)
    }

    fn above(&self, threshold: f64) -> f64 {
        threshold
    }
}
