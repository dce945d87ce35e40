//! The order among optima, in the terms of the design. The effects come before the columns of X.

use super::Layout;
use crate::sparse::design::{Entries, largest};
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
    pub fn last_move(&self, edge: &[(usize, f64)], dummies: Option<Dummies>) -> f64 {
        let least = MOVES * largest(edge);
        let (own, reduced) = edge.split_at(edge.partition_point(|e| e.0 < self.design.groups()));
        let reduced = reduced.iter().map(|&(j, step)| (self.kept[j - self.design.groups()], step));
        let of_x =
            reduced.clone().filter_map(|(j, step)| Some((j.checked_sub(self.labelled)?, step)));
        let moving = Vec::from_iter(of_x.filter(|&(_, step)| step.abs() > least));
        let Some(&(column, step)) = moving.last() else {
            return self.last_effect(own, reduced, least);
        };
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
            entry(own, group) - base.map_or(0.0, |base| entry(own, base)) - centring.sum::<f64>()
        };
        (0..labels.len()).rev().map(of_dummy).find(|step| step.abs() > least).unwrap_or(step)
    }

    /// The same for an edge that moves only effects. Each is measured from the first of its set.
    fn last_effect(
        &self,
        own: &[(usize, f64)],
        reduced: impl Iterator<Item = (usize, f64)> + Clone,
        least: f64,
    ) -> f64 {
        let mut moves = vec![Vec::new(); self.counts.len()];
        if let Some((set, labels)) = &self.grouped {
            moves[*set].extend(own.iter().map(|&(group, step)| (labels[group], step)));
        }
        for (set, first) in self.other_sets() {
            let in_set =
                reduced.clone().filter(|e| (first..first + self.counts[set]).contains(&e.0));
            moves[set].extend(in_set.map(|(column, step)| (column - first, step)));
        }
        let last_of_set = |(moves, shares): (&Entries, &Vec<f64>)| {
            let mut weighty = (0..shares.len()).filter(|&label| shares[label] > 0.0);
            let (first, shows) = (entry(moves, weighty.next()?), |step: &f64| step.abs() > least);
            if first == 0.0 {
                return moves.iter().map(|&(_, step)| step).rfind(shows);
            }
            weighty.map(|label| entry(moves, label) - first).rfind(shows)
        };
        moves.iter().zip(&self.shares).rev().find_map(last_of_set).unwrap_or(0.0)
    }
}

/// The value at `index` among entries that are in order.
fn entry(entries: &[(usize, f64)], index: usize) -> f64 {
    entries.binary_search_by_key(&index, |entry| entry.0).map_or(0.0, |at| entries[at].1)
}
