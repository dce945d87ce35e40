//! One simplex kept over many problems on the same X.

use super::settle::settle;
use super::state::Simplex;
use crate::Result;
use crate::data::field::HIGH;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};

/// A change of level leaves the basis a vertex, so the next level is a few pivots away.
pub struct Sweep<'a> {
    /// The responses may be replaced before a restart.
    pub rows: Rows,
    /// The tops of the intervals at the median: half the weights, exactly.
    halves: Vec<f64>,
    simplex: Simplex<'a>,
    coef: Vec<f64>,
}

impl<'a> Sweep<'a> {
    /// Takes rows that were read at the level 0.5.
    pub fn new(context: &Context<'a>, rows: Rows) -> Result<Self> {
        let simplex = Simplex::new(context, &rows, &Linear::zero(rows.width))?;
        Ok(Self { halves: rows.field(HIGH), coef: vec![0.0; rows.width], rows, simplex })
    }

    /// Forgets the basis, and starts the next solve from `coef`.
    pub fn restart(&mut self, coef: Vec<f64>) {
        self.simplex.forget_basis();
        self.coef = coef;
    }

    pub fn solve(&mut self, context: &mut Context<'_>, tau: f64) -> Result<Outcome> {
        self.rows.set_intervals(&self.halves, tau);
        self.simplex.set_intervals(&self.rows);
        let outcome = settle(&mut self.simplex, context, &self.rows, &self.coef)?;
        match &outcome {
            Ok(vertex) if vertex.unique => self.coef.clone_from(&vertex.coef),
            // Looking for another optimum has moved the basis away from this one.
            Ok(vertex) => self.restart(vertex.coef.clone()),
            Err(_) => self.simplex.forget_basis(),
        }
        Ok(outcome)
    }
}
