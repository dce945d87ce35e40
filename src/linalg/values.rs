//! One of the caller's arrays, read in place whatever its type and strides.

use std::ops::Range;

use ndarray::{ArrayView, ArrayView1, Axis, Dimension, Ix1, Ix2, ShapeBuilder, s};

use crate::checksum::Tally;
use crate::number::Number;
use crate::prefetch::{Upcoming, prefetch};
use crate::simd::vectorised;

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
pub(crate) use with_view;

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
            vectorised(#[inline(always)] || copy_run(view, rows, out, &mut ()))
        });
    }

    /// The same without a prefetch, and tallied. To be inlined into a kernel.
    #[inline(always)]
    pub(crate) fn copy(&self, rows: Range<usize>, out: &mut [f64], tally: &mut impl Tally) {
        with_view!(self, view => copy_run(view, rows, out, tally));
    }

    /// Notes the run of entries that follows `rows`.
    #[inline]
    pub(crate) fn announce(&self, rows: Range<usize>, upcoming: &mut Upcoming) {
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

#[inline]
pub(crate) fn announce<T>(values: Option<&[T]>, run: Range<usize>, upcoming: &mut Upcoming) {
    if let Some(values) = values {
        upcoming.add(next_run(values, &run));
    }
}

#[inline(always)]
fn copy_run<T: Number>(
    column: &ArrayView1<'_, T>,
    rows: Range<usize>,
    out: &mut [f64],
    tally: &mut impl Tally,
) {
    if let Some(values) = column.as_slice() {
        tally.copy(&values[rows], out);
    } else {
        copy_strided(column.slice(s![rows.clone()]), out);
        tally.add(&out[..rows.len()]);
    }
}

fn copy_strided<T: Number>(column: ArrayView1<'_, T>, out: &mut [f64]) {
    for (row, out) in out[..column.len()].iter_mut().enumerate() {
        *out = column[row].to_f64();
    }
}

pub(crate) fn gather_column<T: Number>(
    column: &ArrayView1<'_, T>,
    rows: &[usize],
    out: &mut [f64],
) {
    for (out, &row) in out.iter_mut().zip(rows) {
        *out = column[row].to_f64();
    }
}
