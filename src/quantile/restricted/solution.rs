//! What a restricted fit returns.

use taufit_solver::{Level, Method, Proof};

/// The solution at one level.
///
/// With the rows' duals `d`, the sum `X'd + A'u + v` is `lambda_j sign(b_j)` where `b_j` is not
/// zero, and no larger in size elsewhere. A multiplier is positive only at a lower limit, and
/// negative only at an upper one.
pub struct Restricted {
    /// Its loss leaves out the penalty.
    pub level: Level,
    /// `v`.
    pub bound_multipliers: Vec<f64>,
    /// `u`.
    pub constraint_multipliers: Vec<f64>,
    /// Whether some bound or constraint holds with equality.
    pub binding: bool,
    /// The columns that earlier ones span, in X and in the terms alike.
    pub aliased: Vec<usize>,
    pub method: Method,
    /// The coefficients that were solved for. The others are zero.
    pub columns: Vec<usize>,
    /// For the data with those columns alone.
    pub proof: Proof,
}
