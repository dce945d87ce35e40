//! Independent rows that span the design, and solves with their matrix `B`.
//!
//! Each group has a *key* row, which gives its effect. The other rows, less their group's key, make
//! a matrix in the reduced columns alone, and only that is factored. Exchanges since then are kept
//! in product form.

use taufit_linalg::Runtime;
use taufit_linalg::hash::uniform;

use super::design::{Design, Lists, summed};
use super::echelon::{Echelon, Pivot};
use crate::Result;

/// A row is taken in its turn if this share of it is new. Weaker ones wait until no other is left.
const CLEARLY_NEW: f64 = 1e-5;
/// Less than this share is never told from rounding.
pub(super) const BARELY_NEW: f64 = 1e-14;

pub(super) struct Basis<'a> {
    design: &'a Design,
    /// The row in each slot. At first, the keys and then the rows of `echelon`.
    pub rows: Vec<usize>,
    /// The same when the matrix was factored.
    factored: Vec<usize>,
    pub echelon: Echelon,
    /// Each entering row as a combination of the other slots, and its own slot with its factor.
    exchanges: Lists,
    replaced: Vec<(usize, f64)>,
}

impl<'a> Basis<'a> {
    pub fn of_keys(design: &'a Design, keys: Vec<usize>) -> Self {
        Self {
            design,
            factored: keys.clone(),
            rows: keys,
            echelon: Echelon::new(design.reduced_width()),
            exchanges: Lists::with_capacity(0, 0),
            replaced: Vec::new(),
        }
    }

    /// How many more rows a full basis has.
    pub fn missing(&self) -> usize {
        self.echelon.width() - self.echelon.rank()
    }

    /// The exchanges since the matrix was factored.
    pub fn age(&self) -> usize {
        self.replaced.len()
    }

    /// A row less its group's key, with each column at most once.
    fn reduced(&self, row: usize) -> Vec<(usize, f64)> {
        let mut entries = Vec::from_iter(self.design.entries(row));
        if let Some(group) = self.design.group_of(row) {
            entries.extend(self.design.entries(self.factored[group]).map(|(j, x)| (j, -x)));
            return summed(entries);
        }
        entries.retain(|&(_, value)| value != 0.0);
        entries
    }

    /// Takes those of `rows` of which the share `floor` is new. The first that could complete the
    /// basis go in order of sparsity, and the rest in their own.
    pub fn extend(&mut self, rows: &[usize], floor: f64, runtime: Runtime<'_>) -> Result<()> {
        let (first, rest) = rows.split_at(self.missing().min(rows.len()));
        let mut first = Vec::from_iter(first.iter().map(|&row| (row, self.reduced(row))));
        first.sort_by_key(|(_, entries)| entries.len());
        first.iter().for_each(|(_, entries)| self.echelon.expect(entries.iter().copied()));
        let later = rest.iter().map(|&row| (row, None));
        for (row, entries) in first.into_iter().map(|(row, e)| (row, Some(e))).chain(later) {
            if self.missing() == 0 {
                break;
            }
            runtime.check()?;
            let entries = entries.unwrap_or_else(|| self.reduced(row));
            if self.echelon.offer(entries.into_iter(), floor, Pivot::Sparsest) {
                self.rows.push(row);
                self.factored.push(row);
            }
        }
        Ok(())
    }

    /// Adds rows, those at the least `distance` first, until none has the share `tolerance` new.
    ///
    /// A pass finds the rows that are not spanned: those that a random null vector does not annul.
    pub fn complete(
        &mut self,
        distance: impl Fn(usize) -> f64,
        tolerance: f64,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (design, mut round) = (self.design, 0);
        while self.missing() > 0 {
            round += 1;
            let null = self.null_vector(|column| uniform((round << 32 | column) as u64) + 0.5);
            let (moves, sizes) = (design.times(&null, runtime)?, design.sizes(&null, runtime)?);
            let share = |row: usize| moves[row].abs() / (sizes[row] + 0.01);
            let new = (0..design.rows()).filter(|&row| share(row) > tolerance);
            let mut new = Vec::from_iter(new.map(|row| (distance(row) / moves[row].abs(), row)));
            let rows = new.iter().map(|&(_, row)| row);
            let Some(newest) = rows.max_by(|&a, &b| share(a).total_cmp(&share(b))) else { break };
            let missing = self.missing();
            let batch = nearest(&mut new, (missing + 8) << round.min(20));
            self.extend(&batch, CLEARLY_NEW, runtime)?;
            if self.missing() == missing {
                self.extend(&[newest], BARELY_NEW, runtime)?;
            }
            if self.missing() == missing {
                break;
            }
        }
        Ok(())
    }

    /// Takes those of `rows` at the least `distance` that are independent, as far as one try goes.
    pub fn begin(
        &mut self,
        rows: impl Iterator<Item = usize>,
        distance: impl Fn(usize) -> f64,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let is_key = |row: usize| self.design.group_of(row).is_some_and(|g| self.rows[g] == row);
        let others = rows.filter(|&row| !is_key(row));
        let mut others = Vec::from_iter(others.map(|row| (distance(row), row)));
        self.extend(&nearest(&mut others, self.missing()), CLEARLY_NEW, runtime)
    }

    /// The coefficients that every row so far annuls, with these values in the free columns.
    pub fn null_vector(&self, free: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut coef = vec![0.0; self.design.groups()];
        coef.extend((0..self.echelon.width()).map(free));
        self.solve_factored(&vec![0.0; self.rows.len()], coef)
    }

    fn solve_factored(&self, values: &[f64], mut coef: Vec<f64>) -> Vec<f64> {
        let (design, groups) = (self.design, self.design.groups());
        let (effects, reduced) = coef.split_at_mut(groups);
        let less_key = |(&row, value): (&usize, &f64)| {
            value - design.group_of(row).map_or(0.0, |group| values[group])
        };
        let others = self.factored.iter().zip(values).skip(groups);
        self.echelon.solve(others.map(less_key).collect(), reduced);
        for ((effect, &key), value) in effects.iter_mut().zip(&self.factored).zip(values) {
            *effect = value - design.entries(key).map(|(j, x)| x * reduced[j]).sum::<f64>();
        }
        coef
    }

    /// `B^-1 values`: the coefficients that give each slot's row its value.
    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (index, &(slot, own)) in self.replaced.iter().enumerate().rev() {
            values[slot] = (values[slot] - self.exchanges.dot(index, &values)) / own;
        }
        self.solve_factored(&values, vec![0.0; self.design.width()])
    }

    /// `B^-T target`: the factors with which the slots' rows add up to `target`.
    pub fn combination(&self, mut target: Vec<f64>) -> Vec<f64> {
        let (design, groups) = (self.design, self.design.groups());
        let (of_keys, reduced) = target.split_at_mut(groups);
        for (&factor, &key) in of_keys.iter().zip(&self.factored).filter(|(f, _)| **f != 0.0) {
            design.entries(key).for_each(|(column, x)| reduced[column] -= factor * x);
        }
        let others = self.echelon.combination(reduced);
        for (&row, factor) in self.factored[groups..].iter().zip(&others) {
            design.group_of(row).into_iter().for_each(|group| of_keys[group] -= factor);
        }
        let mut factors = target;
        factors[groups..].copy_from_slice(&others);
        for (index, &(slot, own)) in self.replaced.iter().enumerate() {
            factors[slot] /= own;
            self.exchanges.add_to(index, -factors[slot], &mut factors);
        }
        factors
    }

    /// Puts `row` in `slot`.
    pub fn exchange(&mut self, slot: usize, row: usize) {
        let mut target = vec![0.0; self.design.width()];
        self.design.all_entries(row).for_each(|(column, x)| target[column] = x);
        let mut factors = self.combination(target);
        self.replaced.push((slot, std::mem::take(&mut factors[slot])));
        let others = factors.into_iter().enumerate().filter(|&(_, factor)| factor != 0.0);
        others.for_each(|(other, factor)| self.exchanges.push(other, factor));
        self.exchanges.close();
        self.rows[slot] = row;
    }
}

/// The `count` rows at the least distance, in order.
fn nearest(rows: &mut Vec<(f64, usize)>, count: usize) -> Vec<usize> {
    let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
    if count < rows.len() {
        rows.select_nth_unstable_by(count, order);
        rows.truncate(count);
    }
    rows.sort_unstable_by(order);
    rows.iter().map(|&(_, row)| row).collect()
}
