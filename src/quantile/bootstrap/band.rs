//! The rows near the fit, which all draws share, and the solution of one draw on them.

use std::iter::repeat_n;

use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Square};
use taufit_solver::band::screen::Split;
use taufit_solver::band::verify::Sides;
use taufit_solver::data::collinearity::Rank;
use taufit_solver::data::field::{HIGH, ID, LOW, REACH};
use taufit_solver::data::pass::{ColumnSums, Scan};
use taufit_solver::data::residuals::dithered;
use taufit_solver::data::rows::Rows;
use taufit_solver::fit::method::prefers_simplex;
use taufit_solver::preprocess::narrow::{self, Guess};
use taufit_solver::problem::{Context, Linear};
use taufit_solver::simplex;

use super::multipliers::Kind;
use super::scores::scores;
use super::wild::{Responses, Wild};
use crate::Result;

/// How a draw ended on a band.
pub(super) enum Ending {
    Optimum(Vec<f64>),
    LostRank,
    Unbounded,
}

pub(super) struct Band<'a> {
    pub kind: Kind,
    pub centre: &'a [f64],
    /// In the caller's order.
    pub rows: Rows,
    /// The side of each of the other rows at the fit, block by block.
    pub sides: Vec<Sides>,
    hessian: &'a Square,
    /// For the wild bootstrap, one for each block of `rows`.
    responses: Vec<Responses>,
}

impl<'a> Band<'a> {
    pub fn new(
        kind: Kind,
        (centre, hessian): (&'a [f64], &'a Square),
        split: Split,
        wild: Option<&Wild<'_>>,
    ) -> Self {
        let ids = split.near.field(ID);
        let mut order = Vec::from_iter(0..ids.len());
        order.sort_by(|&a, &b| ids[a].total_cmp(&ids[b]));
        let rows = split.near.pick(order);
        let responses =
            wild.iter().flat_map(|wild| rows.blocks.iter().map(|block| wild.responses(block)));
        Self { kind, centre, responses: responses.collect(), rows, sides: split.sides, hessian }
    }

    /// Solves the draw with this glob and these multipliers of the band. `copy` is a copy of `rows`.
    pub fn solve(
        &self,
        context: &mut Context<'_>,
        copy: &mut Rows,
        glob: &Linear,
        multipliers: &[f64],
    ) -> Result<Ending> {
        self.load(copy, multipliers);
        let (mut rows, mut drawn) = (copy, None);
        if self.kind.drops_rows() {
            rows = drawn.insert(rows.pick((0..rows.len()).filter(|&row| multipliers[row] > 0.0)));
            if rows.is_empty()
                || Rank::new(rows, repeat_n(0.0, rows.width), context.runtime)?
                    .aliased
                    .contains(&true)
            {
                return Ok(Ending::LostRank);
            }
        }
        let outcome = if prefers_simplex(rows.len(), rows.width, 1) {
            simplex::solve(context, rows, glob, self.centre)?
        } else {
            let mut guess = self.guess(context, rows, glob)?;
            narrow::solve(context, rows, glob, &mut guess)?
        };
        Ok(outcome.map_or(Ending::Unbounded, |vertex| Ending::Optimum(vertex.coef)))
    }

    /// Makes `copy` the band of a draw, whatever an earlier solve left in it.
    fn load(&self, copy: &mut Rows, multipliers: &[f64]) {
        let blocks = copy.blocks.iter_mut().zip(&self.rows.blocks);
        let runs = multipliers.chunks(taufit_linalg::BLOCK_ROWS);
        for (index, ((block, given), multipliers)) in blocks.zip(runs).enumerate() {
            block.field_mut(REACH).copy_from_slice(given.field(REACH));
            match self.kind {
                Kind::Wild => self.responses[index].apply(multipliers, block),
                Kind::Gradient => {}
                _ => [LOW, HIGH].into_iter().for_each(|field| {
                    let scaled = given.field(field).iter().zip(multipliers).map(|(d, m)| d * m);
                    block.field_mut(field).iter_mut().zip(scaled).for_each(|(to, d)| *to = d);
                }),
            }
        }
    }

    /// The fit, with the draw's gradient there.
    fn guess(&self, context: &Context<'_>, rows: &Rows, glob: &Linear) -> Result<Guess> {
        let (centre, dither) = (self.centre, context.dither);
        let duals = |block: &Block, out: &mut [f64]| {
            dithered(block, centre, dither, out);
            let duals = scores(block, out, |residual| residual > 0.0);
            out.copy_from_slice(&duals);
        };
        let mut total = rows.scan(&ColumnSums(duals), context.runtime)?;
        add_scaled(&mut total, 1.0, &glob.sum);
        Ok(Guess::at(context, centre.to_vec(), self.hessian.clone(), &total))
    }
}
