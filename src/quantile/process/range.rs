//! One range of levels, from a fit of its own at the first.

use taufit_linalg::kernels::{add_transposed_product, plain_row_lengths};
use taufit_linalg::square::dot;
use taufit_linalg::{Block, Runtime, Strip, Total};
use taufit_solver::data::field::ID;
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::residuals::{Judged, judge};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::survey::Survey;
use taufit_solver::data::units::set_level;
use taufit_solver::interior_point::crossover;
use taufit_solver::problem::{Context, Linear, Start};
use taufit_solver::simplex;
use taufit_solver::simplex::parametric::{Drift, HELD, Position};
use taufit_solver::tolerances::ZERO;

use super::trace::Trace;
use super::walk::Walk;
use crate::{Error, Result};

/// What all the ranges share.
pub(super) struct Shared {
    pub survey: Survey,
    /// The rows of positive weight.
    pub rows: Rows,
    /// The number of the caller's rows.
    pub count: usize,
    /// `X'w`.
    pub sums: Vec<f64>,
    drift: Drift,
}

/// The weighted sums of the positive and of the negative residuals of a plane.
#[derive(Clone, Copy)]
pub(super) struct Loss {
    pub above: f64,
    pub below: f64,
}

impl Loss {
    pub fn at(self, tau: f64) -> f64 {
        tau * self.above + (tau - 1.0) * self.below
    }
}

pub(super) struct Range {
    pub trace: Trace,
    /// The loss of the first vertex.
    pub loss: Loss,
    /// [`Position::above`] at the start.
    pub above: Vec<bool>,
    pub end: Position,
}

impl Shared {
    pub fn new(survey: Survey, rows: Rows, count: usize, runtime: Runtime<'_>) -> Result<Self> {
        let sums = rows.scan(&ColumnSums(weights), runtime)?;
        // Summed from the whitened rows, so that it cancels against the duals to the last digits.
        let mut drift = Drift { sum: vec![0.0; rows.width], mass: 0.0 };
        let whitened = survey.whitening.rows(&rows, 0, runtime)?;
        let mut totals = vec![Total::default(); rows.width];
        let (mut lengths, mut factors) = (Strip::default(), Strip::default());
        for (block, whitened) in rows.blocks.iter().zip(&whitened) {
            plain_row_lengths(whitened, &mut lengths);
            weights(block, &mut factors);
            drift.mass += HELD * dot(&lengths[..block.len()], &factors);
            drift.sum.fill(0.0);
            add_transposed_product(whitened, &factors, &mut drift.sum);
            totals.iter_mut().zip(&drift.sum).for_each(|(total, &sum)| total.add(sum));
        }
        drift.sum = totals.into_iter().map(Total::value).collect();
        Ok(Self { survey, rows, count, sums, drift })
    }

    /// The loss of `coef`. Each block is shown to `visit` with its residuals and weights.
    pub fn loss(&self, coef: &[f64], mut visit: impl FnMut(&Block, &Judged, &[f64])) -> Loss {
        let (mut judged, mut factors) = (Judged::default(), Strip::default());
        let (mut above, mut below) = (Total::default(), Total::default());
        for block in &self.rows.blocks {
            judge(block, coef, ZERO, &mut judged);
            weights(block, &mut factors);
            let terms = judged.residuals[..block.len()].iter().zip(factors.iter());
            above.add(terms.clone().map(|(residual, w)| w * residual.max(0.0)).sum());
            below.add(terms.map(|(residual, w)| w * residual.min(0.0)).sum());
            visit(block, &judged, &factors);
        }
        Loss { above: above.value(), below: below.value() }
    }

    /// Finds every vertex that is optimal between these levels.
    pub fn range(&self, tau: f64, until: f64, runtime: Runtime<'_>) -> Result<Range> {
        let start = Start::new(&self.survey, self.count, tau, runtime)?;
        let mut context = Context::new(runtime, &self.survey.whitening, start.dither);
        // Of the optima at a level, the highest is the one that lasts beyond it.
        context.preference = self.sums.iter().map(|sum| -sum).collect();
        let (position, loss) = self.first(&mut context, tau, &start.coef)?;
        let above = position.above.clone();
        let mut walk = Walk::new(&context, &self.drift, position, until);
        if self.rows.width > 0 {
            walk.run(&self.rows)?;
        }
        Ok(Range { trace: walk.trace, loss, above, end: walk.position })
    }

    fn first(
        &self,
        context: &mut Context<'_>,
        tau: f64,
        start: &[f64],
    ) -> Result<(Position, Loss)> {
        let mut rows = self.rows.clone();
        set_level(&mut rows, tau);
        let linear = Linear::zero(rows.width);
        let vertex = if tau > 0.0 {
            crossover::solve(context, &mut rows, &linear, start, tau.min(1.0 - tau))?
        } else {
            // At the level 0 every dual can be zero, which leaves their rounding without a scale.
            // That of the other levels serves, unless it hides the rows that matter.
            let scaled = Linear { mass: self.drift.mass, ..linear.clone() };
            match simplex::solve(context, &rows, &scaled, start)? {
                Err(_) => simplex::solve(context, &rows, &linear, start)?,
                vertex => vertex,
            }
        };
        let mut vertex = vertex.map_err(|_| Error::Unproved("X is too close to singular"))?;
        vertex.basis.sort_unstable_by_key(|&(row, _)| row);

        let (mut above, mut basis) = (vec![false; self.count], Vec::new());
        vertex.exceptions.iter().for_each(|&row| above[row] = true);
        let loss = self.loss(&vertex.coef, |block, judged, weights| {
            for (row, &id) in block.field(ID)[..block.len()].iter().enumerate() {
                let id = id as usize;
                above[id] ^= judged.positive.contains(row);
                if !judged.nonzero.contains(row)
                    && let Ok(slot) = vertex.basis.binary_search_by_key(&id, |&(row, _)| row)
                {
                    above[id] = false;
                    basis.push((id, vertex.basis[slot].1 / weights[row] + (1.0 - tau)));
                }
            }
        });
        if basis.len() < rows.width {
            return Err(Error::Unproved("the signs of the residuals did not settle"));
        }
        Ok((Position { tau, coef: vertex.coef, basis, above }, loss))
    }
}
