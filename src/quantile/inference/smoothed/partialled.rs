//! Columns that a band does not hold, but solves for under the weights of each step.

use taufit_linalg::Runtime;

use super::effects::Effects;
use crate::Result;
use crate::inference::sparse::Gram;

pub(super) trait Partialled: Sync {
    /// Replaces each of `columns`, which follow each other, by its weighted residuals.
    ///
    /// A second of the `rounds` removes what the first left by rounding.
    fn remove(
        &self,
        weights: &[f64],
        columns: &mut [f64],
        rounds: usize,
        runtime: Runtime<'_>,
    ) -> Result<()>;

    /// What these columns add to each row's leverage.
    fn leverages(&self, weights: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>>;
}

impl Partialled for Effects<'_> {
    fn remove(
        &self,
        weights: &[f64],
        columns: &mut [f64],
        rounds: usize,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        Effects::remove(self, weights, columns, rounds, runtime)
    }

    fn leverages(&self, weights: &[f64], _: Runtime<'_>) -> Result<Vec<f64>> {
        Ok(Effects::leverages(self, weights))
    }
}

impl Partialled for Gram {
    fn remove(
        &self,
        weights: &[f64],
        columns: &mut [f64],
        rounds: usize,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let factored = self.factor(weights, runtime)?;
        for column in columns.chunks_mut(weights.len()) {
            for _ in 0..rounds {
                let mut coef = self.rows.weighted_sum(|i| weights[i] * column[i]);
                factored.solve(&mut coef);
                column.iter_mut().enumerate().for_each(|(i, x)| *x -= self.rows.dot(i, &coef));
            }
        }
        Ok(())
    }

    fn leverages(&self, weights: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
        self.factor(weights, runtime)?.leverages(runtime)
    }
}
