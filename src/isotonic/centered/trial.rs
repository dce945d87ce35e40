//! A dose-response trial with binary outcomes: its curve, bounds on the rate, and doses for rates.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, require};

use super::bounds::Bounds;
use super::counts::rounded;
use super::delta::Delta;
use super::polyline::{Place, is_constant};
use super::pools::{Level, pools};
use crate::knots::centre;
use crate::sort::{Record, Weighted};
use crate::{Interval, Means};

/// The global interval is read off a grid with this many steps in each gap, as in cir.
const GLOBAL_STEPS: usize = 100;
/// Intervals on this many nodes take seconds, or a minute if each has thousands of trials.
const MAX_NODES: usize = 100_000;
/// Beyond this, binomial probabilities lose too many digits.
const MAX_TRIALS: f64 = 1e9;
/// Gaps between doses stay within this factor of 1, so that slopes and their sums are finite.
const MAX_GAP: f64 = 1e200;

/// Which neighbouring doses become one node. Those whose rates fall always do.
#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    /// Also equal rates, other than runs of 0 or 1.
    InteriorTies,
    AllTies,
    NoTies,
    /// Ordinary isotonic regression: rates are pooled, but every dose stays a node.
    Uncentered,
}

/// How the interval for a dose is found.
#[derive(Clone, Copy, PartialEq)]
pub enum DoseInterval {
    /// The delta method.
    Local,
    /// The same, widened for adaptive designs with a target far from one half.
    Curved,
    /// Every dose at which the bounds on the rate hold the target.
    Global,
}

/// A fitted trial. A decreasing one is held with its doses negated.
pub struct Trial {
    nodes: Means,
    /// The number of distinct doses before pooling.
    doses: usize,
    increasing: bool,
}

impl Trial {
    /// Fits `rates`, whose weights count trials. `shrink_to` is the target of an adaptive design,
    /// which pushes observed rates away from it (Flournoy and Oron 2020).
    pub fn new(
        mut rates: Means,
        increasing: bool,
        shrink_to: Option<f64>,
        pooling: Pooling,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        check(&rates, shrink_to)?;
        ensure_room(6.0 * rates.x.len() as f64)?; // Three numbers for each row and each node.
        if !increasing {
            rates.reflect();
        }
        let observe = |((&dose, &rate), &trials): ((&f64, &f64), &f64)| {
            let rate = exact(rate, trials);
            let shrunk = |target| rounded((trials * rate + target) / (trials + 1.0));
            Weighted::new(dose, shrink_to.filter(|_| trials >= 2.0).map_or(rate, shrunk), trials)
        };
        let rows: Vec<_> = rates.x.iter().zip(&rates.y).zip(&rates.weights).map(observe).collect();

        let mut nodes = Means::default();
        for pool in pools(&rows, |left, right| pooling.joins(left, right), runtime)? {
            let (pooled, value) = (&rows[pool.rows.clone()], pool.level.value);
            let rate = if shrink_to.is_none() { exact(value, pool.weight()) } else { value };
            // A tie that was left unpooled can fall in the ninth decimal.
            let rate = nodes.y.last().map_or(rate, |&before| rate.max(before));
            if pool.flat || pooling == Pooling::Uncentered {
                pooled.iter().for_each(|row| nodes.push(row.x(), rate, row.weight()));
                continue;
            }
            // Nodes of no weight extend the curve to the lowest and the highest dose.
            let (dose, first, last) = (centre(pooled), pooled[0].x(), pooled[pooled.len() - 1].x());
            if pool.rows.start == 0 && first < dose {
                nodes.push(first, rate, 0.0);
            }
            nodes.push(dose, rate, pool.weight());
            if pool.rows.end == rows.len() && dose < last {
                nodes.push(last, rate, 0.0);
            }
        }
        Ok(Self { nodes, doses: rows.len(), increasing })
    }

    /// The knots of the curve by increasing dose, with the trials pooled into each.
    pub fn nodes(&self) -> Means {
        let mut nodes = self.nodes.clone();
        if !self.increasing {
            nodes.reflect();
        }
        nodes
    }

    /// Fills `out` with the lower and upper bound on the rate at each dose. Beyond the doses that
    /// were tried only monotonicity is known, so one bound there is 0 or 1.
    pub fn rate_intervals(
        &self,
        doses: &[f64],
        level: f64,
        out: [&mut [f64]; 2],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let bounds = self.bounds(level, runtime)?;
        let Interval { low: first, high: last } = self.tried();
        let [lowers, uppers] = out;
        for ((&dose, lower), upper) in doses.iter().zip(lowers).zip(uppers) {
            runtime.check()?;
            let dose = self.oriented(dose);
            let Interval { low, high } = bounds.at(dose);
            *lower = if dose < first { 0.0 } else { low };
            *upper = if dose > last { 1.0 } else { high };
        }
        Ok(())
    }

    /// Fills `out` with the dose for each target rate, and its lower and upper bound. These are
    /// NaN, -inf and inf if the curve is flat or does not reach the target.
    pub fn doses(
        &self,
        targets: &[f64],
        level: f64,
        method: DoseInterval,
        out: [&mut [f64]; 3],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let bounds = self.bounds(level, runtime)?;
        let delta = match method {
            DoseInterval::Global => None,
            _ => Delta::new(&self.nodes, level, self.doses - 1, runtime)?,
        };
        let find = |target| {
            let place =
                Place::find(&self.nodes.y, target).filter(|_| !is_constant(&self.nodes.y))?;
            let dose = place.of(&self.nodes.x);
            let Interval { low, high } = match &delta {
                Some(delta) => delta.interval(target, method == DoseInterval::Curved),
                None => self.global_interval(&bounds, target),
            };
            let [dose, a, b] = [dose, low.min(dose), high.max(dose)].map(|x| self.oriented(x));
            Some((dose, a.min(b), a.max(b)))
        };
        let [doses, lowers, uppers] = out;
        for (((&target, dose), lower), upper) in targets.iter().zip(doses).zip(lowers).zip(uppers) {
            runtime.check()?;
            (*dose, *lower, *upper) =
                find(target).unwrap_or((f64::NAN, f64::NEG_INFINITY, f64::INFINITY));
        }
        Ok(())
    }

    /// From the last grid point whose upper bound is at most `target`, to the first whose lower
    /// bound is at least that.
    fn global_interval(&self, bounds: &Bounds, target: f64) -> Interval {
        let Interval { low: first, high: last } = self.tried();
        let steps = GLOBAL_STEPS * (self.doses - 1);
        let dose = |i: usize| (first + i as f64 * ((last - first) / steps as f64)).min(last);
        let count_while = |holds: &dyn Fn(Interval) -> bool| {
            let (mut low, mut high) = (0, steps + 1);
            while low < high {
                let middle = usize::midpoint(low, high);
                if holds(bounds.at(dose(middle))) { low = middle + 1 } else { high = middle }
            }
            low
        };
        let too_low = count_while(&|rate| rate.high <= target);
        let not_too_high = count_while(&|rate| rate.low < target);
        let low = too_low.checked_sub(1).map_or(f64::NEG_INFINITY, dose);
        Interval {
            low,
            high: if not_too_high > steps { f64::INFINITY } else { dose(not_too_high) },
        }
    }

    fn bounds(&self, level: f64, runtime: Runtime<'_>) -> Result<Bounds> {
        let nodes = self.nodes.x.len();
        require(nodes <= MAX_NODES, || {
            format!("intervals take at most {MAX_NODES} knots, not {nodes}: round the doses")
        })?;
        Bounds::new(&self.nodes, level, runtime)
    }

    /// From the lowest dose that was tried to the highest.
    fn tried(&self) -> Interval {
        Interval { low: self.nodes.x[0], high: self.nodes.x[self.nodes.x.len() - 1] }
    }

    fn oriented(&self, dose: f64) -> f64 {
        if self.increasing { dose } else { 0.0 - dose }
    }
}

impl Pooling {
    fn joins(self, left: Level, right: Level) -> bool {
        let (a, b) = (left.value, right.value);
        let ties = match self {
            Self::InteriorTies => !(a == b && (a == 0.0 || a == 1.0)),
            Self::AllTies => true,
            Self::NoTies | Self::Uncentered => false,
        };
        rounded(a) > rounded(b) || (ties && rounded(a) == rounded(b))
    }
}

/// Undoes the rounding of a mean, so that 3 events in 10 trials meet a target of 0.3.
fn exact(rate: f64, trials: f64) -> f64 {
    (rate * trials).round() / trials
}

fn check(rates: &Means, shrink_to: Option<f64>) -> Result<()> {
    let doses = rates.x.len();
    require(doses > 0 && rates.y.len() == doses && rates.weights.len() == doses, || {
        "a trial needs a rate and its trials for each of its doses".into()
    })?;
    let is_rate = |rate: &f64| (0.0..=1.0).contains(rate);
    let is_count = |trials: &f64| *trials >= 1.0 && trials.fract() == 0.0;
    require(
        rates.y.iter().chain(&shrink_to).all(is_rate) && rates.weights.iter().all(is_count),
        || "rates must lie between 0 and 1, and trials be positive whole numbers".into(),
    )?;
    let total: f64 = rates.weights.iter().sum();
    require(total <= MAX_TRIALS, || {
        format!("trials must total at most {MAX_TRIALS:e}, not {total:e}")
    })?;
    let is_gap = |pair: &[f64]| (1.0 / MAX_GAP..=MAX_GAP).contains(&(pair[1] - pair[0]));
    require(rates.x.windows(2).all(is_gap), || {
        format!("doses must be from {:e} to {MAX_GAP:e} apart: rescale dose", 1.0 / MAX_GAP)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::by_definition::{Random, assert_close};

    const METHODS: [DoseInterval; 3] =
        [DoseInterval::Local, DoseInterval::Curved, DoseInterval::Global];

    fn trial(rates: Means, increasing: bool, pooling: Pooling) -> Trial {
        Trial::new(rates, increasing, None, pooling, Runtime::SERIAL).unwrap()
    }

    /// The dose and its 90% bounds.
    fn dose(trial: &Trial, target: f64, method: DoseInterval) -> [f64; 3] {
        let mut out = [[0.0]; 3];
        let parts = out.each_mut().map(|part| &mut part[..]);
        trial.doses(&[target], 0.9, method, parts, Runtime::SERIAL).unwrap();
        out.map(|[value]| value)
    }

    #[test]
    fn each_rule_pools_its_own_kind_of_tie() {
        let (x, y) = (vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0], vec![0.0, 0.0, 0.2, 0.2, 0.8, 0.6]);
        let rates = Means { x, y, weights: vec![10.0; 6] };
        let nodes = |pooling| trial(rates.clone(), true, pooling).nodes();
        assert_eq!(nodes(Pooling::InteriorTies).x, [1.0, 2.0, 3.5, 5.5, 6.0]);
        assert_eq!(nodes(Pooling::AllTies).x, [1.0, 1.5, 3.5, 5.5, 6.0]);
        assert_eq!(nodes(Pooling::NoTies).x, [1.0, 2.0, 3.0, 4.0, 5.5, 6.0]);
        assert_eq!(nodes(Pooling::Uncentered).y, [0.0, 0.0, 0.2, 0.2, 0.7, 0.7]);
    }

    #[test]
    fn global_intervals_match_a_scan_and_every_method_can_be_mirrored() {
        let mut random = Random::default();
        for _ in 0..20 {
            let y = (0..5).map(|dose| (4 * dose + random.index(5)) as f64 / 20.0).collect();
            let mut rates = Means { x: vec![0.0, 1.0, 2.0, 3.0, 4.0], y, weights: vec![20.0; 5] };
            let rising = trial(rates.clone(), true, Pooling::InteriorTies);
            let grid = Vec::from_iter((0..=400).map(|step| f64::from(step) / 100.0));
            let [mut lower, mut upper] = [[0.0; 401]; 2];
            rising.rate_intervals(&grid, 0.9, [&mut lower, &mut upper], Runtime::SERIAL).unwrap();
            let low = upper.iter().rposition(|&rate| rate <= 0.52).unwrap();
            let high = lower.iter().position(|&rate| rate >= 0.52).unwrap();
            assert_close(&dose(&rising, 0.52, DoseInterval::Global)[1..], &[grid[low], grid[high]]);

            rates.reflect();
            let falling = trial(rates, false, Pooling::InteriorTies);
            for method in METHODS {
                let [estimate, low, high] = dose(&rising, 0.52, method);
                assert!(low < estimate && estimate < high);
                assert_eq!(dose(&falling, 0.52, method), [-estimate, -high, -low]);
            }
        }
    }

    #[test]
    fn on_a_straight_curve_the_local_interval_is_the_bounds_on_the_rate_over_the_slope() {
        let x = Vec::from_iter((1..10).map(f64::from));
        let y = x.iter().map(|x| x / 10.0).collect();
        let trial = trial(Means { x, y, weights: vec![100.0; 9] }, true, Pooling::InteriorTies);
        let (mut lower, mut upper) = ([0.0], [0.0]);
        trial.rate_intervals(&[5.0], 0.9, [&mut lower, &mut upper], Runtime::SERIAL).unwrap();
        let expected = [5.0, 5.0 - (upper[0] - 0.5) / 0.1, 5.0 + (0.5 - lower[0]) / 0.1];
        assert_close(&dose(&trial, 0.5, DoseInterval::Local), &expected);
        assert!(METHODS.iter().all(|&method| dose(&trial, 0.95, method)[0].is_nan()));
    }
}
