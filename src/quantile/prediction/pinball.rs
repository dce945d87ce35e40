//! The loss of any model's predictions.

use taufit_linalg::kernels::sum;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Strip, require};
use taufit_solver::data::checks::check_levels;
use taufit_solver::data::field::{HIGH, RESPONSE};
use taufit_solver::{Dense, RowSource};

use crate::Result;

/// The weighted mean check loss of each column of `data`, as a prediction at its level in `taus`.
pub fn pinball_loss(data: &Dense<'_>, taus: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
    check_levels(taus)?;
    require(data.width() == taus.len(), || "prediction must have one column a level".into())?;
    let visit = |(losses, weight): &mut (Vec<f64>, f64), _, block: &mut Block, (): &mut ()| {
        let mut checks = Strip::default();
        for (column, (loss, tau)) in losses.iter_mut().zip(taus).enumerate() {
            for (check, (y, fitted)) in
                checks.iter_mut().zip(block.field(RESPONSE).iter().zip(block.column(column)))
            {
                *check = (y - fitted) * if y > fitted { *tau } else { tau - 1.0 };
            }
            *loss += dot(&checks, block.field(HIGH));
        }
        *weight += sum(block.field(HIGH));
    };
    let merge = |total: &mut (Vec<f64>, f64), later: (Vec<f64>, f64)| {
        add_scaled(&mut total.0, 1.0, &later.0);
        total.1 += later.1;
    };
    let start = || (vec![0.0; taus.len()], 0.0);
    let ((losses, weight), _) = data.fold(&mut data.blocks(), 0, runtime, start, visit, merge)?;
    require(weight > 0.0, || "weights are all zero".into())?;
    Ok(losses.into_iter().map(|loss| loss / weight).collect())
}
