//! The weighted Gram matrix.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};

use super::run::UNROLL;
use crate::simd::{Simd, SimdExt, arch, with_simd};
use crate::{BLOCK_ROWS, Block, Square};

/// From this many columns a block outgrows the cache, and faer's packed product is the faster.
const PACKED: usize = 256;

#[inline(always)]
fn gram_tiles<S: Simd, const TILE: usize>(
    simd: S,
    block: &Block,
    weights: &[f64],
    gram: &mut Square,
) {
    let (width, count) = (block.width(), block.padded() / S::F64_LANES);
    let mut scaled: [crate::Strip; UNROLL] = Default::default();
    // The tile that overhangs comes first, where the columns of the triangle are short. It repeats
    // a column, and drops those sums.
    for end in ((width + UNROLL - 1) % UNROLL + 1..=width).step_by(UNROLL) {
        let right = end.saturating_sub(UNROLL);
        for (k, scaled) in scaled.iter_mut().enumerate() {
            let column = block.column((right + k).min(width - 1));
            for at in simd.steps(block.padded()) {
                (simd.load(column, at) * simd.load(weights, at)).store(scaled, at);
            }
        }
        for left in (0..end).step_by(TILE) {
            let mut lefts = [simd.vectors(weights, count); TILE];
            for (k, column) in lefts.iter_mut().enumerate() {
                *column = simd.vectors(block.column((left + k).min(width - 1)), count);
            }
            let mut sums = [[simd.splat(0.0); TILE]; UNROLL];
            for at in 0..count.min(BLOCK_ROWS / S::F64_LANES) {
                for j in 0..UNROLL {
                    let factor = simd.load(&scaled[j], at * S::F64_LANES);
                    for i in 0..TILE {
                        sums[j][i] = simd.wrap(lefts[i][at]).mul_add(factor, sums[j][i]);
                    }
                }
            }
            let mut totals = [[0.0; TILE]; UNROLL];
            for j in 0..UNROLL {
                for i in 0..TILE {
                    totals[j][i] = sums[j][i].sum();
                }
            }
            for (column, totals) in (right..end).zip(totals) {
                let entries = gram.column_mut(column)[..=column].iter_mut().skip(left);
                for (entry, total) in entries.zip(totals) {
                    *entry += total;
                }
            }
        }
    }
}

fn packed_gram(block: &Block, weights: &[f64], gram: &mut Square) {
    let ((values, stride), len, width) = (block.columns(0), block.len(), block.width());
    let rows = MatRef::from_column_major_slice_with_stride(values, len, width, stride);
    let mut weighted = Mat::zeros(len, width);
    for j in 0..width {
        let terms = block.column(j).iter().zip(weights);
        weighted.col_as_slice_mut(j).iter_mut().zip(terms).for_each(|(to, (x, w))| *to = x * w);
    }
    matmul(
        gram.view_mut().get_mut(..width, ..width),
        BlockStructure::TriangularUpper,
        Accum::Add,
        rows.transpose(),
        BlockStructure::Rectangular,
        weighted,
        BlockStructure::Rectangular,
        1.0,
        Par::Seq,
    );
}

/// Adds `X' diag(weights) X` to the upper triangle of `gram`, for at most [`BLOCK_ROWS`] rows.
#[with_simd(add_gram = arch())]
#[inline(always)]
pub fn add_gram_with<S: Simd>(simd: S, block: &Block, weights: &[f64], gram: &mut Square) {
    if block.width() >= PACKED {
        packed_gram(block, weights, gram);
    } else if S::REGISTER_COUNT >= 32 {
        gram_tiles::<S, 4>(simd, block, weights, gram);
    } else {
        gram_tiles::<S, 2>(simd, block, weights, gram);
    }
}
