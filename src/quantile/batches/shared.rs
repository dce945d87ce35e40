//! A small design that many responses share, so that it is surveyed and whitened only once.

use std::cell::Cell;

use taufit_linalg::kernels::{add_transposed_product, finite_range};
use taufit_linalg::{BLOCK_ROWS, Runtime, Values};
use taufit_solver::data::field::{HIGH, ID, RESPONSE};
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::rows::{Collect, Rows};
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::Survey;
use taufit_solver::data::units::{View, is_ordinary};
use taufit_solver::fit::levels::whole;
use taufit_solver::problem::Context;
use taufit_solver::simplex::Resumed;
use taufit_solver::{Dense, RowSource};

use super::results::Results;
use crate::Result;

/// A small design with its weights, prepared once for any response.
pub(super) struct Design {
    survey: Survey,
    rows: Rows,
    /// Half of each weight.
    halves: Vec<f64>,
    ids: Vec<usize>,
    column_sums: Vec<f64>,
}

impl Design {
    pub fn new(data: &Dense<'_>, runtime: Runtime<'_>) -> Result<Self> {
        let survey = Survey::new(data, data.rows(), runtime)?;
        let view = View { frame: &survey.frame, tau: 0.5 };
        let rows = Viewed { source: data, view, checksum: &Cell::new(None), passes: Cell::new(0) }
            .scan(&Collect, runtime)?;
        let ids = rows.field(ID).into_iter().map(|id| id as usize).collect();
        let column_sums = rows.scan(&ColumnSums(weights), runtime)?;
        Ok(Self { survey, halves: rows.field(HIGH), rows, ids, column_sums })
    }
}

/// A task's simplex on a [`Design`].
pub(super) struct Worker<'a> {
    context: Context<'a>,
    simplex: Resumed<'a>,
    rows: Rows,
    response: Vec<f64>,
}

impl<'a> Worker<'a> {
    pub fn new(design: &'a Design, runtime: Runtime<'a>) -> Result<Self> {
        let mut context = Context::new(runtime, &design.survey.whitening, 0.0);
        context.preference.clone_from(&design.column_sums);
        let simplex = Resumed::new(&context, &design.rows, Vec::new())?;
        Ok(Self { context, simplex, rows: design.rows.clone(), response: Vec::new() })
    }

    /// Puts `y` in place and starts from least squares. False if `y` is bad or needs other units.
    pub fn load(&mut self, design: &Design, y: &Values<'_>) -> bool {
        self.response.resize(y.shape()[0], 0.0);
        y.read(0..self.response.len(), &mut self.response);
        if !finite_range(&self.response).is_some_and(is_ordinary) {
            return false;
        }
        let mut moments = vec![0.0; design.rows.width];
        for (block, ids) in self.rows.blocks.iter_mut().zip(design.ids.chunks(BLOCK_ROWS)) {
            block
                .field_mut(RESPONSE)
                .iter_mut()
                .zip(ids)
                .for_each(|(y, &id)| *y = self.response[id]);
            add_transposed_product(block, block.field(RESPONSE), &mut moments);
        }
        moments.iter_mut().for_each(|moment| *moment /= design.ids.len() as f64);
        self.simplex.restart(design.survey.whitening.least_squares(&moments));
        true
    }

    /// Solves the response that was loaded. `order` has the places of the levels, from the lowest.
    pub fn solve(
        &mut self,
        design: &Design,
        (taus, order): (&[f64], &[usize]),
        results: &mut Results<'_>,
    ) -> Result<()> {
        for &level in order {
            self.rows.set_intervals(&design.halves, taus[level]);
            let vertex = whole(self.simplex.solve(&mut self.context, &self.rows)?)?;
            let (coef, loss) = design.survey.frame.restore(&vertex.coef, vertex.loss)?;
            results.set_level(level, &coef, loss, vertex.unique);
        }
        results.set_aliased(&design.survey.frame.aliased());
        results.rows[0] = design.ids.len() as i64;
        Ok(())
    }
}
