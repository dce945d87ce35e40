//! The terms as rows that several levels share, for a solver of its own to hold.

use taufit_linalg::Runtime;
use taufit_solver::data::field::{HIGH, LOW};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::survey::Survey;
use taufit_solver::fit::levels::Solved;
use taufit_solver::sparse::part::Standing;
use taufit_solver::{Dense, Method, RowSource};

use super::{Model, Task};
use crate::Result;
use crate::restricted::{Restricted, Terms};

/// A model on all the columns, whose frame serves every level.
pub(crate) struct Shared<'a, 'd>(Model<'a, 'd>);

impl<'a, 'd> Shared<'a, 'd> {
    pub fn new(
        data: &'a Dense<'d>,
        terms: Terms<'a>,
        method: Method,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let task = Task { data, terms, tau: 0.5, method, runtime };
        Model::new(task, (0..data.width()).collect(), terms.penalties).map(Self)
    }

    /// Its whitening counts the terms' rows, and its sample leaves them out.
    pub fn survey(&self) -> Survey {
        let Survey { frame, whitening, sample, passes } = &self.0.survey;
        let (frame, whitening, sample) = (frame.clone(), whitening.clone(), sample.clone());
        Survey { frame, whitening, sample, passes: *passes }
    }

    /// The terms' rows in the frame. The intervals of limits are infinite.
    pub fn rows(&self) -> Rows {
        let mut rows = self.0.pinned.rows.clone();
        for (row, (term, unit)) in self.0.terms.iter().zip(&self.0.dual_units).enumerate() {
            let [low, high] = term.interval();
            rows.set(row, LOW, low / unit);
            rows.set(row, HIGH, high / unit);
        }
        rows
    }

    /// One level in the caller's terms, from its vertex among the data and the terms' standings.
    pub fn report(
        &mut self,
        tau: f64,
        mut solved: Solved,
        terms: &[Standing],
    ) -> Result<Restricted> {
        self.0.task.tau = tau;
        solved.vertex.basis.extend((self.0.pinned.first..).zip(terms.iter().map(|term| term.dual)));
        self.0.report(solved, &Vec::from_iter(terms.iter().map(|term| term.residual)))
    }
}
