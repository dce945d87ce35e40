//! Draws of the gradient bootstrap: the fit with a linear term `v'b` added to its objective.
//!
//! On one side of a far point `a_j`, the term `v_j b_j` is the penalty `|v_j| |b_j - a_j|` plus a
//! constant. So a draw is a lasso of `y - X a`. The objective is convex, so a solution that has every
//! coefficient strictly on that side is the optimum with the linear term.

use ndarray::aview1;
use taufit_linalg::{Runtime, require};
use taufit_solver::sparse::{Columns, Model, fit};

use super::bootstrap::reborrow;
use crate::Result;

/// The far points are tried at these multiples of the reach, since near ones lose fewer digits.
/// A draw that runs past the last counts as unbounded.
const DISTANCES: [f64; 2] = [2.0, 2e4];

/// The linear terms of all draws, and the fit that they perturb.
pub struct Tilts<'a> {
    pub taus: &'a [f64],
    /// Levels by columns: the fit.
    pub coef: &'a [f64],
    /// Levels by columns: a change that few draws exceed, or 0 for an aliased column.
    pub reach: &'a [f64],
    /// Draws by levels by columns: `v`.
    pub terms: &'a [f64],
}

/// Fills `out`, which has the shape of the terms, with NaN where a draw is unbounded. The parts of
/// the job are the draws at each level.
pub fn gradient_draws(
    model: &Model<'_>,
    tilts: &Tilts<'_>,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (width, levels) = (model.width(), tilts.taus.len());
    let size = levels * width;
    let is_shaped = [tilts.coef.len(), tilts.reach.len()] == [size; 2]
        && tilts.terms.len() == out.len()
        && out.len().is_multiple_of(size);
    require(size > 0 && is_shaped, || "the linear terms have the wrong size".into())?;
    let visit = |(): &mut (), index: usize, out: &mut &mut [f64]| {
        let level = index % levels;
        let draw = Draw {
            tau: tilts.taus[level],
            coef: &tilts.coef[level * width..][..width],
            reach: &tilts.reach[level * width..][..width],
            term: &tilts.terms[index * width..][..width],
        };
        out.fill(f64::NAN);
        for distance in DISTANCES {
            if let Some(coef) = draw.solve(model, distance, runtime.serial().counting(None))? {
                out.copy_from_slice(&coef);
                break;
            }
        }
        runtime.advance(1);
        Ok(())
    };
    let mut parts = Vec::from_iter(out.chunks_mut(width));
    runtime.fold(&mut parts, 1000 * model.rows(), || (), visit, |(), ()| ())
}

/// One draw at one level.
struct Draw<'a> {
    tau: f64,
    coef: &'a [f64],
    reach: &'a [f64],
    term: &'a [f64],
}

impl Draw<'_> {
    /// The optimum, unless it lies beyond `distance` times the reach.
    fn solve(
        &self,
        model: &Model<'_>,
        distance: f64,
        runtime: Runtime<'_>,
    ) -> Result<Option<Vec<f64>>> {
        let Self { tau, coef, reach, term } = *self;
        let columns = || 0..coef.len();
        let far =
            Vec::from_iter(columns().map(|j| coef[j] - distance * reach[j].copysign(term[j])));
        // Left free, an aliased column would escape the penalties of those that span it.
        let is_aliased = |j: usize| reach[j] == 0.0;
        let penalty =
            Vec::from_iter(columns().map(|j| if is_aliased(j) { f64::MAX } else { term[j].abs() }));
        let y = residuals(model, &far);
        let lasso = Model { y: aview1(&y).into(), penalty: &penalty, ..reborrow(model) };
        let found = fit(&lasso, &[tau], runtime)?.levels.swap_remove(0).coef;
        let is_linear = |j: usize| term[j] == 0.0 || found[j] * term[j].signum() > 0.0;
        Ok(columns().all(is_linear).then(|| columns().map(|j| far[j] + found[j]).collect()))
    }
}

/// `y - X coef`.
fn residuals(model: &Model<'_>, coef: &[f64]) -> Vec<f64> {
    let mut out = Vec::from_iter((0..model.rows()).map(|row| model.y.get(row)));
    match &model.x {
        Columns::Dense(table) => {
            for (j, slope) in coef.iter().enumerate() {
                let column = table.column(j);
                out.iter_mut().enumerate().for_each(|(row, out)| *out -= slope * column.get(row));
            }
        }
        Columns::Sparse(csr) => {
            for (out, ends) in out.iter_mut().zip(csr.starts.windows(2)) {
                let entries = ends[0] as usize..ends[1] as usize;
                let term = |at: usize| csr.values[at] * coef[csr.columns[at] as usize];
                *out -= entries.map(term).sum::<f64>();
            }
        }
    }
    out
}
