//! Weighted sample quantiles by selection. Values are only compared, so any range is exact.

mod bracket;
mod buckets;
mod select;

use std::ops::Range;

use taufit_linalg::kernels::{all_finite, range};
use taufit_linalg::select::from_key;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, Table, Total, Values, require};

use crate::fit::check_levels;
use crate::problem::field::HIGH;
use crate::{Dense, Result};
use bracket::bracketed;
use select::{Item, select, targets};

/// Fewer rows than this are selected from directly: they fit the cache, and one thread does them.
const BUCKETS_FROM: usize = 1 << 15;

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

    let mut order: Vec<usize> = (0..taus.len()).collect();
    order.sort_unstable_by(|&a, &b| taus[a].total_cmp(&taus[b]));
    let rising: Vec<f64> = order.iter().map(|&level| taus[level]).collect();
    let keys = match sample.weights {
        None => sample.quantiles::<u64>(&rising, runtime)?,
        Some(_) => sample.quantiles::<(u64, f64)>(&rising, runtime)?,
    };
    let mut quantiles = vec![0.0; taus.len()];
    order.iter().zip(keys).for_each(|(&level, key)| quantiles[level] = from_key(key));
    Ok(quantiles)
}

struct Sample<'a> {
    y: Values<'a>,
    weights: Option<Values<'a>>,
    /// A power of two that keeps the total weight clear of overflow and underflow.
    scale: f64,
}

impl Sample<'_> {
    fn rows(&self) -> usize {
        self.y.shape()[0]
    }

    /// Visits the items of `rows`, a strip at a time.
    fn read<I: Item>(&self, rows: Range<usize>, mut visit: impl FnMut(&[I])) {
        let (mut y_room, mut weight_room) = (Strip::default(), Strip::default());
        let mut items = [I::default(); BLOCK_ROWS];
        for start in rows.clone().step_by(BLOCK_ROWS) {
            let run = start..rows.end.min(start + BLOCK_ROWS);
            let y = self.y.view(run.clone(), &mut y_room);
            let weights = self.weights.as_ref().map_or(y, |all| all.view(run, &mut weight_room));
            for (item, (&y, weight)) in items.iter_mut().zip(y.iter().zip(weights)) {
                *item = I::new(y, weight * self.scale);
            }
            visit(&items[..y.len()]);
        }
    }

    /// The keys of the quantiles at rising `taus`.
    fn quantiles<I: Item>(&self, taus: &[f64], runtime: Runtime<'_>) -> Result<Vec<u64>> {
        let targets = if self.rows() < BUCKETS_FROM {
            let mut items = Vec::with_capacity(self.rows());
            self.read::<I>(0..self.rows(), |strip| items.extend_from_slice(strip));
            items.retain(|item| item.weight() > 0.0);
            let mut targets = targets(taus, I::added(&items, Total::default()));
            select(&mut items, Total::default(), &mut targets, runtime)?;
            targets
        } else {
            self.through_buckets::<I>(taus, runtime)?
        };
        Ok(targets.iter().map(|target| target.key).collect())
    }
}
