//! Choosing independent rows, by Gaussian elimination with partial pivoting.

use faer::Mat;

use crate::interrupt::long_step;
use crate::{BLOCK_ROWS, Block};

/// A row that may be chosen, by its position in some blocks. A heavier one is chosen sooner.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub row: usize,
    pub weight: f64,
}

/// One row for each of the `width` columns, such that they are independent.
///
/// Where the weighted candidates leave no more than `least` of column `j`, entry `j` is `None`.
/// The axes of those columns complete the basis.
pub fn independent_rows(
    blocks: &[Block],
    width: usize,
    candidates: &[Candidate],
    least: f64,
) -> Vec<Option<usize>> {
    let count = candidates.len();
    let eliminate = |axes: usize| {
        let matrix = Mat::from_fn(count + axes, width, |i, j| match candidates.get(i) {
            Some(Candidate { row, weight }) => {
                weight * blocks[row / BLOCK_ROWS].column(j)[row % BLOCK_ROWS]
            }
            None if i - count == j => least,
            None => 0.0,
        });
        let cost = (matrix.nrows() * width * width / 2) as f64;
        let factors = long_step(cost, [&matrix], |[matrix]| matrix.partial_piv_lu());
        let clear = factors.U().diagonal().column_vector().iter().all(|pivot| pivot.abs() > least);
        let pivots = &factors.P().arrays().0[..width];
        let chosen = pivots.iter().map(|&i| candidates.get(i).map(|candidate| candidate.row));
        (clear || axes > 0).then(|| chosen.collect())
    };
    // An axis is untouched until its own column, and wins there if no candidate is left. The axes
    // double the cost, so they are only tried when they are needed.
    let plain = if count >= width { eliminate(0) } else { None };
    plain.or_else(|| eliminate(width)).unwrap_or_default()
}
