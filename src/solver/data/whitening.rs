//! Coordinates in which the columns are about uncorrelated.

use taufit_linalg::{Block, Runtime, Square, Triangle};

use super::pass::{Gram, Scan};

/// Coordinates `z = T'x` in which the columns are about uncorrelated, with mean square 1.
#[derive(Clone)]
pub struct Whitening {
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
