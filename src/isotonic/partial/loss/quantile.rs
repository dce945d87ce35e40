//! Quantile loss: the smallest optimum takes its values among the responses, so a part is cut at
//! the median of those that it can still take, until one is left. The depth is logarithmic.

use taufit_linalg::{Result, Runtime};

use crate::Interval;
use crate::partial::gain::{FixedPoint, Gain};
use crate::partial::observations::Observations;
use crate::partial::partition::{self, Part, Rule, Step};

/// The level is lowered by this share, so that a tie which rounding has upset (nine times 0.1
/// against 0.9) still goes to the smaller value.
const TIE_MARGIN: f64 = 8.0 * f64::EPSILON;

pub fn fit(
    whole: impl Part,
    mut data: Observations,
    tau: f64,
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    data.rescale_weights();
    let rule = Bisection { data, tau: tau * (1.0 - TIE_MARGIN) };
    partition::fit(whole, rule.data.nodes(), &rule, runtime)
}

struct Bisection {
    data: Observations,
    tau: f64,
}

impl Rule for Bisection {
    type Scratch = Vec<f64>;

    fn step(
        &self,
        nodes: &[u32],
        within: Interval,
        gains: &mut [Gain],
        candidates: &mut Vec<f64>,
    ) -> Step {
        candidates.clear();
        let mut weight = 0.0;
        for &node in nodes {
            for row in self.data.of(node as usize) {
                weight += row.weight;
                // Pushing and then taking back needs no branch.
                candidates.push(row.y);
                let possible = (row.weight > 0.0) & (within.low <= row.y) & (row.y <= within.high);
                candidates.truncate(candidates.len() - usize::from(!possible));
            }
        }
        let Some(&first) = candidates.first() else { return Step::Level(within.low) };
        if candidates.iter().all(|&y| y == first) {
            return Step::Level(first);
        }
        let middle = (candidates.len() - 1) / 2;
        let (_, &mut median, later) = candidates.select_nth_unstable_by(middle, f64::total_cmp);
        // The threshold must have a candidate above it, or the cut would narrow nothing.
        let threshold = if later.iter().any(|&y| y > median) { median } else { median.next_down() };

        let (fixed, slopes) = (FixedPoint::new(weight), [self.tau - 1.0, self.tau]);
        for (gain, &node) in gains.iter_mut().zip(nodes) {
            let rows = self.data.of(node as usize).iter();
            *gain = rows
                .map(|row| fixed.gain(row.weight * slopes[usize::from(row.y > threshold)]))
                .sum();
        }
        Step::Cut { threshold, least_above: threshold.next_up() }
    }
}
