//! The loss of any model's predictions, and the scores that are sums of such losses.

use taufit_linalg::kernels::sum;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, require};
use taufit_solver::RowSource;
use taufit_solver::data::checks::check_levels;
use taufit_solver::data::field::{HIGH, RESPONSE};

use super::complete::Forecasts;
use super::output::set_column;
use crate::Result;

/// Weighted sums over the rows.
pub struct Losses {
    /// Of the check loss of each column.
    pub sums: Vec<f64>,
    pub weight: f64,
}

/// Sums the check loss of each column, as a prediction at its level in `taus`.
pub fn pinball_sums(
    forecasts: Forecasts<'_>,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Losses> {
    check_columns(forecasts, taus)?;
    let visit = |total: &mut Losses, block: &Block, _: &[usize], (): &mut ()| {
        let mut checks = Strip::default();
        for (column, (loss, &tau)) in total.sums.iter_mut().zip(taus).enumerate() {
            check_losses(block, column, tau, &mut checks);
            *loss += dot(&checks, block.field(HIGH));
        }
        total.weight += sum(block.field(HIGH));
    };
    let merge = |total: &mut Losses, later: Losses| {
        add_scaled(&mut total.sums, 1.0, &later.sums);
        total.weight += later.weight;
    };
    let start = || Losses { sums: vec![0.0; taus.len()], weight: 0.0 };
    forecasts.fold(&mut forecasts.data.blocks(), 0, runtime, start, visit, merge)
}

/// Fills `out` (rows by `scores`) with each row's scores, or NaN if the row is missing.
///
/// Score `s` is the sum of `factors[j]` times the loss of column `j`, over `j % scores == s`.
pub fn pinball_rows(
    forecasts: Forecasts<'_>,
    taus: &[f64],
    factors: &[f64],
    scores: usize,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    check_columns(forecasts, taus)?;
    let fits = factors.len() == taus.len() && out.len() == forecasts.data.rows() * scores;
    require(scores > 0 && fits, || "the scores do not match the predictions".into())?;
    let visit = |(): &mut (), block: &Block, missing: &[usize], out: &mut &mut [f64]| {
        let (mut checks, mut total) = (Strip::default(), Strip::default());
        for score in 0..scores {
            total.fill(0.0);
            for column in (score..taus.len()).step_by(scores) {
                check_losses(block, column, taus[column], &mut checks);
                add_scaled(&mut total, factors[column], &checks);
            }
            missing.iter().for_each(|&row| total[row] = f64::NAN);
            set_column(out, scores, score, &total);
        }
    };
    let runs = &mut out.chunks_mut(BLOCK_ROWS * scores).collect::<Vec<_>>();
    forecasts.fold(runs, scores, runtime, || (), visit, |(), ()| ())
}

pub(super) fn check_columns(forecasts: Forecasts<'_>, taus: &[f64]) -> Result<()> {
    check_levels(taus)?;
    let matched = forecasts.data.width() == taus.len();
    require(matched, || "prediction must have one column a level".into())
}

/// Writes the check loss of each row's prediction in one column.
#[inline(always)]
fn check_losses(block: &Block, column: usize, tau: f64, checks: &mut Strip) {
    let pairs = block.field(RESPONSE).iter().zip(block.column(column));
    for (check, (y, fitted)) in checks.iter_mut().zip(pairs) {
        *check = (y - fitted) * if y >= fitted { tau } else { tau - 1.0 };
    }
}
