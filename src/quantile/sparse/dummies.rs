//! A long run of dummies in a sparse X, solved as a set of effects.

use std::ops::Range;

use ndarray::Array2;
use taufit_linalg::Runtime;
use taufit_linalg::memory::ensure_room;
use taufit_solver::MAX_COLUMNS;
use taufit_solver::sparse::{Columns, Csr, Dummies, Fit, Model, fit_as_dummies};

use super::selection::{places_among, widened, with_columns};
use crate::Result;

/// Dummies become effects in an X of at least this many columns,
const LEAST_COLUMNS: usize = 50;
/// if the other columns, as a dense matrix, have at most this many entries for each non-zero of X.
const DENSE_GROWTH: usize = 2;

/// The fit of a model without penalties or effects but an intercept, if its X suits this route.
pub(super) fn fit_absorbed(
    model: &Model<'_>,
    csr: &Csr<'_>,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Option<Fit>> {
    let (rows, width, intercept) = (model.rows(), csr.width, !model.sets.is_empty());
    let most_others = DENSE_GROWTH * csr.values.len() / rows;
    if width < LEAST_COLUMNS.max(2 * most_others) || most_others > MAX_COLUMNS {
        return Ok(None);
    }
    let run = longest_run(csr, rows);
    let others = Vec::from_iter((0..run.start).chain(run.end..width));
    // A set has no more labels than there are rows.
    if others.len() > most_others || run.len() >= rows {
        return Ok(None);
    }
    ensure_room((rows * (others.len() + 1)) as f64)?;
    // The rows without a dummy have a label of their own, the last.
    let (mut labels, mut present) = (vec![run.len() as i64; rows], vec![false; run.len() + 1]);
    let (mut x, place_of) = (Array2::zeros((rows, others.len())), places_among(&others, width));
    for (row, label) in labels.iter_mut().enumerate() {
        for (column, value) in csr.row(row) {
            match place_of[column] {
                Some(place) => x[[row, place as usize]] = value,
                None => *label = (column - run.start) as i64,
            }
        }
        present[*label as usize] |= model.weight(row) > 0.0;
    }
    let Some(last) = present.iter().rposition(|&present| present) else { return Ok(None) };
    if last == run.len() && !intercept {
        return Ok(None);
    }
    // An intercept stands for the last label, whose dummy is aliased if it has one.
    let base = intercept.then_some(last);
    let rest = with_columns(model, Columns::Dense(x.view().into()), &[]);
    let absorbed = Model { sets: vec![&labels], ..rest };
    let dummies = Some(Dummies { after: run.start, base });
    let mut fit = widened(fit_as_dummies(&absorbed, dummies, taus, runtime)?, &others, width);
    if fit.aliased.first().is_some_and(|&column| column < run.start) {
        // The later columns are the ones to drop, and those may be dummies.
        return Ok(None);
    }

    let (kept, dropped): (Vec<_>, Vec<_>) =
        (0..run.len()).partition(|&label| present[label] && Some(label) != base);
    fit.aliased.splice(..0, dropped.iter().map(|label| run.start + label));
    for level in &mut fit.levels {
        let effects = &level.effects[0];
        let shift = base.map_or(-level.intercept, |base| effects[base]);
        kept.iter().for_each(|&label| level.coef[run.start + label] = effects[label] - shift);
        level.intercept += shift;
        level.effects = vec![vec![0.0]; model.sets.len()];
    }
    Ok(Some(fit))
}

/// The longest run of columns that hold only ones, at most one in each row.
fn longest_run(csr: &Csr<'_>, rows: usize) -> Range<usize> {
    // For each column, the first that a run through it may start at.
    let mut firsts = vec![0; csr.width];
    for row in 0..rows {
        let mut past_last = 0;
        for (column, value) in csr.row(row) {
            firsts[column] = firsts[column].max(if value == 1.0 { past_last } else { column + 1 });
            past_last = column + 1;
        }
    }
    let (mut start, mut longest) = (0, 0..0);
    for (column, first) in firsts.into_iter().enumerate() {
        start = start.max(first);
        if column + 1 - start > longest.len() {
            longest = start..column + 1;
        }
    }
    longest
}
