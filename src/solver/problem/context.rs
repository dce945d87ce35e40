//! What the solvers share while they work on one level.

use taufit_linalg::Runtime;

use super::Effort;
use super::pinned::Pinned;
use crate::data::whitening::Whitening;

/// What the solvers share while they work on one level.
pub struct Context<'a> {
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
