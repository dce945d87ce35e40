//! Leaving the decided rows behind: a band of the others goes on, with a glob for the rest.
//!
//! The path that it came from waits as it is. If the band proves too narrow, that path goes on.

use std::borrow::Cow;

use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Strip};

use super::glob::Glob;
use super::tuning::{
    CAUTION_GROWTH, COLUMNS_A_WRONG_ROW, FORGIVEN, GROUPS_A_WRONG_ROW, KEPT, KEPT_AN_ENTRY,
    LEAST_ROWS, MARGIN_ERRORS, MARGIN_SOFTNESS, MOST_CAUTION, MOST_EFFORT, SHARE, SPARE,
};
use super::{Band, Narrowing, Path, Stop};
use crate::Result;
use crate::interior_point::passes::{FIELDS, RESIDUAL, RISE};
use crate::sparse::design::select_rows;

impl Path<'_> {
    /// The rows of the innermost band, if there is one.
    pub fn band(&self) -> Option<&[usize]> {
        self.band.as_ref().map_or(self.ids.as_deref(), |band| band.path.band())
    }

    pub fn iterations(&self) -> usize {
        self.wasted + self.band.as_ref().map_or(self.progress.iterations, |b| b.path.iterations())
    }

    /// The same as [`Path::approach`], unless there is no band or it fails.
    pub(super) fn approach_in_band(&mut self) -> Result<Option<(Stop, Vec<f64>)>> {
        let Some(mut band) = self.band.take() else { return Ok(None) };
        let (stop, inner) = band.path.approach()?;
        if stop != Stop::Lost {
            let moves = self.design.times(&band.path.total_move(), self.runtime)?;
            let mut residuals = self.by_row(&moves, |moved, [before, ..]| before - moved);
            band.rows.iter().for_each(|&row| residuals[row] = 0.0);
            let crossed = |(now, moved): &(&f64, f64)| *now * (*now + moved) < 0.0;
            let wrong = residuals.iter().zip(moves).filter(crossed).count();
            band.rows.iter().zip(inner).for_each(|(&row, residual)| residuals[row] = residual);
            if wrong <= std::mem::take(&mut band.forgiven) {
                self.band = Some(band);
                return Ok(Some((stop, residuals)));
            }
        }
        self.wasted += band.path.iterations() - self.progress.iterations;
        self.narrowing.caution *= CAUTION_GROWTH;
        Ok(None)
    }

    fn total_move(&self) -> Vec<f64> {
        let inner = self.band.as_ref().map(|band| band.path.total_move());
        let mut moved = inner.unwrap_or_else(|| vec![0.0; self.moved.len()]);
        add_scaled(&mut moved, 1.0, &self.moved);
        moved
    }

    /// Chooses a band if that pays, after a step along the tangent to `factor` times the softness.
    /// `before` rows were undecided until then.
    pub(super) fn narrow(&mut self, factor: f64, before: f64) -> Result<()> {
        let (rows, width) = (self.design.rows(), self.design.width() as f64);
        let (Narrowing { caution, softness }, most) = (self.narrowing, SHARE * rows as f64);
        let (undecided, entries) = (self.progress.undecided, self.design.sparse.indices.len());
        let spread = KEPT + KEPT_AN_ENTRY * entries as f64 / rows as f64;
        let likely = caution * spread * (before * width).sqrt() + 0.5 * undecided;
        if rows < LEAST_ROWS
            || likely > most
            || caution > MOST_CAUTION
            || self.progress.softness > softness
            || self.normal.effort(&self.design) > MOST_EFFORT
        {
            return Ok(());
        }
        let mut sides = self.decided_sides(factor)?;
        if sides.iter().filter(|&&side| side == 0).count() as f64 <= most {
            self.keep_balance(&mut sides)?;
        }
        let (mut kept, mut count) = (vec![0; rows], 0);
        for (row, &side) in sides.iter().enumerate() {
            kept[count] = row;
            count += usize::from(side == 0);
        }
        kept.truncate(count);
        kept.shrink_to_fit();
        if kept.len() as f64 > most {
            let shortfall = (0.8 * most / kept.len() as f64).powi(2);
            self.narrowing.softness = self.progress.softness * shortfall;
            return Ok(());
        }
        self.measure_scale();
        let id = |&row: &usize| self.ids.as_ref().map_or(row, |ids| ids[row]);
        let ids = Some(kept.iter().map(id).collect());
        let path = Path {
            ids,
            stretches: self.stretches.clone(),
            glob: self.glob_of(&sides)?,
            design: Cow::Owned(self.design.select(&kept, self.runtime)?),
            states: select_rows(&self.states, FIELDS, &kept, self.runtime)?,
            curvatures: vec![0.0; kept.len()],
            pulls: vec![0.0; kept.len()],
            moved: vec![0.0; self.moved.len()],
            band: None,
            narrowing: Narrowing { caution, ..Narrowing::FIRST },
            wasted: 0,
            ..*self
        };
        let forgiven = FORGIVEN
            + self.design.reduced_width() / COLUMNS_A_WRONG_ROW
            + self.design.groups() / GROUPS_A_WRONG_ROW;
        self.band = Some(Box::new(Band { path, rows: kept, forgiven }));
        Ok(())
    }

    /// The side that each row will end on, or 0 if that is in doubt.
    fn decided_sides(&self, factor: f64) -> Result<Vec<i8>> {
        // What is left of the way to the optimum is a sum of small pulls, one for each row in doubt.
        let (softness, caution) = (self.progress.softness, self.narrowing.caution);
        let (design, before) = (&*self.design, softness / factor);
        let [curvatures, variances] = self.both(
            || design.transposed_times::<true>(&self.curvatures),
            || {
                let variances =
                    self.by_row(&self.curvatures, |q, [_, half, _]| q * 2.0 * half * before);
                design.transposed_times::<true>(&variances)
            },
        )?;
        let errors = variances.iter().zip(curvatures).map(|(variance, sum)| variance.sqrt() / sum);
        let errors = Vec::from_iter(errors.map(|error| error.min(1e100)));
        let mut sides = vec![0; self.design.rows()];
        let mut runs = Vec::from_iter(sides.chunks_mut(BLOCK_ROWS));
        self.runtime.for_each(&mut runs, self.design.block_cost(), |index, sides| {
            let (state, mut reaches) = (&self.states[index], Strip::default());
            self.design.block_product::<true>(index, &errors, &mut reaches);
            let rows = state.field(RESIDUAL).iter().zip(state.field(RISE)).zip(reaches.iter());
            for (side, ((residual, rise), reach)) in sides.iter_mut().zip(rows) {
                let rise = rise / (1.0 - factor);
                let margin = MARGIN_ERRORS * reach + rise.abs() + MARGIN_SOFTNESS * softness;
                let end = residual - rise;
                *side = i8::from(end > caution * margin) - i8::from(end < -caution * margin);
            }
        })?;
        Ok(sides)
    }

    /// Takes back the rows of each effect or sparse column that the band would leave unbounded.
    fn keep_balance(&self, sides: &mut [i8]) -> Result<()> {
        let design = &*self.design;
        let pull = |side: i8, [_, half, middle]: [f64; 3]| middle + half * f64::from(side);
        let room = |side: i8, [_, half, _]: [f64; 3]| half * f64::from(side == 0);
        let [pulls, rooms] = self.both(
            || design.sparse_transposed_times::<false>(&self.by_row(sides, pull)),
            || design.sparse_transposed_times::<true>(&self.by_row(sides, room)),
        )?;
        let is_short =
            |j: usize| (pulls[j] + self.glob.at_bounds[j]).abs() >= (1.0 - SPARE) * rooms[j];
        let short = Vec::from_iter((0..rooms.len()).map(is_short));
        let (groups, columns) = short.split_at(design.groups());
        (0..groups.len()).filter(|&g| groups[g]).for_each(|g| sides[design.members(g)].fill(0));
        if columns.contains(&true) {
            let has_short = |&row: &usize| design.sparse.get(row).any(|(j, _)| columns[j]);
            (0..design.rows()).filter(has_short).for_each(|row| sides[row] = 0);
        }
        Ok(())
    }

    fn glob_of(&self, sides: &[i8]) -> Result<Glob> {
        let softness = self.progress.softness;
        let bound = |side: i8, [_, half, middle]: [f64; 3]| {
            f64::from(side.abs()) * middle + f64::from(side) * half
        };
        let slack = |side: i8, [residual, half, _]: [f64; 3]| {
            -f64::from(side) * half / (residual.abs() + 0.5 * softness)
        };
        let [mut at_bounds, mut per_softness] = self.both(
            || self.design.transposed_times::<false>(&self.by_row(sides, bound)),
            || self.design.transposed_times::<false>(&self.by_row(sides, slack)),
        )?;
        add_scaled(&mut at_bounds, 1.0, &self.glob.at_bounds);
        add_scaled(&mut per_softness, 1.0, &self.glob.per_softness);
        Ok(Glob { at_bounds, per_softness })
    }

    /// Two passes over the rows, side by side.
    fn both(
        &self,
        first: impl Fn() -> Vec<f64> + Sync,
        second: impl Fn() -> Vec<f64> + Sync,
    ) -> Result<[Vec<f64>; 2]> {
        let (mut sums, cost) = (<[Vec<f64>; 2]>::default(), self.design.product_cost());
        let visit =
            |index, sums: &mut Vec<f64>| *sums = if index == 0 { first() } else { second() };
        self.runtime.for_each(&mut sums, cost, visit)?;
        Ok(sums)
    }
}
