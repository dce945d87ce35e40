//! What weighted least squares on the effects leaves of some columns, for standard errors.

use taufit_linalg::{Runtime, Square, require};

use super::collinearity::ALIASED;
use super::input::Model;
use super::layout::Layout;
use super::normal::Normal;
use crate::{Error, Result};

/// Replaces each of `columns`, which follow each other, by its residuals. Rows of zero weight stay.
///
/// Only the model's sets and weights are used, and its X must have no columns.
pub fn partial_out(model: &Model<'_>, columns: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
    let valid = model.width() == 0 && columns.len().is_multiple_of(model.rows());
    require(valid, || "the columns do not match the effects".into())?;
    let Layout { design, ids, weights, .. } = &Layout::new(model, ALIASED, runtime)?;
    let normal = Normal::new(design, runtime)?;
    let factored =
        normal.factor(design, weights, &Square::zeros(0), runtime)?.ok_or(Error::Overflow)?;
    let visit = |(): &mut (), _, column: &mut &mut [f64]| {
        // The second round removes what the first left by rounding.
        for _ in 0..2 {
            let pulls = Vec::from_iter(ids.iter().zip(weights).map(|(&id, w)| w * column[id]));
            let mut coef = design.transposed_times::<false>(&pulls);
            factored.solve(&mut coef);
            let fitted = design.times(&coef, runtime.serial())?;
            ids.iter().zip(fitted).for_each(|(&id, fitted)| column[id] -= fitted);
        }
        Ok(())
    };
    let mut columns = Vec::from_iter(columns.chunks_mut(model.rows()));
    runtime.fold(&mut columns, 16 * ids.len(), || (), visit, |(), ()| ())
}
