//! Fixed effects, which are partialled out under the weights of each step.

use ndarray::aview1;
use taufit_linalg::{Runtime, Table};
use taufit_solver::sparse::{Columns, Labelled, Model, Partial};

use crate::Result;

/// Each row's label in each set. The labels of a set are 0, 1, 2 and so on, with none unused.
pub(super) struct Effects<'a> {
    sets: Vec<Vec<i64>>,
    labels: Vec<usize>,
    /// The equations of several sets. One set needs none.
    partial: Option<Partial<'a>>,
}

impl<'a> Effects<'a> {
    /// The effects of the rows `ids`. No code is negative, or as large as the number of all rows.
    pub fn new(sets: &[&[i64]], ids: &[usize]) -> Self {
        let renumbered = |codes: &&[i64]| {
            let (mut numbers, mut count) = (vec![None; codes.len()], 0);
            let number = |&id: &usize| {
                *numbers[codes[id] as usize].get_or_insert_with(|| {
                    count += 1;
                    count as i64 - 1
                })
            };
            (Vec::from_iter(ids.iter().map(number)), count)
        };
        let (sets, labels) = sets.iter().map(renumbered).unzip();
        Self { sets, labels, partial: None }
    }

    /// What [`Effects::analyse`] takes. The weights are positive.
    pub fn labelled(&self, weights: &[f64], runtime: Runtime<'_>) -> Result<Option<Labelled>> {
        let model = Model {
            x: Columns::Dense(Table::Columns(Vec::new())),
            sets: self.sets.iter().map(|set| &set[..]).collect(),
            y: aview1(weights).into(),
            weights: Some(aview1(weights).into()),
            penalty: &[],
        };
        (self.sets.len() > 1).then(|| Labelled::new(&model, runtime)).transpose()
    }

    /// Prepares for [`Effects::remove`].
    pub fn analyse(&mut self, labelled: Option<&'a Labelled>, runtime: Runtime<'_>) -> Result<()> {
        self.partial = labelled.map(|labelled| Partial::new(labelled, runtime)).transpose()?;
        Ok(())
    }

    /// The number of free effects, if the sets are connected.
    pub fn count(&self) -> usize {
        self.labels.iter().map(|labels| labels - 1).sum::<usize>() + 1
    }

    fn totals(&self, set: usize, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.labels[set]];
        self.sets[set].iter().zip(values).for_each(|(&code, value)| totals[code as usize] += value);
        totals
    }

    /// Replaces each of `columns`, which follow each other, by its weighted residuals.
    ///
    /// With several sets, a second of the `rounds` removes what the first left by rounding.
    pub fn remove(
        &self,
        weights: &[f64],
        columns: &mut [f64],
        rounds: usize,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        if let Some(partial) = &self.partial {
            return partial.remove(weights, columns, rounds, runtime);
        }
        let (codes, sizes) = (&self.sets[0], self.totals(0, weights.iter().copied()));
        let centre = |_, column: &mut &mut [f64]| {
            let mut means = self.totals(0, column.iter().zip(weights).map(|(x, w)| x * w));
            means.iter_mut().zip(&sizes).for_each(|(mean, size)| *mean /= size);
            column.iter_mut().zip(codes).for_each(|(x, &code)| *x -= means[code as usize]);
        };
        let mut columns = Vec::from_iter(columns.chunks_mut(weights.len()));
        Ok(runtime.for_each(&mut columns, 8 * weights.len(), centre)?)
    }

    /// What the effects add to each row's leverage. It is exact for one set, or for balanced sets.
    pub fn leverages(&self, weights: &[f64]) -> Vec<f64> {
        let overlap = (self.sets.len() - 1) as f64 / weights.iter().sum::<f64>();
        self.combined(weights, -overlap, |sum, own| sum + own)
    }

    /// A lower bound on the same.
    pub fn least_leverages(&self, weights: &[f64]) -> Vec<f64> {
        self.combined(weights, 0.0, f64::max)
    }

    /// Combines one over the weight of each of a row's groups.
    fn combined(&self, weights: &[f64], start: f64, with: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        let mut out = vec![start; weights.len()];
        for (set, codes) in self.sets.iter().enumerate() {
            let sizes = self.totals(set, weights.iter().copied());
            for (out, &code) in out.iter_mut().zip(codes) {
                *out = with(*out, 1.0 / sizes[code as usize]);
            }
        }
        out
    }

    /// The rows in a group of the largest set, as a harmonic mean over the rows.
    pub fn group_length(&self, rows: f64) -> f64 {
        rows / self.labels.iter().max().map_or(1.0, |&most| most as f64)
    }
}
