//! The rows of positive weight, sorted and brought to standard units.

use taufit_linalg::hash::uniform;
use taufit_linalg::select::{key, quantile};
use taufit_linalg::{Argument, Error, Result, require};

use super::problem::Row;
use crate::tolerances::NEGLIGIBLE_X;

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    pub weight: f64,
    /// Its row in the input.
    pub origin: usize,
}

pub(super) struct Sample {
    pub points: Vec<Point>,
    /// Negative for a decreasing fit, which is solved as the mirror image of an increasing one.
    pub x_unit: f64,
    pub y_centre: f64,
    pub y_unit: f64,
    pub weight_unit: f64,
    /// A typical distance of y from its centre, in the new units: from 1 to 2.
    spread: f64,
}

/// The power of two at or below a size, by which division is exact; 1 for zero.
fn unit(size: f64) -> f64 {
    if size == 0.0 {
        1.0
    } else {
        f64::from_bits(size.to_bits() >> 52 << 52).max(f64::MIN_POSITIVE)
    }
}

impl Sample {
    pub fn new(x: &[f64], y: &[f64], weights: Option<&[f64]>, mirrored: bool) -> Result<Self> {
        let mut points = Vec::with_capacity(x.len());
        for (row, (&x, &y)) in x.iter().zip(y).enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let values =
                [(Argument::Column(0), x), (Argument::Response, y), (Argument::Weights, weight)];
            for (argument, value) in values {
                if !value.is_finite() || (argument == Argument::Weights && value < 0.0) {
                    return Err(Error::BadValue { argument, row, value });
                }
            }
            if weight > 0.0 {
                points.push(Point { x, y, weight, origin: row });
            }
        }
        require(!points.is_empty(), || "weights are all zero".into())?;
        let largest = |of: fn(&Point) -> f64| unit(points.iter().map(of).fold(0.0, f64::max));
        let x_unit = largest(|point| point.x.abs()) * if mirrored { -1.0 } else { 1.0 };
        let weight_unit = largest(|point| point.weight);
        let mut values: Vec<f64> = points.iter().map(|point| point.y).collect();
        let y_centre = quantile(&mut values, 0.5);
        values.iter_mut().for_each(|y| *y = (*y - y_centre).abs());
        values.retain(|&distance| distance > 0.0);
        let spread = quantile(&mut values, 0.5);
        let y_unit = unit(spread);
        for point in &mut points {
            (point.x, point.y) = (point.x / x_unit, (point.y - y_centre) / y_unit);
            point.x = if point.x.abs() < NEGLIGIBLE_X { 0.0 } else { point.x };
            point.weight /= weight_unit;
            if !point.y.is_finite() {
                return Err(Error::Overflow);
            }
        }
        points.sort_unstable_by(|a, b| {
            let rest = |point: &Point| (key(point.y), key(point.weight));
            key(a.x).cmp(&key(b.x)).then_with(|| rest(a).cmp(&rest(b)))
        });
        let spread = (spread / y_unit).max(1.0);
        Ok(Self { points, x_unit, y_centre, y_unit, weight_unit, spread })
    }

    /// The rows that `keep` picks, with y moved at random by the share `noise` to break its ties.
    pub fn rows(&self, tau: f64, noise: f64, keep: impl Fn(usize) -> bool) -> Vec<Row> {
        let row = |(at, point): (usize, &Point)| Row {
            x: point.x,
            y: point.y + noise * (point.y.abs() + self.spread) * (uniform(at as u64) - 0.5),
            low: point.weight * (tau - 1.0),
            high: point.weight * tau,
        };
        self.points.iter().enumerate().filter(|&(at, _)| keep(at)).map(row).collect()
    }

    pub fn weight(&self) -> f64 {
        self.points.iter().map(|point| point.weight).sum()
    }

    /// A cost of bending from which the fit is a line: no moment can be larger.
    pub fn straightening_cost(&self, tau: f64) -> f64 {
        let range = self.points[self.points.len() - 1].x - self.points[0].x;
        2.0 * tau * (1.0 - tau) * self.weight() * range
    }
}
