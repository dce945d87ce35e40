//! The rows' scores at the fit, and their sums under each draw's multipliers.

use taufit_linalg::kernels::{add_transposed_product, sum};
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Strip};
use taufit_solver::RowSource;
use taufit_solver::data::field::{HIGH, LOW};
use taufit_solver::data::pass::{Pass, Scan};
use taufit_solver::data::residuals::residuals;

use super::fitted::Fitted;
use super::multipliers::{COST, Draw};
use crate::Result;

/// Each row's dual: `high` where its entry of `values` counts as `above`, and `low` elsewhere.
#[inline(always)]
pub(super) fn scores(block: &Block, values: &[f64], above: impl Fn(f64) -> bool) -> Strip {
    let mut scores = Strip::default();
    let rows = values.iter().zip(block.field(LOW).iter().zip(block.field(HIGH)));
    vectorised(
        #[inline(always)]
        || {
            for (score, (&value, (&low, &high))) in scores.iter_mut().zip(rows) {
                *score = if above(value) { high } else { low };
            }
        },
    );
    scores
}

/// `sum_i m_i (g_i - mean g)` for each draw, whitened, where `g_i = w_i (tau - [r_i <= 0]) x_i`.
pub(super) fn perturbations(
    fitted: &Fitted<'_, impl RowSource>,
    draws: &[Draw<'_>],
    runtime: Runtime<'_>,
) -> Result<Vec<Vec<f64>>> {
    let (plain, drawn) = fitted.data.scan(&Sums { centre: fitted.centre, draws }, runtime)?;
    let centred = drawn.into_iter().map(|(mut sums, total)| {
        add_scaled(&mut sums, -total / fitted.data.source.rows() as f64, &plain);
        fitted.survey.whitening.transform.transposed_times(&sums)
    });
    Ok(centred.collect())
}

/// The pass that forms `sum g`, and for each draw `sum m g` and `sum m`.
struct Sums<'a> {
    centre: &'a [f64],
    draws: &'a [Draw<'a>],
}

impl Pass for Sums<'_> {
    type Summary = (Vec<f64>, Vec<(Vec<f64>, f64)>);

    fn cost(&self) -> usize {
        self.draws.len() * (self.centre.len() + COST)
    }

    fn start(&self, width: usize) -> Self::Summary {
        (vec![0.0; width], vec![(vec![0.0; width], 0.0); self.draws.len()])
    }

    fn visit(&self, (plain, drawn): &mut Self::Summary, index: usize, block: &Block) {
        let scores = scores(block, &residuals(block, self.centre), |residual| residual > 0.0);
        add_transposed_product(block, &scores, plain);
        let mut factors = Strip::default();
        for (draw, (sums, total)) in self.draws.iter().zip(drawn) {
            draw.fill(index, &mut factors);
            *total += sum(&factors);
            let rows = factors.iter_mut().zip(scores.iter());
            vectorised(
                #[inline(always)]
                || rows.for_each(|(factor, score)| *factor *= score),
            );
            add_transposed_product(block, &factors, sums);
        }
    }

    fn merge(&self, (plain, drawn): &mut Self::Summary, later: Self::Summary) {
        add_scaled(plain, 1.0, &later.0);
        for ((sums, total), later) in drawn.iter_mut().zip(later.1) {
            add_scaled(sums, 1.0, &later.0);
            *total += later.1;
        }
    }
}
