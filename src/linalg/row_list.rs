//! The forms in which rows are handed to a transposition.

use crate::number::Number;

/// Rows of equal length.
pub trait RowList {
    type Entry: Number;

    fn row(&self, index: usize) -> &[Self::Entry];
}

impl<T: Number> RowList for &[&[T]] {
    type Entry = T;

    #[inline(always)]
    fn row(&self, index: usize) -> &[T] {
        self[index]
    }
}

/// Rows that follow each other, and their length.
impl<T: Number> RowList for (&[T], usize) {
    type Entry = T;

    #[inline(always)]
    fn row(&self, index: usize) -> &[T] {
        &self.0[index * self.1..][..self.1]
    }
}
