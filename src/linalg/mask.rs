//! Sets of the rows of a block.

use std::ops::{BitAnd, BitOr, Not};

use crate::BLOCK_ROWS;

/// One bit for each row of a full block.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mask([u64; BLOCK_ROWS / 64]);

impl Mask {
    /// Sets the bits of the vector that starts at row `at`.
    #[inline(always)]
    pub fn insert(&mut self, at: usize, bits: u64) {
        self.0[at / 64] |= bits << (at % 64);
    }

    #[inline(always)]
    pub fn contains(self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn words(self) -> [u64; BLOCK_ROWS / 64] {
        self.0
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Lists the rows whose bit is set.
    #[inline(always)]
    pub fn rows(self, buffer: &mut [u8; BLOCK_ROWS]) -> &[u8] {
        let mut count = 0;
        for (word, bits) in self.0.into_iter().enumerate() {
            for bit in Bits(bits) {
                buffer[count] = (64 * word + bit) as u8;
                count += 1;
            }
        }
        &buffer[..count]
    }
}

impl BitAnd for Mask {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

impl Not for Mask {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

/// The positions of the set bits of a word, lowest first.
pub struct Bits(pub u64);

impl Iterator for Bits {
    type Item = usize;
    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bit = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        bit
    }
}
