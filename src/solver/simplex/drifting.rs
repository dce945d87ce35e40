//! One simplex kept while the dual intervals and the linear term drift, as in a walk up the levels.
//!
//! The basis stays a vertex, so each new problem is a few pivots away. Rows whose interval is a point
//! are carried along, idle, until it opens.

use taufit_linalg::BLOCK_ROWS;
use taufit_linalg::square::add_scaled;

use super::interpolate::interpolate;
use super::line_search::{LENGTH, RESIDUAL, SLACK, advance};
use super::settle::settle;
use super::state::Simplex;
use crate::Result;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};

/// Residuals that were updated in place are zero within this many times their likely error.
const TIED: f64 = 64.0;
/// They are computed afresh once that error is this share of the dither, which is far below the
/// usual gap between two of them.
const STALE: f64 = 1e-5;

pub struct Drifting<'a> {
    simplex: Simplex<'a>,
    /// Where the residuals were last loaded.
    origin: Vec<f64>,
}

impl<'a> Drifting<'a> {
    pub fn new(context: &Context<'a>, rows: &Rows, start: &[f64]) -> Result<Self> {
        let mut simplex = Simplex::new(context, rows, &Linear::zero(rows.width))?;
        simplex.idling = true;
        Ok(Self { simplex, origin: start.to_vec() })
    }

    /// The proved optimum of the same rows with their new intervals. After anything else, the
    /// simplex must be dropped.
    pub fn solve(
        &mut self,
        context: &mut Context<'_>,
        rows: &Rows,
        linear: &Linear,
    ) -> Result<Outcome> {
        let start = self.point(context);
        self.take(context, rows, linear);
        let outcome = settle(&mut self.simplex, context, rows, &start)?;
        if let Ok(vertex) = &outcome {
            self.origin.clone_from(&vertex.coef);
            // Looking for another optimum has moved the basis to it.
            if !vertex.unique {
                let basis = rows.pick_tight(&self.simplex.basis().collect::<Vec<_>>());
                self.origin = interpolate(&basis, &self.simplex.edges, context.whitening);
            }
            self.simplex.load_residuals(rows, &self.origin)?;
        }
        Ok(outcome)
    }

    /// Pivots from the last optimum to the new one without proving it, and returns it. `None` if
    /// there is any doubt; the simplex must then be dropped.
    pub fn glide(
        &mut self,
        context: &mut Context<'_>,
        rows: &Rows,
        linear: &Linear,
    ) -> Result<Option<Vec<f64>>> {
        let kept = self.take(context, rows, linear);
        let simplex = &mut self.simplex;
        let sound = kept
            && simplex.optimise(&mut context.effort.pivots)?.is_none()
            && !simplex.is_blind()
            && simplex.noise * simplex.travel < STALE * context.dither;
        Ok(sound.then(|| self.point(context)))
    }

    /// Calls `visit` with each row's item and its residual after a glide, which is zero for a tie.
    pub fn each_residual<T>(&self, items: &mut [T], visit: impl Fn(f64, &mut T)) {
        let drift = self.simplex.noise * self.simplex.travel;
        for (block, items) in self.simplex.blocks.iter().zip(items.chunks_mut(BLOCK_ROWS)) {
            let errors = block.field(SLACK).iter().zip(block.field(LENGTH));
            for ((item, &residual), (slack, length)) in
                items.iter_mut().zip(block.field(RESIDUAL)).zip(errors)
            {
                let tied = residual.abs() <= TIED * (slack + drift * length);
                visit(if tied { 0.0 } else { residual }, item);
            }
        }
    }

    fn point(&self, context: &Context<'_>) -> Vec<f64> {
        let mut point = context.whitening.transform.times(&self.simplex.displacement);
        add_scaled(&mut point, 1.0, &self.origin);
        point
    }

    /// Takes the new problem, and gives a side to just the rows outside the basis that are not idle.
    /// Returns whether the basis could be kept.
    fn take(&mut self, context: &Context<'_>, rows: &Rows, linear: &Linear) -> bool {
        let simplex = &mut self.simplex;
        simplex.set_linear(context, linear);
        simplex.set_intervals(rows);
        if simplex.slots.iter().any(|slot| slot.row.is_none() || slot.low == slot.high) {
            simplex.forget_basis();
            return false;
        }
        let drift = simplex.noise * simplex.travel;
        for (index, block) in simplex.blocks.iter_mut().enumerate() {
            let [residuals, sides, _, _, _, lows, highs] = block.fields_mut();
            let intervals = lows.iter().zip(&*highs);
            for ((side, residual), (low, high)) in sides.iter_mut().zip(&*residuals).zip(intervals)
            {
                let kept = if *side == 0.0 { 1f64.copysign(*residual) } else { *side };
                *side = if low < high { kept } else { 0.0 };
            }
            for row in simplex.slots.iter().filter_map(|slot| slot.row) {
                if row / BLOCK_ROWS == index {
                    sides[row % BLOCK_ROWS] = 0.0;
                }
            }
            advance(block, index, 0.0, Some(drift));
        }
        true
    }
}
