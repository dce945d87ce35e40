//! The search that every order offers: for the highest value on one side of each node.

use taufit_linalg::{Result, Runtime};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Below,
    Above,
}

impl Side {
    /// The factor that turns a search on this side into one for the highest value below.
    pub fn sign(self) -> f64 {
        if self == Self::Below { 1.0 } else { -1.0 }
    }
}

pub trait Order {
    /// For each node, a node of highest value among itself and those on one side of it.
    fn highest(&self, side: Side, values: &[f64], runtime: Runtime<'_>) -> Result<Vec<u32>>;
}

/// [`Order::highest`] from edges `[lower, upper]`. They are listed so that every edge into a node
/// comes before every edge out of it.
pub fn highest_along(
    edges: impl DoubleEndedIterator<Item = [u32; 2]>,
    side: Side,
    values: &[f64],
) -> Vec<u32> {
    let mut best: Vec<u32> = (0..values.len() as u32).collect();
    let mut pass_on = |from: u32, to: u32| {
        let (offered, held) = (best[from as usize], best[to as usize]);
        best[to as usize] =
            if values[offered as usize] > values[held as usize] { offered } else { held };
    };
    match side {
        Side::Below => edges.for_each(|[lower, upper]| pass_on(lower, upper)),
        Side::Above => edges.rev().for_each(|[lower, upper]| pass_on(upper, lower)),
    }
    best
}
