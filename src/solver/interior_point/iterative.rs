//! The Newton equations of a wide fit, by conjugate gradients in single precision.
//!
//! Forming `Z'QZ` from all the rows would cost a least-squares fit an iteration. But the curvature
//! gathers in the few rows near the fit, and in whitened coordinates the many others add up to about
//! a multiple of the identity. That matrix is the preconditioner, and it takes a few rows a column.

use std::cell::RefCell;

use taufit_linalg::simd::vectorised;
use taufit_linalg::single::{SingleFactor, SingleRows};
use taufit_linalg::square::{add_scaled, dot, mapped_dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, Triangle};

use super::mehrotra::System;
use super::newton::{Direction, Iteration, Newton};
use super::passes;
use super::tuning::{
    CONJUGATE_STEPS, FAILURES, LEVERAGE_ROUNDS, LEVERAGE_SHARE, MEHROTRA_ACCURACY, NEWTON_ACCURACY,
    SIGNIFICANT, SLOW_STEPS, WIDENING,
};
use crate::Result;
use crate::data::pass::block_cost;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear};

pub(super) struct Iterative<'a> {
    runtime: Runtime<'a>,
    transform: &'a Triangle,
    rows: SingleRows,
    /// `c`, in the coordinates of `Z`.
    linear: Vec<f64>,
    /// Of each row: its squared length, its curvature, and how fast the last direction raises it.
    squares: Vec<f64>,
    curvatures: Vec<f64>,
    rises: Vec<f64>,
    preconditioner: Option<SingleFactor>,
    /// A row is in the preconditioner if the odds of its leverage are above this.
    significant: f64,
    /// How often conjugate gradients have not converged.
    failures: usize,
}

impl<'a> Iterative<'a> {
    pub fn new(context: &Context<'a>, given: &Rows, linear: &Linear) -> Result<Self> {
        let (transform, runtime) = (&context.whitening.transform, context.runtime);
        let rows = if context.whitening.is_ill_conditioned() {
            SingleRows::new(&given.transformed(transform, 0, runtime)?, None, runtime)?
        } else {
            SingleRows::new(&given.blocks, Some(transform), runtime)?
        };
        Ok(Self {
            runtime,
            transform,
            linear: transform.transposed_times(&linear.sum),
            squares: rows.squares(),
            rows,
            curvatures: vec![0.0; given.len()],
            rises: vec![0.0; given.len()],
            preconditioner: None,
            significant: SIGNIFICANT,
            failures: 0,
        })
    }

    /// The length of each whitened row.
    pub fn lengths(&self) -> impl Iterator<Item = f64> {
        self.squares.iter().map(|square| square.sqrt())
    }

    /// About `q z'(Z'QZ)^-1 z` for each row: its share in holding its own fitted value in place.
    pub fn leverages(&self) -> Result<Vec<f64>> {
        let Some(factor) = &self.preconditioner else { return Ok(vec![0.0; self.squares.len()]) };
        let rows =
            self.rows.inverse_lengths(factor, self.runtime)?.into_iter().zip(&self.curvatures);
        let mut leverages = Vec::from_iter(rows.map(|(length, q)| q * length * length));
        let scale = self.linear.len() as f64 / leverages.iter().sum::<f64>();
        leverages.iter_mut().for_each(|leverage| *leverage *= scale);
        Ok(leverages)
    }

    /// Factors the significant rows' part of `Z'QZ`, plus a ridge with the trace of the rest.
    /// False if the equations can no longer be solved.
    fn precondition(&mut self) -> Result<bool> {
        if self.failures >= FAILURES {
            return Ok(false);
        }
        let width = self.linear.len() as f64;
        let traces = Vec::from_iter(self.curvatures.iter().zip(&self.squares).map(|(q, z)| q * z));
        // A row's leverage is about `trace / (trace + level)`, and the leverages add up to the width.
        let mut level = traces.iter().sum::<f64>() / width;
        for _ in 0..LEVERAGE_ROUNDS {
            let leverages = vectorised(
                #[inline(always)]
                || mapped_dot(&traces, &traces, |trace| 1.0 / (trace + level)),
            );
            if leverages > LEVERAGE_SHARE * width {
                break;
            }
            level *= leverages / width;
        }
        let least = self.significant * level;
        let chosen = Vec::from_iter((0..traces.len()).filter(|&row| traces[row] > least));
        let weights = Vec::from_iter(chosen.iter().map(|&row| self.curvatures[row]));
        let ridge = traces.iter().filter(|&&trace| trace <= least).sum::<f64>() / width;
        self.preconditioner = self.rows.factor(&chosen, &weights, ridge, self.runtime)?;
        Ok(self.preconditioner.is_some())
    }

    /// Solves `Z'QZ change = gradient` but for a share `accuracy` of the decrement, and sets the rises.
    fn conjugate_gradients(&mut self, gradient: &[f64], accuracy: f64) -> Result<Vec<f64>> {
        let (mut change, mut rises) = (vec![0.0; gradient.len()], vec![0.0; self.rises.len()]);
        self.rises.fill(0.0);
        let Some(preconditioner) = &self.preconditioner else { return Ok(change) };
        let (mut residual, mut search) = (gradient.to_vec(), preconditioner.solve(gradient));
        let mut error = dot(&residual, &search);
        for step in 0..CONJUGATE_STEPS {
            // The rows that were left out are not alike in all directions, so fewer are from now on.
            if step == SLOW_STEPS {
                self.significant *= WIDENING;
            }
            let curved = self.curve(&search, &mut rises)?;
            let length = error / dot(&search, &curved);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_scaled(&mut change, length, &search);
            add_scaled(&mut self.rises, length, &rises);
            add_scaled(&mut residual, -length, &curved);

            let mut next = preconditioner.solve(&residual);
            let next_error = dot(&residual, &next);
            if next_error <= accuracy * dot(gradient, &change) {
                return Ok(change);
            }
            add_scaled(&mut next, next_error / error, &search);
            (search, error) = (next, next_error);
        }
        self.failures += 1;
        Ok(change)
    }

    /// `Z'QZ vector`, with `Z vector` in `rises`, in one read of the rows.
    fn curve(&self, vector: &[f64], rises: &mut [f64]) -> Result<Vec<f64>> {
        let items = rises.chunks_mut(BLOCK_ROWS).zip(self.curvatures.chunks(BLOCK_ROWS));
        sum_blocks(items, vector.len(), self.runtime, |index, (rises, curvatures), sums| {
            self.rows.product(index, vector, rises);
            let pulls = Vec::from_iter(rises.iter().zip(*curvatures).map(|(rise, q)| rise * q));
            self.rows.add_transposed_product(index, &pulls, sums);
        })
    }
}

/// The sum of the vectors that `add` adds for each block's item.
fn sum_blocks<T: Send>(
    items: impl Iterator<Item = T>,
    width: usize,
    runtime: Runtime<'_>,
    add: impl Fn(usize, &mut T, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let visit = |sums: &mut Vec<f64>, index, item: &mut T| {
        add(index, item, sums);
        Ok(())
    };
    let merge = |sums: &mut Vec<f64>, later: Vec<f64>| add_scaled(sums, 1.0, &later);
    runtime.fold(
        &mut Vec::from_iter(items),
        block_cost(width, 0),
        || vec![0.0; width],
        visit,
        merge,
    )
}

impl Newton for Iterative<'_> {
    const ROUNDING: f64 = f32::EPSILON as f64;

    fn transform(&self) -> &Triangle {
        self.transform
    }

    fn direction(&mut self, _: &Context<'_>, at: Iteration<'_>) -> Result<Option<Direction>> {
        let (rows, step, softness) = (&self.rows, at.last_step, at.softness);
        let items = at.states.iter_mut().zip(self.curvatures.chunks_mut(BLOCK_ROWS));
        let aim = |index, (state, kept): &mut (&mut Block, &mut [f64]), sums: &mut [f64]| {
            let (mut pulls, mut curvatures) = (Strip::default(), Strip::default());
            passes::aim(state, step, softness, &mut pulls, &mut curvatures);
            kept.copy_from_slice(&curvatures[..kept.len()]);
            rows.add_transposed_product(index, &pulls, sums);
        };
        let mut gradient = sum_blocks(items, self.linear.len(), self.runtime, aim)?;
        add_scaled(&mut gradient, 1.0, &self.linear);
        if !self.precondition()? {
            return Ok(None);
        }
        let change = self.conjugate_gradients(&gradient, NEWTON_ACCURACY)?;
        let (decrement, pull) = (dot(&gradient, &change), dot(&self.linear, &change));
        Ok(Some(Direction { change, decrement, pull, pinned_pull: 0.0, pinned_final: 0.0 }))
    }

    fn rises(&self, index: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self.rises[index * BLOCK_ROWS..]).for_each(|(out, rise)| *out = *rise);
    }
}

/// Lends the equations to Mehrotra's method. Their only error is an interrupt, which it reports itself.
pub(super) struct Lent<'a, 'b>(pub RefCell<&'b mut Iterative<'a>>);

impl System for Lent<'_, '_> {
    const CURVED: bool = false;

    /// `x` is always the last solution, whose rises are known.
    fn fitted(&self, _: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&self.0.borrow().rises);
    }

    fn imbalance(&self, _: &[f64], duals: &[f64]) -> Vec<f64> {
        let Iterative { rows, linear, runtime, .. } = &**self.0.borrow();
        let add = |index, duals: &mut &[f64], sums: &mut [f64]| {
            rows.add_transposed_product(index, duals, sums);
        };
        let mut total = linear.clone();
        if let Ok(sums) = sum_blocks(duals.chunks(BLOCK_ROWS), linear.len(), *runtime, add) {
            add_scaled(&mut total, 1.0, &sums);
        }
        total
    }

    fn factor(&mut self, curvatures: &[f64]) -> bool {
        let equations = self.0.get_mut();
        equations.curvatures.copy_from_slice(curvatures);
        equations.precondition().unwrap_or(false)
    }

    fn solve(&self, vector: &mut [f64]) {
        if let Ok(change) = self.0.borrow_mut().conjugate_gradients(vector, MEHROTRA_ACCURACY) {
            vector.copy_from_slice(&change);
        }
    }
}
