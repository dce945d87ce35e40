//! A fit as a function of x.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, Total};

use crate::chain::Chain;
use crate::observation::Observation;
use crate::series::Units;
use crate::solve::solve;
use crate::sort::{Record, Sorted, Ties, mean, with_sorted};
use crate::{Loss, Model, Series, pava};

/// A strict fit that would be constant rises by this share of its value, or of the responses.
const TILT: f64 = 1e-6;
/// Levels this close are equal means that rounding has parted. A strict curve would be flat
/// between them, so it takes them as one.
const SAME_LEVEL: f64 = 16.0 * f64::EPSILON;

/// Points of a curve, with x strictly increasing.
#[derive(Debug, Default, PartialEq)]
pub struct Knots {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Knots {
    pub(crate) fn push(&mut self, x: f64, y: f64) {
        if self.x.last().is_none_or(|&last| last < x) {
            self.x.push(x);
            self.y.push(y);
        }
    }
}

/// Visits each longest run of sorted rows that share a fitted value.
pub(crate) fn for_each_level<R: Record>(
    sorted: &Sorted<R>,
    model: Model,
    units: Units,
    runtime: Runtime<'_>,
    mut visit: impl FnMut(&[R], f64),
) -> Result<()> {
    let (mut start, mut current) = (0, f64::NAN);
    let mut extend = |row: usize, value: f64| {
        if value != current && row > 0 {
            visit(&sorted.rows[start..row], current);
            start = row;
        }
        current = value;
    };
    if model.is_pava() {
        let restore = units.restore();
        let (stack, mut values) = (pava::pool(sorted, runtime)?, Vec::new());
        stack.for_each(0..sorted.len(), |rows, level| match level {
            Some(level) => extend(rows.start, restore(level)),
            None => {
                values.resize(rows.len(), 0.0);
                stack.read(sorted, rows.clone(), &mut values);
                rows.zip(&values).for_each(|(row, &value)| extend(row, restore(value)));
            }
        });
    } else {
        ensure_room(sorted.len() as f64)?;
        let mut values = vec![0.0; sorted.len()];
        solve(sorted, model, units, &mut values, runtime)?;
        values.into_iter().enumerate().for_each(|(row, value)| extend(row, value));
    }
    visit(&sorted.rows[start..], current);
    Ok(())
}

fn ties(model: Model) -> Ties {
    match model.loss {
        Loss::Squared if model.is_unimodal() => Ties::Averaged,
        Loss::Squared => Ties::Either,
        _ => Ties::Falling,
    }
}

pub(crate) fn knots_in(
    series: &Series<'_>,
    model: Model,
    units: Units,
    runtime: Runtime<'_>,
) -> Result<Knots> {
    let mut knots = Knots::default();
    with_sorted!(series, units, ties(model), runtime, sorted => {
        for_each_level(&sorted, model, units, runtime, |rows, value| {
            knots.push(rows[0].x(), value);
            knots.push(rows[rows.len() - 1].x(), value);
        })?;
    });
    Ok(knots)
}

/// The first and the last x of each level of the fit.
pub fn knots(series: &Series<'_>, model: Model, runtime: Runtime<'_>) -> Result<Knots> {
    knots_in(series, model, series.units(model, runtime)?, runtime)
}

/// The weighted mean of x over some sorted rows.
pub(crate) fn centre<R: Record>(rows: &[R]) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let (first, last) = (rows[0].x(), rows[rows.len() - 1].x());
    // In units of a power of two, the sum cannot overflow and rounds as it would have.
    let size = first.abs().max(last.abs()).max(f64::MIN_POSITIVE);
    let unit = f64::from_bits(size.to_bits() & EXPONENT);
    let (mut sum, mut weight) = (Total::default(), Total::default());
    for row in rows {
        sum.add(row.weight() * (row.x() * unit.recip()));
        weight.add(row.weight());
    }
    (sum.value() / weight.value() * unit).clamp(first, last)
}

/// The knots of a strictly monotone curve: one for each level of the fit, at its mean x. The first
/// and the last are at the ends of the range, and a constant fit is tilted slightly.
pub fn strict_knots(series: &Series<'_>, model: Model, runtime: Runtime<'_>) -> Result<Knots> {
    let (units, mut knots) = (series.units(model, runtime)?, Knots::default());
    let (first, last) = with_sorted!(series, units, ties(model), runtime, sorted => {
        let (mut level, mut current) = (0..0, 0.0f64);
        for_each_level(&sorted, model, units, runtime, |rows, value| {
            if level.is_empty() {
                current = value;
            } else if (value - current).abs() > SAME_LEVEL * current.abs() {
                knots.push(centre(&sorted.rows[level.clone()]), current);
                (level.start, current) = (level.end, value);
            }
            level.end += rows.len();
        })?;
        knots.push(centre(&sorted.rows[level]), current);
        (sorted.rows[0].x(), sorted.rows[sorted.len() - 1].x())
    });
    if let [level] = knots.y[..]
        && first < last
    {
        let sizes = [level.abs(), units.largest / units.response.abs()];
        let tilt = TILT * sizes.into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
        // Probabilities stay probabilities.
        let (low, high) =
            if (0.0..=1.0).contains(&level) { (0.0, 1.0) } else { (f64::MIN, f64::MAX) };
        let ends = [-tilt, tilt]
            .map(|tilt| model.bounds.clamp((level + model.sign() * tilt).clamp(low, high)));
        return Ok(Knots { x: vec![first, last], y: ends.to_vec() });
    }
    let count = knots.x.len();
    (knots.x[0], knots.x[count - 1]) = (first, last);
    Ok(knots)
}

/// Each distinct x of positive weight in order, with its mean response and its total weight.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Means {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Means {
    pub(crate) fn push(&mut self, x: f64, y: f64, weight: f64) {
        self.x.push(x);
        self.y.push(y);
        self.weights.push(weight);
    }

    /// Mirrors x, which turns a decreasing curve into an increasing one and leaves y as it is.
    pub(crate) fn reflect(&mut self) {
        self.x.iter_mut().for_each(|x| *x = 0.0 - *x);
        [&mut self.x, &mut self.y, &mut self.weights].into_iter().for_each(|all| all.reverse());
    }
}

pub fn distinct_means(series: &Series<'_>, runtime: Runtime<'_>) -> Result<Means> {
    let (units, mut means) = (series.units(Model::default(), runtime)?, Means::default());
    with_sorted!(series, units, Ties::Either, runtime, sorted => {
        let groups = sorted.rows.chunk_by(|a, b| a.x() == b.x());
        let count = groups.clone().count();
        ensure_room(3.0 * count as f64)?;
        [&mut means.x, &mut means.y, &mut means.weights].into_iter().for_each(|values| values.reserve_exact(count));
        for tied in groups {
            let Observation { y, weight } = mean(tied);
            means.push(tied[0].x(), y / units.response, weight / units.weight);
        }
    });
    Ok(means)
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::{self, Random, assert_close, least_squares, responses_and_weights};

    #[test]
    fn knots_are_the_ends_of_the_levels_and_strict_knots_their_centres() {
        let (mut random, runtime) = (Random::default(), Runtime::SERIAL);
        for case in 0..200 {
            let (rows, x) = (random.rows(1 + case % 10), random.whole_numbers(1 + case % 10, 8));
            let [y, weights] = responses_and_weights(&rows);
            let [y, xs, weights] = [&y, &x, &weights].map(|values| aview1(values).into());
            let series = Series::new(y, Some(xs), Some(weights)).unwrap();
            let fitted = least_squares(&rows, &|i, j| x[i] <= x[j]);
            let mut order = Vec::from_iter(0..rows.len());
            order.sort_by(|&i, &j| x[i].total_cmp(&x[j]));

            let (mut ends, mut centres) = (Knots::default(), Knots::default());
            for level in order.chunk_by(|&i, &j| fitted[i] == fitted[j]) {
                [level[0], level[level.len() - 1]].iter().for_each(|&i| ends.push(x[i], fitted[i]));
                let places = level.iter().map(|&i| Observation { y: x[i], ..rows[i] });
                centres.push(by_definition::mean(places), fitted[level[0]]);
            }
            let found = knots(&series, Model::default(), runtime).unwrap();
            assert_eq!(found.x, ends.x);
            assert_close(&found.y, &ends.y);

            let found = strict_knots(&series, Model::default(), runtime).unwrap();
            assert!(found.y.is_sorted_by(|a, b| a < b));
            if let [first, .., last] = &mut centres.x[..] {
                (*first, *last) = (ends.x[0], ends.x[ends.x.len() - 1]);
                assert_close(&found.x, &centres.x);
                assert_close(&found.y, &centres.y);
            } else {
                assert_eq!(found.x, ends.x);
                assert!(found.y.iter().all(|y| (y - fitted[0]).abs() < 1e-5));
            }

            let (found, mut means) = (distinct_means(&series, runtime).unwrap(), Means::default());
            for tied in order.chunk_by(|&i, &j| x[i] == x[j]) {
                let own = tied.iter().map(|&i| rows[i]);
                means.push(
                    x[tied[0]],
                    by_definition::mean(own.clone()),
                    own.map(|row| row.weight).sum(),
                );
            }
            assert_eq!(found, means);
        }
    }
}
