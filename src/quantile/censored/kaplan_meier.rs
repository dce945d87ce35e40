//! The Kaplan-Meier curve, and the order of rows that brings equal ones together.

use std::collections::HashMap;

use taufit_linalg::select::key;

use super::sample::Sample;

/// Sorts `items` by the entries of their rows, unless that makes more than `most` groups.
pub(super) fn by_entries(
    sample: &Sample,
    items: impl Iterator<Item = (usize, usize)>,
    most: usize,
) -> Option<Vec<Vec<usize>>> {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (item, row) in items {
        let entries = Vec::from_iter(sample.row(row).map(key));
        let number = *numbers.entry(entries).or_insert(groups.len());
        if number == most {
            return None;
        } else if number == groups.len() {
            groups.push(Vec::new());
        }
        groups[number].push(item);
    }
    Some(groups)
}

/// The product-limit estimate just after each of these weights and events, in order of time.
pub(super) fn survival(rows: impl DoubleEndedIterator<Item = (f64, bool)>) -> Vec<f64> {
    let mut at_risk = 0.0;
    let mut curve = Vec::from_iter(rows.rev().map(|(weight, event)| {
        let later = at_risk;
        at_risk += weight;
        if event && weight > 0.0 { later / at_risk } else { 1.0 }
    }));
    curve.reverse();
    (1..curve.len()).for_each(|place| curve[place] *= curve[place - 1]);
    curve
}
