//! Sparse Gaussian elimination that takes rows one at a time, and refuses those already spanned.
//!
//! Accepted row `k` is `sum_j lower[k][j] upper[j] + diagonal[k] upper[k]`. Each `upper[k]` is 1 in
//! its pivot column, which is not stored, and 0 in the pivot columns before it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::design::{Entries, Lists, largest, summed};

/// An entry this small for the terms that made it is rounding.
const NEGLIGIBLE: f64 = 1e-15;
/// A pivot is at least this share of the largest entry in its row.
const STABLE: f64 = 0.1;
/// Or this share, when only the positions of the pivots matter.
const SIGNIFICANT: f64 = 1e-7;
/// A sparse solve drops what is below this share of its largest value, as terms that have cancelled.
const CANCELLED: f64 = 1e-13;
const FREE: u32 = u32::MAX;

/// How a row's pivot is chosen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pivot {
    /// In the column that the fewest rows to come will have (Markowitz).
    Sparsest,
    Last,
}

pub(super) struct Echelon {
    lower: Lists,
    diagonal: Vec<f64>,
    upper: Lists,
    /// The pivot column of each step, and the step of each column.
    pivots: Vec<usize>,
    steps: Vec<u32>,
    /// An estimate of how many rows to come have each column, fill included.
    demand: Vec<f32>,
    /// The row being reduced: its entries, which columns it has, and the free ones among them.
    work: Vec<f64>,
    seen: Vec<bool>,
    free: Vec<usize>,
}

impl Echelon {
    pub fn new(width: usize) -> Self {
        Self {
            lower: Lists::with_capacity(0, 0),
            diagonal: Vec::new(),
            upper: Lists::with_capacity(0, 0),
            pivots: Vec::new(),
            steps: vec![FREE; width],
            demand: vec![0.0; width],
            work: vec![0.0; width],
            seen: vec![false; width],
            free: Vec::new(),
        }
    }

    pub fn width(&self) -> usize {
        self.steps.len()
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    pub fn is_free(&self, column: usize) -> bool {
        self.steps[column] == FREE
    }

    /// Announces a row that will be offered.
    pub fn expect(&mut self, row: impl Iterator<Item = (usize, f64)>) {
        row.for_each(|(column, _)| self.demand[column] += 1.0);
    }

    /// Accepts a row if more than the share `floor` of it is left by the earlier ones.
    pub fn offer(
        &mut self,
        row: impl Iterator<Item = (usize, f64)>,
        floor: f64,
        rule: Pivot,
    ) -> bool {
        let Self { work, seen, free, steps, demand, .. } = self;
        let (mut due, mut size, mut multipliers) = (BinaryHeap::new(), 0.0f64, Vec::new());
        let mut add = |work: &mut [f64], due: &mut BinaryHeap<_>, column: usize, value: f64| {
            work[column] += value;
            if !std::mem::replace(&mut seen[column], true) {
                match steps[column] {
                    FREE => free.push(column),
                    step => due.push(Reverse(step as usize)),
                }
            }
        };
        for (column, value) in row {
            size = size.max(value.abs());
            demand[column] = (demand[column] - 1.0).max(0.0);
            add(work, &mut due, column, value);
        }
        while let Some(Reverse(step)) = due.pop() {
            let factor = std::mem::take(&mut work[self.pivots[step]]);
            let matters = factor.abs() > NEGLIGIBLE * size;
            multipliers.push((step, if matters { factor } else { 0.0 }));
            if matters {
                size = size.max(factor.abs());
                self.upper.get(step).for_each(|(j, value)| add(work, &mut due, j, -factor * value));
            }
        }
        multipliers.iter().for_each(|&(step, _)| seen[self.pivots[step]] = false);

        let largest = free.iter().fold(0.0f64, |largest, &column| largest.max(work[column].abs()));
        let above = |share: f64| {
            let work = &work;
            free.iter().copied().filter(move |&column| work[column].abs() >= share * largest)
        };
        let pivot = match rule {
            Pivot::Sparsest => above(STABLE).min_by(|&a, &b| {
                demand[a].total_cmp(&demand[b]).then(work[b].abs().total_cmp(&work[a].abs()))
            }),
            Pivot::Last => above(SIGNIFICANT).max(),
        };
        let pivot = pivot.filter(|_| largest > floor * size);
        if let Some(pivot) = pivot {
            for &column in free.iter().filter(|&&column| column != pivot) {
                if work[column].abs() > NEGLIGIBLE * largest {
                    self.upper.push(column, work[column] / work[pivot]);
                    demand[column] = (demand[column] + demand[pivot]).min(1e30);
                }
            }
            multipliers.iter().filter(|m| m.1 != 0.0).for_each(|m| self.lower.push(m.0, m.1));
            self.upper.close();
            self.lower.close();
            self.diagonal.push(work[pivot]);
            steps[pivot] = self.pivots.len() as u32;
            self.pivots.push(pivot);
        }
        free.drain(..).for_each(|column| (work[column], seen[column]) = (0.0, false));
        pivot.is_some()
    }

    /// Sets the pivot columns of `coef` so that each accepted row times it is its entry of `values`.
    pub fn solve(&self, mut values: Vec<f64>, coef: &mut [f64]) {
        for step in 0..self.rank() {
            values[step] = (values[step] - self.lower.dot(step, &values)) / self.diagonal[step];
        }
        for step in (0..self.rank()).rev() {
            coef[self.pivots[step]] = values[step] - self.upper.dot(step, coef);
        }
    }

    /// Prepares for sparse solves. The rank must be full.
    pub fn by_column(&self) -> ByColumn<'_> {
        let [lower, upper] = [&self.lower, &self.upper].map(|rows| rows.transposed(self.width()));
        ByColumn { echelon: self, lower, upper, work: vec![0.0; self.width()] }
    }

    /// The factors with which the accepted rows add up to `target`, which is used up.
    pub fn combination(&self, target: &mut [f64]) -> Vec<f64> {
        let mut factors = vec![0.0; self.rank()];
        for (step, factor) in factors.iter_mut().enumerate() {
            *factor = target[self.pivots[step]];
            if *factor != 0.0 {
                self.upper.add_to(step, -*factor, target);
            }
        }
        for step in (0..self.rank()).rev() {
            factors[step] /= self.diagonal[step];
            if factors[step] != 0.0 {
                self.lower.add_to(step, -factors[step], &mut factors);
            }
        }
        factors
    }
}

/// The same factors by column, so that a solve visits only the steps that its values reach.
pub(super) struct ByColumn<'a> {
    echelon: &'a Echelon,
    lower: Lists,
    upper: Lists,
    /// A value for each step. All are zero between solves.
    work: Vec<f64>,
}

impl ByColumn<'_> {
    /// As [`Echelon::solve`] for sparse vectors, unless that takes over `limit` multiply-adds.
    pub fn solve(&mut self, values: Entries, limit: usize) -> Option<Entries> {
        let Self { echelon: Echelon { diagonal, pivots, .. }, lower, upper, work } = self;
        let forward = |step: usize| (diagonal[step], lower.get(step));
        let values = substitute(values, work, limit, Reverse, forward)?;
        let backward = |step: usize| (1.0, upper.get(pivots[step]));
        let values = substitute(values, work, limit, |step| step, backward)?;
        Some(summed(values.into_iter().map(|(step, value)| (pivots[step], value)).collect()))
    }
}

/// A triangular solve in which the step of highest `priority` is next. `column` gives a step's
/// diagonal entry and its others.
fn substitute<P: Ord, Column: Iterator<Item = (usize, f64)>>(
    values: Entries,
    work: &mut [f64],
    mut limit: usize,
    priority: impl Fn(usize) -> P,
    column: impl Fn(usize) -> (f64, Column),
) -> Option<Entries> {
    let (mut size, mut solved) = (largest(&values), Vec::new());
    let mut due = BinaryHeap::from_iter(values.iter().map(|&(step, _)| (priority(step), step)));
    values.into_iter().for_each(|(step, value)| work[step] = value);
    while let Some((_, step)) = due.pop() {
        let value = std::mem::take(&mut work[step]);
        if limit == 0 || value.abs() <= CANCELLED * size {
            continue;
        }
        size = size.max(value.abs());
        let (diagonal, entries) = column(step);
        solved.push((step, value / diagonal));
        for (other, entry) in entries {
            limit = limit.saturating_sub(1);
            if work[other] == 0.0 {
                due.push((priority(other), other));
            }
            work[other] -= entry * (value / diagonal);
        }
    }
    (limit > 0).then_some(solved)
}
