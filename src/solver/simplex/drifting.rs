//! A [`Resumed`] simplex whose linear term changes too, as in a walk up the levels.
//!
//! Rows whose interval is a point are carried along, idle, until it opens.

use taufit_linalg::BLOCK_ROWS;
use taufit_linalg::square::add_scaled;

use super::line_search::{LENGTH, RESIDUAL, SLACK, advance};
use super::resumed::Resumed;
use crate::Result;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};
use crate::tolerances::{GLIDING_TIE, STALE};

impl Resumed<'_> {
    /// As [`Resumed::solve`], with a new linear term. It leaves the simplex ready to glide.
    pub fn solve_drifted(
        &mut self,
        context: &mut Context<'_>,
        rows: &Rows,
        linear: &Linear,
    ) -> Result<Outcome> {
        (self.coef, self.simplex.idling) = (self.point(context), true);
        self.take(context, rows, linear);
        let outcome = self.solve(context, rows)?;
        if outcome.is_ok() {
            self.simplex.load_residuals(rows, &self.coef)?;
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
                let tied = residual.abs() <= GLIDING_TIE * (slack + drift * length);
                visit(if tied { 0.0 } else { residual }, item);
            }
        }
    }

    fn point(&self, context: &Context<'_>) -> Vec<f64> {
        let mut point = context.whitening.transform.times(&self.simplex.displacement);
        add_scaled(&mut point, 1.0, &self.coef);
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
