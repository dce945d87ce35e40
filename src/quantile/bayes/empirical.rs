//! The empirical likelihood ratio of the equations `sum m = 0`, with `m = w (tau - [r < 0]) z`.
//!
//! Its logarithm is minus the maximum over `lambda` of the concave `sum log(1 + lambda'm)`. Below
//! `1 / n`, where no term lies at the maximum, the logarithm is continued by a parabola (Owen).

use taufit_linalg::kernels::{add_gram, add_transposed_product, product};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Strip};

use super::variates::logarithms;
use super::{COUNT, Posterior, RESIDUAL, Sums, WEIGHT};
use crate::Result;

/// If zero is not inside the hull of the `m`, each step about doubles `lambda`. No maximum is
/// further out than this many doublings, and the Hessian still has digits there.
const PASSES: usize = 24;
/// Once Newton's step promises less than this, the promise is right to about a part in a hundred.
const CONVERGED: f64 = 1e-3;

impl Posterior {
    /// The log of the ratio at `point`. `None` if the ratio is zero, or once it is known to be
    /// below `needed`: every `lambda` bounds it from above.
    pub(super) fn log_ratio(
        &self,
        point: &[f64],
        needed: f64,
        runtime: Runtime<'_>,
    ) -> Result<Option<f64>> {
        let (mut lambda, mut step) = (vec![0.0; point.len()], vec![0.0; point.len()]);
        let (mut best, mut length) = (f64::NEG_INFINITY, 1.0);
        for _ in 0..PASSES {
            let Sums { value, vector, matrix } =
                self.sum_over_blocks(runtime, |sums, _, block| {
                    add_block(block, point, &lambda, (self.tau, self.observations), sums);
                })?;
            if -value < needed {
                break;
            }
            if value < best {
                length /= 2.0;
                add_scaled(&mut lambda, -length, &step);
                continue;
            }
            let Some(factor) = matrix.cholesky() else { break };
            step.copy_from_slice(&vector);
            factor.solve_normal(&mut step);
            let promise = dot(&step, &vector) / 2.0;
            if promise < CONVERGED {
                return Ok(Some(-(value + promise)).filter(|&found| found >= needed));
            }
            (best, length) = (value, 1.0);
            add_scaled(&mut lambda, 1.0, &step);
        }
        Ok(None)
    }
}

/// Adds the block's part of the function of `lambda`, of its gradient and of minus its Hessian.
#[with_simd(add_block = arch())]
#[inline(always)]
fn add_block_with<S: Simd>(
    simd: S,
    block: &Block,
    point: &[f64],
    lambda: &[f64],
    model: (f64, f64),
    sums: &mut Sums,
) {
    let ((tau, observations), rows) = (model, block.padded());
    let (mut moves, mut tilts, mut terms) = <(Strip, Strip, Strip)>::default();
    product(block, point, &mut moves);
    product(block, lambda, &mut tilts);
    let (one, mut total) = (simd.splat(1.0), simd.splat(0.0));
    for at in simd.steps(rows) {
        let count = simd.load(block.field(COUNT), at);
        let below = simd.load(&moves, at).above(simd.load(block.field(RESIDUAL), at));
        let sign = below.select(simd.splat(tau - 1.0), simd.splat(tau));
        // A row has a count or a scale, never both.
        let scale = count.above(one).select(one, simd.load(block.field(WEIGHT), at));
        let score = sign * scale;
        let term = score.mul_add(simd.load(&tilts, at), one);
        let held = term.max(simd.splat(1.0 / observations));
        let inverse = one / held;
        let (short, slope) = ((term - held) * inverse, score * inverse);
        total += count * short * (one - simd.splat(0.5) * short);
        held.store(&mut terms, at);
        (count * slope * (one - short)).store(&mut moves, at);
        (count * slope * slope).store(&mut tilts, at);
    }
    logarithms(simd, &mut terms[..rows]);
    sums.value += total.sum() + dot(&terms, block.field(COUNT));
    add_transposed_product(block, &moves, &mut sums.vector);
    add_gram(block, &tilts, &mut sums.matrix);
}
