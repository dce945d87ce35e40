//! Rows of the problem held in memory: samples, bands and working sets.

use serde::{Deserialize, Serialize};
use taufit_linalg::hash::stratified;
use taufit_linalg::kernels::{sum, transform};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Total, Triangle};

use super::field::{self, HIGH, ID, LOW, REACH};
use super::pass::{EachRow, Pass, Scan, block_cost, triangle_cost};
use super::residuals::{residuals, weighty};
use super::wire::{Portable, Wire};
use crate::Result;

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

    #[inline]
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
    pub fn pick(&self, positions: impl IntoIterator<Item = usize>) -> Rows {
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

    /// As [`Rows::pick`] for a few scattered rows, in blocks with no room to spare. They can be
    /// computed on, but not added to or picked from.
    pub(crate) fn pick_tight(&self, positions: &[usize]) -> Rows {
        let block = |positions: &[usize]| {
            let mut block = Block::zeros(positions.len(), self.width, field::COUNT);
            block.reshape(0, self.width);
            for position in positions {
                block.extend(&self.blocks[position / BLOCK_ROWS], &[(position % BLOCK_ROWS) as u8]);
            }
            block
        };
        Rows { blocks: positions.chunks(BLOCK_ROWS).map(block).collect(), width: self.width }
    }

    /// The positions of up to `count` rows that are spread over all of them.
    pub fn spread(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let (len, count) = (self.len(), count.min(self.len()));
        (0..count).map(move |stratum| stratified(stratum, count, len, 0))
    }

    /// [`EachRow`] on the calling thread, for a few rows.
    pub fn values(&self, fill: impl Fn(&Block, &mut [f64]) + Sync) -> Vec<f64> {
        self.scan(&EachRow(fill), Runtime::SERIAL).expect("nothing stops a serial pass")
    }

    /// One field of every row.
    pub fn field(&self, field: usize) -> Vec<f64> {
        self.blocks
            .iter()
            .map(|block| &block.field(field)[..block.len()])
            .collect::<Vec<_>>()
            .concat()
    }

    #[inline]
    pub fn set(&mut self, row: usize, field: usize, value: f64) {
        self.blocks[row / BLOCK_ROWS].field_mut(field)[row % BLOCK_ROWS] = value;
    }

    /// Drops every column but the `kept` ones, which are in increasing order.
    pub fn retain_columns(&mut self, kept: &[usize]) {
        self.blocks.iter_mut().for_each(|block| block.retain_columns(kept));
        self.width = kept.len();
    }

    /// The loss at `coef` of the rows whose number is below `end`.
    pub fn loss(&self, coef: &[f64], end: usize) -> f64 {
        let mut total = Total::default();
        for block in &self.blocks {
            let residuals = residuals(block, coef);
            for row in (0..block.len()).filter(|&row| block.field(ID)[row] < end as f64) {
                total.add(
                    residuals[row]
                        * block.field(if residuals[row] > 0.0 { HIGH } else { LOW })[row],
                );
            }
        }
        total.value()
    }

    /// Sets the dual intervals to those of the level `tau`, given half of each row's weight.
    pub fn set_intervals(&mut self, halves: &[f64], tau: f64) {
        for (block, halves) in self.blocks.iter_mut().zip(halves.chunks(BLOCK_ROWS)) {
            let [_, highs, lows] = block.fields_mut();
            for ((high, low), half) in highs.iter_mut().zip(lows).zip(halves) {
                (*high, *low) = (half * (2.0 * tau), half * (2.0 * (tau - 1.0)));
            }
        }
    }

    /// The total length of the dual intervals.
    pub fn weight(&self) -> f64 {
        self.blocks.iter().map(|block| sum(block.field(HIGH)) - sum(block.field(LOW))).sum()
    }

    /// The rows in the coordinates `z = transform' x`, in blocks with `fields` empty fields.
    pub fn transformed(
        &self,
        triangle: &Triangle,
        fields: usize,
        runtime: Runtime<'_>,
    ) -> Result<Vec<Block>> {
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

/// The pass that copies out every row of positive weight.
#[derive(Serialize, Deserialize)]
pub struct Collect;

impl Portable for Collect {
    const NAME: &str = "collect";
}

impl Pass for Collect {
    type Summary = Rows;

    fn start(&self, width: usize) -> Rows {
        Rows::new(width)
    }

    fn visit(&self, rows: &mut Rows, _: usize, block: &Block) {
        rows.extend(block, weighty(block).rows(&mut [0; BLOCK_ROWS]), None);
    }

    fn merge(&self, rows: &mut Rows, later: Rows) {
        rows.append(later);
    }

    fn wire(&self) -> Option<Wire<Rows>> {
        Wire::of(self)
    }
}
