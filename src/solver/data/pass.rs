//! What can be computed over any rows, whoever holds them, and the plainest such passes.

use taufit_linalg::kernels::{add_gram, add_transposed_product, transform};
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip, Triangle};

use super::field::{HIGH, LOW};
use super::wire::Wire;
use crate::Result;

/// A computation over all rows, whose results for separate runs of rows add up.
pub trait Pass: Sync {
    type Summary: Send;

    /// Multiply-adds a row, beyond a few products with a vector.
    fn cost(&self) -> usize {
        0
    }

    fn start(&self, width: usize) -> Self::Summary;

    /// Takes in the block that is number `index` among all the rows.
    fn visit(&self, summary: &mut Self::Summary, index: usize, block: &Block);

    /// Takes in the summary of the rows that follow.
    fn merge(&self, summary: &mut Self::Summary, later: Self::Summary);

    /// The pass as it is sent to rows that are far away, if it can be.
    fn wire(&self) -> Option<Wire<Self::Summary>> {
        None
    }
}

/// Two passes in one read of the rows.
impl<A: Pass, B: Pass> Pass for (A, B) {
    type Summary = (A::Summary, B::Summary);

    fn cost(&self) -> usize {
        self.0.cost() + self.1.cost()
    }

    fn start(&self, width: usize) -> Self::Summary {
        (self.0.start(width), self.1.start(width))
    }

    fn visit(&self, summary: &mut Self::Summary, index: usize, block: &Block) {
        self.0.visit(&mut summary.0, index, block);
        self.1.visit(&mut summary.1, index, block);
    }

    fn merge(&self, summary: &mut Self::Summary, later: Self::Summary) {
        self.0.merge(&mut summary.0, later.0);
        self.1.merge(&mut summary.1, later.1);
    }
}

/// Rows of the problem: the caller's, or some that were copied out of them.
pub trait Scan {
    fn scan<P: Pass>(&self, pass: &P, runtime: Runtime<'_>) -> Result<P::Summary>;
}

/// The multiply-adds that a pass over one block is worth, with `extra` of them a row.
pub fn block_cost(width: usize, extra: usize) -> usize {
    BLOCK_ROWS * (4 * width + 20 + extra)
}

/// Multiply-adds a row of a Gram matrix, or of a product with a triangle.
pub fn triangle_cost(width: usize) -> usize {
    width * width / 2
}

/// The pass that lists one value a row, which the function computes a block at a time.
pub struct EachRow<F>(pub F);

impl<F: Fn(&Block, &mut [f64]) + Sync> Pass for EachRow<F> {
    type Summary = Vec<f64>;

    fn start(&self, _: usize) -> Vec<f64> {
        Vec::new()
    }

    fn visit(&self, values: &mut Vec<f64>, _: usize, block: &Block) {
        let mut strip = Strip::default();
        self.0(block, &mut strip);
        values.extend_from_slice(&strip[..block.len()]);
    }

    fn merge(&self, values: &mut Vec<f64>, later: Vec<f64>) {
        values.extend(later);
    }
}

/// The pass that forms `X'v`, where the function fills in `v` for a block.
pub struct ColumnSums<F>(pub F);

impl<F: Fn(&Block, &mut [f64]) + Sync> Pass for ColumnSums<F> {
    type Summary = Vec<f64>;

    fn start(&self, width: usize) -> Vec<f64> {
        vec![0.0; width]
    }

    fn visit(&self, sums: &mut Vec<f64>, _: usize, block: &Block) {
        let mut factors = Strip::default();
        self.0(block, &mut factors);
        add_transposed_product(block, &factors, sums);
    }

    fn merge(&self, sums: &mut Vec<f64>, later: Vec<f64>) {
        add_scaled(sums, 1.0, &later);
    }
}

/// Fills in the weight of each row: the length of its dual interval.
pub fn weights(block: &Block, out: &mut [f64]) {
    let rows = out.iter_mut().zip(block.field(HIGH).iter().zip(block.field(LOW)));
    vectorised(
        #[inline(always)]
        || rows.for_each(|(out, (high, low))| *out = high - low),
    );
}

/// Adds one block's part of [`Gram`]. `scratch` is made on first use.
pub fn add_transformed_gram(
    block: &Block,
    factors: &[f64],
    triangle: Option<&Triangle>,
    (gram, scratch): (&mut Square, &mut Option<Block>),
) {
    let Some(triangle) = triangle else { return add_gram(block, factors, gram) };
    let scratch = scratch.get_or_insert_with(|| Block::empty(block.width(), 0));
    scratch.reshape(block.len(), block.width());
    transform(block, triangle, scratch);
    add_gram(scratch, factors, gram);
}

/// The pass that forms `Z' diag(v) Z` for `Z = X transform`, where `factors` fills in `v`.
pub struct Gram<'a, F> {
    pub width: usize,
    pub transform: Option<&'a Triangle>,
    pub factors: F,
}

impl<F: Fn(&Block, &mut [f64]) + Sync> Pass for Gram<'_, F> {
    type Summary = (Square, Option<Block>);

    fn cost(&self) -> usize {
        triangle_cost(self.width)
    }

    fn start(&self, width: usize) -> Self::Summary {
        (Square::zeros(width), None)
    }

    fn visit(&self, summary: &mut Self::Summary, _: usize, block: &Block) {
        let mut factors = Strip::default();
        (self.factors)(block, &mut factors);
        add_transformed_gram(block, &factors, self.transform, (&mut summary.0, &mut summary.1));
    }

    fn merge(&self, summary: &mut Self::Summary, later: Self::Summary) {
        summary.0.add_scaled(1.0, &later.0);
    }
}
