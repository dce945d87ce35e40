//! What weighted least squares on the effects leaves of some columns, for standard errors.

use taufit_linalg::{Runtime, Square, require};

use super::collinearity::ALIASED;
use super::input::Model;
use super::layout::Layout;
use super::normal::{Factored, Normal};
use crate::{Error, Result};

/// This many columns share one walk over the labels.
const PACK: usize = 4;
/// The share of the effects that an iterative round may leave. Two rounds leave only rounding.
const TOLERANCE: f64 = 1e-8;

/// The effects of a model's rows of positive weight, as columns of full rank.
pub struct Labelled {
    layout: Layout,
    rows: usize,
}

/// The equations of some [`Labelled`], analysed once for any weights.
pub struct Partial<'a> {
    labelled: &'a Labelled,
    normal: Normal<'a>,
}

impl Labelled {
    /// Only the model's sets and weights are used, and its X must have no columns.
    pub fn new(model: &Model<'_>, runtime: Runtime<'_>) -> Result<Self> {
        require(model.width() == 0, || "the columns do not match the effects".into())?;
        Ok(Self { layout: Layout::new(model, ALIASED, runtime)?, rows: model.rows() })
    }
}

impl<'a> Partial<'a> {
    pub fn new(labelled: &'a Labelled, runtime: Runtime<'_>) -> Result<Self> {
        Ok(Self { labelled, normal: Normal::new(&labelled.layout.design, runtime)? })
    }

    /// As [`partial_out`] under other weights. Each round removes what the last left by rounding.
    pub fn remove(
        &self,
        weights: &[f64],
        columns: &mut [f64],
        rounds: usize,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let weights = Vec::from_iter(self.labelled.layout.ids.iter().map(|&id| weights[id]));
        self.remove_under(&weights, columns, rounds, runtime)
    }

    /// The same, with the weights in the order of the design.
    fn remove_under(
        &self,
        weights: &[f64],
        columns: &mut [f64],
        rounds: usize,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let Labelled { layout: Layout { design, .. }, rows } = self.labelled;
        let whole = columns.len().is_multiple_of(*rows);
        require(whole, || "the columns do not match the effects".into())?;
        let factored = self.normal.factor(design, weights, &Square::zeros(0), runtime)?;
        let factored = factored.ok_or(Error::Overflow)?;
        let visit = |_, pack: &mut &mut [f64]| {
            let sweep = match pack.len() / rows {
                1 => Self::sweep::<1>,
                2 => Self::sweep::<2>,
                3 => Self::sweep::<3>,
                _ => Self::sweep::<PACK>,
            };
            (0..rounds).for_each(|_| sweep(self, &factored, weights, pack));
        };
        let mut packs = Vec::from_iter(columns.chunks_mut(PACK * rows));
        Ok(runtime.for_each(&mut packs, 8 * PACK * rounds * weights.len(), visit)?)
    }

    /// One round for a pack of `N` columns.
    fn sweep<const N: usize>(&self, factored: &Factored<'_>, weights: &[f64], pack: &mut [f64]) {
        let Labelled { layout: Layout { design, ids, .. }, rows } = self.labelled;
        let groups = design.groups();
        let add = |sums: &mut [f64; N], factor: f64, terms: [f64; N]| {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        };
        let mut coef = vec![[0.0; N]; design.width()];
        for (row, (&id, &weight)) in ids.iter().zip(weights).enumerate() {
            let values = std::array::from_fn(|k| pack[k * rows + id]);
            if let Some(group) = design.group_of(row) {
                add(&mut coef[group], weight, values);
            }
            for (column, entry) in design.sparse.get(row) {
                add(&mut coef[groups + column], weight * entry, values);
            }
        }
        for k in 0..N {
            let mut own = Vec::from_iter(coef.iter().map(|sums| sums[k]));
            factored.solve(&mut own, TOLERANCE);
            coef.iter_mut().zip(own).for_each(|(coef, own)| coef[k] = own);
        }
        for (row, &id) in ids.iter().enumerate() {
            let mut fitted = design.group_of(row).map_or([0.0; N], |group| coef[group]);
            for (column, entry) in design.sparse.get(row) {
                add(&mut fitted, entry, coef[groups + column]);
            }
            (0..N).for_each(|k| pack[k * rows + id] -= fitted[k]);
        }
    }
}

/// Replaces each of `columns`, which follow each other, by its residuals. Rows of zero weight stay.
///
/// Only the model's sets and weights are used, and its X must have no columns.
pub fn partial_out(model: &Model<'_>, columns: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
    let labelled = Labelled::new(model, runtime)?;
    Partial::new(&labelled, runtime)?.remove_under(&labelled.layout.weights, columns, 2, runtime)
}
