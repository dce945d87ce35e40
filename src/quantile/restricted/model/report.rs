//! From a vertex with pinned rows to the caller's coefficients and multipliers.

use taufit_solver::fit::levels::Solved;
use taufit_solver::fit::solve::finish;
use taufit_solver::problem::Vertex;
use taufit_solver::{Method, Proof, RowSource};

use super::Model;
use crate::Result;
use crate::restricted::solution::Restricted;
use crate::restricted::terms::Origin;

impl Model<'_, '_> {
    /// The solution in the caller's terms. `gaps` are the residuals of the pinned rows.
    pub(super) fn report(&self, mut solved: Solved, gaps: &[f64]) -> Result<Restricted> {
        let (rows, width, frame) = (self.source.rows(), self.task.data.width(), &self.survey.frame);
        let duals = self.take_pinned_duals(&mut solved.vertex)?;
        let (mut level, proof) = finish(frame, self.task.tau, solved, Some(rows))?;
        let mut coef = vec![0.0; width];
        self.columns.iter().zip(&level.coef).for_each(|(&column, &value)| coef[column] = value);

        let mut bound_multipliers = vec![0.0; width];
        let mut constraint_multipliers = vec![0.0; self.task.terms.matrix.nrows()];
        let mut binding = false;
        for ((term, &gap), dual) in self.terms.iter().zip(gaps).zip(duals) {
            let limiting = term.limiting.contains(&true);
            binding |= limiting && gap == 0.0;
            let penalty = term.penalty;
            let multiplier = if limiting { dual - dual.max(-penalty).min(penalty) } else { 0.0 };
            match term.origin {
                Origin::Constraint(row) => constraint_multipliers[row] += multiplier,
                Origin::Column(column) => {
                    bound_multipliers[column] += multiplier;
                    let [lower, upper] = self.task.terms.bounds.map(|bounds| bounds[column]);
                    let value = if gap == 0.0 { term.target } else { coef[column] };
                    coef[column] = value.max(lower).min(upper) + 0.0;
                }
            }
        }
        level.coef = coef;
        Ok(Restricted {
            level,
            bound_multipliers,
            constraint_multipliers,
            binding,
            aliased: frame.aliased().into_iter().map(|place| self.columns[place]).collect(),
            method: if self.resumed.is_some() { Method::Simplex } else { self.method },
            columns: self.columns.clone(),
            proof: Proof::new(frame.clone(), rows, vec![proof]),
        })
    }

    /// Leaves only the caller's rows in `vertex`, and returns the terms' duals in the caller's units.
    fn take_pinned_duals(&self, vertex: &mut Vertex) -> Result<Vec<f64>> {
        let rows = self.source.rows();
        let duals = self.pinned_duals(vertex)?;
        vertex.basis.retain(|&(id, _)| id < rows);
        vertex.exceptions.retain(|&id| id < rows);
        Ok(duals.iter().zip(&self.dual_units).map(|(dual, unit)| dual * unit).collect())
    }
}
