//! Fitted values for one series.

use ndarray::Array1;
use taufit_linalg::{Result, Runtime, require};

use crate::chain::InPlace;
use crate::knots::knots_in;
use crate::solve::solve;
use crate::{Curve, Model, Series};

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
    if let Some(x) = &series.x {
        return curve.evaluate(x, out, runtime);
    }
    let row_numbers = Array1::from_shape_fn(out.len(), |row| row as f64);
    curve.evaluate(&row_numbers.view().into(), out, runtime)
}
