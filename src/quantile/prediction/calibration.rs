//! Where the responses lie among their predicted quantiles.

use taufit_linalg::kernels::{range, sum};
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, require};
use taufit_solver::RowSource;
use taufit_solver::data::field::{HIGH, RESPONSE};

use super::complete::Forecasts;
use super::pinball::check_columns;
use crate::Result;

/// Sums of the weights of rows.
pub struct Covered {
    /// For each column, of the rows whose response is less than its prediction.
    pub below: Vec<f64>,
    /// The same, with the rows whose response equals it.
    pub reached: Vec<f64>,
    /// Of all rows.
    pub weight: f64,
    /// The root of the sum of the squared weights, which itself could overflow.
    pub norm: f64,
}

/// Weighs the rows that lie below each column of predictions.
pub fn coverage_sums(forecasts: Forecasts<'_>, runtime: Runtime<'_>) -> Result<Covered> {
    let width = forecasts.data.width();
    let visit = |total: &mut Covered, block: &Block, _: &[usize], (): &mut ()| {
        let (y, weights) = (block.field(RESPONSE), block.field(HIGH));
        let (mut below, mut reached) = (Strip::default(), Strip::default());
        for column in 0..width {
            let flags = below.iter_mut().zip(reached.iter_mut());
            for ((below, reached), (y, fitted)) in flags.zip(y.iter().zip(block.column(column))) {
                *below = if y < fitted { 1.0 } else { 0.0 };
                *reached = if y <= fitted { 1.0 } else { 0.0 };
            }
            total.below[column] += dot(&below, weights);
            total.reached[column] += dot(&reached, weights);
        }
        total.weight += sum(weights);
        total.norm = total.norm.hypot(norm(weights));
    };
    let merge = |total: &mut Covered, later: Covered| {
        add_scaled(&mut total.below, 1.0, &later.below);
        add_scaled(&mut total.reached, 1.0, &later.reached);
        total.weight += later.weight;
        total.norm = total.norm.hypot(later.norm);
    };
    let start =
        || Covered { below: vec![0.0; width], reached: vec![0.0; width], weight: 0.0, norm: 0.0 };
    forecasts.fold(&mut forecasts.data.blocks(), 0, runtime, start, visit, merge)
}

fn norm(weights: &[f64]) -> f64 {
    let (largest, mut shares) = (range(weights).1.max(f64::MIN_POSITIVE), Strip::default());
    shares.iter_mut().zip(weights).for_each(|(share, weight)| *share = weight / largest);
    largest * dot(&shares, &shares).sqrt()
}

/// Finds where each response lies among its row's sorted quantiles, at the rising levels `taus`.
///
/// If it equals some of them, `out` gets the middle of their levels and `tied` is set. Otherwise
/// `out` gets its normal score, interpolated from the `scores` of the levels. A missing row is NaN.
pub fn positions(
    forecasts: Forecasts<'_>,
    taus: &[f64],
    scores: &[f64],
    out: &mut [f64],
    tied: &mut [bool],
    runtime: Runtime<'_>,
) -> Result<()> {
    check_columns(forecasts, taus)?;
    let rows = forecasts.data.rows();
    let fits = scores.len() == taus.len() && out.len() == rows && tied.len() == rows;
    require(taus.len() > 1 && fits, || "the positions do not match the predictions".into())?;
    let nearer =
        |best: usize, at: usize| if scores[at].abs() < scores[best].abs() { at } else { best };
    let middle = (0..scores.len()).fold(0, nearer);

    let visit =
        |(): &mut (), block: &Block, missing: &[usize], run: &mut (&mut [f64], &mut [bool])| {
            let (out, tied) = run;
            let mut quantiles = vec![0.0; taus.len()];
            for (row, &y) in block.field(RESPONSE)[..out.len()].iter().enumerate() {
                quantiles.iter_mut().zip(block.row(row)).for_each(|(to, value)| *to = value);
                quantiles.sort_unstable_by(f64::total_cmp);
                let below = quantiles.partition_point(|&quantile| quantile < y);
                let equal =
                    quantiles[below..].iter().take_while(|&&quantile| quantile == y).count();
                tied[row] = equal > 0;
                out[row] = match equal {
                    0 => normal_score(y, &quantiles, scores, below, middle),
                    _ => (taus[below] + taus[below + equal - 1]) / 2.0,
                };
            }
            missing.iter().for_each(|&row| out[row] = f64::NAN);
        };
    let runs = &mut out.chunks_mut(BLOCK_ROWS).zip(tied.chunks_mut(BLOCK_ROWS)).collect::<Vec<_>>();
    forecasts.fold(runs, 8 * taus.len(), runtime, || (), visit, |(), ()| ())
}

/// The score of a `y` that has `below` of the rising `quantiles` under it, and equals none.
fn normal_score(y: f64, quantiles: &[f64], scores: &[f64], below: usize, middle: usize) -> f64 {
    let last = quantiles.len() - 1;
    // Beyond the ends the slope is from the middle, since the outermost gap alone is noisy.
    let (low, high) = match below {
        0 => (0, middle.max(1)),
        _ if below > last => (middle.min(last - 1), last),
        _ => (below - 1, below),
    };
    // A heap from the middle to one end leaves only the other side to give a scale.
    let (low, high) = if quantiles[low] == quantiles[high] { (0, last) } else { (low, high) };
    let share = (y - quantiles[low]) / (quantiles[high] - quantiles[low]).abs();
    scores[low] + share * (scores[high] - scores[low])
}
