//! What the default errors hand back.

use super::level::{Level, unit};

/// The parts of a fit's covariance, in coordinates in which `G` is the identity.
pub struct Smoothed {
    /// The observations, and the number of equally weighted rows that would be as informative.
    pub rows: f64,
    pub effective_rows: f64,
    /// For each coordinate, what takes a weighted sum of rows in the proof's coordinates to it.
    pub transform: Vec<Vec<f64>>,
    /// The change in the caller's coefficients along each coordinate.
    pub directions: Vec<Vec<f64>>,
    /// `None` where every row near the fit lies on it, or the quantile is beyond the data.
    pub levels: Vec<Option<Level>>,
    /// The coefficients that depend on a row of leverage 1.
    pub lone: Vec<bool>,
    /// With fixed effects, the rows for each effect of the largest set.
    pub group_length: Option<f64>,
}

/// The rows near the fit at one level.
#[derive(Default)]
pub struct Near {
    pub ids: Vec<i64>,
    /// For each: its weighted score beyond that of [`crate::inference::cluster_sums`], or with
    /// effects all of it; its weighted density; and its `x`.
    pub values: Vec<f64>,
}

/// The direction of each of `count` coefficients, of length 1, or 0 if it is aliased.
pub(super) fn coefficient_axes(directions: &[Vec<f64>], count: usize) -> Vec<Vec<f64>> {
    (0..count).map(|j| unit(directions.iter().map(|direction| direction[j]).collect())).collect()
}
