//! The duals of a fit. A level whose proof kept too little is solved again.

use taufit_linalg::Runtime;

use super::merged::share_duals;
use super::method::Method;
use super::proof::{Exceptions, LevelProof, Proof};
use super::solve::fit;
use crate::data::field::{HIGH, LOW};
use crate::data::source::RowSource;
use crate::{Error, Result};

impl Proof {
    /// Fills `out` (levels by rows) with `d`: `X'd = 0`, `w (tau - 1) <= d <= w tau`, `y'd = loss`.
    pub fn dual(
        &self,
        source: &impl RowSource,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let mut merged = None;
        if let Some(solves) = self.levels.iter().find_map(|level| level.merged_for) {
            let (distinct, proof) =
                self.merged(source, solves, runtime)?.ok_or(Error::DataChanged)?;
            merged = Some((distinct.members(source, runtime)?, distinct, proof));
        }
        for (place, (level, out)) in self.by_level(source, out)?.enumerate() {
            let Some((members, distinct, proof)) = level.merged_for.and(merged.as_ref()) else {
                self.dual_at(source, level, out, runtime)?;
                continue;
            };
            let mut duals = vec![0.0; proof.rows];
            proof.dual_at(&distinct.source(), &proof.levels[place], &mut duals, runtime)?;
            share_duals(distinct, members, level.tau, &duals, out);
        }
        Ok(())
    }

    /// The same at one level, which was solved on these very rows.
    fn dual_at(
        &self,
        source: &impl RowSource,
        level: &LevelProof,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        self.fill(source, level, out, runtime, |block, judged, id, row| {
            let high = judged.positive.contains(row) != level.is_exception(id);
            self.frame.dual(block.field(if high { HIGH } else { LOW })[row])
        })?;
        level.basis.iter().for_each(|&(row, dual)| out[row] = self.frame.dual(dual));
        if let Exceptions::Dropped = level.exceptions {
            fit(source, &[level.tau], Method::Auto, runtime)?.proof.dual(source, out, runtime)?;
        }
        Ok(())
    }
}
