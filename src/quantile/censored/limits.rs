//! Known limits: Powell's objective, and whether a fit is identified.

use std::sync::OnceLock;

use super::logit::Chances;
use super::room::Room;
use super::sample::Sample;
use super::solver::Solver;
use crate::Result;

/// A fit that is within the limits for less than this share of the weight must show evidence.
const MOSTLY: f64 = 0.5;
/// Evidence is a score of `sqrt(columns) + SCORE_MARGIN`, which chance seldom gives, or else
/// `EXPECTED_ROWS * columns` rows that the logit expects to be within the limits.
const SCORE_MARGIN: f64 = 1.0;
const EXPECTED_ROWS: usize = 10;

/// The sample's rooms, from those of the caller's rows. A single number serves every row.
pub(super) fn rooms(sample: &Sample, below: &[f64], above: &[f64]) -> Vec<Room> {
    let unit = sample.frame.residual(1.0);
    let at = |values: &[f64], id: usize| values[id.min(values.len() - 1)] / unit;
    sample.ids.iter().map(|&id| Room { below: at(below, id), above: at(above, id) }).collect()
}

/// The problem at one level.
pub(super) struct Limited<'a, 'b> {
    pub solver: &'a mut Solver<'b>,
    pub rooms: &'a [Room],
    pub tau: f64,
    /// The logit, which all levels share once one has needed it.
    pub chances: &'a OnceLock<Chances>,
}

impl Limited<'_, '_> {
    /// Powell's objective.
    pub fn loss(&self, coef: &[f64]) -> Result<f64> {
        let (rooms, weights, tau) = (self.rooms, self.solver.weights, self.tau);
        let losses = self.solver.values(coef, |row, residual, _| {
            let residual = rooms[row].clamp(residual);
            weights[row] * (tau * residual).max((tau - 1.0) * residual)
        })?;
        Ok(losses.chunks(1024).map(|run| run.iter().sum::<f64>()).sum())
    }

    /// Each fitted value's margin, or 0 if it is at a limit or beyond.
    pub fn margins(&self, coef: &[f64]) -> Result<Vec<f64>> {
        let rooms = self.rooms;
        self.solver.values(coef, |row, residual, slack| {
            let margin = rooms[row].margin(residual);
            if margin > slack { margin } else { 0.0 }
        })
    }

    /// Whether most of the weight is on rows that have a margin.
    pub fn is_mostly_within(&self, margins: &[f64]) -> bool {
        let rows = margins.iter().zip(self.solver.weights);
        rows.map(|(&margin, weight)| weight * (f64::from(margin > 0.0) - MOSTLY)).sum::<f64>()
            >= 0.0
    }

    /// The logit's [`Chances::scores`].
    pub fn scores(&self) -> Result<Vec<f64>> {
        let (Solver { sample, weights, .. }, runtime) = (&*self.solver, self.solver.runtime());
        let chances = match self.chances.get() {
            Some(chances) => chances,
            None => {
                let chances = Chances::new(sample, self.rooms, weights, runtime)?;
                self.chances.get_or_init(|| chances)
            }
        };
        Ok(chances.scores(self.rooms.len(), self.tau))
    }

    /// Whether the rows whose fitted values are within the limits determine the coefficients.
    ///
    /// Where the quantile is censored at every x, a steep fit can still cut off a corner of rows
    /// that are uncensored by chance. So if `evidence` is wanted, a fit that is mostly
    /// beyond the limits must show that its rows are censored less often than the level allows.
    pub fn identifies(&self, coef: &[f64], evidence: bool) -> Result<bool> {
        let margins = self.margins(coef)?;
        if !self.solver.spans(|row| margins[row] > 0.0)? {
            return Ok(false);
        }
        if !evidence || self.is_mostly_within(&margins) {
            return Ok(true);
        }
        let (weights, tau) = (self.solver.weights, self.tau);
        let (mut within, mut squares, mut censored) = (0.0, 0.0, [0.0; 2]);
        for row in (0..margins.len()).filter(|&row| margins[row] > 0.0) {
            let (weight, Room { below, above }) = (weights[row], self.rooms[row]);
            (within, squares) = (within + weight, squares + weight * weight);
            censored[0] += weight * f64::from(below == 0.0);
            censored[1] += weight * f64::from(above == 0.0);
        }
        let side = |has: fn(&Room) -> bool, spare: f64| {
            if self.rooms.iter().any(has) { spare } else { f64::INFINITY }
        };
        let spare = side(|room| room.below == 0.0, tau * within - censored[0])
            .min(side(|room| room.above == 0.0, (1.0 - tau) * within - censored[1]));
        let error = (tau * (1.0 - tau) * squares).sqrt();
        Ok(spare >= ((coef.len() as f64).sqrt() + SCORE_MARGIN) * error
            || self.scores()?.iter().filter(|&&score| score > 0.0).count()
                >= EXPECTED_ROWS * coef.len())
    }
}
