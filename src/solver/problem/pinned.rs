//! Rows that are in every sample, band and working set: those of a penalty and of constraints.

use taufit_linalg::BLOCK_ROWS;

use super::Linear;
use crate::data::rows::Rows;

/// With fewer rows of data than this for each pinned one, the small problem is not small.
const FEW: usize = 32;

pub struct Pinned {
    pub rows: Rows,
    /// The number of the first, which is the count of the caller's rows.
    pub first: usize,
    /// The mean weight of the caller's rows.
    pub row_weight: f64,
}

impl Pinned {
    /// `rows`, and then these.
    pub fn after(&self, rows: &Rows) -> Rows {
        let mut all = rows.clone();
        let every: [u8; BLOCK_ROWS] = std::array::from_fn(|row| row as u8);
        self.rows.blocks.iter().for_each(|block| all.extend(block, &every[..block.len()], None));
        all
    }

    /// `linear`, with a floor on its rounding: where the fit is perfect all duals vanish, and that
    /// of a limit would be taken to have left its interval.
    pub fn floored(&self, linear: &Linear) -> Linear {
        Linear {
            sum: linear.sum.clone(),
            mass: linear.mass + self.row_weight * self.rows.width as f64,
        }
    }

    /// Whether the interior point does better to treat them as data, beside `rows`.
    pub fn are_many(&self, rows: &Rows) -> bool {
        rows.len() < FEW * self.rows.len()
    }
}
