//! Hendricks and Koenker's density: `2 h` over the distance between refits at `tau - h` and `tau + h`.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{absolute_product, product, range, sum};
use taufit_linalg::simd::vectorised;
use taufit_linalg::{Block, Runtime, Strip};
use taufit_solver::data::checks::increasing;
use taufit_solver::data::residuals::ZERO;
use taufit_solver::fit::solve::refit;
use taufit_solver::{Proof, RowSource};

use super::tally::{CROSSED, GAPS, Tally};
use crate::Result;

/// A row at which the refits all but cross would outweigh all the others together. Up to this many
/// such observations count as crossed; more are a group whose noise really is that small.
const ISOLATED: f64 = 3.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refits {
    difference: Vec<f64>,
    /// `|x|'` this is the rounding error of a distance.
    rounding: Vec<f64>,
    span: f64,
    /// Smaller distances count as crossed.
    floor: f64,
}

/// The refits on both sides of each level of `proof`, at its bandwidth in `widths`.
pub(super) fn refits(
    source: &impl RowSource,
    proof: &Proof,
    widths: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<Refits>> {
    let sides =
        proof.levels.iter().zip(widths).flat_map(|(level, h)| [level.tau - h, level.tau + h]);
    let taus: Vec<f64> = sides.collect();
    let order = increasing(&taus);
    let sorted: Vec<f64> = order.iter().map(|&place| taus[place]).collect();
    let mut solved: Vec<_> =
        order.into_iter().zip(refit(source, proof, &sorted, runtime)?).collect();
    solved.sort_by_key(|&(place, _)| place);
    let pair = |(sides, width): (&[(usize, Vec<f64>)], &f64)| {
        let both = || sides[0].1.iter().zip(&sides[1].1);
        Refits {
            difference: both().map(|(low, high)| high - low).collect(),
            rounding: both().map(|(low, high)| ZERO * (low.abs() + high.abs())).collect(),
            span: 2.0 * width,
            floor: 0.0,
        }
    };
    Ok(solved.chunks(2).zip(widths).map(pair).collect())
}

/// Whether a floor changed the tally from `plain` to `floored` by only a few rows.
pub(super) fn are_isolated(plain: &Tally, floored: &Tally) -> bool {
    floored.sums[CROSSED] - plain.sums[CROSSED] <= ISOLATED
}

impl Refits {
    pub(super) fn with_floor(&self, floor: f64) -> Self {
        Self { floor, ..self.clone() }
    }

    pub(super) fn fill(
        &self,
        block: &Block,
        counts: &Strip,
        scales: &Strip,
        out: &mut [f64],
    ) -> Tally {
        let [mut gaps, mut slack, mut crossed, mut weighted] = <[Strip; 4]>::default();
        product(block, &self.difference, &mut gaps);
        absolute_product(block, &self.rounding, &mut slack);
        let (span, floor, out) = (self.span, self.floor, &mut out[..gaps.len()]);
        vectorised(
            #[inline(always)]
            || {
                for (row, out) in out.iter_mut().enumerate() {
                    let (gap, weight) = (gaps[row], counts[row] * scales[row]);
                    let apart = (gap > slack[row] + floor) & (weight > 0.0);
                    *out = if apart { weight * span / gap } else { 0.0 };
                    weighted[row] = if apart { weight * gap } else { 0.0 };
                    crossed[row] = if apart { 0.0 } else { counts[row] };
                    gaps[row] = if apart { gap } else { f64::INFINITY };
                }
            },
        );
        let mut tally = Tally { sums: [0.0; 3], least: range(&gaps).0 };
        (tally.sums[CROSSED], tally.sums[GAPS]) = (sum(&crossed), sum(&weighted));
        tally
    }
}
