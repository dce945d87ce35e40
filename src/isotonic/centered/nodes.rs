//! Pooling adjacent violators into nodes.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Error, Result, Runtime, Total, require};

use crate::Means;

/// Points between looks at whether to stop: well under a millisecond.
const CHECK_EVERY: usize = 1 << 12;

/// The value of a pool, and the mean magnitude of its terms, which bounds its rounding error.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub value: f64,
    pub magnitude: f64,
}

/// The points from `start` up to the next pool, as sums in [`Units`].
struct Pool {
    start: usize,
    level: Level,
    weight: Total,
    sum: Total,
}

/// A power of two that brings some values near 1, so that sums of them neither overflow nor round
/// differently.
#[derive(Clone, Copy)]
struct Units(f64);

impl Units {
    fn of(values: &[f64]) -> Self {
        const EXPONENT: u64 = 0x7ff << 52;
        let largest = values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
        Self(f64::from_bits(largest.to_bits() & EXPONENT))
    }

    fn weight(self, weight: f64) -> f64 {
        (weight / self.0).max(f64::MIN_POSITIVE)
    }
}

impl Means {
    pub(super) fn check(&self) -> Result<()> {
        let len = self.x.len();
        require(len > 0 && self.y.len() == len && self.weights.len() == len, || {
            "x, y and the weights must have the same positive length".into()
        })?;
        if self.weights.contains(&f64::INFINITY) { Err(Error::Overflow) } else { Ok(()) }
    }

    pub(super) fn len(&self) -> usize {
        self.x.len()
    }

    /// Mirrors x, which turns a decreasing curve into an increasing one and leaves y as it is.
    pub(super) fn reflect(&mut self) {
        self.x.iter_mut().for_each(|x| *x = 0.0 - *x);
        self.x.reverse();
        self.y.reverse();
        self.weights.reverse();
    }

    /// Pools neighbours for as long as any `violate`, leaving one node at each centre of mass.
    /// Returns the position that the first point of each node had.
    pub(super) fn pool(
        &mut self,
        violate: impl Fn(Level, Level) -> bool,
        runtime: Runtime<'_>,
    ) -> Result<Vec<usize>> {
        let (y_units, weight_units) = (Units::of(&self.y), Units::of(&self.weights));
        let mut pools: Vec<Pool> = Vec::new();
        for (start, (&value, &weight)) in self.y.iter().zip(&self.weights).enumerate() {
            if start % CHECK_EVERY == 0 {
                runtime.check()?;
            }
            let weight = weight_units.weight(weight);
            let mut pool = Pool {
                start,
                level: Level { value, magnitude: value.abs() },
                weight: Total { sum: weight, error: 0.0 },
                sum: Total { sum: weight * (value / y_units.0), error: 0.0 },
            };
            while let Some(left) = pools.pop_if(|left| violate(left.level, pool.level)) {
                pool.absorb(left, y_units);
            }
            if pools.len() == pools.capacity() {
                ensure_room((2 * pools.len() * size_of::<Pool>() / size_of::<f64>()) as f64)?;
            }
            pools.push(pool);
        }

        // A node never lies after its first point, so the nodes can overwrite the points.
        let ends = pools.iter().skip(1).map(|pool| pool.start).chain([self.len()]);
        for (node, (pool, end)) in pools.iter().zip(ends).enumerate() {
            let points = pool.start..end;
            self.x[node] = centre(&self.x[points.clone()], &self.weights[points], weight_units);
            self.y[node] = pool.level.value;
            self.weights[node] = pool.weight.value() * weight_units.0;
        }
        for values in [&mut self.x, &mut self.y, &mut self.weights] {
            values.truncate(pools.len());
        }
        Ok(pools.into_iter().map(|pool| pool.start).collect())
    }

    /// Extends the curve flat to `low` and `high`, by nodes of no weight.
    pub(super) fn pad(&mut self, low: f64, high: f64) {
        if low < self.x[0] {
            self.insert(0, low, self.y[0]);
        }
        let last = self.len() - 1;
        if high > self.x[last] {
            self.insert(last + 1, high, self.y[last]);
        }
    }

    fn insert(&mut self, node: usize, x: f64, y: f64) {
        self.x.insert(node, x);
        self.y.insert(node, y);
        self.weights.insert(node, 0.0);
    }
}

impl Pool {
    fn absorb(&mut self, left: Self, units: Units) {
        let (a, b) = (left.level, self.level);
        self.start = left.start;
        self.weight.merge(left.weight);
        self.sum.merge(left.sum);
        let weight = self.weight.value();
        let mean = self.sum.value() / weight * units.0;
        self.level = Level {
            // Rounding must not carry the mean outside its terms: equal values stay as they are.
            value: mean.max(a.value.min(b.value)).min(a.value.max(b.value)),
            magnitude: b.magnitude + (a.magnitude - b.magnitude) * (left.weight.value() / weight),
        };
    }
}

/// The weighted mean of increasing `x`.
fn centre(x: &[f64], weights: &[f64], weight_units: Units) -> f64 {
    let (first, last) = (x[0], x[x.len() - 1]);
    let units = Units::of(&[first, last]);
    let (mut sum, mut total) = (Total::default(), Total::default());
    for (&x, &weight) in x.iter().zip(weights) {
        let weight = weight_units.weight(weight);
        sum.add(weight * (x / units.0));
        total.add(weight);
    }
    (sum.value() / total.value() * units.0).max(first).min(last)
}
