//! The rank-score statistic of a restricted model.
//!
//! Where its fit passes through more rows than it has coefficients, many duals prove it optimal.
//! The statistic is the least that any of them gives. That does not depend on the order of the
//! rows, and a restriction that the data meet exactly is never rejected.

use taufit_linalg::kernels::product;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime};
use taufit_solver::data::collinearity::whiten;
use taufit_solver::data::field::{HIGH, LOW, RESPONSE};
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::residuals::{Judged, judge};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::units::{Frame, View};
use taufit_solver::data::whitening::Whitening;
use taufit_solver::interior_point::crossover;
use taufit_solver::problem::{Context, Linear};
use taufit_solver::tolerances::ZERO;
use taufit_solver::{Dense, Method, RowSource, fit};

use super::design::{Design, ids};
use super::nearest::nearest;
use crate::tolerances::RESPONSE_GRID;
use crate::{Error, Result};

/// The noise that splits tied responses while their solution is located, for responses of size 1.
const DITHER: f64 = 1e-8;
/// Duals that are forced to their bounds leave the tied rows' fit free to run off. Zero is inside
/// every interval, so moving the glob this share of the way there frees them, and holds the fit.
const INSETS: [f64; 2] = [1e-10, 1e-6];

/// The sum of the squared scores along `axes`, from the dual of a fit of `restricted`.
pub(super) fn statistic(
    design: &Design<'_>,
    restricted: &Dense<'_>,
    axes: &[Vec<f64>],
    runtime: Runtime<'_>,
) -> Result<f64> {
    let runtime = runtime.counting(None);
    let proof = fit(restricted, &[design.tau], Method::Auto, runtime)?.proof;
    let mut values = vec![0.0; restricted.rows()];
    proof.residuals(restricted, &mut values, runtime)?;
    let tie = design.frame.residual(design.tie());
    let all = design.rows.blocks.iter().flat_map(ids).enumerate();
    let (places, tied): (Vec<usize>, Vec<usize>) =
        all.filter(|&(_, id)| values[id].abs() <= tie).unzip();
    proof.dual(restricted, &mut values, runtime)?;

    let scores = |rows: &Rows, duals: &[f64]| -> Result<Vec<f64>> {
        let sums = gradient(rows, design.frame, duals, runtime)?;
        Ok(axes.iter().map(|axis| dot(axis, &sums)).collect())
    };
    let mut point = scores(&design.rows, &values)?;
    if tied.len() > proof.frame.kept.len() {
        let mut face = Face::new(restricted, &proof.frame, design.tau, &tied, &values, runtime)?;
        let (rows, mut fixed) = (design.rows.pick(places), point.clone());
        add_scaled(&mut fixed, -1.0, &scores(&rows, &values)?);
        point = nearest(point, |normal| {
            let mut coef = vec![0.0; rows.width];
            normal.iter().zip(axes).for_each(|(along, axis)| add_scaled(&mut coef, -along, axis));
            let gains = rows.values(|block, out| product(block, &coef, out));
            let size = gains.iter().fold(f64::MIN_POSITIVE, |size, gain| gain.abs().max(size));
            tied.iter().zip(gains).for_each(|(&id, gain)| values[id] = gain / size);
            face.maximise(&mut values, runtime)?;
            let mut corner = scores(&rows, &values)?;
            add_scaled(&mut corner, 1.0, &fixed);
            Ok(corner)
        })?;
    }
    Ok(dot(&point, &point))
}

/// `X'd` over `rows` in their frame, given the duals of the caller's rows in the caller's units.
fn gradient(rows: &Rows, frame: &Frame, duals: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
    let scale = 1.0 / frame.dual(1.0);
    let fill = |block: &Block, out: &mut [f64]| {
        out.iter_mut().zip(ids(block)).for_each(|(out, id)| *out = scale * duals[id]);
    };
    rows.scan(&ColumnSums(fill), runtime)
}

/// All the optimal duals of a fit: those of its tied rows may vary, as long as `X'd` stays zero.
struct Face<'a> {
    frame: &'a Frame,
    tau: f64,
    rows: Rows,
    whitening: Whitening,
    glob: Linear,
}

impl<'a> Face<'a> {
    fn new(
        source: &Dense<'_>,
        frame: &'a Frame,
        tau: f64,
        tied: &[usize],
        duals: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let mut rows = source.gather(tied, runtime)?;
        View { frame, tau }.apply_to(&mut rows, runtime)?;
        let sum = gradient(&rows, frame, duals, runtime)?.iter().map(|sum| -sum).collect();
        let glob = Linear { sum, mass: rows.weight() };
        Ok(Self { frame, tau, whitening: whiten(&rows, runtime)?, rows, glob })
    }

    /// Replaces the tied rows' `values` by the duals that have the largest product with them.
    /// That is the dual of a fit of those values.
    fn maximise(&mut self, values: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        for block in &mut self.rows.blocks {
            let responses = Vec::from_iter(
                ids(block).map(|id| (values[id] / RESPONSE_GRID).round() * RESPONSE_GRID),
            );
            block.field_mut(RESPONSE)[..responses.len()].copy_from_slice(&responses);
        }
        let mut context = Context::new(runtime, &self.whitening, DITHER);
        context.preference = self.rows.scan(&ColumnSums(weights), runtime)?;
        let (start, softness) = (vec![0.0; self.rows.width], self.tau.min(1.0 - self.tau));
        let mut vertex = None;
        for inset in INSETS {
            let mut glob = self.glob.clone();
            glob.sum.iter_mut().for_each(|sum| *sum *= 1.0 - inset);
            vertex = crossover::solve(&mut context, &mut self.rows, &glob, &start, softness)?.ok();
            if vertex.is_some() {
                break;
            }
        }
        let mut vertex = vertex.ok_or(Error::Unproved("the tied rows have no optimum"))?;
        vertex.exceptions.sort_unstable();
        let mut judged = Judged::default();
        for block in &self.rows.blocks {
            judge(block, &vertex.coef, ZERO, &mut judged);
            for (row, id) in ids(block).enumerate() {
                let above =
                    judged.positive.contains(row) != vertex.exceptions.binary_search(&id).is_ok();
                values[id] = self.frame.dual(block.field(if above { HIGH } else { LOW })[row]);
            }
        }
        vertex.basis.iter().for_each(|&(id, dual)| values[id] = self.frame.dual(dual));
        Ok(())
    }
}
