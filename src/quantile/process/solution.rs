//! The quantile process as the caller gets it.

use super::scores::Scores;

/// The parts that [`process`] reports as it goes: the percentiles.
pub const PARTS: usize = 100;

/// Piece `j` is optimal from `tau[j]` to `tau[j + 1]`.
pub struct Process {
    /// The breakpoints, rising from 0 to 1.
    pub tau: Vec<f64>,
    /// Pieces by coefficients.
    pub coef: Vec<f64>,
    /// The weighted sum of check losses at each breakpoint. It is linear between them.
    pub loss: Vec<f64>,
    pub scores: Scores,
    /// The columns that earlier ones span. Their coefficients are 0.
    pub aliased: Vec<usize>,
}
