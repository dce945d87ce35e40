//! The constraints between two neighbouring levels.

use taufit_linalg::hash::uniform;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Triangle};
use taufit_solver::data::rows::Rows;

use crate::Result;

/// The constraint at one row, between a level and the next.
pub(super) struct Cut {
    pub id: usize,
    /// The row in the frame, times the power of two `scale` that gives it a typical length.
    pub row: Vec<f64>,
    pub scale: f64,
    /// The multiplier of `row`, and whether the simplex had it in its basis.
    pub dual: f64,
    pub basic: bool,
}

impl Cut {
    /// What stands for the dither. It is negative, so that it never tightens the constraint.
    pub fn noise(&self, link: usize) -> f64 {
        -0.5 - uniform((link as u64) << 40 ^ self.id as u64)
    }
}

/// What lies between a level and the next.
#[derive(Default)]
pub(super) struct Link {
    pub cuts: Vec<Cut>,
    /// At a row `x`, the levels are at least `x'gap` apart. It is empty if they may touch.
    pub gap: Vec<f64>,
    /// Whether the two levels are solved together, and whether that must be done again.
    pub joined: bool,
    pub stale: bool,
    /// About the largest multiplier of a cut, when the run was last solved.
    pub force: f64,
}

impl Link {
    pub fn new(gap: Vec<f64>) -> Self {
        Self { gap, ..Self::default() }
    }

    /// The right side of a cut.
    pub fn least(&self, cut: &Cut) -> f64 {
        self.gap.iter().zip(&cut.row).map(|(gap, entry)| gap * entry).sum::<f64>() + 0.0
    }

    /// The cuts in the coordinates `z = transform' x`, rounded as the same rows of data are.
    pub fn transformed(&self, transform: &Triangle, runtime: Runtime<'_>) -> Result<Vec<Block>> {
        let width = transform.side();
        let block = |cuts: &[Cut]| {
            let mut block = Block::zeros(cuts.len(), width, 0);
            for (i, cut) in cuts.iter().enumerate() {
                cut.row.iter().enumerate().for_each(|(j, &entry)| block.column_mut(j)[i] = entry);
            }
            block
        };
        let rows = Rows { blocks: self.cuts.chunks(BLOCK_ROWS).map(block).collect(), width };
        rows.transformed(transform, 0, runtime)
    }
}
