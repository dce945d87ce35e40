//! The edges of a basis that move few coefficients, found in time proportional to what they move.
//!
//! With two sets of effects a basis is nearly a tree, and most edges move one of its small branches.

use std::collections::BTreeMap;

use super::basis::Basis;
use super::design::{Design, Entries, Lists, summed};
use super::echelon::ByColumn;

/// An edge is local if it moves at most one row, and takes at most one step of a solve, in this many.
const SHARE: usize = 8;

pub(super) struct LocalEdge {
    /// How fast each coefficient falls, and each residual grows.
    pub coefficients: Entries,
    pub rates: Entries,
}

pub(super) struct LocalEdges<'a> {
    design: &'a Design,
    /// The rows of each sparse column.
    columns: &'a Lists,
    echelon: ByColumn<'a>,
    keys: &'a [usize],
    /// The group of each other row of the basis, with its step of the elimination. They are sorted.
    others: Vec<(Option<usize>, usize)>,
}

impl<'a> LocalEdges<'a> {
    /// The basis must have had no exchange since it was factored.
    pub fn new(design: &'a Design, columns: &'a Lists, basis: &'a Basis<'_>) -> Self {
        let (keys, others) = basis.rows.split_at(design.groups());
        let mut others = Vec::from_iter(others.iter().map(|&row| design.group_of(row)).zip(0..));
        others.sort_unstable();
        Self { design, columns, echelon: basis.echelon.by_column(), keys, others }
    }

    /// The edge on which the residual of this slot's row grows at the rate `side`, if it is local.
    pub fn edge(&mut self, slot: usize, side: f64) -> Option<LocalEdge> {
        let Self { design, columns, echelon, keys, others } = self;
        let values = if let Some(step) = slot.checked_sub(keys.len()) {
            vec![(step, side)]
        } else {
            let first = others.partition_point(|&(group, _)| group < Some(slot));
            let own = others[first..].iter().take_while(|&&(group, _)| group == Some(slot));
            own.map(|&(_, step)| (step, -side)).collect()
        };
        let reduced = echelon.solve(values, design.width() / SHARE)?;
        let mut rows = 0;
        for &(column, _) in &reduced {
            let is_sparse = column < design.sparse_width;
            rows += if is_sparse { columns.span(column..column + 1).len() } else { design.rows() };
        }
        if rows > design.rows() / SHARE {
            return None;
        }

        let (mut effects, mut rates) = (BTreeMap::new(), Vec::new());
        effects.extend((slot < keys.len()).then_some((slot, side)));
        for &(column, step) in &reduced {
            for (row, entry) in columns.get(column) {
                rates.push((row, step * entry));
                if let Some(group) = design.group_of(row).filter(|&group| keys[group] == row) {
                    *effects.entry(group).or_default() -= step * entry;
                }
            }
        }
        effects.retain(|_, step| *step != 0.0);
        for (&group, &step) in &effects {
            rates.extend(design.members(group).map(|row| (row, step)));
        }
        let reduced = reduced.into_iter().map(|(column, step)| (keys.len() + column, step));
        Some(LocalEdge {
            coefficients: effects.into_iter().chain(reduced).collect(),
            rates: summed(rates),
        })
    }
}
