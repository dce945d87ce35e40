//! The order among optima, in the terms of the design. The effects come before the columns of X.

use super::Layout;
use crate::sparse::input::Dummies;

/// A coefficient moves along an edge if it does by this share of the largest move.
const MOVES: f64 = 1e-9;

impl Layout {
    /// Each row's weight in the mean of the fitted values. A penalty has none.
    pub fn mean_weights(&self) -> Vec<f64> {
        let mut weights = self.weights.clone();
        weights[self.ids.len()..].fill(0.0);
        weights
    }

    /// The move along `edge` of the last of the caller's coefficients that it moves, or 0.
    pub fn last_move(&self, edge: &[f64], dummies: Option<Dummies>) -> f64 {
        let least = MOVES * edge.iter().fold(0.0f64, |largest, value| largest.max(value.abs()));
        let reduced = self.kept.iter().zip(&edge[self.design.groups()..]);
        let of_x = reduced.filter_map(|(&j, &step)| Some((j.checked_sub(self.labelled)?, step)));
        let moving = Vec::from_iter(of_x.filter(|&(_, step)| step.abs() > least));
        let Some(&(column, step)) = moving.last() else { return self.last_effect(edge, least) };
        let later = dummies.filter(|dummies| column < dummies.after);
        let (Some(dummies), Some((_, labels))) = (later, &self.grouped) else { return step };

        // A dummy's coefficient is its group's effect less the base's, without the centring.
        let base = dummies.base.and_then(|label| labels.binary_search(&label).ok());
        let centre =
            |group: usize, j: usize| self.dense_centres[group * self.column_scales.len() + j];
        let of_dummy = |group: usize| {
            let centring = moving.iter().map(|&(j, step)| {
                let apart = centre(group, j) - base.map_or(0.0, |base| centre(base, j));
                apart * self.column_scales[j] * step
            });
            edge[group] - base.map_or(0.0, |base| edge[base]) - centring.sum::<f64>()
        };
        (0..labels.len()).rev().map(of_dummy).find(|step| step.abs() > least).unwrap_or(step)
    }

    /// The same for an edge that moves only effects. Each is measured from the first of its set.
    fn last_effect(&self, edge: &[f64], least: f64) -> f64 {
        let (own, solved) = edge.split_at(self.design.groups());
        let mut reduced = vec![0.0; self.labelled + self.column_scales.len()];
        self.kept.iter().zip(solved).for_each(|(&column, &step)| reduced[column] = step);
        let effects = self.effects(&reduced, |group| own[group]);
        let last_of_set = |(effects, shares): (&Vec<f64>, &Vec<f64>)| {
            let mut weighty = effects.iter().zip(shares).filter(|&(_, &share)| share > 0.0);
            let (first, _) = weighty.next()?;
            weighty.rev().map(|(step, _)| step - first).find(|step| step.abs() > least)
        };
        effects.iter().zip(&self.shares).rev().find_map(last_of_set).unwrap_or(0.0)
    }
}
