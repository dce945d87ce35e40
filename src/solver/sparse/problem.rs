//! The problem at one level, as the sparse solvers see it.

use super::design::Design;

/// The problem at one level.
pub(super) struct Problem<'a> {
    pub design: &'a Design,
    pub response: &'a [f64],
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// Of several optima, the one with the least `preference' X b` is returned.
    pub preference: &'a [f64],
    /// How many columns are those of X. They are the last.
    pub slopes: usize,
}

impl Problem<'_> {
    /// How many times the softness a group's rows lie from the fit, on the path, if they end on it.
    ///
    /// A group's duals add up to 0. In a short group at a tail level, that keeps them all near one
    /// end of their intervals, and a residual is about `softness / (distance from the end)`.
    pub fn stretch(&self, group: usize) -> f64 {
        let rows = self.design.members(group);
        let below = -self.low[rows.clone()].iter().sum::<f64>();
        let above = self.high[rows.clone()].iter().sum::<f64>();
        (0.5 * (below + above) / rows.len() as f64 / below.min(above)).max(1.0)
    }
}

/// What the simplex must know of the whole problem. All but the noise have an entry a column.
#[derive(Default)]
pub struct Whole {
    /// `X'd` over the rows left out, and the total of `|d|` that its rounding is relative to.
    pub pull: Vec<f64>,
    pub mass: Vec<f64>,
    /// Of several optima, the one that is lowest along this vector is returned.
    pub preference: Vec<f64>,
    /// For each row of the part, the infinitesimal noise on its response.
    pub noise: Vec<f64>,
}
