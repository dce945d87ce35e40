//! Fetching the next rows from memory while the current ones are worked on.
//!
//! A processor has only so many reads in flight, so asking for a whole block at once stalls it. A
//! reader instead notes where the next block lies, and a kernel asks for it a few lines at a time.

use std::ops::Range;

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

/// The cache lines that will be read next.
#[derive(Clone, Default)]
pub struct Upcoming {
    /// The address of each group of lines.
    groups: Vec<usize>,
}

/// Lines that are asked for together.
const GROUP: usize = 4;

impl Upcoming {
    pub fn clear(&mut self) {
        self.groups.clear();
    }

    pub fn add<T>(&mut self, values: &[T]) {
        let start = values.as_ptr().addr();
        self.groups.extend(
            (0..size_of_val(values).div_ceil(GROUP * LINE))
                .map(|group| start + group * GROUP * LINE),
        );
    }

    /// Spreads some `quarters` of the lines over `steps` calls. The kernels of a pass take the
    /// quarters in the order they run in: checksum, product, and then whatever follows.
    #[inline(always)]
    pub fn paced(&self, quarters: Range<usize>, steps: usize) -> Pacer<'_> {
        let count = self.groups.len();
        let groups = &self.groups[quarters.start * count / 4..quarters.end * count / 4];
        Pacer { groups: groups.iter(), per_step: groups.len(), steps, owed: 0 }
    }
}

pub struct Pacer<'a> {
    groups: std::slice::Iter<'a, usize>,
    per_step: usize,
    steps: usize,
    owed: usize,
}

impl Pacer<'_> {
    #[inline(always)]
    pub fn step(&mut self) {
        self.owed += self.per_step;
        while self.owed >= self.steps {
            self.owed -= self.steps;
            let Some(group) = self.groups.next() else { return };
            for line in 0..GROUP {
                fetch(group + line * LINE);
            }
        }
    }
}
