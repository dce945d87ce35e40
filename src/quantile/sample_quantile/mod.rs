//! Weighted sample quantiles by selection. Values are only compared, so any range is exact.

mod bracket;
mod buckets;
mod sample;
mod select;

use taufit_linalg::kernels::{all_finite, range};
use taufit_linalg::select::from_key;
use taufit_linalg::{Block, Runtime, Table, Values, require};
use taufit_solver::Dense;
use taufit_solver::data::checks::{check_levels, increasing};
use taufit_solver::data::field::HIGH;

use crate::Result;
use bracket::bracketed;
use sample::Sample;

/// For each level, the least `y` at which the cumulative weight reaches that share of the total.
pub fn sample_quantiles<'a>(
    y: Values<'a>,
    weights: Option<Values<'a>>,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    check_levels(taus)?;
    if let (&[tau], Values::F64(y), None) = (taus, &y, &weights)
        && let Some(values) = y.as_slice().filter(|values| all_finite(values))
        && let Some(key) = bracketed(values, tau, runtime)?
    {
        return Ok(vec![from_key(key)]);
    }
    let data = Dense::new(Table::Columns(Vec::new()), y.clone(), weights.clone(), true)?;
    let visit = |largest: &mut f64, _, block: &mut Block, (): &mut ()| {
        *largest = largest.max(range(block.field(HIGH)).1);
    };
    let merge = |largest: &mut f64, later| *largest = largest.max(later);
    let (largest, _) = data.fold(&mut data.blocks(), 0, runtime, || 0.0, visit, merge)?;
    require(largest > 0.0, || "weights are all zero".into())?;
    let exponent = (largest.log2() as i32).clamp(-1000, 1000);
    let sample = Sample { y, weights, scale: 2f64.powi(-exponent) };

    let order = increasing(taus);
    let rising: Vec<f64> = order.iter().map(|&level| taus[level]).collect();
    let keys = match sample.weights {
        None => sample.quantiles::<u64>(&rising, runtime)?,
        Some(_) => sample.quantiles::<(u64, f64)>(&rising, runtime)?,
    };
    let mut quantiles = vec![0.0; taus.len()];
    order.iter().zip(keys).for_each(|(&level, key)| quantiles[level] = from_key(key));
    Ok(quantiles)
}
