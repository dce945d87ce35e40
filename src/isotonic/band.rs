//! A confidence band that holds at every x at once, for a mean or a quantile that rises with x.
//!
//! Over a window of adjacent rows, the curve is at most its value at the window's last x and at
//! least that at its first. So a lower bound on the window's own mean or quantile holds from its
//! last x on, and an upper bound up to its first (Dümbgen 2003; Yang and Barber 2019). The band
//! is the tightest of these, over windows of every size. The chance of a miss is shared equally
//! among the sizes, and within a size among its windows.

use std::collections::HashMap;
use std::ops::Range;

use statrs::distribution::{Beta, ContinuousCDF, Normal};
use taufit_linalg::interrupt::{checkpoint, sort_by};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::{self, Weighted, from_key, key};
use taufit_linalg::{Result, Runtime, require};

use crate::knots::for_each_level;
use crate::series::Units;
use crate::sort::{Record, Sorted, with_sorted};
use crate::{Interval, Knots, Loss, Model, Series};

/// Rows in the smallest window. Each size is twice the last.
const SMALLEST: usize = 8;
/// Windows of one size start this many times in the length of one.
const OVERLAP: usize = 4;
/// The noise about a mean is taken to be at least that of this many rows on each side of a window.
/// A small sample of skewed noise mostly lacks the rare large values, and understates it.
const NEIGHBOURS: usize = 100;
/// Multiply-adds that take as long as one row of one window.
const ROW_COST: usize = 10;
/// Effective sizes are rounded down to this many binary digits, so that few tails are computed.
const SIZE_DIGITS: u32 = 7;

/// Two rising step functions. A step of `lower` holds from its x on, and one of `upper` up to its x.
#[derive(Default)]
pub struct Band {
    pub lower: Knots,
    pub upper: Knots,
}

/// Sums of powers of residuals.
#[derive(Clone, Copy, Default)]
struct Powers {
    squares: f64,
    cubes: f64,
}

/// Where a window starts and ends, and the bounds on its mean or quantile.
struct Bounded {
    x: Interval,
    y: Interval,
}

/// The least `v` in `0..high` at which `reached` holds, to the digits that a band needs.
fn bisect(mut high: f64, reached: impl Fn(f64) -> bool) -> f64 {
    let mut low = 0.0;
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        *(if reached(middle) { &mut high } else { &mut low }) = middle;
    }
    high
}

fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    Beta::new(a, b).expect("both shapes are positive").cdf(x)
}

/// The value that Student's t exceeds with probability `tail`.
fn student(freedom: f64, tail: f64) -> f64 {
    if freedom > 1e4 {
        let z = -Normal::standard().inverse_cdf(tail);
        return z + (z.powi(3) + z) / (4.0 * freedom);
    }
    // P(T > t) is half the beta distribution function at sin^2 = freedom / (freedom + t^2).
    let sine = bisect(1.0, |sine| 0.5 * beta_cdf(0.5 * freedom, 0.5, sine * sine) > tail);
    (freedom * (1.0 - sine * sine)).sqrt() / sine
}

/// The greatest k for which the k-th least of `size` draws exceeds their quantile with a
/// probability of at most `tail`. It is 0 if even the least is too likely to.
fn rank(size: f64, tau: f64, tail: f64) -> f64 {
    let exceeds = |k: f64| k >= 1.0 && beta_cdf(size - k + 1.0, k, 1.0 - tau) > tail;
    bisect(size, |k| exceeds(k.floor())).floor().max(1.0) - 1.0
}

/// The windows of one size.
struct Scale<'a, R> {
    rows: &'a [R],
    /// For each row, the sums over the residuals before it. Only a mean needs them.
    residuals: &'a [Powers],
    /// The size of the largest response, in which squares are taken.
    unit: f64,
    /// The chance that one bound of one window is wrong.
    tail: f64,
    /// For each effective size, the critical value twice, or the ranks from below and from above.
    critical: HashMap<u64, [f64; 2]>,
    scratch: Vec<Weighted>,
}

impl<R: Record> Scale<'_, R> {
    fn bounds(&mut self, window: Range<usize>, loss: Loss) -> Interval {
        let rows = &self.rows[window.clone()];
        let total: f64 = rows.iter().map(R::weight).sum();
        // Kish's effective size, which is the number of rows if their weights are equal.
        let size = rows.iter().map(|row| (row.weight() / total).powi(2)).sum::<f64>().recip();
        let whole = (size + 1e-6) as u64;
        let spare = (whole.max(1).ilog2() + 1).saturating_sub(SIZE_DIGITS);
        let (kept, tail) = (whole >> spare << spare, self.tail);
        if kept < 2 {
            return Interval::ALL;
        }
        let critical = *self.critical.entry(kept).or_insert_with(|| match loss {
            Loss::Quantile(tau) => [tau, 1.0 - tau].map(|tau| rank(kept as f64, tau, tail)),
            _ => [student(kept as f64 - 1.0, tail); 2],
        });
        if loss != Loss::Squared {
            let [low, high] = [(critical[0], 1.0), (critical[1], -1.0)].map(|(rank, sign)| {
                sign * self.order_statistic(rows, sign, total * (rank - 0.5) / kept as f64)
            });
            return Interval { low, high };
        }
        let mean: f64 = rows.iter().map(|row| row.weight() / total * row.y()).sum();
        let share = |row: &R| row.weight() / total * ((row.y() - mean) / self.unit);
        let own = rows.iter().map(|row| share(row).powi(2)).sum::<f64>() * size / (size - 1.0);
        let near =
            window.start.saturating_sub(NEIGHBOURS)..self.rows.len().min(window.end + NEIGHBOURS);
        let (before, through) = (self.residuals[near.start], self.residuals[near.end]);
        let noise = (through.squares - before.squares) / near.len() as f64;
        let third = (through.cubes - before.cubes) / near.len() as f64;
        let skewness = if noise.powf(1.5) > 0.0 { third.abs() / noise.powf(1.5) } else { 0.0 };
        // Skewness lengthens a tail of the mean, by the first term of Cornish and Fisher's series.
        let t = critical[0];
        let t = t + skewness * (t * t - 1.0).max(0.0) / (6.0 * size.sqrt());
        let margin = t * own.max(noise / size).sqrt() * self.unit;
        Interval { low: mean - margin, high: mean + margin }
    }

    /// The value of `sign * y` that has `weight` below it.
    fn order_statistic(&mut self, rows: &[R], sign: f64, weight: f64) -> f64 {
        if weight < 0.0 {
            return f64::NEG_INFINITY;
        }
        self.scratch.clear();
        self.scratch.extend(rows.iter().map(|row| Weighted {
            key: key(sign * row.y()),
            weight: row.weight(),
            index: 0,
        }));
        let found = select::weighted(&mut self.scratch, weight);
        from_key(self.scratch[found].key)
    }
}

/// Windows of at least `size` rows that part no rows of equal x.
fn windows<R: Record>(rows: &[R], size: usize) -> Vec<Range<usize>> {
    let past_ties = |row: usize| match row {
        1.. if row < rows.len() && rows[row].x() == rows[row - 1].x() => {
            row + rows[row..].partition_point(|later| later.x() == rows[row].x())
        }
        _ => row.min(rows.len()),
    };
    let (mut found, mut start) = (Vec::new(), 0);
    while found.last().is_none_or(|last: &Range<usize>| last.end < rows.len()) {
        found.push(start..past_ties(start + size));
        start = past_ties(start + size / OVERLAP);
    }
    found
}

fn sorted_band<R: Record>(
    sorted: &Sorted<R>,
    model: Model,
    units: Units,
    level: f64,
    runtime: Runtime<'_>,
) -> Result<Band> {
    let (rows, mut residuals) = (&sorted.rows[..], vec![Powers::default()]);
    let unit = units.largest.max(f64::MIN_POSITIVE);
    if model.loss == Loss::Squared {
        for_each_level(sorted, model, units, runtime, |rows, value| {
            for row in rows {
                let residual = (row.y() - value * units.response) / unit;
                let Powers { squares, cubes } = residuals[residuals.len() - 1];
                residuals.push(Powers {
                    squares: squares + residual.powi(2),
                    cubes: cubes + residual.powi(3),
                });
            }
        })?;
    }
    let sizes = (0..).map(|doublings| SMALLEST << doublings);
    let sizes = sizes.take_while(|&size| size == SMALLEST || size / 2 < rows.len());
    let mut scales = Vec::from_iter(sizes.map(|size| windows(rows, size)));
    // Among rows that are heavily tied, several sizes make the same windows.
    scales.dedup();
    let tail = (1.0 - level) / (2 * scales.len()) as f64;
    let visit = |found: &mut Vec<Bounded>, _, windows: &mut Vec<Range<usize>>| -> Result<()> {
        let (tail, residuals) = (tail / windows.len() as f64, &residuals[..]);
        let mut scale =
            Scale { rows, residuals, unit, tail, critical: HashMap::new(), scratch: Vec::new() };
        found.extend(windows.drain(..).map(|window| {
            checkpoint();
            let x = Interval { low: rows[window.start].x(), high: rows[window.end - 1].x() };
            Bounded { x, y: scale.bounds(window, model.loss) }
        }));
        Ok(())
    };
    let cost = ROW_COST * OVERLAP * rows.len();
    let mut found =
        runtime.fold(&mut scales, cost, Vec::new, visit, |all, more| all.extend(more))?;

    let mut band = Band::default();
    sort_by(&mut found, |a, b| a.x.high.total_cmp(&b.x.high).then(b.y.low.total_cmp(&a.y.low)));
    for Bounded { x, y } in &found {
        if y.low / units.response > band.lower.y.last().copied().unwrap_or(f64::NEG_INFINITY) {
            band.lower.push(x.high, y.low / units.response);
        }
    }
    // The upper bound is built from the last x back, as a function of -x.
    sort_by(&mut found, |a, b| b.x.low.total_cmp(&a.x.low).then(a.y.high.total_cmp(&b.y.high)));
    for Bounded { x, y } in &found {
        if y.high / units.response < band.upper.y.last().copied().unwrap_or(f64::INFINITY) {
            band.upper.push(-x.low, y.high / units.response);
        }
    }
    band.upper.x = band.upper.x.iter().rev().map(|x| -x).collect();
    band.upper.y.reverse();
    Ok(band)
}

/// The band for a rising mean, under squared loss, or a rising quantile.
pub fn band(series: &Series<'_>, loss: Loss, level: f64, runtime: Runtime<'_>) -> Result<Band> {
    require(0.0 < level && level < 1.0, || "level must be strictly between 0 and 1".into())?;
    require(loss != Loss::Maximum, || "a band needs squared, absolute or quantile loss".into())?;
    let model = Model { loss, ..Model::default() };
    let units = series.units(model, runtime)?;
    ensure_room(13.0 * series.len() as f64)?;
    with_sorted!(series, units, Ties::Falling, runtime, sorted => sorted_band(&sorted, model, units, level, runtime))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        assert!((student(7.0, 0.0005) - 5.407883).abs() < 1e-5);
        assert!((student(2e4, 0.025) - 1.960083).abs() < 1e-5);
        // The 95% interval for a median of 20 draws runs from the 6th least to the 6th greatest.
        assert_eq!([20.0, 6.0, 5.0].map(|size| rank(size, 0.5, 0.025)), [6.0, 1.0, 0.0]);
    }
}
