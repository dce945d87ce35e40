//! Sorting one bucket in cache, and arranging its tied rows.

use taufit_linalg::interrupt::sort_by;
use taufit_linalg::select::key;

use super::record::Record;
use crate::observation::Observation;

/// Up to this many rows, insertion is faster than any other sort.
const FEW: usize = 24;
/// A bucket of more rows than this is a mass of ties, and gets no second copy.
const TOO_MANY: usize = 1 << 18;

/// What makes a fit pool the rows that share an x.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ties {
    /// Each takes their mean, which changes the squared loss by a constant.
    Averaged,
    /// They fall in y. No convex loss gains by rising along such a run.
    Falling,
    /// Averaged where the record can hold a mean exactly, and otherwise falling.
    Either,
}

#[derive(Default)]
pub(super) struct Scratch<R> {
    copy: Vec<R>,
    starts: Vec<u32>,
}

impl<R: Record> Scratch<R> {
    /// A bucket is narrow, so its keys are about evenly spread: one counting pass nearly sorts it.
    pub fn sort(&mut self, rows: &mut [R]) {
        let order = |row: &R| key(row.x());
        if !(FEW..TOO_MANY).contains(&rows.len()) {
            return sort_by(rows, |a, b| order(a).cmp(&order(b)));
        }
        let widen = |(low, high): (u64, u64), key| (low.min(key), high.max(key));
        let (low, high) = rows.iter().map(order).fold((u64::MAX, 0), widen);
        // The leading bits of `key - low` number the cells, of which there are 1 to 4 for each row.
        let shift = (64 - (high - low).leading_zeros()).saturating_sub(rows.len().ilog2() + 2);
        let cell = |row: &R| ((order(row) - low) >> shift) as usize;

        self.starts.clear();
        self.starts.resize(((high - low) >> shift) as usize + 1, 0);
        rows.iter().for_each(|row| self.starts[cell(row)] += 1);
        let (mut total, mut crowded) = (0, false);
        for start in &mut self.starts {
            crowded |= *start as usize > FEW;
            total += std::mem::replace(start, total);
        }
        self.copy.clear();
        self.copy.extend_from_slice(rows);
        for row in &self.copy {
            let place = &mut self.starts[cell(row)];
            rows[*place as usize] = *row;
            *place += 1;
        }

        if crowded {
            let mut start = 0;
            for end in self.starts.iter().map(|&end| end as usize) {
                if end - start > FEW {
                    rows[start..end].sort_unstable_by_key(order);
                }
                start = end;
            }
        }
        // Rows are out of order only within cells of a few, so an insertion sort finishes.
        for next in 1..rows.len() {
            let (row, mut place) = (rows[next], next);
            while place > 0 && rows[place - 1].x() > row.x() {
                rows[place] = rows[place - 1];
                place -= 1;
            }
            rows[place] = row;
        }
    }
}

/// The weighted mean of some rows, and their weight. Equal responses come back unchanged.
pub(crate) fn mean<R: Record>(rows: &[R]) -> Observation {
    let (mut sum, mut weight, mut low, mut high) = (0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY);
    for row in rows {
        (sum, weight) = (sum + row.y() * row.weight(), weight + row.weight());
        (low, high) = (low.min(row.y()), high.max(row.y()));
    }
    Observation { y: (sum / weight).max(low).min(high), weight }
}

pub(super) fn arrange_ties<R: Record>(rows: &mut [R], ties: Ties) {
    for tied in rows.chunk_by_mut(|a, b| a.x() == b.x()).filter(|tied| tied.len() > 1) {
        if ties != Ties::Falling && R::EXACT {
            let mean = mean(tied).y;
            tied.iter_mut().for_each(|row| *row = R::new(row.x(), mean, row.weight()));
        } else {
            sort_by(tied, |a, b| key(b.y()).cmp(&key(a.y())));
        }
    }
}
