//! A few rows of a matrix, stored by column so that every kernel is vectorised along the rows.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

pub use crate::block_rows::BLOCK_ROWS;
use crate::prefetch::Upcoming;

/// Columns are padded to a multiple of this: four of the widest vectors, so no kernel has a tail.
pub const PADDING: usize = 32;

const LINE: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; LINE]);

/// One number for each row of a full block, aligned for vector loads.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Strip([f64; BLOCK_ROWS]);

impl Default for Strip {
    #[inline(always)]
    fn default() -> Self {
        Self([0.0; BLOCK_ROWS])
    }
}

impl Deref for Strip {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for Strip {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}

/// `width` columns of a matrix, and `fields` further numbers a row that the kernels pass over.
///
/// Rows from `len` up to `padded` are zero.
#[derive(Clone)]
pub struct Block {
    lines: Vec<Line>,
    stride: usize,
    len: usize,
    width: usize,
    fields: usize,
    /// Where the rows that follow lie in the caller's arrays, if the block was read from those.
    pub(crate) upcoming: Upcoming,
}

impl Block {
    /// A block of `len` rows of zeros.
    pub fn zeros(len: usize, width: usize, fields: usize) -> Self {
        // The extra line keeps the columns from falling into the same cache sets.
        let stride = len.next_multiple_of(PADDING) + LINE;
        let lines = bytemuck::zeroed_vec(stride / LINE * (width + fields));
        Self { lines, stride, len, width, fields, upcoming: Upcoming::default() }
    }

    /// An empty block with room for [`BLOCK_ROWS`] rows.
    pub fn empty(width: usize, fields: usize) -> Self {
        Self { len: 0, ..Self::zeros(BLOCK_ROWS, width, fields) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The length of the slices that columns and fields come as.
    #[inline(always)]
    pub fn padded(&self) -> usize {
        self.len.next_multiple_of(PADDING)
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f64] {
        self.field(self.fields + column)
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        self.field_mut(self.fields + column)
    }

    #[inline(always)]
    pub fn field(&self, field: usize) -> &[f64] {
        &bytemuck::cast_slice(&self.lines)[field * self.stride..][..self.padded()]
    }

    #[inline(always)]
    pub fn field_mut(&mut self, field: usize) -> &mut [f64] {
        let padded = self.padded();
        &mut bytemuck::cast_slice_mut(&mut self.lines)[field * self.stride..][..padded]
    }

    /// The first `N` fields at once.
    #[inline(always)]
    pub fn fields_mut<const N: usize>(&mut self) -> [&mut [f64]; N] {
        let padded = self.padded();
        let mut rest: &mut [f64] = bytemuck::cast_slice_mut(&mut self.lines);
        let mut fields: [&mut [f64]; N] = std::array::from_fn(|_| Default::default());
        for field in &mut fields {
            let (whole, tail) = rest.split_at_mut(self.stride);
            (*field, rest) = (&mut whole[..padded], tail);
        }
        fields
    }

    /// The columns from `first` on as one slice, and the distance from one column to the next.
    #[inline(always)]
    pub fn columns(&self, first: usize) -> (&[f64], usize) {
        (&bytemuck::cast_slice(&self.lines)[(self.fields + first) * self.stride..], self.stride)
    }

    #[inline(always)]
    pub fn columns_mut(&mut self, first: usize) -> (&mut [f64], usize) {
        let start = (self.fields + first) * self.stride;
        (&mut bytemuck::cast_slice_mut(&mut self.lines)[start..], self.stride)
    }

    /// The `len` rows from `at` of each column. A loop over them checks the bounds only once,
    /// and fetches a share of the upcoming rows.
    #[inline(always)]
    pub fn runs(&self, at: usize, len: usize) -> impl Iterator<Item = &[f64]> {
        let (values, stride) = self.columns(0);
        assert!(at <= stride && len <= stride - at);
        let (rest, done) = (&values[..self.width * stride], at * self.width);
        let upcoming = (!self.upcoming.is_empty()).then_some(&self.upcoming);
        Runs { rest, stride, at, len, upcoming, done }
    }

    /// The entries of one row, without its fields.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let (values, stride) = self.columns(0);
        (0..self.width).map(move |column| values[column * stride + row])
    }

    /// Changes the shape within the room that the block was made with, before it is overwritten.
    pub fn reshape(&mut self, len: usize, width: usize) {
        (self.len, self.width) = (len, width);
        self.upcoming.clear();
        if len < self.padded() {
            for field in 0..self.fields + width {
                self.field_mut(field)[len..].fill(0.0);
            }
        }
    }

    /// Drops every column but the `kept` ones, which are in increasing order.
    pub fn retain_columns(&mut self, kept: &[usize]) {
        let (values, stride) = self.columns_mut(0);
        for (to, &from) in kept.iter().enumerate().filter(|&(to, &from)| to != from) {
            values.copy_within(from * stride..(from + 1) * stride, to * stride);
        }
        self.width = kept.len();
    }

    /// Appends some rows of a block with the same columns and fields. The room left must be zero.
    pub fn extend(&mut self, source: &Block, rows: &[u8]) {
        match rows.len() {
            8.. => self.extend_by::<8>(source, rows),
            3.. => self.extend_by::<3>(source, rows),
            _ => self.extend_by::<1>(source, rows),
        }
    }

    /// Copies `N` rows at a time, whose places then stay in registers for all the columns.
    #[inline(always)]
    fn extend_by<const N: usize>(&mut self, source: &Block, rows: &[u8]) {
        let (start, runs) = (self.len, self.fields + self.width);
        self.len += rows.len();
        let to: &mut [f64] = &mut bytemuck::cast_slice_mut(&mut self.lines)[..runs * self.stride];
        let from: &[f64] = bytemuck::cast_slice(&source.lines);
        for group in 0..rows.len().div_ceil(N) {
            // The last group overlaps the one before it, so that none is partial.
            let first = (group * N).min(rows.len() - N);
            let places: [usize; N] = std::array::from_fn(|k| rows[first + k].into());
            let (mut to, mut from) = (&mut *to, from);
            while let Some((run, later)) = to.split_at_mut_checked(self.stride) {
                let values: &[f64; BLOCK_ROWS] =
                    from.first_chunk().expect("a source has full room");
                run[start + first..][..N].copy_from_slice(&places.map(|place| values[place]));
                (to, from) = (later, &from[source.stride..]);
            }
        }
    }
}

/// See [`Block::runs`]. An adapter from the standard library is not always inlined.
struct Runs<'a> {
    rest: &'a [f64],
    stride: usize,
    at: usize,
    len: usize,
    upcoming: Option<&'a Upcoming>,
    /// The entries that a product has taken before this run.
    done: usize,
}

impl<'a> Iterator for Runs<'a> {
    type Item = &'a [f64];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [f64]> {
        let column;
        (column, self.rest) = self.rest.split_at_checked(self.stride)?;
        if let Some(upcoming) = self.upcoming {
            upcoming.fetch_late(self.done, self.len);
            self.done += self.len;
        }
        Some(&column[self.at..][..self.len])
    }
}
