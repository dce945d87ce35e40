//! The caller's matrix or frame, read into blocks.

use std::ops::Range;

use ndarray::{ArrayView2, Axis, Ix2};

use crate::checksum::{Checksum, Tally};
use crate::number::Number;
use crate::prefetch::{Upcoming, prefetch};
use crate::simd::vectorised;
use crate::transpose::transpose;
use crate::values::{announce, gather_column, with_view};
use crate::{BLOCK_ROWS, Block, Values};

/// A matrix that is one array, or a list of columns as in a data frame.
#[derive(Clone)]
pub enum Table<'a> {
    Matrix(Values<'a, Ix2>),
    Columns(Vec<Values<'a>>),
}

impl<'a, T> From<ArrayView2<'a, T>> for Table<'a>
where
    Values<'a, Ix2>: From<ArrayView2<'a, T>>,
{
    fn from(view: ArrayView2<'a, T>) -> Self {
        Self::Matrix(view.into())
    }
}

impl<'a> Table<'a> {
    /// See [`Values::reborrow`].
    pub fn reborrow(&self) -> Table<'_> {
        match self {
            Self::Matrix(matrix) => Table::Matrix(matrix.reborrow()),
            Self::Columns(columns) => {
                Table::Columns(columns.iter().map(Values::reborrow).collect())
            }
        }
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> Values<'a> {
        match self {
            Self::Matrix(matrix) => {
                with_view!(matrix, view => (*view).index_axis_move(Axis(1), column).into())
            }
            Self::Columns(columns) => columns[column].clone(),
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.shape()[1],
            Self::Columns(columns) => columns.len(),
        }
    }

    /// The matrix, if it is quicker to read by row.
    pub fn row_major(&self) -> Option<&Values<'a, Ix2>> {
        match self {
            Self::Matrix(matrix) if with_view!(matrix, view => is_row_major(view)) => Some(matrix),
            _ => None,
        }
    }

    /// Whether every column has this many rows.
    pub fn has_rows(&self, rows: usize) -> bool {
        match self {
            Self::Matrix(matrix) => matrix.shape()[0] == rows,
            Self::Columns(columns) => columns.iter().all(|column| column.shape()[0] == rows),
        }
    }

    /// Copies a run of rows into the columns of `block` from `first` on.
    pub fn read(&self, rows: Range<usize>, block: &mut Block, first: usize) {
        self.read_tallied(&[], rows, block, first, &mut ());
    }

    /// The same, with `fields` into the block's first fields. Returns the checksum of all of them,
    /// or `None` if a value is not finite.
    pub fn read_checked(
        &self,
        fields: &[Values<'_>],
        rows: Range<usize>,
        block: &mut Block,
        first: usize,
    ) -> Option<u64> {
        let mut checksum = Checksum::default();
        self.read_tallied(fields, rows, block, first, &mut checksum);
        checksum.finish()
    }

    fn read_tallied(
        &self,
        fields: &[Values<'_>],
        rows: Range<usize>,
        block: &mut Block,
        first: usize,
        tally: &mut impl Tally,
    ) {
        let mut upcoming = std::mem::take(&mut block.upcoming);
        self.announce(rows.clone(), &mut upcoming);
        fields.iter().for_each(|field| field.announce(rows.clone(), &mut upcoming));
        let transposed = match self {
            Self::Matrix(matrix) => {
                with_view!(matrix, view => read_by_row(view, rows.clone(), block, first))
            }
            Self::Columns(_) => false,
        };
        vectorised(
            #[inline(always)]
            || {
                for j in 0..self.width() + fields.len() {
                    upcoming.fetch_early(j);
                    if let Some(field) = j.checked_sub(self.width()) {
                        fields[field].copy(rows.clone(), block.field_mut(field), tally);
                    } else if transposed {
                        tally.add(&block.column(first + j)[..rows.len()]);
                    } else {
                        self.column(j).copy(rows.clone(), block.column_mut(first + j), tally);
                    }
                }
            },
        );
        block.upcoming = upcoming;
    }

    /// Notes where the run of rows that follows lies.
    fn announce(&self, rows: Range<usize>, upcoming: &mut Upcoming) {
        let width = self.width();
        match self.row_major() {
            Some(matrix) => {
                let run = rows.start * width..rows.end * width;
                with_view!(matrix, view => announce(view.as_slice(), run, upcoming))
            }
            None => (0..width).for_each(|j| self.column(j).announce(rows.clone(), upcoming)),
        }
    }

    /// Copies the listed rows into the columns of `block` from `first` on.
    pub fn gather(&self, rows: &[usize], block: &mut Block, first: usize) {
        match self {
            Self::Matrix(matrix) => {
                with_view!(matrix, view => gather_matrix(view, rows, block, first))
            }
            Self::Columns(columns) => {
                for (j, column) in columns.iter().enumerate() {
                    column.gather(rows, block.column_mut(first + j));
                }
            }
        }
    }
}

/// Whether the entries of a row lie next to each other, in rows worth treating as a unit.
fn is_row_major<T>(matrix: &ArrayView2<'_, T>) -> bool {
    matrix.ncols() >= 4 && matrix.strides()[1] == 1
}

fn row<'a, T>(matrix: &ArrayView2<'a, T>, row: usize) -> &'a [T] {
    (*matrix).index_axis_move(Axis(0), row).to_slice().expect("the matrix is row-major")
}

/// Copies a run of rows if the matrix is quicker to read by row, and returns whether it is.
fn read_by_row<T: Number>(
    matrix: &ArrayView2<'_, T>,
    rows: Range<usize>,
    block: &mut Block,
    first: usize,
) -> bool {
    match (matrix.as_slice(), matrix.ncols()) {
        (Some(values), 2) => read_short_rows::<T, 2>(&values.as_chunks().0[rows], block, first),
        (Some(values), 3) => read_short_rows::<T, 3>(&values.as_chunks().0[rows], block, first),
        _ if is_row_major(matrix) => read_rows(matrix, rows, block, first),
        _ => return false,
    }
    true
}

/// Rows too short for a tile of [`transpose`]. The compiler shuffles them, as it knows their length.
fn read_short_rows<T: Number, const N: usize>(rows: &[[T; N]], block: &mut Block, first: usize) {
    let (values, stride) = block.columns_mut(first);
    let mut columns = values.chunks_mut(stride);
    let columns: [&mut [f64]; N] =
        std::array::from_fn(|_| &mut columns.next().expect("the block is as wide")[..rows.len()]);
    vectorised(
        #[inline(always)]
        move || {
            let mut columns = columns.map(|column| &mut column[..rows.len()]);
            for (place, row) in rows.iter().enumerate() {
                for (column, value) in columns.iter_mut().zip(row) {
                    column[place] = value.to_f64();
                }
            }
        },
    );
}

/// Bytes between a read of consecutive rows and its prefetch: about what memory has in flight.
const READ_AHEAD: usize = 6144;

fn read_rows<T: Number>(
    matrix: &ArrayView2<'_, T>,
    rows: Range<usize>,
    block: &mut Block,
    first: usize,
) {
    let (count, width) = (rows.len(), matrix.ncols());
    let step = size_of::<T>() * matrix.strides()[0].unsigned_abs().max(1);
    let ahead = step * READ_AHEAD.div_ceil(step).max(8);
    if let Some(values) = matrix.as_slice() {
        let (out, stride) = block.columns_mut(first);
        transpose((&values[rows.start * width..], width), count, ahead, out, stride);
    } else {
        let mut slices: [&[T]; BLOCK_ROWS] = [&[]; BLOCK_ROWS];
        slices.iter_mut().zip(rows).for_each(|(slice, index)| *slice = row(matrix, index));
        let (out, stride) = block.columns_mut(first);
        transpose(&slices[..], count, ahead, out, stride);
    }
}

/// Scattered rows are fetched this many at a time, which is about what memory can have in flight.
const GATHER_AT_ONCE: usize = 32;

fn gather_matrix<T: Number>(
    matrix: &ArrayView2<'_, T>,
    rows: &[usize],
    block: &mut Block,
    first: usize,
) {
    if !is_row_major(matrix) {
        for (j, column) in matrix.columns().into_iter().enumerate() {
            gather_column(&column, rows, block.column_mut(first + j));
        }
        return;
    }
    let (out, stride) = block.columns_mut(first);
    for (run, rows) in rows.chunks(GATHER_AT_ONCE).enumerate() {
        let mut slices: [&[T]; GATHER_AT_ONCE] = [&[]; GATHER_AT_ONCE];
        for (slice, &index) in slices.iter_mut().zip(rows) {
            *slice = row(matrix, index);
            prefetch(slice);
        }
        transpose(&slices[..], rows.len(), 0, &mut out[run * GATHER_AT_ONCE..], stride);
    }
}
