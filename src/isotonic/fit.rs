//! Fitted values for one series.

use ndarray::Array1;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, require};

use crate::chain::{Chain, InPlace};
use crate::knots::knots_in;
use crate::series::Units;
use crate::{Curve, Loss, Model, Series, maximum, pava, quantile, unimodal};

/// Doubles a row that a solver may need at worst, as when no row is pooled far.
const WORKING_NUMBERS: f64 = 3.0;

/// Writes the fitted value of each row of `chain`, in the caller's units.
pub(crate) fn solve(
    chain: &impl Chain,
    model: Model,
    units: Units,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    if model.loss == Loss::Squared && !model.turns() {
        return pava::fit(chain, units.restore(), out, runtime);
    }
    ensure_room(WORKING_NUMBERS * out.len() as f64)?;
    match model.loss {
        Loss::Squared => unimodal::fit(chain, units, out, runtime)?,
        Loss::Quantile(tau) => quantile::fit(chain, tau, model.sign() < 0.0, out, runtime)?,
        Loss::Maximum => maximum::fit(chain, out, runtime)?,
    }
    let restore = units.restore();
    out.iter_mut().for_each(|value| *value = restore(*value));
    Ok(())
}

/// Writes the fitted values, in the order of the rows.
///
/// Rows with equal x get one value. A row of no weight gets the level before it, or else the first.
pub fn fit(series: &Series<'_>, model: Model, out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
    require(out.len() == series.len(), || "out has the wrong size".into())?;
    let units = series.units(model, runtime)?;
    if series.x.is_none() && !units.has_zero_weights {
        return solve(&InPlace { series, units }, model, units, out, runtime);
    }
    // Looking each row up among the knots is cheaper than carrying its number through the sort.
    let knots = knots_in(series, model, units, runtime)?;
    let curve = Curve::new(&knots.x, &knots.y, true)?;
    match &series.x {
        Some(x) => curve.evaluate(x, out, runtime),
        None => curve.evaluate(
            &Array1::from_shape_fn(out.len(), |row| row as f64).view().into(),
            out,
            runtime,
        ),
    }
}
