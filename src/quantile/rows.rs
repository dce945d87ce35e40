//! Rows held in memory, and the passes that can be made over any rows.

use taufit_linalg::hash::stratified;
use taufit_linalg::kernels::{add_gram, add_transposed_product, transform};
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip, Triangle};

use crate::Result;
use crate::problem::field::{self, HIGH, LOW, REACH};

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
}

/// Rows of the problem: the caller's, or some that were copied out of them.
pub(crate) trait Scan {
    fn scan<P: Pass>(&self, pass: &P, runtime: Runtime<'_>) -> Result<P::Summary>;
}

/// The multiply-adds that a pass over one block is worth, with `extra` of them a row.
pub(crate) fn block_cost(width: usize, extra: usize) -> usize {
    BLOCK_ROWS * (4 * width + 20 + extra)
}

/// Multiply-adds a row of a Gram matrix, or of a product with a triangle.
pub(crate) fn triangle_cost(width: usize) -> usize {
    width * width / 2
}

/// Rows in blocks, all full but the last.
#[derive(Clone)]
pub struct Rows {
    pub blocks: Vec<Block>,
    pub width: usize,
}

impl Rows {
    pub fn new(width: usize) -> Self {
        Self { blocks: Vec::new(), width }
    }

    pub fn len(&self) -> usize {
        self.blocks.last().map_or(0, |last| (self.blocks.len() - 1) * BLOCK_ROWS + last.len())
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Appends the listed rows of `source`, with `reach` in place of that field if it is given.
    pub fn extend(&mut self, source: &Block, mut rows: &[u8], reach: Option<&[f64]>) {
        while !rows.is_empty() {
            if self.len().is_multiple_of(BLOCK_ROWS) {
                self.blocks.push(Block::empty(self.width, field::COUNT));
            }
            let block = self.blocks.last_mut().expect("a block has room");
            let start = block.len();
            let (now, later) = rows.split_at(rows.len().min(BLOCK_ROWS - start));
            block.extend(source, now);
            if let Some(reach) = reach {
                for (to, &row) in block.field_mut(REACH)[start..].iter_mut().zip(now) {
                    *to = reach[usize::from(row)];
                }
            }
            rows = later;
        }
    }

    /// Takes in other rows. Only those of a partial block are copied, so their order changes.
    pub fn append(&mut self, other: Rows) {
        if other.is_empty() {
            return;
        }
        let partial = self.blocks.pop_if(|last| last.len() < BLOCK_ROWS);
        self.blocks.extend(other.blocks);
        if let Some(partial) = partial {
            let all: [u8; BLOCK_ROWS] = std::array::from_fn(|row| row as u8);
            self.extend(&partial, &all[..partial.len()], None);
        }
    }

    /// Copies the rows at these positions.
    pub(crate) fn pick(&self, positions: impl IntoIterator<Item = usize>) -> Rows {
        let mut picked = Rows::new(self.width);
        let (mut current, mut rows) = (0, Vec::with_capacity(BLOCK_ROWS));
        for position in positions {
            if position / BLOCK_ROWS != current {
                picked.extend(&self.blocks[current], &rows, None);
                rows.clear();
                current = position / BLOCK_ROWS;
            }
            rows.push((position % BLOCK_ROWS) as u8);
        }
        if let Some(block) = self.blocks.get(current) {
            picked.extend(block, &rows, None);
        }
        picked
    }

    /// The positions of up to `count` rows that are spread over all of them.
    pub(crate) fn spread(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let (len, count) = (self.len(), count.min(self.len()));
        (0..count).map(move |stratum| stratified(stratum, count, len, 0))
    }

    /// [`EachRow`] on the calling thread, for a few rows.
    pub(crate) fn values(&self, fill: impl Fn(&Block, &mut [f64]) + Sync) -> Vec<f64> {
        self.scan(&EachRow(fill), Runtime::SERIAL).expect("nothing stops a serial pass")
    }

    /// The total length of the dual intervals.
    pub(crate) fn weight(&self) -> f64 {
        let total = |values: &[f64]| taufit_linalg::kernels::sum(values);
        self.blocks.iter().map(|block| total(block.field(HIGH)) - total(block.field(LOW))).sum()
    }

    /// The rows in the coordinates `z = transform' x`, in blocks with `fields` empty fields.
    pub(crate) fn transformed(&self, triangle: &Triangle, fields: usize, runtime: Runtime<'_>) -> Result<Vec<Block>> {
        let visit = |blocks: &mut Vec<Block>, _, block: &mut &Block| {
            let mut out = Block::zeros(block.len(), self.width, fields);
            transform(block, triangle, &mut out);
            blocks.push(out);
            Ok(())
        };
        let cost = block_cost(self.width, triangle_cost(self.width));
        let blocks = &mut self.blocks.iter().collect::<Vec<_>>();
        runtime.fold(blocks, cost, Vec::new, visit, Vec::extend)
    }
}

impl Scan for Rows {
    fn scan<P: Pass>(&self, pass: &P, runtime: Runtime<'_>) -> Result<P::Summary> {
        runtime.fold(
            &mut vec![(); self.blocks.len()],
            block_cost(self.width, pass.cost()),
            || pass.start(self.width),
            |summary, index, ()| {
                pass.visit(summary, index, &self.blocks[index]);
                Ok(())
            },
            |summary, later| pass.merge(summary, later),
        )
    }
}

/// The pass that lists one value a row, which the function computes a block at a time.
pub(crate) struct EachRow<F>(pub F);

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
pub(crate) struct ColumnSums<F>(pub F);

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
pub(crate) fn weights(block: &Block, out: &mut [f64]) {
    let rows = out.iter_mut().zip(block.field(HIGH).iter().zip(block.field(LOW)));
    vectorised(#[inline(always)] || rows.for_each(|(out, (high, low))| *out = high - low));
}

/// The pass that forms `Z' diag(v) Z` for `Z = X transform`, where `factors` fills in `v`.
pub(crate) struct Gram<'a, F> {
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

    fn visit(&self, (gram, scratch): &mut Self::Summary, _: usize, block: &Block) {
        let mut factors = Strip::default();
        (self.factors)(block, &mut factors);
        let Some(triangle) = self.transform else { return add_gram(block, &factors, gram) };
        let scratch = scratch.get_or_insert_with(|| Block::empty(self.width, 0));
        scratch.reshape(block.len(), self.width);
        transform(block, triangle, scratch);
        add_gram(scratch, &factors, gram);
    }

    fn merge(&self, summary: &mut Self::Summary, later: Self::Summary) {
        summary.0.add_scaled(1.0, &later.0);
    }
}

/// The pass that copies out every row of positive weight.
pub(crate) struct Collect;

impl Pass for Collect {
    type Summary = Rows;

    fn start(&self, width: usize) -> Rows {
        Rows::new(width)
    }

    fn visit(&self, rows: &mut Rows, _: usize, block: &Block) {
        rows.extend(block, crate::residuals::weighty(block).rows(&mut [0; BLOCK_ROWS]), None);
    }

    fn merge(&self, rows: &mut Rows, later: Rows) {
        rows.append(later);
    }
}
