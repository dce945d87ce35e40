//! Fetching the next rows from memory while the current ones are worked on.
//!
//! A processor has only so many reads in flight, so asking for a whole block at once stalls it. A
//! reader instead asks for half of the next block, a piece with each column that it copies. The
//! product of the block with a vector, which nearly every pass begins with, asks for the rest.

use crate::block_rows::BLOCK_ROWS;

const LINE: usize = 64;

#[inline(always)]
pub fn fetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: a prefetch accesses nothing, so any address will do, and x86-64 always has it.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) };
    }
    let _ = address;
}

/// Asks for all of `values` now.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    let start = values.as_ptr().addr();
    (start / LINE..(start + size_of_val(values)).div_ceil(LINE))
        .for_each(|line| fetch(line * LINE));
}

/// Bytes that are asked for with one column: half of what a block of doubles has in it.
const PIECE: usize = 4 * BLOCK_ROWS;

/// A product asks for one line of a piece with this many rows of a column.
const ROWS_A_LINE: usize = LINE * BLOCK_ROWS / PIECE;

/// The processor follows about this many columns by itself, and then needs only a start in each.
/// Beyond that, whole columns are asked for together.
const STREAMS: usize = 20;

/// Where the rows lie that will be read next, as the addresses of pieces.
#[derive(Clone, Default)]
pub(crate) struct Upcoming(Vec<usize>);

impl Upcoming {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn add<T>(&mut self, values: &[T]) {
        let (start, count) = (values.as_ptr().addr(), size_of_val(values).div_ceil(PIECE));
        (0..count).for_each(|piece| self.0.push(start + piece * PIECE));
    }

    /// Piece number `index` of the early half, or of the `late` one.
    #[inline(always)]
    fn piece(&self, index: usize, late: bool) -> Option<&usize> {
        let half = self.0.len().div_ceil(2);
        let (step, second) = if half <= STREAMS { (2, 1) } else { (1, half) };
        (index < half).then(|| self.0.get(index * step + usize::from(late) * second))?
    }

    /// Asks for what goes with the copying of a column.
    #[inline(always)]
    pub fn fetch_early(&self, column: usize) {
        if let Some(piece) = self.piece(column, false) {
            (0..PIECE / LINE).for_each(|line| fetch(piece + line * LINE));
        }
    }

    /// The late half, for a kernel that takes all of `N` columns at once. `spare` fills any gap.
    #[inline(always)]
    pub fn late<const N: usize>(&self, spare: &[f64]) -> Late<N> {
        let spare = spare.as_ptr().addr();
        Late(std::array::from_fn(|column| self.piece(column, true).map_or(spare, |&piece| piece)))
    }

    /// Asks for what goes with the run of `len` rows that a product takes after `done` entries.
    #[inline(always)]
    pub fn fetch_late(&self, done: usize, len: usize) {
        if let Some(piece) = self.piece(done / BLOCK_ROWS, true)
            && (len >= ROWS_A_LINE || done.is_multiple_of(ROWS_A_LINE))
        {
            for line in 0..len.div_ceil(ROWS_A_LINE) {
                fetch(piece + done % BLOCK_ROWS * (PIECE / BLOCK_ROWS) + line * LINE);
            }
        }
    }
}

/// See [`Upcoming::late`].
pub(crate) struct Late<const N: usize>([usize; N]);

impl<const N: usize> Late<N> {
    /// Asks for what goes with a run of at most [`ROWS_A_LINE`] rows from `at`.
    #[inline(always)]
    pub fn fetch(&self, at: usize) {
        if at.is_multiple_of(ROWS_A_LINE) {
            for piece in self.0 {
                fetch(piece + at / ROWS_A_LINE * LINE);
            }
        }
    }
}
