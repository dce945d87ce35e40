//! One simplex kept over many problems on the same X.
//!
//! A change of the dual intervals leaves the basis a vertex, so the next optimum is a few pivots away.

use taufit_linalg::square::{add_scaled, norm};
use taufit_linalg::{BLOCK_ROWS, Runtime};

use super::interpolate::interpolate;
use super::settle::settle;
use super::state::Simplex;
use crate::Result;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};
use crate::tolerances::INDEPENDENT;

/// Every call must be given the rows that it was made with. Only their intervals may change, and
/// their responses before a restart.
pub struct Resumed<'a> {
    pub(super) simplex: Simplex<'a>,
    /// A point that passes through the basis.
    pub(super) coef: Vec<f64>,
}

impl<'a> Resumed<'a> {
    /// A simplex with no basis yet, and no linear term.
    pub fn new(context: &Context<'a>, rows: &Rows, start: Vec<f64>) -> Result<Self> {
        Ok(Self { simplex: Simplex::new(context, rows, &Linear::zero(rows.width))?, coef: start })
    }

    /// A simplex on rows of which some are limits, which may be kept for longer than `context`.
    ///
    /// `start` passes close to the rows at the positions `likely`, of which the likeliest are first.
    pub fn with_limits(
        context: &Context<'_>,
        runtime: Runtime<'a>,
        rows: &Rows,
        linear: &Linear,
        start: Vec<f64>,
        likely: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let mut simplex = Simplex::outliving(context, runtime, rows, linear)?;
        simplex.open = true;
        if let Some(basis) = independent(rows, &context.whitening.sizes, likely, runtime)? {
            for (slot, row) in simplex.slots.iter_mut().zip(basis) {
                slot.row = Some(row);
            }
            simplex.refactor()?;
        }
        Ok(Self { simplex, coef: start })
    }

    /// Forgets the basis, and starts the next solve from `coef`.
    pub fn restart(&mut self, coef: Vec<f64>) {
        self.simplex.forget_basis();
        self.coef = coef;
    }

    /// Goes on from the last optimum. After a failure, the simplex must be restarted or dropped.
    pub fn solve(&mut self, context: &mut Context<'_>, rows: &Rows) -> Result<Outcome> {
        self.simplex.set_intervals(rows);
        let outcome = settle(&mut self.simplex, context, rows, &self.coef)?;
        match &outcome {
            Ok(vertex) if vertex.unique => self.coef.clone_from(&vertex.coef),
            // Looking for another optimum has moved the basis to it.
            Ok(_) => {
                let basis = rows.pick_tight(&self.simplex.basis().collect::<Vec<_>>());
                self.coef = interpolate(&basis, &self.simplex.edges, context.whitening);
            }
            Err(_) => {}
        }
        Ok(outcome)
    }
}

/// The first of the `candidates` that make a basis, if any do. `sizes` are those of the columns.
///
/// This is Gaussian elimination on the rows as given, of which many are mostly zeros.
fn independent(
    rows: &Rows,
    sizes: &[f64],
    candidates: impl IntoIterator<Item = usize>,
    runtime: Runtime<'_>,
) -> Result<Option<Vec<usize>>> {
    // Each is a pivot's column, and the row's entries from the column of its first.
    let mut reduced: Vec<(usize, usize, Vec<f64>)> = Vec::new();
    let mut basis = Vec::new();
    for row in candidates {
        runtime.check()?;
        let entries = rows.blocks[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
        let mut rest = Vec::from_iter(entries.zip(sizes).map(|(entry, size)| entry / size));
        let least = INDEPENDENT * norm(&rest);
        for (column, first, entries) in &reduced {
            let factor = rest[*column];
            if factor != 0.0 {
                add_scaled(&mut rest[*first..], -factor, entries);
            }
        }
        let largest = (0..rest.len()).max_by(|&a, &b| rest[a].abs().total_cmp(&rest[b].abs()));
        let Some(column) = largest.filter(|&column| rest[column].abs() > least) else { continue };
        let first = rest.iter().position(|&entry| entry != 0.0).unwrap_or(column);
        let last = rest.iter().rposition(|&entry| entry != 0.0).unwrap_or(column);
        reduced.push((
            column,
            first,
            rest[first..=last].iter().map(|x| x / rest[column]).collect(),
        ));
        basis.push(row);
        if basis.len() == rows.width {
            return Ok(Some(basis));
        }
    }
    Ok(None)
}
