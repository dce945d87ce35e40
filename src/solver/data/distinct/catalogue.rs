//! A hash table that numbers rows in the order in which they first appear.

use taufit_linalg::BLOCK_ROWS;
use taufit_linalg::hash::{GOLDEN, mix};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::simd::vectorised;

use crate::Result;

/// The slots for each entry, at least. With so many free, a search seldom needs a second one.
const SLOTS_AN_ENTRY: usize = 4;
/// A small table has far more, since they cost little.
const FIRST_SLOTS: usize = 1 << 14;
/// Rows that are compared together, in a few registers.
const ABREAST: usize = 8;
const FREE: u32 = u32::MAX;

/// The number of each row of a block in a [`Catalogue`].
pub type Places = [u32; BLOCK_ROWS];

/// Rows are looked up by a 64-bit hash, and then compared in full. If two that differ ever share a
/// hash, the caller is told, and does without merging.
pub struct Catalogue {
    width: usize,
    /// The entries, one row after another.
    values: Vec<f64>,
    hashes: Vec<u64>,
    slots: Vec<u32>,
}

impl Catalogue {
    /// For rows of this many numbers.
    pub fn new(width: usize) -> Self {
        let slots = vec![FREE; FIRST_SLOTS];
        Self { width, values: Vec::new(), hashes: Vec::new(), slots }
    }

    pub fn count(&self) -> usize {
        self.hashes.len()
    }

    /// The entries, one row after another.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Enters up to a block of rows, given as columns of one length. `None` if hashes clash.
    pub fn enter(&mut self, columns: &[&[f64]]) -> Result<Option<Places>> {
        let (hashes, len) = (hashes(columns), columns[0].len());
        self.reserve(len)?;
        // Most rows are in their first slot. Without branches, these reads of memory overlap.
        let mut places = hashes.map(|hash| self.slots[hash as usize & (self.slots.len() - 1)]);
        for (row, (place, hash)) in places[..len].iter_mut().zip(hashes).enumerate() {
            if self.hashes.get(*place as usize) != Some(&hash) {
                *place = self.place(hash, columns.iter().map(|column| column[row]));
            }
        }
        Ok(self.matches(columns, &places).then_some(places))
    }

    /// The numbers of rows that were entered before. `None` if any was not.
    pub fn find(&self, columns: &[&[f64]]) -> Option<Places> {
        let places = hashes(columns).map(|hash| self.slots[self.slot(hash)]);
        let known = !places[..columns[0].len()].contains(&FREE);
        (known && self.matches(columns, &places)).then_some(places)
    }

    /// Enters the rows of `other`, and returns their numbers here. `None` if hashes clash.
    pub fn absorb(&mut self, other: &Self) -> Result<Option<Vec<u32>>> {
        self.reserve(other.count())?;
        let place = |(row, &hash): (&[f64], &u64)| {
            let place = self.place(hash, row.iter().copied());
            (self.values[place as usize * self.width..][..self.width] == *row).then_some(place)
        };
        Ok(other.values.chunks(other.width).zip(&other.hashes).map(place).collect())
    }

    /// The slot that has this hash, or else the free one where it belongs.
    #[inline]
    fn slot(&self, hash: u64) -> usize {
        let last = self.slots.len() - 1;
        let mut slot = hash as usize & last;
        while self.hashes.get(self.slots[slot] as usize).is_some_and(|&other| other != hash) {
            slot = (slot + 1) & last;
        }
        slot
    }

    /// The number of the entry with this hash. If there is none, `row` becomes it.
    #[inline]
    fn place(&mut self, hash: u64, row: impl Iterator<Item = f64>) -> u32 {
        let slot = self.slot(hash);
        if self.slots[slot] == FREE {
            self.slots[slot] = self.count() as u32;
            self.hashes.push(hash);
            self.values.extend(row);
        }
        self.slots[slot]
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let slots = (SLOTS_AN_ENTRY * (self.count() + more)).next_power_of_two();
        if slots > self.slots.len() {
            ensure_room((slots / SLOTS_AN_ENTRY * (2 * self.width + 12)) as f64)?;
            self.slots = vec![FREE; slots];
            for place in 0..self.count() {
                let slot = self.slot(self.hashes[place]);
                self.slots[slot] = place as u32;
            }
        }
        Ok(())
    }

    /// Whether each row equals the entry at its place.
    fn matches(&self, columns: &[&[f64]], places: &Places) -> bool {
        let len = columns[0].len();
        let (runs, rest) = places[..len].as_chunks::<ABREAST>();
        let same = |(run, places)| self.run_matches(columns, run * ABREAST, places);
        let mut singles = (len - rest.len()..).zip(rest);
        runs.iter().enumerate().all(same)
            && singles.all(|(row, &place)| self.run_matches(columns, row, &[place]))
    }

    /// The same for `N` rows from `first` on. A processor's gathers are slower than these plain loads.
    #[inline(always)]
    fn run_matches<const N: usize>(
        &self,
        columns: &[&[f64]],
        first: usize,
        places: &[u32; N],
    ) -> bool {
        let width = columns.len();
        let entries: [_; N] =
            std::array::from_fn(|row| &self.values[places[row] as usize * width..][..width]);
        let mut differences = [0; N];
        for (column, given) in columns.iter().enumerate() {
            let given = &given[first..first + N];
            for row in 0..N {
                differences[row] |= (given[row] - entries[row][column]).to_bits();
            }
        }
        // Only equal numbers differ by zero, which may have either sign.
        differences.iter().all(|bits| bits << 1 == 0)
    }
}

/// A hash of each of up to a block of rows.
pub(super) fn hashes(columns: &[&[f64]]) -> [u64; BLOCK_ROWS] {
    let mut hashes = [GOLDEN; BLOCK_ROWS];
    vectorised(
        #[inline(always)]
        || {
            for column in columns {
                for (hash, value) in hashes.iter_mut().zip(*column) {
                    // Adding zero turns a negative zero into a positive one.
                    let bits = (value + 0.0).to_bits();
                    *hash = (*hash ^ bits).rotate_left(26).wrapping_mul(GOLDEN);
                }
            }
            hashes.iter_mut().for_each(|hash| *hash = mix(*hash));
        },
    );
    hashes
}
