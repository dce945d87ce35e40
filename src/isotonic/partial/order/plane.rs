//! Cuts of points in the plane, by one sweep and no edges.
//!
//! Points come in order of their first coordinate. Let `best(t)` be the greatest gain so far of an
//! upper set with no point lower than `t`. It is a falling step function. A positive gain adds a
//! step at its height, and a negative one is taken off the steps at or below it, the nearest first.

use taufit_linalg::{Result, Runtime};

use super::keyed::Keyed;
use crate::partial::gain::Gain;
use crate::partial::partition::{Part, room};

pub struct Plane {
    /// The rank of each point by its second coordinate, then its first.
    ranks: Vec<u32>,
}

impl Plane {
    /// `heights` are the second coordinates of distinct points in lexicographic order.
    pub fn new(heights: impl Iterator<Item = f64>) -> Self {
        let mut sorted = Keyed::numbered(heights);
        sorted.sort_by(|a, b| a.key.total_cmp(&b.key));
        let mut ranks = vec![0; sorted.len()];
        for (rank, point) in (0..).zip(sorted) {
            ranks[point.index as usize] = rank;
        }
        Self { ranks }
    }
}

#[derive(Default)]
pub struct Scratch {
    /// How far `best` falls at each rank, for the ranks whose step is still `standing`.
    steps: Vec<Gain>,
    standing: BitTree,
    /// The limits during a cut, and the new ranks during a split.
    numbers: Vec<u32>,
}

impl Part for Plane {
    type Scratch = Scratch;

    fn cut(
        &mut self,
        gains: &[Gain],
        upper: &mut [bool],
        Scratch { steps, standing, numbers }: &mut Scratch,
        _: Runtime<'_>,
    ) -> Result<()> {
        // A point is in the best set if every later point that is left out ranks below `limit - 1`.
        let (steps, limits) = (room(steps, gains.len()), room(numbers, gains.len()));
        standing.reset(gains.len());
        for ((&rank, &gain), limit) in self.ranks.iter().zip(gains).zip(limits.iter_mut()) {
            let (mut rank, mut left) = (rank as usize, gain);
            if gain > 0 {
                standing.insert(rank);
            }
            while left <= 0 {
                let Some(step) = standing.last_up_to(rank) else { break };
                (rank, left) = (step, left + steps[step]);
                if left <= 0 {
                    standing.remove(step);
                }
            }
            steps[rank] = left;
            *limit = if left > 0 { rank as u32 + 1 } else { 0 };
        }

        let mut lowest = 0;
        for ((&rank, &limit), is_upper) in self.ranks.iter().zip(&*limits).zip(upper).rev() {
            *is_upper = lowest < limit;
            lowest = if *is_upper { lowest } else { lowest.max(rank + 1) };
        }
        Ok(())
    }

    fn split(self, upper: &[bool], scratch: &mut Scratch) -> [Self; 2] {
        let new_ranks = room(&mut scratch.numbers, upper.len());
        for (&rank, &is_upper) in self.ranks.iter().zip(upper) {
            new_ranks[rank as usize] = u32::from(is_upper);
        }
        let mut marked = 0;
        for (rank, entry) in (0..).zip(new_ranks.iter_mut()) {
            let is_upper = *entry;
            *entry = if is_upper == 1 { marked } else { rank - marked };
            marked += is_upper;
        }
        let mut sides = [upper.len() - marked as usize, marked as usize].map(Vec::with_capacity);
        for (&rank, &is_upper) in self.ranks.iter().zip(upper) {
            sides[usize::from(is_upper)].push(new_ranks[rank as usize]);
        }
        sides.map(|ranks| Self { ranks })
    }
}

/// A set of small integers. Each layer has a bit for each word of the one before that is not zero.
#[derive(Default)]
struct BitTree {
    words: Vec<u64>,
    layers: Vec<usize>,
}

impl BitTree {
    fn reset(&mut self, mut size: usize) {
        self.words.clear();
        self.layers.clear();
        while size > 1 || self.layers.is_empty() {
            size = size.div_ceil(64);
            self.layers.push(self.words.len());
            self.words.resize(self.words.len() + size, 0);
        }
    }

    #[inline]
    fn insert(&mut self, mut item: usize) {
        for layer in &self.layers {
            self.words[layer + item / 64] |= 1 << (item % 64);
            item /= 64;
        }
    }

    #[inline]
    fn remove(&mut self, mut item: usize) {
        let mut emptied = true;
        for layer in &self.layers {
            let word = &mut self.words[layer + item / 64];
            *word &= !(u64::from(emptied) << (item % 64));
            (emptied, item) = (*word == 0, item / 64);
        }
    }

    #[inline]
    fn last_up_to(&self, mut item: usize) -> Option<usize> {
        for (depth, layer) in self.layers.iter().enumerate() {
            let word = self.words[layer + item / 64] << (63 - item % 64);
            if word != 0 {
                let descend = |item: usize, layer: &usize| {
                    64 * item + self.words[layer + item].ilog2() as usize
                };
                let last = item - word.leading_zeros() as usize;
                return Some(self.layers[..depth].iter().rfold(last, descend));
            }
            item = (item / 64).checked_sub(1)?;
        }
        None
    }
}
