//! The coefficients that pass through the basis rows, to the last bit.

use taufit_linalg::kernels::precise_residuals;
use taufit_linalg::square::add_scaled;

use super::edges::Edges;
use super::state::Simplex;
use super::tuning::{FULL_CORRECTIONS, MAX_CORRECTIONS};
use crate::data::collinearity::terms;
use crate::data::field::RESPONSE;
use crate::data::residuals::{Judged, judge};
use crate::data::rows::Rows;
use crate::data::whitening::Whitening;
use crate::tolerances::CORRECTION_ERROR;

impl Simplex<'_> {
    /// The coefficients that pass through the basis, which is among `rows`.
    pub fn vertex(&self, rows: &Rows, whitening: &Whitening) -> Vec<f64> {
        interpolate(&rows.pick_tight(&Vec::from_iter(self.basis())), &self.edges, whitening)
    }
}

/// Iterative refinement, with residuals in twice the working precision.
pub(super) fn interpolate(basis: &Rows, edges: &Edges, whitening: &Whitening) -> Vec<f64> {
    let mut coef = vec![0.0; basis.width];
    let mut converged = false;
    for correction in 0..MAX_CORRECTIONS {
        let residuals = basis.values(|block, out| {
            precise_residuals(block, block.field(RESPONSE), &coef, out);
            if converged || correction >= FULL_CORRECTIONS {
                let mut judged = Judged::default();
                judge(block, &coef, 2.0 * f64::EPSILON, &mut judged);
                let pairs = out[..block.len()].iter_mut().zip(judged.slack.iter());
                pairs
                    .filter(|(residual, slack)| residual.abs() <= **slack)
                    .for_each(|(residual, _)| *residual = 0.0);
            }
        });
        if residuals.iter().all(|&residual| residual == 0.0) {
            break;
        }
        let change = whitening.transform.times(&edges.combine(&residuals));
        add_scaled(&mut coef, 1.0, &change);
        let noise = CORRECTION_ERROR * terms(&change, &whitening.sizes);
        converged |= noise < CORRECTION_ERROR * CORRECTION_ERROR * terms(&coef, &whitening.sizes);
        for (value, size) in coef.iter_mut().zip(&whitening.sizes) {
            if value.abs() * size < noise {
                *value = 0.0;
            }
        }
    }
    coef
}

/// `coef` without the entries below this `share` of its terms, if it has any. Where many rows lie on
/// one plane, such rounding would decide the side of each row whose other terms are zero.
pub(super) fn cleaned(coef: &[f64], whitening: &Whitening, share: f64) -> Option<Vec<f64>> {
    let rounding = share * terms(coef, &whitening.sizes);
    let entries = || coef.iter().zip(&whitening.sizes);
    let is_rounding = |(value, size): (&f64, &f64)| *value != 0.0 && value.abs() * size < rounding;
    let clean = |entry| if is_rounding(entry) { 0.0 } else { *entry.0 };
    entries().any(is_rounding).then(|| entries().map(clean).collect())
}
