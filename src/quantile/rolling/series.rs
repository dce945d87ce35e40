//! The rows that the windows are cut from, and the single fit of one window.

use std::ops::Range;

use ndarray::{ArrayView1, ArrayView2, s};
use taufit_linalg::{Runtime, require};
use taufit_solver::Dense;

use crate::Result;
use crate::restricted::Terms;
use crate::single::{Single, fit_single};

/// Rows in the order of time.
pub struct Series<'a> {
    pub x: ArrayView2<'a, f64>,
    pub y: ArrayView1<'a, f64>,
    /// All are positive.
    pub weights: Option<ArrayView1<'a, f64>>,
    pub intercept: bool,
    /// Its penalties are for a total weight of 1, and grow with that of each window.
    pub terms: Option<Terms<'a>>,
}

impl Series<'_> {
    pub(super) fn width(&self) -> usize {
        self.x.ncols() + usize::from(self.intercept)
    }

    pub(super) fn validate(&self, runtime: Runtime<'_>) -> Result<()> {
        let weights = self.weights.map(Into::into);
        Dense::new(self.x.into(), self.y.into(), weights, self.intercept)?.validate(runtime)?;
        let positive = self.weights.iter().flatten().all(|&weight| weight > 0.0);
        require(positive, || "the rows of windows must have positive weights".into())
    }

    pub(super) fn rows(&self, rows: &Range<usize>) -> Result<Dense<'_>> {
        let (x, y) = (self.x.slice(s![rows.clone(), ..]), self.y.slice(s![rows.clone()]));
        let weights = self.weights.as_ref().map(|weights| weights.slice(s![rows.clone()]).into());
        Dense::new(x.into(), y.into(), weights, self.intercept)
    }

    /// The fit of one window by itself. Its rows are numbered from the window's first.
    pub(super) fn fit(
        &self,
        window: &Range<usize>,
        taus: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Single> {
        fit_single(&self.rows(window)?, taus, self.terms, runtime)
    }
}
