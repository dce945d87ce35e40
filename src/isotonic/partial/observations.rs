//! Responses and weights: checked, and arranged by node.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Argument, Error, Result, Values, require};

use super::gain::scale_to;
use crate::Interval;
use crate::observation::Observation;

/// Nodes, rows and edges are numbered in 32 bits, and an edge is listed at both of its ends.
pub const MAX_COUNT: usize = i32::MAX as usize;
/// Doubles that a fit holds for each row at most, apart from its edges and coordinates.
const ROOM_PER_ROW: f64 = 20.0;
/// Responses and weights are scaled to about this power of two: sums of their products cannot
/// overflow, and small ones have the most room before they underflow.
const WORKING_EXPONENT: i64 = 450;

/// What to make of a NaN response that has no weight.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Allowed,
    Refused,
}

fn to_vec(values: &Values<'_>) -> Vec<f64> {
    let mut copy = vec![0.0; values.shape()[0]];
    values.read(0..copy.len(), &mut copy);
    copy
}

/// Checks and copies the rows. One without weight gets a response of zero.
pub fn read(
    y: &Values<'_>,
    weights: Option<&Values<'_>>,
    missing: Missing,
) -> Result<Vec<Observation>> {
    let count = y.shape()[0];
    require(count > 0, || "y has no rows".into())?;
    require(count <= MAX_COUNT, || format!("y has {count} values, and the limit is {MAX_COUNT}"))?;
    require(weights.is_none_or(|weights| weights.shape()[0] == count), || {
        "y and weights differ in length".into()
    })?;
    ensure_room(ROOM_PER_ROW * count as f64)?;
    let weights = weights.map(to_vec);
    let mut rows = Vec::with_capacity(count);
    for (row, y) in to_vec(y).into_iter().enumerate() {
        let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
        if !(0.0..f64::INFINITY).contains(&weight) {
            return Err(Error::BadValue { argument: Argument::Weights, row, value: weight });
        }
        if !(y.is_finite() || y.is_nan() && weight == 0.0 && missing == Missing::Allowed) {
            return Err(Error::BadValue { argument: Argument::Response, row, value: y });
        }
        rows.push(Observation { y: if weight > 0.0 { y } else { 0.0 }, weight: weight.abs() });
    }
    require(rows.iter().any(|row| row.weight > 0.0), || "all weights are zero".into())?;
    Ok(rows)
}

/// The observations of each node.
pub struct Observations {
    rows: Vec<Observation>,
    /// Where each node's rows start, and the last one's end. None if each node has one row.
    starts: Option<Vec<u32>>,
}

impl Observations {
    pub fn single(rows: Vec<Observation>) -> Self {
        Self { rows, starts: None }
    }

    pub fn grouped(rows: Vec<Observation>, starts: Vec<u32>) -> Self {
        Self { starts: (starts.len() <= rows.len()).then_some(starts), rows }
    }

    pub fn nodes(&self) -> usize {
        self.starts.as_ref().map_or(self.rows.len(), |starts| starts.len() - 1)
    }

    #[inline]
    pub fn of(&self, node: usize) -> &[Observation] {
        match &self.starts {
            Some(starts) => &self.rows[starts[node] as usize..starts[node + 1] as usize],
            None => std::slice::from_ref(&self.rows[node]),
        }
    }

    /// Whether each node has any weight.
    pub fn occupied(&self) -> Vec<bool> {
        (0..self.nodes()).map(|node| self.of(node).iter().any(|row| row.weight > 0.0)).collect()
    }

    /// One observation for each node, which `pool` makes of its rows.
    pub fn into_pooled(self, pool: impl Fn(&[Observation]) -> Observation) -> Vec<Observation> {
        match self.starts {
            Some(_) => (0..self.nodes()).map(|node| pool(self.of(node))).collect(),
            None => self.rows,
        }
    }

    pub fn rescale_weights(&mut self) {
        let heaviest = Interval::spanning(self.rows.iter().map(|row| row.weight)).high;
        let scale = scale_to(heaviest, WORKING_EXPONENT);
        for row in self.rows.iter_mut().filter(|row| row.weight > 0.0) {
            row.weight = (row.weight * scale).max(f64::MIN_POSITIVE);
        }
    }

    /// Scales weights and responses by powers of two, and returns that of the responses.
    pub fn rescale(&mut self) -> f64 {
        self.rescale_weights();
        let Interval { low, high } = Interval::spanning(self.rows.iter().map(|row| row.y));
        let scale = scale_to(high.max(-low), WORKING_EXPONENT);
        self.rows.iter_mut().for_each(|row| row.y *= scale);
        scale
    }
}
