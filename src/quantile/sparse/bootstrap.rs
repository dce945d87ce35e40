//! Refits with random weights.

use ndarray::aview1;
use taufit_linalg::{Runtime, require};
use taufit_solver::sparse::{Columns, Fit, Model, fit, refit};

use super::proof::fill_residuals;
use crate::Result;
use crate::bootstrap::Scheme;

/// What `keep` makes of each draw's fit, or `None` if the draw leaves no row any weight. The parts
/// of the job are the draws at each level.
pub fn bootstrap<T: Send>(
    model: &Model<'_>,
    taus: &[f64],
    scheme: &Scheme<'_>,
    draws: usize,
    keep: impl Fn(Fit) -> T + Sync,
    runtime: Runtime<'_>,
) -> Result<Vec<Option<T>>> {
    let rows = model.rows();
    require(scheme.rows == rows, || "cluster and y differ in length".into())?;
    let mut residuals = vec![vec![0.0; rows]; taus.len()];
    for (level, out) in fit(model, taus, runtime.counting(None))?.levels.iter().zip(&mut residuals)
    {
        fill_residuals(model, level, out, runtime)?;
    }
    let visit = |kept: &mut Vec<Option<T>>, draw: usize, (): &mut ()| {
        let mut weights = scheme.row_multipliers(draw);
        weights.iter_mut().enumerate().for_each(|(row, weight)| *weight *= model.weight(row));
        if weights.iter().all(|&weight| weight == 0.0) {
            kept.push(None);
            return Ok(());
        }
        let drawn = Model { weights: Some(aview1(&weights).into()), ..reborrow(model) };
        kept.push(Some(keep(refit(&drawn, taus, &residuals, runtime.serial())?)));
        Ok(())
    };
    runtime.fold(&mut vec![(); draws], 1000 * rows, Vec::new, visit, Vec::extend)
}

/// The same model for a shorter time, so that a draw can replace some of its parts.
pub(super) fn reborrow<'a>(model: &'a Model<'_>) -> Model<'a> {
    let Model { x, sets, y, weights, penalty } = model;
    let x = match x {
        Columns::Dense(table) => Columns::Dense(table.reborrow()),
        Columns::Sparse(csr) => Columns::Sparse(*csr),
    };
    let weights = weights.as_ref().map(|weights| weights.reborrow());
    Model { x, sets: sets.clone(), y: y.reborrow(), weights, penalty }
}
