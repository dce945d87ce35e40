//! The matrix `[groups | sparse columns | dense columns]`, and its products with vectors.
//!
//! The rows are sorted by group, and those in no group come last. Coefficients are in the order of
//! the columns. The sparse and dense columns together are the *reduced* ones, numbered from 0.

use std::ops::Range;

use taufit_linalg::kernels::{absolute_product, add_transposed_product, product, range};
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, mapped_dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};

use crate::Result;

/// The entries of a vector that are not zero, each with its index.
pub(super) type Entries = Vec<(usize, f64)>;

/// Adds up the entries at each index, and puts them in order.
pub(super) fn summed(mut entries: Entries) -> Entries {
    entries.sort_by_key(|&(index, _)| index);
    entries.dedup_by(|later, first| {
        let same = later.0 == first.0;
        first.1 += if same { later.1 } else { 0.0 };
        same
    });
    entries.retain(|&(_, value)| value != 0.0);
    entries
}

/// The size of the largest entry.
pub(super) fn largest(entries: &[(usize, f64)]) -> f64 {
    entries.iter().fold(0.0, |largest, (_, value)| value.abs().max(largest))
}

/// Sparse vectors, one after another.
#[derive(Clone)]
pub(super) struct Lists {
    starts: Vec<usize>,
    pub indices: Vec<u32>,
    pub values: Vec<f64>,
}

impl Lists {
    pub fn with_capacity(lists: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(lists + 1);
        starts.push(0);
        Self { starts, indices: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Adds an entry to the list that [`Lists::close`] will end.
    #[inline]
    pub fn push(&mut self, index: usize, value: f64) {
        self.indices.push(index as u32);
        self.values.push(value);
    }

    #[inline]
    pub fn close(&mut self) {
        self.starts.push(self.indices.len());
    }

    /// Where the entries of these lists are.
    #[inline(always)]
    pub fn span(&self, lists: Range<usize>) -> Range<usize> {
        self.starts[lists.start]..self.starts[lists.end]
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let run = self.span(list..list + 1);
        let entries = self.indices[run.clone()].iter().zip(&self.values[run]);
        entries.map(|(&index, &value)| (index as usize, value))
    }

    /// A list for each of `width` indices, of the lists that have it.
    pub fn transposed(&self, width: usize) -> Self {
        let mut starts = vec![0; width + 1];
        self.indices.iter().for_each(|&index| starts[index as usize + 1] += 1);
        (0..width).for_each(|index| starts[index + 1] += starts[index]);
        let (mut indices, mut values) = (vec![0; starts[width]], vec![0.0; starts[width]]);
        let mut next = starts.clone();
        for list in 0..self.len() {
            for (index, value) in self.get(list) {
                (indices[next[index]], values[next[index]]) = (list as u32, value);
                next[index] += 1;
            }
        }
        Self { starts, indices, values }
    }

    #[inline(always)]
    pub fn dot(&self, list: usize, vector: &[f64]) -> f64 {
        self.get(list).map(|(index, value)| value * vector[index]).sum()
    }

    #[inline(always)]
    pub fn add_to(&self, list: usize, factor: f64, vector: &mut [f64]) {
        self.get(list).for_each(|(index, value)| vector[index] += factor * value);
    }
}

#[derive(Clone)]
pub(super) struct Design {
    /// Where each group's rows start, and where the last one's end. No group is empty.
    pub starts: Vec<usize>,
    /// The group of each row that has one.
    pub group: Vec<u32>,
    /// A list for each row, in the order of the columns.
    pub sparse: Lists,
    pub sparse_width: usize,
    pub blocks: Vec<Block>,
}

impl Design {
    pub fn rows(&self) -> usize {
        self.sparse.len()
    }

    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn dense_width(&self) -> usize {
        self.blocks[0].width()
    }

    pub fn reduced_width(&self) -> usize {
        self.sparse_width + self.dense_width()
    }

    pub fn width(&self) -> usize {
        self.groups() + self.reduced_width()
    }

    #[inline(always)]
    pub fn members(&self, group: usize) -> Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }

    #[inline(always)]
    pub fn group_of(&self, row: usize) -> Option<usize> {
        self.group.get(row).map(|&group| group as usize)
    }

    /// The multiply-adds of a product with one block.
    pub fn block_cost(&self) -> usize {
        BLOCK_ROWS * (8 + self.dense_width() + 4 * self.sparse.indices.len() / self.rows())
    }

    pub fn product_cost(&self) -> usize {
        self.block_cost() * self.blocks.len()
    }

    /// A row's entries in the reduced columns.
    #[inline(always)]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let dense = self.blocks[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
        self.sparse.get(row).chain((self.sparse_width..).zip(dense))
    }

    /// A row's entries in all the columns.
    #[inline(always)]
    pub fn all_entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let reduced = self.entries(row).map(|(column, value)| (self.groups() + column, value));
        self.group_of(row).map(|group| (group, 1.0)).into_iter().chain(reduced)
    }

    /// `x'coef` for the rows of a block, or `|x|'coef`. `out` has room for the padded block.
    pub fn block_product<const ABSOLUTE: bool>(&self, index: usize, coef: &[f64], out: &mut [f64]) {
        let (block, first) = (&self.blocks[index], index * BLOCK_ROWS);
        let (effects, reduced) = coef.split_at(self.groups());
        let dense = &reduced[self.sparse_width..];
        if ABSOLUTE {
            absolute_product(block, dense, out)
        } else {
            product(block, dense, out)
        }
        let out = &mut out[..block.len()];
        let groups = out.iter_mut().zip(self.group.get(first..).unwrap_or(&[]));
        groups.for_each(|(out, &group)| *out += effects[group as usize]);
        if self.sparse_width > 0 {
            for (row, out) in (first..).zip(out) {
                for (column, value) in self.sparse.get(row) {
                    *out += reduced[column] * if ABSOLUTE { value.abs() } else { value };
                }
            }
        }
    }

    fn products<const ABSOLUTE: bool>(
        &self,
        coef: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let mut out = vec![0.0; self.blocks.len() * BLOCK_ROWS];
        runtime.for_each(
            out.as_chunks_mut::<BLOCK_ROWS>().0,
            self.block_cost(),
            |index, out| self.block_product::<ABSOLUTE>(index, coef, out),
        )?;
        out.truncate(self.rows());
        Ok(out)
    }

    /// `X coef`.
    pub fn times(&self, coef: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
        self.products::<false>(coef, runtime)
    }

    /// `|X| |coef|`, which the rounding of `X coef` is relative to.
    pub fn sizes(&self, coef: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
        self.products::<true>(&Vec::from_iter(coef.iter().map(|value| value.abs())), runtime)
    }

    /// [`Design::transposed_times`] without the dense columns.
    pub fn sparse_transposed_times<const ABSOLUTE: bool>(&self, factors: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.groups() + self.sparse_width];
        let (effects, sparse) = sums.split_at_mut(self.groups());
        for (group, sum) in effects.iter_mut().enumerate() {
            *sum = factors[self.members(group)].iter().sum();
        }
        if !sparse.is_empty() {
            for (row, factor) in factors.iter().enumerate() {
                for (column, value) in self.sparse.get(row) {
                    sparse[column] += factor * if ABSOLUTE { value.abs() } else { value };
                }
            }
        }
        sums
    }

    /// `X' factors`, or `|X|' factors`.
    pub fn transposed_times<const ABSOLUTE: bool>(&self, factors: &[f64]) -> Vec<f64> {
        let mut sums = self.sparse_transposed_times::<ABSOLUTE>(factors);
        sums.resize(self.width(), 0.0);
        let dense = &mut sums[self.groups() + self.sparse_width..];
        let mut own = dense.to_vec();
        for (block, factors) in self.blocks.iter().zip(factors.chunks(BLOCK_ROWS)) {
            let mut padded = Strip::default();
            padded[..factors.len()].copy_from_slice(factors);
            if ABSOLUTE {
                for (column, sum) in own.iter_mut().enumerate() {
                    *sum = vectorised(
                        #[inline(always)]
                        || mapped_dot(&block.column(column)[..factors.len()], factors, f64::abs),
                    );
                }
            } else {
                own.fill(0.0);
                add_transposed_product(block, &padded, &mut own);
            }
            add_scaled(dense, 1.0, &own);
        }
        sums
    }

    /// These rows, which are in increasing order and leave no group empty.
    pub fn select(&self, rows: &[usize], runtime: Runtime<'_>) -> Result<Self> {
        let entries = self.sparse.indices.len() / self.rows() * rows.len();
        let mut sparse = Lists::with_capacity(rows.len(), entries);
        for &row in rows {
            self.sparse.get(row).for_each(|(column, value)| sparse.push(column, value));
            sparse.close();
        }
        let group = Vec::from_iter(rows.iter().map_while(|&row| self.group.get(row).copied()));
        let mut starts = vec![0; self.starts.len()];
        group.iter().enumerate().for_each(|(at, &group)| starts[group as usize + 1] = at + 1);
        let blocks = select_rows(&self.blocks, 0, rows, runtime)?;
        Ok(Self { starts, group, sparse, sparse_width: self.sparse_width, blocks })
    }

    /// Drops every reduced column but the `kept` ones, which are in increasing order.
    pub fn retain_columns(&mut self, kept: &[usize]) {
        let (sparse, dense) = kept.split_at(kept.partition_point(|&j| j < self.sparse_width));
        let dense = Vec::from_iter(dense.iter().map(|column| column - self.sparse_width));
        self.blocks.iter_mut().for_each(|block| block.retain_columns(&dense));
        if sparse.len() == self.sparse_width {
            return;
        }
        let mut places = vec![None; self.sparse_width];
        sparse.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        let Lists { starts, indices, values } = &mut self.sparse;
        let (mut read, mut written) = (0, 0);
        for end in &mut starts[1..] {
            for at in read..*end {
                if let Some(place) = places[indices[at] as usize] {
                    (indices[written], values[written]) = (place as u32, values[at]);
                    written += 1;
                }
            }
            read = std::mem::replace(end, written);
        }
        indices.truncate(written);
        values.truncate(written);
        self.sparse_width = sparse.len();
    }

    /// The largest size of an entry in each reduced column.
    pub fn largest(&self) -> Vec<f64> {
        let mut largest = vec![0.0f64; self.reduced_width()];
        for (value, &column) in self.sparse.values.iter().zip(&self.sparse.indices) {
            largest[column as usize] = largest[column as usize].max(value.abs());
        }
        for block in &self.blocks {
            for (column, largest) in largest[self.sparse_width..].iter_mut().enumerate() {
                let (low, high) = range(&block.column(column)[..block.len()]);
                *largest = largest.max(high).max(-low);
            }
        }
        largest
    }

    /// Brings each reduced column's largest entry below 2, exactly, and returns the factors.
    pub fn scale_by_largest(&mut self) -> Vec<f64> {
        let scale = |size: f64| 2f64.powi(-size.max(1.0).log2().min(1000.0) as i32);
        let factors = Vec::from_iter(self.largest().into_iter().map(scale));
        let entries = self.sparse.values.iter_mut().zip(&self.sparse.indices);
        entries.for_each(|(value, &column)| *value *= factors[column as usize]);
        for block in &mut self.blocks {
            for (column, factor) in factors[self.sparse_width..].iter().enumerate() {
                block.column_mut(column).iter_mut().for_each(|value| *value *= factor);
            }
        }
        factors
    }
}

/// Copies these rows of `blocks`, with this many fields.
pub(super) fn select_rows(
    blocks: &[Block],
    fields: usize,
    rows: &[usize],
    runtime: Runtime<'_>,
) -> Result<Vec<Block>> {
    let width = blocks[0].width();
    let mut selected = vec![Block::zeros(0, 0, 0); rows.len().div_ceil(BLOCK_ROWS)];
    runtime.for_each(&mut selected, 8 * BLOCK_ROWS * (width + fields), |index, block| {
        let rows = &rows[index * BLOCK_ROWS..rows.len().min((index + 1) * BLOCK_ROWS)];
        *block = Block::zeros(rows.len(), width, fields);
        let mut first = 0;
        for run in rows.chunk_by(|a, b| a / BLOCK_ROWS == b / BLOCK_ROWS) {
            let from = &blocks[run[0] / BLOCK_ROWS];
            let copy = |to: &mut [f64], from: &[f64]| {
                to[first..].iter_mut().zip(run).for_each(|(to, row)| *to = from[row % BLOCK_ROWS])
            };
            (0..width).for_each(|column| copy(block.column_mut(column), from.column(column)));
            (0..fields).for_each(|field| copy(block.field_mut(field), from.field(field)));
            first += run.len();
        }
    })?;
    Ok(selected)
}
