//! Sparse Gaussian elimination that takes rows one at a time, and refuses those already spanned.
//!
//! Accepted row `k` is `sum_j lower[k][j] upper[j] + diagonal[k] upper[k]`. Each `upper[k]` is 1 in
//! its pivot column, which is not stored, and 0 in the pivot columns before it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::design::Lists;

/// An entry this small for the terms that made it is rounding.
const NEGLIGIBLE: f64 = 1e-15;
/// A pivot is at least this share of the largest entry in its row.
const STABLE: f64 = 0.1;
/// Or this share, when only the positions of the pivots matter.
const SIGNIFICANT: f64 = 1e-7;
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
