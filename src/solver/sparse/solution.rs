//! What a sparse fit returns.

use crate::problem::Effort;

/// The solution at one level.
pub struct Level {
    /// One for each column of X.
    pub coef: Vec<f64>,
    /// The weighted mean over the rows of their effects' total.
    pub intercept: f64,
    /// For each set, one for each label, with a weighted mean of 0. One without weight is 0.
    pub effects: Vec<Vec<f64>>,
    /// The weighted sum of check losses, without any penalty.
    pub loss: f64,
    pub unique: bool,
    /// The rows interpolated, in increasing order, with their duals.
    pub basis: Vec<(usize, f64)>,
    /// A bit for each row, the lowest first: whether its dual is at the top of its interval.
    pub above: Vec<u8>,
    /// Likewise, whether its residual is zero to within rounding.
    pub on_fit: Vec<u8>,
    pub effort: Effort,
}

pub struct Fit {
    pub levels: Vec<Level>,
    /// The columns of X that the effects and earlier columns span. Their coefficients are 0.
    pub aliased: Vec<usize>,
    /// The number of free coefficients and effects.
    pub rank: usize,
}
