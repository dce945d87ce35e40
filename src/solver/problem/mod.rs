//! The one problem that every solver works on.
//!
//! ```text
//! minimise   sum_i max(low_i r_i, high_i r_i) - c'b,    r_i = y_i - x_i'b
//! dual:      maximise y'd   subject to   X'd + c = 0,   low_i <= d_i <= high_i
//! ```
//!
//! Quantile regression has `low = w (tau - 1)`, `high = w tau` and `c = 0`. Fixing the dual of a
//! row at one end of its interval moves the row into `c` (a *glob*). That can only lower the
//! objective, so an optimum that leaves every globbed row on its side is optimal for all the rows.

mod context;
mod pinned;
mod start;

use serde::{Deserialize, Serialize};
use taufit_linalg::Block;
use taufit_linalg::square::add_scaled;

use crate::data::pass::EachRow;
use crate::data::residuals::fill_duals;
pub use context::Context;
pub use pinned::Pinned;
pub use start::Start;

/// Of several levels, one with more exceptions than this keeps none, and is solved again if its dual
/// is asked for. A grid on tied data would otherwise hold something for every row and level.
pub(crate) const KEPT_EXCEPTIONS: usize = 256;

/// The linear term `c`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Linear {
    pub sum: Vec<f64>,
    /// The total of `|d|` over the rows summed, which the rounding error of `sum` is relative to.
    pub mass: f64,
}

impl Linear {
    pub fn zero(width: usize) -> Self {
        Self { sum: vec![0.0; width], mass: 0.0 }
    }

    pub fn add(&mut self, other: &Linear) {
        add_scaled(&mut self.sum, 1.0, &other.sum);
        self.mass += other.mass;
    }
}

/// An optimal vertex of some rows, with its dual.
pub struct Vertex {
    pub coef: Vec<f64>,
    /// The loss of those rows, without the linear term.
    pub loss: f64,
    /// The rows interpolated, with their duals.
    pub basis: Vec<(usize, f64)>,
    /// Any other row's dual is `high` if its computed residual is positive and `low` if not, except
    /// for these rows. Their residuals are zero to within rounding.
    pub exceptions: Vec<usize>,
    pub unique: bool,
}

impl Vertex {
    /// The pass that lists the dual of each row, apart from those of the basis.
    pub fn duals(&self) -> EachRow<impl Fn(&Block, &mut [f64]) + Sync> {
        let mut exceptions = self.exceptions.clone();
        exceptions.sort_unstable();
        EachRow(move |block: &Block, out: &mut [f64]| {
            fill_duals(block, &self.coef, |id| exceptions.binary_search(&id).is_ok(), out)
        })
    }
}

/// Some rows and a glob that have no optimum worth keeping: they were not the rows that matter.
#[derive(Default)]
pub struct Failure {
    /// A direction in which the objective falls for ever, if that is the trouble and one is known.
    pub ray: Option<Vec<f64>>,
}

pub type Outcome<T = Vertex> = Result<T, Failure>;

/// The work that one level took.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Effort {
    /// Simplex pivots.
    pub pivots: usize,
    /// Interior point iterations.
    pub iterations: usize,
    /// Reads of all the caller's rows.
    pub passes: usize,
    /// Rows in the last subsample of preprocessing.
    pub sample: usize,
    /// Rows in the last band of preprocessing.
    pub band: usize,
}
