//! Cuts of a grid with two axes, by dynamic programming in time linear in the cells.
//!
//! An upper set holds each row from some column on, and that column never moves right from one row
//! to the next. The same is true of both ends of the rows of a part.

use taufit_linalg::{Result, Runtime};

use crate::partial::gain::Gain;
use crate::partial::partition::{Part, room};

/// The columns that a part has in one row.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    end: usize,
}

pub struct Staircase {
    runs: Vec<Run>,
}

impl Staircase {
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { runs: vec![Run { start: 0, end: columns }; rows] }
    }
}

impl Part for Staircase {
    type Scratch = Vec<Gain>;

    fn cut(
        &mut self,
        gains: &[Gain],
        upper: &mut [bool],
        scratch: &mut Vec<Gain>,
        _: Runtime<'_>,
    ) -> Result<()> {
        // `best[k]` is the greatest gain of the rows so far if the last starts `k` or more columns
        // into its run. For now, `upper` marks the cells where starting beats every later start.
        let widest = self.runs.iter().map(|run| run.end - run.start).max().unwrap_or(0);
        let best = room(scratch, widest + 1);
        best[0] = 0;
        let (mut first, mut previous_start) = (0, usize::MAX);
        for run in &self.runs {
            let (length, shift) = (run.end - run.start, previous_start - run.start);
            let (gains, upper) = (&gains[first..][..length], &mut upper[first..][..length]);
            let (mut suffix, mut greatest) = (0, best[length.saturating_sub(shift)]);
            best[length] = greatest;
            for k in (0..length).rev() {
                suffix += gains[k];
                let total = suffix + best[k.saturating_sub(shift)];
                upper[k] = total > greatest;
                greatest = greatest.max(total);
                best[k] = greatest;
            }
            (first, previous_start) = (first + length, run.start);
        }

        // From the last row back, take the first marked start that is not left of the later one.
        let mut column = 0;
        for run in self.runs.iter().rev() {
            first -= run.end - run.start;
            let row = &mut upper[first..][..run.end - run.start];
            let earliest = column.max(run.start) - run.start;
            let start = (earliest..row.len()).find(|&k| row[k]).unwrap_or(row.len());
            row[..start].fill(false);
            row[start..].fill(true);
            column = run.start + start;
        }
        Ok(())
    }

    fn split(mut self, mut upper: &[bool], _: &mut Vec<Gain>) -> [Self; 2] {
        let mut upper_runs = Vec::with_capacity(self.runs.len());
        self.runs.retain_mut(|run| {
            let row;
            (row, upper) = upper.split_at(run.end - run.start);
            let middle = run.start + row.partition_point(|&is_upper| !is_upper);
            if middle < run.end {
                upper_runs.push(Run { start: middle, end: run.end });
            }
            run.end = middle;
            run.start < middle
        });
        [self, Self { runs: upper_runs }]
    }

    fn is_in_order(&self, value: impl Fn(usize) -> f64) -> bool {
        let (mut first, mut previous) = (0, Run { start: 0, end: 0 });
        self.runs.iter().all(|&run| {
            let mut left = f64::MIN;
            let in_order = (run.start..run.end).zip(first..).all(|(column, position)| {
                let own = value(position);
                let has_neighbour = (previous.start..previous.end).contains(&column);
                std::mem::replace(&mut left, own) <= own
                    && (!has_neighbour || value(first - (previous.end - column)) <= own)
            });
            (first, previous) = (first + run.end - run.start, run);
            in_order
        })
    }
}
