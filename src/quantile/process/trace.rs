//! The vertices that a walk passed, and the rank scores on the way.

use taufit_solver::simplex::parametric::Position;

use super::scores::Scores;

/// Each vertex with the level at which it was reached, in the solvers' units.
#[derive(Default)]
pub(super) struct Trace {
    pub tau: Vec<f64>,
    /// Vertices by coefficients.
    pub coef: Vec<f64>,
    pub scores: Scores,
}

impl Trace {
    pub fn mark(&mut self, position: &Position) {
        self.tau.push(position.tau);
        self.coef.extend_from_slice(&position.coef);
        position.basis.iter().for_each(|&(row, score)| self.scores.set(row, score));
        self.scores.ends.push(self.scores.rows.len() as u64);
    }
}
