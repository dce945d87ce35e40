//! Confidence bounds on the rate: the tighter of Morris's (1988) and Wilson's (1927) at each node.

use statrs::distribution::{Binomial, ContinuousCDF, Discrete, DiscreteCDF, Normal};
use taufit_linalg::{Result, Runtime, require};

use super::polyline::{Place, tighten};
use crate::{Interval, Means};

/// Halvings of [0, 1] that leave less than the spacing of doubles near 1.
const BISECTIONS: usize = 54;
/// Terms of Morris's sum that are this small beside the tail probability cannot change it.
const NEGLIGIBLE: f64 = f64::EPSILON / 4.0;

/// Bounds at the nodes that have patients.
pub(super) struct Bounds {
    x: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Count {
    events: u64,
    trials: u64,
}

impl Bounds {
    pub fn new(nodes: &Means, level: f64, runtime: Runtime<'_>) -> Result<Self> {
        require(0.0 < level && level < 1.0, || "level must be strictly between 0 and 1".into())?;
        let tail = (1.0 - level) / 2.0;
        let z = -Normal::standard().inverse_cdf(tail);
        let observed: Vec<_> = (0..nodes.x.len()).filter(|&j| nodes.weights[j] > 0.0).collect();
        let counts = observed.iter().map(|&j| Count {
            events: (nodes.y[j] * nodes.weights[j]).round_ties_even() as u64,
            trials: nodes.weights[j] as u64,
        });

        // A lower bound on the rate of events is an upper bound on that of non-events.
        let mut lower = morris(counts.clone().map(Count::complement), tail, runtime)?;
        let mut upper = morris(counts.rev(), tail, runtime)?;
        upper.reverse();
        for (i, &j) in observed.iter().enumerate() {
            let rate = nodes.y[j];
            let wilson = wilson(rate, nodes.weights[j], z);
            // Morris's bounds rest on rounded counts, so by themselves they can miss the estimate.
            lower[i] = (1.0 - lower[i]).max(wilson.low).min(rate);
            upper[i] = upper[i].min(wilson.high).max(rate);
        }
        tighten(&mut lower, &mut upper);
        Ok(Self { x: observed.iter().map(|&j| nodes.x[j]).collect(), lower, upper })
    }

    /// The lower and upper bound, joined linearly and constant beyond the outer nodes.
    pub fn at(&self, dose: f64) -> Interval {
        let place = Place::nearest(&self.x, dose);
        Interval { low: place.of(&self.lower), high: place.of(&self.upper) }
    }
}

/// The rates `p` with `(rate - p)^2 <= z^2 p (1 - p) / trials`.
fn wilson(rate: f64, trials: f64, z: f64) -> Interval {
    let pull = z * z / trials;
    let centre = rate + pull / 2.0;
    let reach = z * ((rate * (1.0 - rate) + pull / 4.0) / trials).sqrt();
    Interval { low: (centre - reach) / (1.0 + pull), high: (centre + reach) / (1.0 + pull) }
}

/// Morris's upper bounds, for nodes given from the highest rate down.
///
/// The bound at a node is the rate, shared by it and all above it, at which counts no larger than
/// theirs in dictionary order have probability `tail`.
fn morris(
    counts: impl Iterator<Item = Count>,
    tail: f64,
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let mut above: Vec<Count> = Vec::new();
    let bound = |mut count: Count| {
        runtime.check()?;
        // A run with no events, or nothing else, counts as one node. That keeps the sums short:
        // any other node at least halves the terms after it.
        if let Some(next) = above.pop_if(|next| count.is_extreme_like(*next)) {
            count.events += next.events;
            count.trials += next.trials;
        }
        above.push(count);
        let (mut low, mut high) = (0.0, 1.0);
        if above.len() > 1 || count.events < count.trials {
            for _ in 0..BISECTIONS {
                let rate = f64::midpoint(low, high);
                *(if is_plausible(&above, rate, tail) { &mut low } else { &mut high }) = rate;
            }
        }
        Ok(high)
    };
    counts.map(bound).collect()
}

/// Whether counts no larger than these, read from the last, have probability above `tail`.
fn is_plausible(counts: &[Count], rate: f64, tail: f64) -> bool {
    let (mut smaller, mut equal) = (0.0, 1.0);
    for &Count { events, trials } in counts.iter().rev() {
        let binomial = Binomial::new(rate, trials).expect("bisection stays within [0, 1]");
        smaller += equal * events.checked_sub(1).map_or(0.0, |fewer| binomial.cdf(fewer));
        equal *= binomial.pmf(events);
        if smaller > tail || smaller + equal <= tail || equal < NEGLIGIBLE * tail {
            break;
        }
    }
    smaller + equal > tail
}

impl Count {
    fn complement(self) -> Self {
        Self { events: self.trials - self.events, ..self }
    }

    fn is_extreme_like(self, other: Self) -> bool {
        let events = self.events + other.events;
        events == 0 || events == self.trials + other.trials
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::by_definition::{Random, assert_close};

    /// The probability of every outcome that is no larger than `counts` in dictionary order.
    fn no_larger(counts: &[Count], rate: f64) -> f64 {
        let Some((&Count { events, trials }, rest)) = counts.split_first() else { return 1.0 };
        let ways = |k: u64| (0..k).map(|i| (trials - i) as f64 / (i + 1) as f64).product::<f64>();
        let exactly =
            |k: u64| ways(k) * rate.powi(k as i32) * (1.0 - rate).powi((trials - k) as i32);
        (0..events).map(exactly).sum::<f64>() + exactly(events) * no_larger(rest, rate)
    }

    #[test]
    fn morris_bounds_leave_the_tail_probability() {
        let mut random = Random::default();
        for case in 0..100 {
            let count = |_| {
                let trials = 1 + random.index(6);
                Count { events: random.index(trials + 1) as u64, trials: trials as u64 }
            };
            let counts = Vec::from_iter((0..1 + case % 6).map(count));
            let bounds = morris(counts.iter().rev().copied(), 0.05, Runtime::SERIAL).unwrap();
            for (node, bound) in bounds.into_iter().rev().enumerate() {
                match counts[node..].iter().all(|count| count.events == count.trials) {
                    true => assert_eq!(bound, 1.0),
                    false => assert_close(&[no_larger(&counts[node..], bound)], &[0.05]),
                }
            }
        }
    }

    #[test]
    fn wilson_bounds_are_where_the_score_test_starts_to_reject() {
        for (rate, trials) in [(0.0, 4.0), (0.3, 10.0), (0.5, 1000.0), (1.0, 1.0)] {
            let Interval { low, high } = wilson(rate, trials, 2.0);
            assert!(low < high);
            assert_close(
                &[low, high].map(|p| (rate - p).powi(2)),
                &[low, high].map(|p| 4.0 * p * (1.0 - p) / trials),
            );
        }
    }
}
