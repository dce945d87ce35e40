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
