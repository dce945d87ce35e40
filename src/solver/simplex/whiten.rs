//! The simplex's whitened copy of its rows, and of the linear term.
//!
//! Whitening cancels terms, which magnifies their rounding. A flat edge would then seem to slope,
//! one way or the other by chance. So a coordinate that cancels many digits is computed in twice
//! the precision, and the simplex allows for what the others lose.

use taufit_linalg::kernels::precise_residuals;
use taufit_linalg::{Block, Runtime, Strip, Total};

use crate::Result;
use crate::data::collinearity::terms;
use crate::data::pass::block_cost;
use crate::data::rows::Rows;
use crate::data::whitening::Whitening;
use crate::tolerances::MAGNIFICATION;

impl Whitening {
    /// How many roundings a whitened row can be off by.
    pub(super) fn magnification(&self) -> f64 {
        self.condition.min(MAGNIFICATION)
    }

    /// The coordinates that take twice the precision, each with its factors on the first columns.
    fn delicate(&self) -> impl Iterator<Item = (usize, &[f64])> {
        let count = if self.condition > MAGNIFICATION { self.sizes.len() } else { 0 };
        let all = (0..count).map(|j| (j, &self.transform.column(j)[..=j]));
        all.filter(|(_, factors)| terms(factors, &self.sizes) > MAGNIFICATION)
    }

    /// The whitened rows, with room for this many fields.
    pub fn rows(&self, rows: &Rows, fields: usize, runtime: Runtime<'_>) -> Result<Vec<Block>> {
        let mut blocks = rows.transformed(&self.transform, fields, runtime)?;
        for (j, factors) in self.delicate() {
            let negated = Vec::from_iter(factors.iter().map(|factor| -factor));
            runtime.for_each(&mut blocks, block_cost(0, 8 * j), |index, block| {
                let given = &rows.blocks[index];
                precise_residuals(given, &Strip::default(), &negated, block.column_mut(j));
            })?;
        }
        Ok(blocks)
    }

    /// A sum of rows, whitened.
    pub(super) fn sum(&self, sum: &[f64]) -> Vec<f64> {
        let mut whitened = self.transform.transposed_times(sum);
        for (j, factors) in self.delicate() {
            let mut total = Total::default();
            for (factor, &value) in factors.iter().zip(sum) {
                let term = factor * value;
                total.merge(Total { sum: term, error: factor.mul_add(value, -term) });
            }
            whitened[j] = total.value();
        }
        whitened
    }
}
