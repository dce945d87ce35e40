//! The caller's arrays, read in place whatever their type and layout.

use std::ops::Range;

use ndarray::{ArrayView, ArrayView1, ArrayView2, Axis, Dimension, Ix1, Ix2, ShapeBuilder, s};

use crate::prefetch::{Upcoming, prefetch};
use crate::simd::vectorised;
use crate::transpose::transpose;
use crate::{BLOCK_ROWS, Block};

/// A type of number that is read without a copy.
pub trait Number: Copy + 'static {
    fn to_f64(self) -> f64;
}

/// The byte of a boolean. NumPy takes any byte but zero as true, which Rust's `bool` does not allow.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Truth(u8);

macro_rules! numbers {
    ($($variant:ident $type:ty => $convert:expr),*) => {
        $(
            impl Number for $type {
                #[inline(always)]
                fn to_f64(self) -> f64 {
                    $convert(self)
                }
            }

            impl<'a, D: Dimension> From<ArrayView<'a, $type, D>> for Values<'a, D> {
                fn from(view: ArrayView<'a, $type, D>) -> Self {
                    Self::$variant(view)
                }
            }
        )*

        /// A view of an array of any [`Number`].
        #[derive(Clone)]
        pub enum Values<'a, D: Dimension = Ix1> {
            $($variant(ArrayView<'a, $type, D>)),*
        }
    };
}
numbers!(F64 f64 => |x| x, F32 f32 => f64::from, I64 i64 => |x| x as f64, Bool Truth => |x: Truth| f64::from(x.0 != 0));

impl<'a, D: Dimension> From<ArrayView<'a, bool, D>> for Values<'a, D> {
    fn from(view: ArrayView<'a, bool, D>) -> Self {
        // SAFETY: the same bytes for the same lifetime, as a type of which any byte is a value.
        Self::Bool(unsafe { view.raw_view().cast().deref_into_view() })
    }
}

macro_rules! with_view {
    ($values:expr, $view:ident => $body:expr) => {
        match $values {
            Values::F64($view) => $body,
            Values::F32($view) => $body,
            Values::I64($view) => $body,
            Values::Bool($view) => $body,
        }
    };
}

impl<D: Dimension> Values<'_, D> {
    /// The same view with a shorter lifetime, to stand beside views of local arrays.
    pub fn reborrow(&self) -> Values<'_, D> {
        match self {
            Self::F64(view) => Values::F64(view.view()),
            Self::F32(view) => Values::F32(view.view()),
            Self::I64(view) => Values::I64(view.view()),
            Self::Bool(view) => Values::Bool(view.view()),
        }
    }

    pub fn shape(&self) -> &[usize] {
        with_view!(self, view => view.shape())
    }
}

impl<'a> Values<'a, Ix2> {
    pub fn row(&self, row: usize) -> Values<'a> {
        with_view!(self, view => (*view).index_axis_move(Axis(0), row).into())
    }
}

impl Values<'_> {
    /// This many zeros, in no memory.
    pub fn zeros(len: usize) -> Self {
        ArrayView1::from_shape((len,).strides((0,)), &[0.0])
            .expect("every row reads the one value")
            .into()
    }

    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        with_view!(self, view => view[row].to_f64())
    }

    /// Whether single precision holds every value of this type exactly.
    pub fn fits_f32(&self) -> bool {
        matches!(self, Self::F32(_) | Self::Bool(_))
    }

    /// A run of entries: in place if they are doubles in a row, and otherwise copied to `room`.
    #[inline]
    pub fn view<'b>(&'b self, rows: Range<usize>, room: &'b mut [f64]) -> &'b [f64] {
        if let Self::F64(view) = self
            && let Some(values) = view.as_slice()
        {
            return &values[rows];
        }
        self.read(rows.clone(), room);
        &room[..rows.len()]
    }

    /// Copies a run of entries to the start of `out`.
    pub fn read(&self, rows: Range<usize>, out: &mut [f64]) {
        with_view!(self, view => {
            if let Some(values) = view.as_slice() {
                prefetch(next_run(values, &rows));
            }
            read_column(view, rows, out)
        });
    }

    /// Notes the run of entries that follows `rows`.
    pub fn announce(&self, rows: Range<usize>, upcoming: &mut Upcoming) {
        with_view!(self, view => announce(view.as_slice(), rows, upcoming));
    }

    /// Copies the listed entries to the start of `out`.
    pub fn gather(&self, rows: &[usize], out: &mut [f64]) {
        with_view!(self, view => gather_column(view, rows, out));
    }
}

fn next_run<'a, T>(values: &'a [T], run: &Range<usize>) -> &'a [T] {
    &values[run.end..values.len().min(run.end + run.len())]
}

fn announce<T>(values: Option<&[T]>, run: Range<usize>, upcoming: &mut Upcoming) {
    if let Some(values) = values {
        upcoming.add(next_run(values, &run));
    }
}

fn read_column<T: Number>(column: &ArrayView1<'_, T>, rows: Range<usize>, out: &mut [f64]) {
    if let Some(values) = column.as_slice() {
        let pairs = out.iter_mut().zip(&values[rows]);
        vectorised(
            #[inline(always)]
            || pairs.for_each(|(out, value)| *out = value.to_f64()),
        );
    } else {
        for (out, value) in out.iter_mut().zip(column.slice(s![rows])) {
            *out = value.to_f64();
        }
    }
}

fn gather_column<T: Number>(column: &ArrayView1<'_, T>, rows: &[usize], out: &mut [f64]) {
    for (out, &row) in out.iter_mut().zip(rows) {
        *out = column[row].to_f64();
    }
}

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
        match self {
            Self::Matrix(matrix) => {
                with_view!(matrix, view => read_matrix(view, rows, block, first))
            }
            Self::Columns(columns) => {
                for (j, column) in columns.iter().enumerate() {
                    let out = block.column_mut(first + j);
                    with_view!(column, view => read_column(view, rows.clone(), out));
                    column.announce(rows.clone(), &mut block.upcoming);
                }
            }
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

/// Bytes between a read of consecutive rows and its prefetch: about what memory has in flight.
const READ_AHEAD: usize = 6144;

fn read_matrix<T: Number>(
    matrix: &ArrayView2<'_, T>,
    rows: Range<usize>,
    block: &mut Block,
    first: usize,
) {
    if !is_row_major(matrix) {
        for (j, column) in matrix.columns().into_iter().enumerate() {
            read_column(&column, rows.clone(), block.column_mut(first + j));
            announce(column.as_slice(), rows.clone(), &mut block.upcoming);
        }
        return;
    }
    let (count, width) = (rows.len(), matrix.ncols());
    let step = size_of::<T>() * matrix.strides()[0].unsigned_abs().max(1);
    let ahead = step * READ_AHEAD.div_ceil(step).max(8);
    if let Some(values) = matrix.as_slice() {
        announce(Some(values), rows.start * width..rows.end * width, &mut block.upcoming);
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
