//! A fit on points, extended to every point so that it stays monotone.
//!
//! A new point's value must lie between the highest fit at or below it and the lowest fit at or
//! above it. The first is decided by the minimal points of each level, and the second by the maximal.

use taufit_linalg::{Result, Runtime, Table, require};

use super::order::highest::Side;
use super::order::points::Points;
use super::order::tree::{Tree, search_all};
use crate::Interval;

/// The value to give within the range that keeps the order.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Lower,
    Middle,
    Upper,
}

/// The points that decide a surface, one after another in the caller's coordinates, and their values.
pub struct Corners {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Corners {
    /// Keeps each point that has no other of the same value below it, or none above it.
    pub(super) fn of(
        points: &Points,
        values: &[f64],
        increasing: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let envelopes = [Side::Below, Side::Above].map(|side| Envelope::new(points, values, side));
        let mut needed = vec![false; values.len()];
        search_all(&mut needed, runtime, |point, buffer| {
            envelopes.iter().any(|Envelope { tree, values, .. }| {
                let just_lower = values[point].next_down();
                tree.highest(points.at(point), just_lower, Some(point as u32), buffer).is_none()
            })
        })?;
        let kept = (0..values.len()).filter(|&point| needed[point]);
        let mut x = points.select(kept.clone()).coordinates;
        for (x, _) in x.iter_mut().zip(increasing.iter().cycle()).filter(|(_, rises)| !**rises) {
            *x = 0.0 - *x;
        }
        Ok(Self { x, y: kept.map(|point| values[point]).collect() })
    }
}

/// The highest value below a point, or the highest negated value above it.
struct Envelope {
    tree: Tree,
    values: Vec<f64>,
    /// Stands in where there is no point on that side.
    least: f64,
}

impl Envelope {
    fn new(points: &Points, values: &[f64], side: Side) -> Self {
        let values: Vec<f64> = values.iter().map(|&y| side.sign() * y).collect();
        let least = Interval::spanning(values.iter().copied()).low;
        Self { tree: points.valued_tree(side, &values), values, least }
    }

    fn at(&self, point: &[f64], buffer: &mut Vec<f64>) -> f64 {
        let found = self.tree.highest(point, self.least, None, buffer);
        found.map_or(self.least, |corner| self.values[corner as usize])
    }
}

pub struct Surface {
    below: Envelope,
    above: Envelope,
    increasing: Vec<bool>,
}

impl Surface {
    /// From points with monotone values, such as the [`Corners`] of a fit.
    pub fn new(x: &Table<'_>, y: &[f64], increasing: &[bool]) -> Result<Self> {
        require(!y.is_empty() && y.iter().all(|y| y.is_finite()), || {
            "a surface needs finite values".into()
        })?;
        let points = Points::read(x, y.len(), increasing)?;
        let [below, above] = [Side::Below, Side::Above].map(|side| Envelope::new(&points, y, side));
        Ok(Self { below, above, increasing: increasing.to_vec() })
    }

    pub fn predict(
        &self,
        x: &Table<'_>,
        choice: Choice,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let points = Points::read(x, out.len(), &self.increasing)?;
        search_all(out, runtime, |row, buffer| {
            let point = points.at(row);
            match choice {
                Choice::Lower => self.below.at(point, buffer),
                Choice::Middle => {
                    self.below.at(point, buffer).midpoint(-self.above.at(point, buffer))
                }
                Choice::Upper => -self.above.at(point, buffer),
            }
        })
    }
}
