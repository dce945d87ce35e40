//! Newton steps with pinned rows: those of a penalty and of constraints.
//!
//! The simplex takes them as it does any row. Newton steps cannot, since they rest on many light
//! rows making a smooth loss, and these are few and heavy. So a step minimises the quadratic model
//! of the data's loss plus the exact loss of the pinned rows, which is a small problem.

use taufit_linalg::kernels::plain_row_lengths;
use taufit_linalg::square::{add_scaled, norm};
use taufit_linalg::{Block, Runtime, Square, Strip, Triangle};

use super::iterative::{Iterative, Lent};
use super::mehrotra::{self, Iterate, System, add_grams, add_sums, fill_fitted};
use super::tuning::{ACCURACY, BASIS_ACCURACY, OUT_OF_REACH, RIDGE};
use crate::Result;
use crate::data::field::{HIGH, LOW};
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::data::units::typical_size;
use crate::problem::{Context, Pinned};

impl Pinned {
    /// How fast their loss falls infinitely far along `direction`.
    pub fn final_descent(&self, direction: &[f64]) -> f64 {
        let mut rises = vec![0.0; self.rows.len()];
        fill_fitted(&self.rows.blocks, direction, &mut rises);
        let intervals = self.rows.field(LOW).into_iter().zip(self.rows.field(HIGH));
        intervals.zip(rises).map(|((low, high), rise)| (low * rise).min(high * rise)).sum()
    }

    /// The optimum of `all`, which ends with these rows, so closely that those nearest to it are its basis.
    pub(super) fn locate_basis(
        &self,
        context: &mut Context<'_>,
        all: &Rows,
        start: &[f64],
        equations: &mut Iterative<'_>,
    ) -> Result<Vec<f64>> {
        let dither = context.dither;
        let residuals = all.values(|block, out| dithered(block, start, dither, out));
        let of_data = &mut residuals[..all.len() - self.rows.len()].to_vec();
        let typical = typical_size(of_data).unwrap_or(0.0).max(dither);
        let (reach, intervals) = (typical / RIDGE, all.field(LOW).into_iter().zip(all.field(HIGH)));
        let mut iterates =
            Vec::from_iter(residuals.into_iter().zip(intervals).map(|(residual, interval)| {
                Iterate::central(residual.max(-reach).min(reach), interval.into(), typical)
            }));
        let system = &mut Lent(equations.into());
        let target = BASIS_ACCURACY * self.row_weight * dither;
        let (step, iterations) =
            mehrotra::minimise(system, &mut iterates, all.width, target, context.runtime)?;
        context.effort.iterations += iterations;
        let mut coef = context.whitening.transform.times(&step);
        add_scaled(&mut coef, 1.0, start);
        Ok(coef)
    }

    /// The Newton step from `centre`, in the coordinates of `transform`. What the pinned rows then
    /// add to `Z'd` is added to `gradient`.
    pub fn newton_step(
        &self,
        centre: &[f64],
        transform: &Triangle,
        hessian: &Square,
        gradient: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let width = gradient.len();
        let curvature = hessian.trace() / width as f64;
        if !(curvature > 0.0 && curvature.is_finite()) {
            return Ok(vec![0.0; width]);
        }
        let mut hessian = hessian.clone();
        hessian.mirror();
        hessian.add_to_diagonal(RIDGE * curvature);

        let blocks = self.rows.transformed(transform, 0, runtime)?;
        let mut iterates = Vec::with_capacity(self.rows.len());
        let (mut residuals, mut lengths) = (Strip::default(), Strip::default());
        for (given, block) in self.rows.blocks.iter().zip(&blocks) {
            dithered(given, centre, 0.0, &mut residuals);
            plain_row_lengths(block, &mut lengths);
            iterates.extend((0..block.len()).map(|row| {
                let (interval, length) =
                    ([LOW, HIGH].map(|end| given.field(end)[row]), lengths[row]);
                let force = norm(gradient) + (interval[1] - interval[0]) * length;
                let step = (length * force / curvature).max(f64::MIN_POSITIVE);
                let residual = residuals[row].max(-OUT_OF_REACH * step).min(OUT_OF_REACH * step);
                Iterate::central(residual, interval, step + residual.abs())
            }));
        }
        let mut model = Quadratic { blocks, hessian, gradient, factor: None };
        let target = ACCURACY * self.row_weight * (self.row_weight / curvature);
        let (step, _) = mehrotra::minimise(&mut model, &mut iterates, width, target, runtime)?;

        let hessian = model.hessian;
        gradient.fill(0.0);
        (0..width).for_each(|j| add_scaled(gradient, step[j], hessian.column(j)));
        add_scaled(gradient, -RIDGE * curvature, &step);
        Ok(step)
    }
}

struct Quadratic<'a> {
    blocks: Vec<Block>,
    hessian: Square,
    gradient: &'a [f64],
    factor: Option<Triangle>,
}

impl System for Quadratic<'_> {
    const CURVED: bool = true;

    fn fitted(&self, x: &[f64], out: &mut [f64]) {
        fill_fitted(&self.blocks, x, out);
    }

    fn imbalance(&self, x: &[f64], duals: &[f64]) -> Vec<f64> {
        let mut sums = self.gradient.to_vec();
        add_sums(&self.blocks, duals, &mut sums);
        x.iter().enumerate().for_each(|(j, x)| add_scaled(&mut sums, -x, self.hessian.column(j)));
        sums
    }

    fn factor(&mut self, curvatures: &[f64]) -> bool {
        let mut gram = self.hessian.clone();
        add_grams(&self.blocks, curvatures, &mut gram);
        self.factor = gram.cholesky();
        self.factor.is_some()
    }

    fn solve(&self, vector: &mut [f64]) {
        self.factor.iter().for_each(|factor| factor.solve_normal(vector));
    }
}
