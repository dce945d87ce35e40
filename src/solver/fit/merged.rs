//! Between a fit of the caller's rows and the same fit of their distinct rows.

use taufit_linalg::{Runtime, Total};

use super::proof::{Exceptions, LevelProof, Proof};
use crate::data::distinct::{Distinct, Member};
use crate::data::source::RowSource;
use crate::{Error, Result};

impl Proof {
    /// Makes a proof for the distinct rows into one for all `rows` of them.
    pub fn unmerge(&mut self, distinct: &Distinct, rows: usize) {
        self.rows = rows;
        for level in &mut self.levels {
            level.basis.iter_mut().for_each(|(row, _)| *row = distinct.leaders[*row]);
            level.basis.sort_unstable_by_key(|&(row, _)| row);
            (level.merged_for, level.checksum) = (Some(distinct.solves), Some(distinct.checksum));
        }
    }

    /// The distinct rows of `source` and this proof for them, if merging pays for so many solves.
    pub fn merged(
        &self,
        source: &impl RowSource,
        solves: usize,
        runtime: Runtime<'_>,
    ) -> Result<Option<(Distinct, Proof)>> {
        self.require_shape(source)?;
        let Some(distinct) = Distinct::find(source, solves, runtime)? else { return Ok(None) };
        if self.levels[0].checksum.is_some_and(|checksum| checksum != distinct.checksum) {
            return Err(Error::DataChanged);
        }
        let checksum = Some(distinct.source().checksum(runtime)?);
        let level = |level: &LevelProof| {
            let (ids, duals): (Vec<_>, Vec<_>) = level.basis.iter().copied().unzip();
            let basis = distinct.places(source, &ids, runtime)?.into_iter().zip(duals).collect();
            let exceptions =
                level.merged_for.map_or(Exceptions::Dropped, |_| level.exceptions.clone());
            let (tau, coef) = (level.tau, level.coef.clone());
            Ok(LevelProof { tau, coef, basis, exceptions, checksum, merged_for: None })
        };
        let levels = self.levels.iter().map(level).collect::<Result<_>>()?;
        let proof = Proof::new(self.frame.clone(), distinct.weights.len(), levels);
        Ok(Some((distinct, proof)))
    }
}

/// Shares out the `duals` of the distinct rows at the level `tau` among their copies.
///
/// Every copy but the leader gets an end of its interval, so the dual is still that of a vertex.
/// No copy is heavier than the leader, which therefore has room for what they leave.
pub(super) fn share_duals(
    distinct: &Distinct,
    members: &[Member],
    tau: f64,
    duals: &[f64],
    out: &mut [f64],
) {
    // The weight of the copies that are yet to be put at the top of their intervals.
    let to_raise = |(&dual, &weight): (&f64, &f64)| {
        let sum = if dual >= tau * weight { f64::MAX } else { dual - (tau - 1.0) * weight };
        Total { sum, error: 0.0 }
    };
    let mut left = Vec::from_iter(duals.iter().zip(&distinct.weights).map(to_raise));
    for (row, (&Member { place, weight }, out)) in members.iter().zip(&mut *out).enumerate() {
        let left = &mut left[place as usize];
        let raised = row != distinct.leaders[place as usize] && weight <= left.value();
        left.add(if raised { -weight } else { 0.0 });
        *out = weight * if raised { tau } else { tau - 1.0 };
    }
    for (&leader, left) in distinct.leaders.iter().zip(left) {
        out[leader] = (out[leader] + left.value().max(0.0)).min(tau * members[leader].weight);
    }
}
