//! One simplex kept over many problems on the same X.
//!
//! A change of the dual intervals leaves the basis a vertex, so the next optimum is a few pivots away.

use taufit_linalg::Runtime;
use taufit_linalg::elimination::Candidate;

use super::settle::settle;
use super::state::Simplex;
use crate::Result;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};

/// Every call must be given the rows that it was made with. Only their intervals may change, and
/// their responses before a restart.
pub struct Resumed<'a> {
    pub(super) simplex: Simplex<'a>,
    /// A point that passes through the basis.
    pub(super) coef: Vec<f64>,
}

impl<'a> Resumed<'a> {
    /// A simplex with no basis yet, and no linear term.
    pub fn new(context: &Context<'a>, rows: &Rows, start: Vec<f64>) -> Result<Self> {
        Ok(Self { simplex: Simplex::new(context, rows, &Linear::zero(rows.width))?, coef: start })
    }

    /// A simplex on rows of which some are limits, which may be kept for longer than `context`.
    ///
    /// `start` passes through the rows at the positions `likely`, which give the first basis.
    pub fn with_limits(
        context: &Context<'_>,
        runtime: Runtime<'a>,
        rows: &Rows,
        linear: &Linear,
        start: Vec<f64>,
        likely: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let mut simplex = Simplex::outliving(context, runtime, rows, linear)?;
        simplex.open = true;
        let likely = Vec::from_iter(likely.into_iter().map(|row| Candidate { row, weight: 1.0 }));
        if !likely.is_empty() {
            simplex.crash(likely)?;
        }
        Ok(Self { simplex, coef: start })
    }

    /// Forgets the basis, and starts the next solve from `coef`.
    pub fn restart(&mut self, coef: Vec<f64>) {
        self.simplex.forget_basis();
        self.coef = coef;
    }

    /// Goes on from the last optimum. After a failure, the simplex must be restarted or dropped.
    pub fn solve(&mut self, context: &mut Context<'_>, rows: &Rows) -> Result<Outcome> {
        self.simplex.set_intervals(rows);
        let outcome = settle(&mut self.simplex, context, rows, &self.coef)?;
        match &outcome {
            Ok(vertex) if vertex.unique => self.coef.clone_from(&vertex.coef),
            // Looking for another optimum has moved the basis to it.
            Ok(_) => self.coef = self.simplex.vertex(rows, context.whitening),
            Err(_) => {}
        }
        Ok(outcome)
    }
}
