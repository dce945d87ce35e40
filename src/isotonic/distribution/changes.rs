//! Every change of the fit as the threshold rises, by halving the range of times.
//!
//! A cut between two places separates two levels of the decreasing fit if and only if
//!
//! ```text
//! least mean of a run that ends at the cut > greatest mean of a run that starts there.
//! ```
//!
//! Both sides only rise with time. So over a range of times, a cut is *never* made if the left side
//! at the end is at most the right side at the start, and its places are merged into one cell. It is
//! *always* made if the left side at the start exceeds the right side at the end, and what lies on
//! its two sides are separate problems. Few cuts are neither, so the problems shrink quickly, and
//! each of the `log n` rounds takes a pass over the rows.

use std::ops::Add;

use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::{Result, Runtime};

/// The problems are divided this many times before each is left to one thread.
const SHARED_ROUNDS: usize = 6;
/// Multiply-adds that take as long as one row of one round.
const ROW_COST: usize = 100;
/// A problem of this many rows checks for an interrupt.
const CHECKED_ROWS: usize = 1 << 10;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub place: u32,
    pub time: u32,
    pub weight: f64,
}

/// From `time` on, the fit is `value` at the places `start..end`.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub time: u32,
    pub start: u32,
    pub end: u32,
    pub value: f64,
}

/// The weight of some rows whose times are before a problem's, among them, and after them. No sum
/// is subtracted from another, so the fit is exactly 0 and 1 where it should be.
#[derive(Clone, Copy, Default)]
struct Weights {
    before: f64,
    during: f64,
    after: f64,
}

impl Add for Weights {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            before: self.before + more.before,
            during: self.during + more.during,
            after: self.after + more.after,
        }
    }
}

impl Weights {
    fn at_start(self) -> Share {
        Share::new(self.before, self.before + self.during + self.after)
    }

    fn at_end(self) -> Share {
        Share::new(self.before + self.during, self.before + self.during + self.after)
    }
}

#[derive(Clone, Copy)]
struct Share {
    part: f64,
    whole: f64,
    mean: f64,
}

impl Share {
    fn new(part: f64, whole: f64) -> Self {
        Self { part, whole, mean: part / whole }
    }
}

/// Adjacent places that share a fitted value throughout a problem's times.
#[derive(Clone, Copy)]
struct Cell {
    start: u32,
    end: u32,
    weights: Weights,
}

/// Some adjacent cells over a range of times, and the rows in both, in order of place.
struct Problem<'a> {
    cells: Vec<Cell>,
    rows: &'a mut [Row],
}

/// What dividing problems has led to so far, and scratch for it.
#[derive(Default)]
struct Work<'a> {
    problems: Vec<Problem<'a>>,
    changes: Vec<Change>,
    /// For each cell, the least mean of a run that ends with it and the greatest of one that starts
    /// with it: at the start of the problem's times, and at their end.
    least: [Vec<f64>; 2],
    greatest: [Vec<f64>; 2],
    stack: Vec<Share>,
    merged: Vec<Cell>,
    late_rows: Vec<Row>,
}

/// Pools each share with those before it while `violates(earlier, later)`, and lists the results.
#[inline(always)]
fn running_means(
    shares: impl Iterator<Item = Share>,
    violates: impl Fn(f64, f64) -> bool,
    stack: &mut Vec<Share>,
    means: &mut Vec<f64>,
) {
    stack.clear();
    means.clear();
    means.extend(shares.map(|mut share| {
        while let Some(top) = stack.pop_if(|top| violates(top.mean, share.mean)) {
            share = Share::new(top.part + share.part, top.whole + share.whole);
        }
        stack.push(share);
        share.mean
    }));
}

impl<'a> Work<'a> {
    /// Merges the cells that are never cut, and passes on each stretch between sure cuts.
    fn divide(&mut self, Problem { cells, mut rows }: Problem<'a>) {
        if rows.len() >= CHECKED_ROWS {
            checkpoint();
        }
        let ([least_start, least_end], [greatest_start, greatest_end]) =
            (&mut self.least, &mut self.greatest);
        let (stack, weights) = (&mut self.stack, cells.iter().map(|cell| cell.weights));
        let (at_start, at_end) =
            (weights.clone().map(Weights::at_start), weights.map(Weights::at_end));
        running_means(at_start.clone(), |left, right| left <= right, stack, least_start);
        running_means(at_end.clone(), |left, right| left <= right, stack, least_end);
        running_means(at_start.rev(), |right, left| left <= right, stack, greatest_start);
        running_means(at_end.rev(), |right, left| left <= right, stack, greatest_end);

        let mut open = cells[0];
        for (left, &next) in cells[1..].iter().enumerate() {
            // The greatest means are listed from the last cell back.
            let right = cells.len() - 2 - left;
            if self.least[1][left] <= self.greatest[0][right] {
                open = Cell { end: next.end, weights: open.weights + next.weights, ..open };
                continue;
            }
            self.merged.push(open);
            open = next;
            if self.least[0][left] > self.greatest[1][right] {
                let count = rows.partition_point(|row| row.place < next.start);
                self.halve(rows.split_off_mut(..count).expect("the count is in range"));
            }
        }
        self.merged.push(open);
        self.halve(rows);
    }

    /// Takes the merged cells. If their rows have one time, fits them; otherwise halves the times.
    fn halve(&mut self, rows: &'a mut [Row]) {
        let times = rows.iter().map(|row| row.time);
        match (times.clone().min(), times.max()) {
            (Some(first), Some(last)) if first < last => {
                self.split_after(first.midpoint(last), rows)
            }
            (Some(time), _) => self.fit(time),
            _ => {}
        }
        self.merged.clear();
    }

    fn split_after(&mut self, middle: u32, rows: &'a mut [Row]) {
        let (mut early, mut late) = (self.merged.clone(), self.merged.clone());
        let (mut next, mut kept) = (0, 0);
        if self.late_rows.len() < rows.len() {
            self.late_rows.resize(rows.len(), rows[0]);
        }
        for (early, late) in early.iter_mut().zip(&mut late) {
            let (mut early_weight, mut late_weight) = (0.0, 0.0);
            while let Some(&row) = rows.get(next).filter(|row| row.place < early.end) {
                // Writing the row to both halves needs no branch, which would be a toss-up.
                let is_early = row.time <= middle;
                (rows[kept], self.late_rows[next - kept]) = (row, row);
                early_weight += row.weight * f64::from(is_early);
                late_weight += row.weight * f64::from(!is_early);
                (next, kept) = (next + 1, kept + usize::from(is_early));
            }
            let Weights { before, after, .. } = early.weights;
            early.weights = Weights { before, during: early_weight, after: late_weight + after };
            late.weights = Weights { before: before + early_weight, during: late_weight, after };
        }
        let (early_rows, late_rows) = rows.split_at_mut(kept);
        late_rows.copy_from_slice(&self.late_rows[..next - kept]);
        self.problems.push(Problem { cells: late, rows: late_rows });
        self.problems.push(Problem { cells: early, rows: early_rows });
    }

    /// Records the levels of the merged cells once the rows of `time` have joined.
    fn fit(&mut self, time: u32) {
        let stack = &mut self.stack;
        stack.clear();
        for &Cell { mut start, end, weights } in &self.merged {
            let mut share = weights.at_end();
            while let Some(top) = stack.pop_if(|top| top.mean <= share.mean) {
                share = Share::new(top.part + share.part, top.whole + share.whole);
                start = self.changes.pop().expect("each share has a change").start;
            }
            stack.push(share);
            self.changes.push(Change { time, start, end, value: share.mean });
        }
    }
}

/// The changes, in no particular order. `rows` must be in order of place, and are left in disorder.
pub(super) fn find(rows: &mut [Row], runtime: Runtime<'_>) -> Result<Vec<Change>> {
    let count = rows.len();
    let cells = Vec::from_iter(rows.chunk_by(|a, b| a.place == b.place).map(|tied| {
        let during = tied.iter().map(|row| row.weight).sum();
        let start = tied[0].place;
        Cell { start, end: start + 1, weights: Weights { during, ..Weights::default() } }
    }));
    let (mut problems, mut changes) = (vec![Some(Problem { cells, rows })], Vec::new());
    for round in 0..=SHARED_ROUNDS {
        let to_the_end = round == SHARED_ROUNDS;
        let rounds = if to_the_end { count.ilog2() as usize + 1 } else { 1 };
        let cost = ROW_COST * rounds * count / problems.len().max(1);
        let mut found = runtime.fold(
            &mut problems,
            cost,
            Work::default,
            |work, _, problem| -> Result<()> {
                work.divide(problem.take().expect("each is visited once"));
                while let Some(problem) = work.problems.pop_if(|_| to_the_end) {
                    work.divide(problem);
                }
                Ok(())
            },
            |work, mut later| {
                work.problems.append(&mut later.problems);
                work.changes.append(&mut later.changes);
            },
        )?;
        changes.append(&mut found.changes);
        problems = found.problems.into_iter().map(Some).collect();
    }
    Ok(changes)
}
