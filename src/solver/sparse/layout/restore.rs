//! From a vertex of the design back to the caller's model.

use taufit_linalg::Total;
use taufit_linalg::square::dot;

use super::Layout;
use crate::problem::Effort;
use crate::sparse::problem::Problem;
use crate::sparse::simplex::Vertex;
use crate::sparse::solution::Level;
use crate::{Error, Result};

impl Layout {
    /// Each set's effects by label, from those of the `reduced` columns and of the groups.
    fn effects(&self, reduced: &[f64], of_group: impl Fn(usize) -> f64) -> Vec<Vec<f64>> {
        let mut effects = Vec::from_iter(self.counts.iter().map(|&count| vec![0.0; count]));
        for (set, first) in self.other_sets() {
            effects[set].copy_from_slice(&reduced[first..][..self.counts[set]]);
        }
        if let Some((set, labels)) = &self.grouped {
            labels
                .iter()
                .enumerate()
                .for_each(|(group, &label)| effects[*set][label] = of_group(group));
        }
        effects
    }

    /// The solution in the caller's rows, columns and units.
    pub fn restore(
        &self,
        problem: &Problem<'_>,
        vertex: &Vertex<'_>,
        effort: Effort,
    ) -> Result<Level> {
        let (of_response, of_weights, of_columns) =
            (self.response_scale, self.weight_scale, &self.column_scales);
        let (own, solved) = vertex.coef.split_at(self.design.groups());
        let mut solved = solved.to_vec();
        for row in (self.ids.len()..self.design.rows()).filter(|&row| vertex.residuals[row] == 0.0)
        {
            self.design.entries(row).filter(|e| e.1 != 0.0).for_each(|(j, _)| solved[j] = 0.0);
        }
        let mut reduced = vec![0.0; self.labelled + of_columns.len()];
        self.kept.iter().zip(solved).for_each(|(&j, value)| reduced[j] = value / of_response);
        let coef =
            Vec::from_iter(reduced[self.labelled..].iter().zip(of_columns).map(|(b, s)| b * s));

        let width = self.dense_centres.len() / own.len().max(1);
        let mut effects = self.effects(&reduced, |group| {
            let moved = dot(&self.dense_centres[group * width..][..width], &coef);
            own[group] / of_response + (self.response_centres[group] - moved)
        });
        if let (None, Some(first)) = (&self.grouped, effects.first_mut()) {
            first.iter_mut().for_each(|effect| *effect += self.response_centres[0]);
        }
        let moved = self.offsets.iter().zip(&coef).map(|(offset, slope)| offset * slope);
        let mut intercept = 0.0 - moved.sum::<f64>();
        for (effects, shares) in effects.iter_mut().zip(&self.shares) {
            let mean = dot(effects, shares);
            let labels = effects.iter_mut().zip(shares);
            labels.for_each(|(effect, &share)| {
                *effect = if share > 0.0 { *effect - mean } else { 0.0 }
            });
            intercept += mean;
        }

        let mut above = vec![0; self.rows.div_ceil(8)];
        let (mut on_fit, mut loss) = (above.clone(), Total::default());
        for (row, &id) in self.ids.iter().enumerate() {
            let residual = vertex.residuals[row];
            above[id / 8] |= u8::from(vertex.above[row]) << (id % 8);
            on_fit[id / 8] |= u8::from(residual == 0.0) << (id % 8);
            loss.add((residual * problem.high[row]).max(residual * problem.low[row]));
        }
        let of_caller =
            |&(row, dual): &(usize, f64)| Some((*self.ids.get(row)?, dual / of_weights));
        let mut basis = Vec::from_iter(vertex.basis.iter().filter_map(of_caller));
        basis.sort_unstable_by_key(|&(id, _)| id);
        let loss = loss.value() / of_response / of_weights;
        if !(effects.iter().flatten().chain(&coef).all(|v| v.is_finite()) && loss.is_finite()) {
            return Err(Error::Overflow);
        }
        Ok(Level { coef, intercept, effects, loss, unique: false, basis, above, on_fit, effort })
    }
}
