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

    /// Lists the rows whose bit is set. It takes a byte at a time, since a loop over bits mispredicts.
    #[inline(always)]
    pub fn rows(self, buffer: &mut [u8; BLOCK_ROWS]) -> &[u8] {
        let mut count = 0;
        for (word, bits) in self.0.into_iter().enumerate().filter(|&(_, bits)| bits != 0) {
            for (place, byte) in bits.to_le_bytes().into_iter().enumerate() {
                let SetBits { positions, len } = SET_BITS[usize::from(byte)];
                let first = u64::from_le_bytes([(64 * word + 8 * place) as u8; 8]);
                buffer[count..count + 8].copy_from_slice(&(positions + first).to_le_bytes());
                count += len;
            }
        }
        &buffer[..count]
    }
}

/// The set bits of a byte.
#[derive(Clone, Copy)]
struct SetBits {
    /// One in each byte, lowest first.
    positions: u64,
    len: usize,
}

static SET_BITS: [SetBits; 256] = {
    let (mut table, mut byte) = ([SetBits { positions: 0, len: 0 }; 256], 1usize);
    while byte < 256 {
        let higher = table[byte & (byte - 1)];
        let positions = higher.positions << 8 | byte.trailing_zeros() as u64;
        table[byte] = SetBits { positions, len: higher.len + 1 };
        byte += 1;
    }
    table
};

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
