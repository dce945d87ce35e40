//! The rows of one chunk, in cache: where they rise and fall, and their sums.

use std::ops::Range;

use taufit_linalg::simd::{Lanes, Simd, SimdExt};

use super::group::GROUP;
use crate::interval::between;

/// Rows in a chunk: its arrays fit the first-level cache.
pub(super) const CHUNK: usize = 1024;
/// A chunk's shape is guessed from rows this far apart, at almost no cost.
pub(super) const GLANCE: usize = 64;
/// The mean of equal rows is off by less than this share, unless their products underflow.
const ROUNDING: f64 = (CHUNK / GROUP + GROUP) as f64 * f64::EPSILON;

/// The weighted sum of some responses, and their weight.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub sum: f64,
    pub weight: f64,
}

/// The arrays go on for two groups past the rows, with finite values. `weights` is empty if all are 1.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub len: usize,
    pub responses: &'a [f64],
    pub weights: &'a [f64],
}

impl Rows<'_> {
    /// The mean of a `run` of rows, given its [`Rows::totals`]. Equal rows come back unchanged.
    #[inline(always)]
    pub fn mean(self, run: Range<usize>, Totals { sum, weight }: Totals) -> f64 {
        let (mean, first) = (sum / weight, self.responses[run.start]);
        let last = self.responses[run.end - 1];
        if last <= mean && mean <= first {
            return mean;
        }
        // A whole pool's mean lies between its last and its first row. So either rounding has
        // moved the mean, which is undone, or the run is only a part of a pool.
        let nearest = between(mean, last, first);
        let unexplained = (nearest - mean).abs() - ROUNDING * mean.abs();
        if unexplained * weight < f64::MIN_POSITIVE { nearest } else { mean }
    }

    /// To be inlined into a kernel.
    #[inline(always)]
    pub fn totals<S: Simd, const WEIGHTED: bool>(self, simd: S, run: Range<usize>) -> Totals {
        static SHARES: [[f64; GROUP]; 2] = [[1.0; GROUP], [0.0; GROUP]];
        // `-0.0 + x` is `x` for every `x`, so the compiler drops the first addition.
        let (mut totals, mut at) = ([simd.splat(-0.0); 2], run.start);
        while at + GROUP < run.end {
            self.add::<S, WEIGHTED>(simd, at, &[1.0; GROUP], &mut totals);
            at += GROUP;
        }
        let shares = &SHARES.as_flattened()[(at + GROUP - run.end) % GROUP..];
        self.add::<S, WEIGHTED>(simd, at, shares, &mut totals);
        let count = f64::from((run.end - run.start) as u16);
        Totals { sum: totals[0].sum(), weight: if WEIGHTED { totals[1].sum() } else { count } }
    }

    /// Adds these `shares` of the group of rows from `at` on to a sum and a weight.
    #[inline(always)]
    fn add<S: Simd, const WEIGHTED: bool>(
        self,
        simd: S,
        at: usize,
        shares: &[f64],
        totals: &mut [Lanes<S>; 2],
    ) {
        let (mut sum, mut weight) = (simd.splat(-0.0), simd.splat(-0.0));
        for vector in 0..GROUP / S::F64_LANES {
            let lane = vector * S::F64_LANES;
            let mut share = simd.load(shares, lane);
            if WEIGHTED {
                share = share * simd.load(&self.weights[at..at + GROUP], lane);
            }
            sum = share.mul_add(simd.load(&self.responses[at..at + GROUP], lane), sum);
            weight += share;
        }
        *totals = [totals[0] + sum, totals[1] + weight];
    }
}

/// A bit for each row of a chunk.
pub(super) struct Marks {
    bytes: [u8; CHUNK / GROUP],
}

impl Marks {
    pub const NONE: Self = Self { bytes: [0; CHUNK / GROUP] };

    /// The first `len` places at which `a` is above `b`. To be inlined into a kernel.
    #[inline(always)]
    pub fn above<S: Simd>(simd: S, a: &[f64], b: &[f64], len: usize) -> Self {
        let mut marks = Self::NONE;
        let groups = a.as_chunks::<GROUP>().0.iter().zip(b.as_chunks::<GROUP>().0);
        for (marks, (a, b)) in marks.groups(len).iter_mut().zip(groups) {
            let mut bits = 0;
            for vector in 0..GROUP / S::F64_LANES {
                let at = vector * S::F64_LANES;
                bits |= simd.load(a, at).above(simd.load(b, at)).bits() << at;
            }
            *marks = bits as u8;
        }
        marks.bytes[len / GROUP] &= (1 << (len % GROUP)) - 1;
        marks
    }

    /// The bytes that hold the first `len` bits.
    #[inline(always)]
    pub fn groups(&mut self, len: usize) -> &mut [u8] {
        &mut self.bytes[..len.div_ceil(GROUP)]
    }

    /// Those bytes, after setting bit `len - 1` and clearing the later ones.
    #[inline(always)]
    pub fn ending(&mut self, len: usize) -> &[u8] {
        let (group, last) = ((len - 1) / GROUP, 1 << ((len - 1) % GROUP));
        self.bytes[group] = self.bytes[group] & (last - 1) | last;
        &self.bytes[..=group]
    }

    /// How many places are marked, and about how many runs they make.
    #[inline(always)]
    pub fn count(&self) -> (usize, usize) {
        let (mut marked, mut runs) = (0, 0);
        for &word in self.bytes.as_chunks().0 {
            let word = u64::from_le_bytes(word);
            (marked, runs) = (marked + word.count_ones(), runs + (word & !word >> 1).count_ones());
        }
        (marked as usize, runs as usize)
    }

    /// The first marked place from `at` on.
    #[inline(always)]
    pub fn next(&self, mut at: usize) -> Option<usize> {
        loop {
            match u64::from_le_bytes(*self.bytes.as_chunks().0.get(at / 64)?) >> (at % 64) {
                0 => at = (at | 63) + 1,
                bits => return Some(at + bits.trailing_zeros() as usize),
            }
        }
    }
}
