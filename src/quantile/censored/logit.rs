//! The chance that each row is censored at a limit, by a logit on x and on the limit itself.

use taufit_linalg::kernels::product;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime};
use taufit_solver::data::collinearity::Rank;
use taufit_solver::data::field::{self, HIGH, RESPONSE};
use taufit_solver::data::pass::{ColumnSums, Gram, Scan};
use taufit_solver::data::rows::Rows;
use taufit_solver::tolerances::ALIASED;

use super::room::Room;
use super::sample::Sample;
use crate::Result;
use crate::tolerances::{EQUAL_CHANCE, LOGIT_SETTLED};

/// A ridge on the whitened coefficients, which keeps them finite when x separates the rows.
const RIDGE: f64 = 1e-9;
const MAX_STEPS: usize = 40;

/// The chances of censoring at the lower and at the upper limit. Empty where no row is censored.
pub(super) struct Chances {
    at_lower: Vec<f64>,
    at_upper: Vec<f64>,
}

impl Chances {
    pub fn new(
        sample: &Sample,
        rooms: &[Room],
        weights: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let side = |offset: fn(&Room) -> f64| {
            chances(sample, &Vec::from_iter(rooms.iter().map(offset)), weights, runtime)
        };
        Ok(Self { at_lower: side(|room| -room.below)?, at_upper: side(|room| room.above)? })
    }

    /// For each of `count` rows, a score that is positive if its quantile is within the limits.
    pub fn scores(&self, count: usize, tau: f64) -> Vec<f64> {
        let mut scores = vec![1.0f64; count];
        for (chances, allowed) in [(&self.at_lower, tau), (&self.at_upper, 1.0 - tau)] {
            for (score, chance) in scores.iter_mut().zip(chances) {
                *score = score.min(1.0 - chance / allowed - EQUAL_CHANCE);
            }
        }
        scores
    }
}

/// The fitted chances at the limits that lie at these `offsets` from the responses.
fn chances(
    sample: &Sample,
    offsets: &[f64],
    weights: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    if !offsets.contains(&0.0) {
        return Ok(Vec::new());
    }
    let rows = design(sample, offsets, weights, runtime)?;
    let mut coef = vec![0.0; rows.width];
    let fitted = |coef: &[f64], block: &Block, out: &mut [f64]| {
        product(block, coef, out);
        out[..block.len()].iter_mut().for_each(|out| *out = 1.0 / (1.0 + (-*out).exp()));
    };
    let (mut last, mut step) = (f64::INFINITY, vec![0.0; rows.width]);
    for _ in 0..MAX_STEPS {
        let errors = |block: &Block, out: &mut [f64]| {
            fitted(&coef, block, out);
            let given = block.field(RESPONSE).iter().zip(block.field(HIGH));
            out.iter_mut().zip(given).for_each(|(out, (y, w))| *out = w * (y - *out));
        };
        let factors = |block: &Block, out: &mut [f64]| {
            fitted(&coef, block, out);
            out.iter_mut().zip(block.field(HIGH)).for_each(|(out, w)| *out *= w * (1.0 - *out));
        };
        let pass = (ColumnSums(errors), Gram { width: rows.width, transform: None, factors });
        let (mut gradient, (mut hessian, _)) = rows.scan(&pass, runtime)?;
        add_scaled(&mut gradient, -RIDGE, &coef);
        // A step that ends on a steeper slope than it began on went too far.
        if -dot(&gradient, &step) > last {
            step.iter_mut().for_each(|entry| *entry *= 0.5);
            add_scaled(&mut coef, -1.0, &step);
            last *= 0.5;
            continue;
        }
        hessian.add_to_diagonal(RIDGE);
        let Some(root) = hessian.cholesky() else { break };
        step.clone_from(&gradient);
        root.solve_normal(&mut step);
        add_scaled(&mut coef, 1.0, &step);
        last = dot(&gradient, &step);
        if last < LOGIT_SETTLED {
            break;
        }
    }
    let mut chances = rows.values(|block, out| fitted(&coef, block, out));
    chances.iter_mut().zip(offsets).filter(|(_, at)| at.is_infinite()).for_each(|(p, _)| *p = 0.0);
    Ok(chances)
}

/// The whitened columns x, 1 and limit, with whether each row is censored and its share of weight.
fn design(sample: &Sample, offsets: &[f64], weights: &[f64], runtime: Runtime<'_>) -> Result<Rows> {
    let (width, total) = (sample.rows.width, weights.iter().sum::<f64>());
    let first = offsets.iter().position(|&offset| offset == 0.0).unwrap_or(0);
    let origin = sample.rows.blocks[first / BLOCK_ROWS].field(RESPONSE)[first % BLOCK_ROWS];
    let mut rows = Rows::new(width + 2);
    for (given, offsets) in sample.rows.blocks.iter().zip(offsets.chunks(BLOCK_ROWS)) {
        let mut block = Block::empty(width + 2, field::COUNT);
        block.reshape(given.len(), width + 2);
        (0..width).for_each(|j| block.column_mut(j).copy_from_slice(given.column(j)));
        block.column_mut(width)[..given.len()].fill(1.0);
        let limits = block.column_mut(width + 1).iter_mut();
        for ((limit, y), offset) in limits.zip(given.field(RESPONSE)).zip(offsets) {
            // The rounding of a common limit must not pass for a variable.
            let change = y + offset - origin;
            *limit = if change.abs() > ALIASED * (y.abs() + offset.abs()) { change } else { 0.0 };
        }
        rows.blocks.push(block);
    }
    let rank = Rank::new(&rows, std::iter::repeat_n(0.0, width + 2), runtime)?;
    let kept = Vec::from_iter((0..width + 2).filter(|&j| !rank.aliased[j]));
    rows.blocks.iter_mut().for_each(|block| block.retain_columns(&kept));
    rows.width = kept.len();
    rows.blocks = rows.transformed(&rank.whitening(&kept).transform, HIGH + 1, runtime)?;
    for (index, block) in rows.blocks.iter_mut().enumerate() {
        let (first, len) = (index * BLOCK_ROWS, block.len());
        let [responses, shares] = block.fields_mut();
        for (row, offset) in offsets[first..][..len].iter().enumerate() {
            responses[row] = f64::from(*offset == 0.0);
            shares[row] = f64::from(offset.is_finite()) * weights[first + row] / total;
        }
    }
    Ok(rows)
}
