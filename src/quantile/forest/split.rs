//! The split of a node on one column that most lowers the squared error.
//!
//! Within a node the weights are scaled to sum to one, and the responses are centred. If the left
//! side has weight `w` and weighted sum `s`, the variance then falls by `s² / (w (1 - w))`.

use super::sample::Column;
use crate::tolerances::{CLEARLY_MORE, NO_GAIN};

/// Codes are tallied rather than sorted if their range is at most this many times the rows...
const TALLY_RANGE_PER_ROW: usize = 2;
/// ...and at most this, so that the tally fits the second-level cache.
const MAX_TALLY: usize = 1 << 15;
/// From this many rows, sorting by digits is quicker than by comparisons.
const RADIX_FROM: usize = 96;
/// The most bits in a digit; the counts then fit the first-level cache.
const DIGIT_BITS: u32 = 11;

/// Totals of some drawn rows.
#[derive(Clone, Copy, Default)]
struct Totals {
    rows: usize,
    weight: f64,
    sum: f64,
}

impl Totals {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.sum += other.sum;
    }
}

#[derive(Clone, Copy)]
pub struct Split {
    pub column: u32,
    /// The nearest codes of drawn rows on the left and on the right.
    pub below: u32,
    pub above: u32,
    pub missing_right: bool,
    /// The fall in variance, in units of the square of the node's [`Splitter::range`].
    pub gain: f64,
}

/// Scratch space for searching one node after another.
#[derive(Default)]
pub struct Splitter {
    /// The best split of the node so far.
    pub best: Option<Split>,
    /// The node's weight, and half the range of its responses.
    pub weight: f64,
    pub range: f64,
    min_leaf: usize,
    /// The node's rows, and a last place for all those with a column's common code.
    rows: Vec<Totals>,
    /// Each row's code in the upper half, and its place in `rows` in the lower.
    keys: Vec<u64>,
    spare_keys: Vec<u64>,
    counts: Vec<u32>,
    tally: Vec<Totals>,
}

impl Splitter {
    pub fn new(min_leaf: usize) -> Self {
        Self { min_leaf, ..Self::default() }
    }

    /// Starts on the node with these rising `ranks`. Returns whether it may have a split.
    pub fn start(&mut self, ranks: &[u32], responses: &[f64], bag: &[f64]) -> bool {
        // Halves, because a difference of two responses may overflow.
        let half = |rank: u32| responses[rank as usize] / 2.0;
        let least = half(ranks[0]);
        (self.best, self.range) = (None, half(ranks[ranks.len() - 1]) - least);
        if ranks.len() / 2 < self.min_leaf || self.range == 0.0 {
            return false;
        }
        let mut all = Totals::default();
        self.rows.clear();
        self.rows.extend(ranks.iter().map(|&rank| {
            let weight = bag[rank as usize];
            let row = Totals { rows: 1, weight, sum: weight * ((half(rank) - least) / self.range) };
            all.add(row);
            row
        }));
        self.weight = all.weight;
        for row in &mut self.rows {
            row.weight /= all.weight;
            row.sum = row.sum / all.weight - row.weight * (all.sum / all.weight);
        }
        self.rows.push(Totals::default());
        true
    }

    /// Tries every split on one column. Returns whether the column varies within the node.
    pub fn search(&mut self, index: u32, column: &Column, ranks: &[u32]) -> bool {
        self.read(column, ranks);
        let codes = self.keys.iter().map(|&key| code(key));
        let (least, greatest) = codes
            .fold((u32::MAX, 0), |(least, greatest), code| (least.min(code), greatest.max(code)));
        if least == greatest {
            return false;
        }
        let mut scan = Scan {
            best: &mut self.best,
            column: index,
            missing_code: column.missing,
            min_leaf: self.min_leaf,
            rows: ranks.len(),
        };
        let (range, rows) = ((greatest - least) as usize + 1, &self.rows);
        if range <= (TALLY_RANGE_PER_ROW * self.keys.len()).min(MAX_TALLY) {
            self.tally.clear();
            self.tally.resize(range, Totals::default());
            for &key in &self.keys {
                self.tally[(code(key) - least) as usize].add(rows[key as u32 as usize]);
            }
            scan.run(
                (least..greatest + 1).zip(self.tally.iter().copied()).filter(|x| x.1.rows > 0),
            );
        } else {
            if self.keys.len() < RADIX_FROM {
                self.keys.sort_unstable();
            } else {
                radix_sort(&mut self.keys, &mut self.spare_keys, &mut self.counts, least, range);
            }
            scan.run(self.keys.iter().map(|&key| (code(key), rows[key as u32 as usize])));
        }
        true
    }

    /// Fills `keys`. The rows with the common code become one, which makes a dummy column quick.
    fn read(&mut self, column: &Column, ranks: &[u32]) {
        let key = |code: u32, place: usize| u64::from(code) << 32 | place as u64;
        self.keys.resize(ranks.len(), 0);
        let (keys, codes, mut count) = (&mut self.keys[..], &column.codes[..], 0);
        for (place, &rank) in ranks.iter().enumerate() {
            let code = codes[rank as usize];
            keys[count] = key(code, place);
            count += usize::from(code != column.common);
        }
        self.keys.truncate(count);
        if count < ranks.len() {
            let mut others = Totals::default();
            self.keys.iter().for_each(|&key| others.add(self.rows[key as u32 as usize]));
            self.rows[ranks.len()] =
                Totals { rows: ranks.len() - count, weight: 1.0 - others.weight, sum: -others.sum };
            self.keys.push(key(column.common, ranks.len()));
        }
    }
}

#[inline(always)]
fn code(key: u64) -> u32 {
    (key >> 32) as u32
}

/// The search along one column.
struct Scan<'a> {
    best: &'a mut Option<Split>,
    column: u32,
    missing_code: u32,
    min_leaf: usize,
    rows: usize,
}

impl Scan<'_> {
    /// Tries the cuts between `groups` of rows with rising codes, and the NaNs on either side.
    #[inline(always)]
    fn run(&mut self, groups: impl DoubleEndedIterator<Item = (u32, Totals)> + Clone) {
        let mut missing = Totals::default();
        let last = groups.clone().rev().take_while(|&(code, _)| code == self.missing_code);
        last.for_each(|(_, totals)| missing.add(totals));
        // Where no drawn row is missing, a NaN follows most of the rows.
        let rows = self.rows;
        self.pass(groups.clone(), Totals::default(), |left| {
            missing.rows > 0 || 2 * left.rows < rows
        });
        if missing.rows > 0 {
            let missing_code = self.missing_code;
            self.pass(groups.take_while(|&(code, _)| code < missing_code), missing, |_| false);
        }
    }

    /// Moves the `groups` to the `left` side one by one.
    #[inline(always)]
    fn pass(
        &mut self,
        groups: impl Iterator<Item = (u32, Totals)>,
        mut left: Totals,
        missing_right: impl Fn(Totals) -> bool,
    ) {
        let mut to_beat = self.best.map_or(-1.0, |best| best.gain * CLEARLY_MORE + NO_GAIN);
        let (mut below, mut found) = (u32::MAX, None);
        for (above, totals) in groups {
            // The floor is for a side so light that its weight is lost in rounding.
            let balance = (left.weight * (1.0 - left.weight)).max(f64::EPSILON);
            if left.sum * left.sum > to_beat * balance
                && below < above
                && left.rows.min(self.rows - left.rows) >= self.min_leaf
            {
                let gain = left.sum * left.sum / balance;
                to_beat = gain * CLEARLY_MORE + NO_GAIN;
                found = Some((below, above, left, gain));
            }
            left.add(totals);
            below = above;
        }
        if let Some((below, above, left, gain)) = found {
            let missing_right = missing_right(left);
            *self.best = Some(Split { column: self.column, below, above, missing_right, gain });
        }
    }
}

/// Sorts `keys` by their codes, which lie in the `range` from `least`.
fn radix_sort(
    keys: &mut Vec<u64>,
    spare: &mut Vec<u64>,
    counts: &mut Vec<u32>,
    least: u32,
    range: usize,
) {
    let bits = range.next_power_of_two().ilog2();
    let passes = bits.div_ceil(DIGIT_BITS.min(keys.len().ilog2() + 1));
    let width = bits.div_ceil(passes);
    spare.resize(keys.len(), 0);
    for pass in 0..passes {
        let digit = |key: u64| ((code(key) - least) >> (pass * width)) as usize % (1 << width);
        counts.clear();
        counts.resize(1 << width, 0);
        keys.iter().for_each(|&key| counts[digit(key)] += 1);
        let mut start = 0;
        for count in counts.iter_mut() {
            (*count, start) = (start, start + *count);
        }
        for &key in keys.iter() {
            let place = &mut counts[digit(key)];
            spare[*place as usize] = key;
            *place += 1;
        }
        std::mem::swap(keys, spare);
    }
}
