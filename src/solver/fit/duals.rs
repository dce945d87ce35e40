//! The duals of a fit. A level whose proof kept too little is solved again.

use taufit_linalg::{Block, Runtime};

use super::method::Method;
use super::proof::{Exceptions, LevelProof, Proof};
use super::solve::fit;
use crate::Result;
use crate::data::field::{HIGH, LOW};
use crate::data::residuals::Judged;
use crate::data::source::RowSource;

impl Proof {
    /// Fills `out` (levels by rows) with `d`: `X'd = 0`, `w (tau - 1) <= d <= w tau`, `y'd = loss`.
    pub fn dual(
        &self,
        source: &impl RowSource,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let dual = |level: &LevelProof, block: &Block, judged: &Judged, id: usize, row: usize| {
            let exception = level.is_exception(id);
            self.frame.dual(
                block.field(if judged.positive.contains(row) != exception { HIGH } else { LOW })
                    [row],
            )
        };
        self.fill(source, out, runtime, dual, |dual| self.frame.dual(dual))?;
        for (level, out) in self.levels.iter().zip(out.chunks_mut(self.rows)) {
            if let Exceptions::Dropped = level.exceptions {
                fit(source, &[level.tau], Method::Auto, runtime)?
                    .proof
                    .dual(source, out, runtime)?;
            }
        }
        Ok(())
    }
}
