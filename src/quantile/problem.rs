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

use serde::{Deserialize, Serialize};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Square, Triangle};

use crate::pass::{EachRow, Gram, Scan};
use crate::pinned::Pinned;
use crate::residuals::fill_duals;

/// The numbers that a block holds for each row, beside `x`.
pub mod field {
    pub const RESPONSE: usize = 0;
    /// The top of the dual interval. Until a level is chosen it holds the weight.
    pub const HIGH: usize = 1;
    pub const LOW: usize = 2;
    /// The row's number in the caller's data.
    pub const ID: usize = 3;
    /// How far the row's fitted value may be off, relative to that of other rows.
    pub const REACH: usize = 4;
    pub const COUNT: usize = 5;
}

/// The linear term `c`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Linear {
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
pub(crate) struct Vertex {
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
pub(crate) struct Failure {
    /// A direction in which the objective falls for ever, if that is the trouble and one is known.
    pub ray: Option<Vec<f64>>,
}

pub(crate) type Outcome<T = Vertex> = Result<T, Failure>;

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

/// Coordinates `z = T'x` in which the columns are about uncorrelated, with mean square 1.
#[derive(Clone)]
pub(crate) struct Whitening {
    pub transform: Triangle,
    /// The root mean square of each column of `x`.
    pub sizes: Vec<f64>,
    /// How many times the transform can magnify a relative rounding error.
    pub condition: f64,
}

impl Whitening {
    /// Whether the Gram matrix of the rows as they are would keep fewer than ten digits.
    pub fn is_ill_conditioned(&self) -> bool {
        self.condition > 1e3
    }

    /// `Z' diag(v) Z` of about `count` rows, where `factors` fills in `v`.
    pub fn gram(
        &self,
        (rows, count): (&impl Scan, usize),
        factors: impl Fn(&Block, &mut [f64]) + Sync,
        runtime: Runtime<'_>,
    ) -> crate::Result<Square> {
        /// Whitening the sum costs as much as whitening this many rows a column.
        const SUM_COST: usize = 16;
        let width = self.sizes.len();
        let by_row = self.is_ill_conditioned() || count < SUM_COST * width;
        let transform = by_row.then_some(&self.transform);
        let mut gram = rows.scan(&Gram { width, transform, factors }, runtime)?.0;
        gram.mirror();
        Ok(if by_row { gram } else { self.transform.congruent(&gram) })
    }

    /// The least-squares coefficients of a response whose mean product with `x` is `moments`.
    pub fn least_squares(&self, moments: &[f64]) -> Vec<f64> {
        self.transform.times(&self.transform.transposed_times(moments))
    }
}

/// What the solvers share while they work on one level.
pub(crate) struct Context<'a> {
    pub runtime: Runtime<'a>,
    pub whitening: &'a Whitening,
    /// The size of the noise that breaks ties in `y` while a solution is located. It picks bands
    /// and globs; the simplex and every check of optimality see the true `y`.
    pub dither: f64,
    /// Of several optima, the one that is lowest along this vector is returned.
    pub preference: Vec<f64>,
    /// Rows that belong to the problem, whichever others a solver is given. A loss leaves them out.
    pub pinned: Option<&'a Pinned>,
    /// Whether a band must confirm that there are other optima, as tied rows outside it may forbid.
    pub reports_uniqueness: bool,
    /// If so, a direction from the last vertex found to another optimum of its rows.
    pub rival: Option<Vec<f64>>,
    pub effort: Effort,
    /// The rows of all interior point iterations so far, added up.
    pub iterated_rows: usize,
}

impl<'a> Context<'a> {
    pub fn new(runtime: Runtime<'a>, whitening: &'a Whitening, dither: f64) -> Self {
        Self {
            runtime,
            whitening,
            dither,
            preference: Vec::new(),
            pinned: None,
            reports_uniqueness: false,
            rival: None,
            effort: Effort::default(),
            iterated_rows: 0,
        }
    }

    pub fn width(&self) -> usize {
        self.whitening.sizes.len()
    }
}
