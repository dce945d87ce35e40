//! Checking the caller's values while they are read.

use crate::BLOCK_ROWS;
use crate::hash::{GOLDEN, mix};
use crate::number::Number;

/// What a reader does with each column of a block. To be inlined into a kernel.
pub(crate) trait Tally {
    /// Takes in a column that is in place.
    fn add(&mut self, values: &[f64]);

    /// Takes in a column while it is copied to the start of `out`.
    fn copy<T: Number>(&mut self, values: &[T], out: &mut [f64]);
}

impl Tally for () {
    #[inline(always)]
    fn add(&mut self, _: &[f64]) {}

    #[inline(always)]
    fn copy<T: Number>(&mut self, values: &[T], out: &mut [f64]) {
        for (out, value) in out.iter_mut().zip(values) {
            *out = value.to_f64();
        }
    }
}

/// A key for each row of a block, so that a value counts differently in every place.
static KEYS: [u64; BLOCK_ROWS] = {
    let (mut keys, mut row) = ([0; BLOCK_ROWS], 0);
    while row < BLOCK_ROWS {
        keys[row] = mix(GOLDEN.wrapping_mul(row as u64 + 1));
        row += 1;
    }
    keys
};

/// It misses a change of a value, or of the order of the rows, about once in 2^32 times. It
/// multiplies halves of words, since only AVX-512 can multiply whole ones.
#[derive(Default)]
pub(crate) struct Checksum {
    total: u64,
    /// The bits of zero times each value, of which only the sign is set if all are finite.
    spoiled: u64,
}

impl Checksum {
    #[inline(always)]
    fn take(&mut self, value: f64, key: u64) {
        let word = value.to_bits() ^ key;
        self.total = self.total.wrapping_add((word & 0xffff_ffff) * (word >> 32));
        self.spoiled |= (value * 0.0).to_bits();
    }

    /// Takes in the checksum of the next column.
    #[inline(always)]
    fn chain(&mut self, column: Self) {
        self.total = mix(self.total.wrapping_add(column.total));
        self.spoiled |= column.spoiled;
    }

    /// `None` if any value was not finite.
    pub fn finish(self) -> Option<u64> {
        (self.spoiled << 1 == 0).then_some(self.total)
    }
}

impl Tally for Checksum {
    #[inline(always)]
    fn add(&mut self, values: &[f64]) {
        let mut column = Self::default();
        for (&value, &key) in values.iter().zip(&KEYS) {
            column.take(value, key);
        }
        self.chain(column);
    }

    #[inline(always)]
    fn copy<T: Number>(&mut self, values: &[T], out: &mut [f64]) {
        let mut column = Self::default();
        for ((out, value), &key) in out.iter_mut().zip(values).zip(&KEYS) {
            *out = value.to_f64();
            column.take(*out, key);
        }
        self.chain(column);
    }
}
