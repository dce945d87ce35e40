//! The choice of algorithm for rows that are in order.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime};

use crate::chain::Chain;
use crate::series::Units;
use crate::{Loss, Model, maximum, pava, quantile, unimodal};

/// Doubles for each row that a solver needs at worst, which is when few rows are pooled.
const WORKING_NUMBERS: f64 = 3.0;

/// Writes the fitted value of each row of `chain`, in the caller's units.
pub(crate) fn solve(
    chain: &impl Chain,
    model: Model,
    units: Units,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    if model.is_pava() {
        return pava::fit(chain, units.restore(), out, runtime);
    }
    ensure_room(WORKING_NUMBERS * out.len() as f64)?;
    match model.loss {
        Loss::Squared => unimodal::fit(chain, units, out, runtime)?,
        Loss::Quantile(tau) if model.is_unimodal() => {
            unimodal::fit_quantile(chain, tau, units, out, runtime)?
        }
        Loss::Quantile(tau) => quantile::fit(chain, tau, model.sign() < 0.0, out, runtime)?,
        Loss::Maximum => maximum::fit(chain, out, runtime)?,
    }
    let restore = units.restore();
    out.iter_mut().for_each(|value| *value = restore(*value));
    Ok(())
}
