//! Arrays in memory as a row source.

use ndarray::aview1;
use taufit_linalg::hash::{GOLDEN, coarse_uniform, mix, stratified};
use taufit_linalg::kernels::{all_finite, range};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::simd::{Simd, SimdExt, arch, vectorised, with_simd};
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Runtime, Strip, Table, Values, require};

use super::field::{self, HIGH, ID, RESPONSE};
use super::pass::{Pass, block_cost};
use super::rows::Rows;
use super::source::{RowSource, Stored};
use super::units::View;
use crate::{Argument, Error, Result};

/// Weights looked at to set the rate of a weighted draw: enough for its size to be within 10%.
const WEIGHT_PROBE: usize = 2048;

/// The place of each row in a block.
static OFFSETS: [f64; BLOCK_ROWS] = {
    let (mut offsets, mut row) = ([0.0; BLOCK_ROWS], 0);
    while row < BLOCK_ROWS {
        offsets[row] = row as f64;
        row += 1;
    }
    offsets
};

/// A design, a response and weights, all read in place.
pub struct Dense<'a> {
    x: Table<'a>,
    y: Values<'a>,
    weights: Option<Values<'a>>,
    intercept: bool,
}

impl<'a> Dense<'a> {
    pub fn new(
        x: Table<'a>,
        y: Values<'a>,
        weights: Option<Values<'a>>,
        intercept: bool,
    ) -> Result<Self> {
        let rows = y.shape()[0];
        let matched = x.has_rows(rows) && weights.as_ref().is_none_or(|w| w.shape()[0] == rows);
        require(matched, || "X, y and the weights differ in length".into())?;
        Ok(Self { x, y, weights, intercept })
    }

    /// The listed rows as data of their own, copied into `room`.
    pub fn subset<'b>(&self, ids: &[usize], room: &'b mut Vec<f64>) -> Result<Dense<'b>> {
        require(!ids.is_empty(), || "X and y have no rows".into())?;
        let columns = (0..self.x.width()).map(|column| self.x.column(column));
        let all: Vec<Values<'_>> =
            columns.chain([self.y.clone()]).chain(self.weights.clone()).collect();
        ensure_room((all.len() * ids.len()) as f64)?;
        room.resize(all.len() * ids.len(), 0.0);
        all.iter()
            .zip(room.chunks_mut(ids.len()))
            .for_each(|(values, copy)| values.gather(ids, copy));
        let mut copies: Vec<Values<'b>> =
            room.chunks(ids.len()).map(|copy| aview1(copy).into()).collect();
        let weights = copies.pop_if(|_| self.weights.is_some());
        let y = copies.pop().expect("the response was copied");
        Dense::new(Table::Columns(copies), y, weights, self.intercept)
    }

    /// The model with only these coefficients, in increasing order. Without any, a column of zeros.
    pub fn select(&self, kept: &[usize]) -> Self {
        let first = usize::from(self.intercept);
        let given = kept.iter().filter_map(|column| column.checked_sub(first));
        let mut columns = Vec::from_iter(given.map(|column| self.x.column(column)));
        let intercept = columns.len() < kept.len();
        if kept.is_empty() {
            columns.push(Values::zeros(self.rows()));
        }
        let (y, weights) = (self.y.clone(), self.weights.clone());
        Self { x: Table::Columns(columns), y, weights, intercept }
    }

    /// X, the weights, and whether there is an intercept.
    pub fn design(&self) -> (&Table<'a>, Option<&Values<'a>>, bool) {
        (&self.x, self.weights.as_ref(), self.intercept)
    }

    pub fn response(&self) -> &Values<'a> {
        &self.y
    }

    fn block_rows(&self, index: usize) -> std::ops::Range<usize> {
        index * BLOCK_ROWS..self.rows().min((index + 1) * BLOCK_ROWS)
    }

    /// Fills in what every row has alike.
    fn fill_constants(&self, block: &mut Block) {
        let len = block.len();
        let fill = |values: &mut [f64]| {
            vectorised(
                #[inline(always)]
                move || { values }.fill(1.0),
            )
        };
        if self.intercept {
            fill(&mut block.column_mut(0)[..len]);
        }
        if self.weights.is_none() {
            fill(&mut block.field_mut(HIGH)[..len]);
        }
    }

    /// Reads block number `index`, and returns its checksum.
    fn read(&self, index: usize, block: &mut Block) -> Result<u64> {
        let rows = self.block_rows(index);
        block.reshape(rows.len(), self.width());
        const { assert!(RESPONSE == 0 && HIGH == 1) };
        let fields = [&self.y, self.weights.as_ref().unwrap_or(&self.y)].map(Values::clone);
        let fields = &fields[..1 + usize::from(self.weights.is_some())];
        let sum = self.x.read_checked(fields, rows.clone(), block, usize::from(self.intercept));
        self.fill_constants(block);
        let (first, ids) = (rows.start as f64, &mut block.field_mut(ID)[..rows.len()]);
        vectorised(
            #[inline(always)]
            move || { ids }.iter_mut().zip(&OFFSETS).for_each(|(id, offset)| *id = first + offset),
        );
        let sum = sum.filter(|_| self.has_valid_weights(block));
        let sum = sum.ok_or_else(|| self.first_bad_value(block))?;
        Ok(mix(sum.wrapping_add(GOLDEN.wrapping_mul(index as u64))))
    }

    fn has_valid_weights(&self, block: &Block) -> bool {
        self.weights.is_none() || range(block.field(HIGH)).0 >= 0.0
    }

    fn first_bad_value(&self, block: &Block) -> Error {
        let in_row = |row: usize| {
            let x = block.row(row).skip(usize::from(self.intercept)).enumerate();
            let (argument, value) = x
                .map(|(column, value)| (Argument::Column(column), value))
                .chain([(Argument::Response, block.field(RESPONSE)[row])])
                .chain([(Argument::Weights, block.field(HIGH)[row])])
                .find(|&(of, value)| {
                    !value.is_finite() || (of == Argument::Weights && value < 0.0)
                })?;
            Some(Error::BadValue { argument, row: block.field(ID)[row] as usize, value })
        };
        (0..block.len()).find_map(in_row).expect("the block holds a bad value")
    }

    /// Folds the blocks of all rows, as read.
    pub fn fold<T: Send, R: Send>(
        &self,
        items: &mut [T],
        cost: usize,
        runtime: Runtime<'_>,
        start: impl Fn() -> R + Sync,
        visit: impl Fn(&mut R, usize, &mut Block, &mut T) + Sync,
        merge: impl Fn(&mut R, R) + Sync,
    ) -> Result<(R, u64)> {
        let (summary, sum, _) = runtime.fold(
            items,
            block_cost(self.width(), cost),
            || (start(), 0u64, Block::empty(self.width(), field::COUNT)),
            |(summary, sum, block), index, item| -> Result<()> {
                *sum = sum.wrapping_add(self.read(index, block)?);
                visit(summary, index, block, item);
                Ok(())
            },
            |(summary, sum, _), later| {
                merge(summary, later.0);
                *sum = sum.wrapping_add(later.1);
            },
        )?;
        Ok((summary, sum))
    }

    /// One unit for each block, to fold over.
    pub fn blocks(&self) -> Vec<()> {
        vec![(); self.rows().div_ceil(BLOCK_ROWS)]
    }

    /// Reads all the rows, to name the first bad value if there is one.
    pub fn validate(&self, runtime: Runtime<'_>) -> Result<()> {
        self.checksum(runtime).map(drop)
    }

    /// The same, with the checksum that a scan returns.
    pub fn checksum(&self, runtime: Runtime<'_>) -> Result<u64> {
        Ok(self.fold(&mut self.blocks(), 0, runtime, || (), |(), _, _, ()| (), |(), ()| ())?.1)
    }

    /// [`RowSource::scan`] of blocks that `prepare` has seen first.
    #[inline]
    pub fn scan_with<P: Pass>(
        &self,
        view: View<'_>,
        pass: &P,
        prepare: impl Fn(&mut Block) + Sync,
        runtime: Runtime<'_>,
    ) -> Result<(P::Summary, u64)> {
        self.fold(
            &mut self.blocks(),
            pass.cost(),
            runtime,
            || pass.start(view.width()),
            |summary, index, block, ()| {
                prepare(block);
                view.apply(block);
                pass.visit(summary, index, block);
            },
            |summary, later| pass.merge(summary, later),
        )
    }

    /// The weight `t` such that drawing each row with chance `min(1, w / t)` gives `size` rows.
    fn certain_weight(&self, weights: &Values<'_>, size: usize) -> f64 {
        let rate = size as f64 / self.rows() as f64;
        if rate >= 1.0 {
            return 0.0;
        }
        let count = WEIGHT_PROBE.min(self.rows());
        let ids: Vec<_> = (0..count).map(|k| stratified(k, count, self.rows(), 0)).collect();
        let mut probe = vec![0.0; count];
        weights.gather(&ids, &mut probe);
        probe.retain(|&weight| weight > 0.0 && weight.is_finite());
        let wanted = rate * count as f64;
        if probe.len() as f64 <= wanted {
            return 0.0;
        }
        let mut certain = f64::MAX;
        loop {
            let next: f64 = probe.iter().map(|weight| weight.min(certain) / wanted).sum();
            if next >= 0.9 * certain {
                return certain;
            }
            certain = next;
        }
    }

    fn weighted_ids(
        &self,
        weights: &Values<'_>,
        certain: f64,
        seed: u64,
        runtime: Runtime<'_>,
    ) -> Result<Vec<usize>> {
        let visit = |ids: &mut Vec<usize>, index, (): &mut ()| {
            let (rows, mut strip) = (self.block_rows(index), Strip::default());
            weights.read(rows.clone(), &mut strip);
            let key = mix(seed).wrapping_add(rows.start as u64);
            let drawn = lottery(&strip, certain, key);
            ids.extend(
                drawn.rows(&mut [0; BLOCK_ROWS]).iter().map(|&row| rows.start + usize::from(row)),
            );
            Ok(())
        };
        runtime.fold(&mut self.blocks(), block_cost(0, 0), Vec::new, visit, Vec::extend)
    }
}

/// Draws each row with chance `min(1, weight / certain)`.
#[with_simd(lottery = arch())]
#[inline(always)]
fn lottery_with<S: Simd>(simd: S, weights: &Strip, certain: f64, key: u64) -> Mask {
    let (mut tickets, mut drawn) = (Strip::default(), Mask::default());
    for (row, ticket) in tickets.iter_mut().enumerate() {
        *ticket = certain * coarse_uniform(key.wrapping_add(row as u64));
    }
    for at in simd.steps(BLOCK_ROWS) {
        drawn.insert(at, simd.load(weights, at).above(simd.load(&tickets, at)).bits());
    }
    drawn
}

impl Stored for Dense<'_> {
    fn has_intercept(&self) -> bool {
        self.intercept
    }

    fn read(&self, index: usize, block: &mut Block) -> Result<u64> {
        Dense::read(self, index, block)
    }

    fn responses(&self, ids: &[usize], out: &mut [f64]) {
        self.y.gather(ids, out);
    }
}

impl RowSource for Dense<'_> {
    fn stored(&self) -> Option<&dyn Stored> {
        Some(self)
    }

    fn rows(&self) -> usize {
        self.y.shape()[0]
    }

    fn width(&self) -> usize {
        self.x.width() + usize::from(self.intercept)
    }

    fn draw(&self, size: usize, seed: u64, runtime: Runtime<'_>) -> Result<Rows> {
        let (rows, size) = (self.rows(), size.min(self.rows()));
        // Drawing in proportion to weight leaves the drawn rows with equal weights.
        let (ids, least_weight) = match &self.weights {
            None if size == rows => ((0..rows).collect(), 0.0),
            None => (
                (0..size).map(|k| stratified(k, size, rows, seed)).collect(),
                rows as f64 / size as f64,
            ),
            Some(weights) => {
                let certain = self.certain_weight(weights, size);
                (self.weighted_ids(weights, certain, seed, runtime)?, certain)
            }
        };
        if ids.is_empty() {
            self.validate(runtime)?;
        }
        let mut sample = self.gather(&ids, runtime)?;
        for block in &mut sample.blocks {
            let len = block.len();
            block.field_mut(HIGH)[..len].iter_mut().for_each(|w| *w = w.max(least_weight));
        }
        Ok(sample)
    }

    fn gather(&self, ids: &[usize], runtime: Runtime<'_>) -> Result<Rows> {
        let visit = |blocks: &mut Vec<Block>, _, ids: &mut &[usize]| {
            let mut block = Block::empty(self.width(), field::COUNT);
            block.reshape(ids.len(), self.width());
            self.x.gather(ids, &mut block, usize::from(self.intercept));
            self.y.gather(ids, block.field_mut(RESPONSE));
            if let Some(weights) = &self.weights {
                weights.gather(ids, block.field_mut(HIGH));
            }
            self.fill_constants(&mut block);
            for (to, &id) in block.field_mut(ID).iter_mut().zip(*ids) {
                *to = id as i64 as f64;
            }
            let finite = all_finite(block.columns(0).0)
                && [RESPONSE, HIGH].iter().all(|&field| all_finite(block.field(field)));
            if !finite || !self.has_valid_weights(&block) {
                return Err(self.first_bad_value(&block));
            }
            blocks.push(block);
            Ok(())
        };
        // A scattered read costs about as much as this many multiply-adds.
        let cost = block_cost(self.width(), 20 * self.width());
        let runs = &mut ids.chunks(BLOCK_ROWS).collect::<Vec<_>>();
        let blocks = runtime.fold(runs, cost, Vec::new, visit, Vec::extend);
        if let Err(Error::BadValue { .. }) = blocks {
            self.validate(runtime)?;
        }
        Ok(Rows { blocks: blocks?, width: self.width() })
    }

    fn scan<P: Pass>(
        &self,
        view: View<'_>,
        pass: &P,
        runtime: Runtime<'_>,
    ) -> Result<(P::Summary, u64)> {
        self.scan_with(view, pass, |_| (), runtime)
    }
}
