//! Refits with random weights.

use ndarray::aview1;
use taufit_linalg::{Runtime, require};
use taufit_solver::sparse::{Columns, Fit, Model, fit};

use crate::Result;
use crate::bootstrap::Scheme;

/// What `keep` makes of each draw's weights and fit. `scheme` has a multiplier for each of the
/// `clusters` if there are any. The parts of the job are the draws at each level.
pub fn bootstrap<T: Send>(
    model: &Model<'_>,
    taus: &[f64],
    (scheme, clusters, draws): (&Scheme<'_>, Option<&[i64]>, usize),
    keep: impl Fn(Fit) -> T + Sync,
    runtime: Runtime<'_>,
) -> Result<Vec<Option<T>>> {
    let rows = model.rows();
    require(clusters.is_none_or(|codes| codes.len() == rows), || "clusters do not match".into())?;
    let visit = |kept: &mut Vec<Option<T>>, draw: usize, (): &mut ()| {
        let multipliers = scheme.multipliers(draw, taus[0]);
        let unit = |row: usize| clusters.map_or(row, |codes| codes[row] as usize);
        let weights =
            Vec::from_iter((0..rows).map(|row| model.weight(row) * multipliers[unit(row)]));
        if weights.iter().all(|&weight| weight == 0.0) {
            kept.push(None);
            return Ok(());
        }
        let Model { x, sets, y, penalty, .. } = model;
        let x = match x {
            Columns::Dense(table) => Columns::Dense(table.reborrow()),
            Columns::Sparse(csr) => Columns::Sparse(*csr),
        };
        let weights = Some(aview1(&weights).into());
        let drawn = Model { x, sets: sets.clone(), y: y.reborrow(), weights, penalty };
        kept.push(Some(keep(fit(&drawn, taus, runtime.serial())?)));
        Ok(())
    };
    runtime.fold(&mut vec![(); draws], 1000 * rows, Vec::new, visit, Vec::extend)
}
