//! The quickest route to a sparse fit.

use taufit_linalg::Runtime;
use taufit_solver::sparse::{Columns, Fit, Model, fit};

use super::dummies::fit_absorbed;
use super::lasso::{FIRST_COLUMNS, Lasso};
use crate::Result;

/// Returns what [`fit`] does: on a working set, with dummies as effects, or on all of X as it is.
pub fn solve(model: &Model<'_>, taus: &[f64], runtime: Runtime<'_>) -> Result<Fit> {
    let penalised = model.penalty.iter().filter(|&&penalty| penalty > 0.0).count();
    if penalised > FIRST_COLUMNS {
        return Lasso::new(model, taus, runtime)?.solve(1.0);
    }
    if let Columns::Sparse(csr) = &model.x
        && penalised == 0
        && model.sets.len() <= 1
        && model.sets.iter().all(|labels| labels.iter().all(|&label| label == 0))
        && let Some(fit) = fit_absorbed(model, csr, taus, runtime)?
    {
        return Ok(fit);
    }
    fit(model, taus, runtime)
}
