//! The fitted values, residuals and duals of a sparse fit, rebuilt on request from two bits a row.
//!
//! The model must be the one that was fitted, and `out` must have an entry for each of its rows.

use ndarray::{Axis, aview1};
use taufit_linalg::Runtime;
use taufit_solver::sparse::{Columns, Level, Model};

use crate::Result;
use crate::prediction::linear::predict;

/// A set's effects as a fit reports them: the first set takes the constant.
pub fn effects(level: &Level, set: usize) -> impl Iterator<Item = f64> {
    level.effects[set].iter().map(move |&own| if set == 0 { own + level.intercept } else { own })
}

pub fn fill_fitted(
    model: &Model<'_>,
    level: &Level,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    match &model.x {
        Columns::Dense(x) if x.width() > 0 => predict(
            x.reborrow(),
            false,
            aview1(&level.coef).insert_axis(Axis(0)),
            None,
            out,
            runtime,
        )?,
        Columns::Dense(_) => out.fill(0.0),
        Columns::Sparse(csr) => {
            runtime.for_each(out, 1 + 2 * model.entries() / model.rows(), |row, out| {
                *out = csr.row(row).fold(0.0, |sum, (column, x)| sum + x * level.coef[column]);
            })?
        }
    }
    for (set, labels) in model.sets.iter().enumerate() {
        let effects = Vec::from_iter(effects(level, set));
        out.iter_mut().zip(*labels).for_each(|(out, &label)| *out += effects[label as usize]);
    }
    Ok(())
}

/// Those within rounding of zero are zero.
pub fn fill_residuals(
    model: &Model<'_>,
    level: &Level,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    fill_fitted(model, level, out, runtime)?;
    for (row, out) in out.iter_mut().enumerate() {
        *out = if bit(&level.on_fit, row) { 0.0 } else { model.y.get(row) - *out };
    }
    Ok(())
}

pub fn fill_duals(model: &Model<'_>, level: &Level, tau: f64, out: &mut [f64]) {
    for (row, out) in out.iter_mut().enumerate() {
        *out = model.weight(row) * if bit(&level.above, row) { tau } else { tau - 1.0 };
    }
    level.basis.iter().for_each(|&(row, dual)| out[row] = dual);
}

fn bit(bits: &[u8], row: usize) -> bool {
    bits[row / 8] >> (row % 8) & 1 == 1
}
