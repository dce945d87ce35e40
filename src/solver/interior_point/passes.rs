//! The fused passes of an iteration over one block.

use taufit_linalg::kernels::{add_gram, add_transposed_product};
use taufit_linalg::select::quantile;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Square, Strip};

use super::tuning::{CAUTION, LEAST_SLOPE, WILD};
use crate::Result;
use crate::data::field::{HIGH, LOW};

/// The fields of a block's state. First `r`, and how fast the step raises the fitted value.
pub(crate) const RESIDUAL: usize = 0;
pub(crate) const RISE: usize = 1;
/// After `S` come half the length of the dual interval, and its middle.
pub(crate) const HALF: usize = 3;
pub(crate) const MIDDLE: usize = 4;
/// The last three are `t`, where `t` is headed if `r` stays, and `dt/dr`.
pub(crate) const FIELDS: usize = 8;

/// The mean size of `values`, with the largest tenth capped. It sets the first softness.
pub(crate) fn capped_mean_size(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sizes = Vec::from_iter(values.into_iter().map(f64::abs));
    let cap = quantile(&mut sizes, 0.9);
    sizes.iter().map(|size| size.min(cap)).sum::<f64>() / sizes.len() as f64
}

/// Puts each row on its central path.
#[with_simd(begin = arch())]
#[inline(always)]
pub(crate) fn begin_with<S: Simd>(simd: S, given: &Block, start: &[f64], softness: f64) -> Block {
    let mut state = Block::zeros(given.len(), 0, FIELDS);
    let [residuals, _, spans, halves, middles, duals, aims] = state.fields_mut();
    let (softness, wild) = (simd.splat(softness), simd.splat(WILD));
    for at in simd.steps(residuals.len()) {
        let (low, high) = (simd.load(given.field(LOW), at), simd.load(given.field(HIGH), at));
        let residual = simd.load(start, at).min(wild).max(-wild);
        let span = softness + residual.mul_add(residual, softness * softness).sqrt();
        let (half, dual) = (simd.splat(0.5) * (high - low), residual / span);
        residual.store(residuals, at);
        span.store(spans, at);
        half.store(halves, at);
        (low + half).store(middles, at);
        dual.store(duals, at);
        dual.store(aims, at);
    }
    state
}

/// The Newton equations `Z'QZ db = Z'd`, without the linear term.
pub(crate) struct Equations {
    pub gram: Square,
    pub gradient: Vec<f64>,
}

impl Equations {
    pub fn new(width: usize) -> Self {
        Self { gram: Square::zeros(width), gradient: vec![0.0; width] }
    }

    pub fn merge(&mut self, later: Self) {
        self.gram.add_scaled(1.0, &later.gram);
        add_scaled(&mut self.gradient, 1.0, &later.gradient);
    }
}

/// Takes the last step, which was tried last and has this length, and aims the next at `softness`.
#[with_simd(aim = arch())]
#[inline(always)]
pub(super) fn aim_with<S: Simd>(
    simd: S,
    state: &mut Block,
    step: f64,
    softness: f64,
    pulls: &mut [f64],
    curvatures: &mut [f64],
) {
    let [residuals, rises, spans, halves, middles, duals, aims, slopes] = state.fields_mut();
    let (one, caution, softness) = (simd.splat(1.0), simd.splat(CAUTION), simd.splat(softness));
    for at in simd.steps(residuals.len()) {
        let (rise, dual, half) =
            (simd.load(rises, at), simd.load(duals, at), simd.load(halves, at));
        let change = simd.load(aims, at) - simd.load(slopes, at).mul_add(rise, dual);
        let dual = dual + change.min(caution * (one - dual)).max(-caution * (one + dual));
        let residual = rise.mul_add(simd.splat(-step), simd.load(residuals, at));
        let resistance = dual.mul_add(residual, simd.load(spans, at)).max(softness);
        let span = softness + residual.mul_add(residual, softness * softness).sqrt();
        let both = one / (resistance * span);
        let (per_span, middle) = (resistance * both, simd.load(middles, at));
        let (aim, slope) = (residual * per_span, (one - dual) * (one + dual) * span * both);
        let slope = slope.max(simd.splat(LEAST_SLOPE) * softness * per_span * per_span);
        residual.store(residuals, at);
        dual.store(duals, at);
        aim.store(aims, at);
        slope.store(slopes, at);
        half.mul_add(aim, middle).store(pulls, at);
        (half * slope).store(curvatures, at);
    }
}

/// As [`aim`], and adds the rows to the Newton equations.
pub(crate) fn advance(
    state: &mut Block,
    design: &Block,
    step: f64,
    softness: f64,
    sums: &mut Equations,
) {
    let (mut pulls, mut curvatures) = (Strip::default(), Strip::default());
    aim(state, step, softness, &mut pulls, &mut curvatures);
    add_transposed_product(design, &pulls, &mut sums.gradient);
    add_gram(design, &curvatures, &mut sums.gram);
}

/// The barrier at a trial step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trial {
    /// How fast the rows' part of it falls there.
    pub descent: f64,
    /// How fast it would fall infinitely far along the step.
    pub final_descent: f64,
    /// The total weight of the rows whose dual is well inside its interval.
    pub loose_weight: f64,
    /// Sums of the second and fourth powers of how far inside each dual is.
    doubt: [f64; 2],
}

impl Trial {
    pub fn merge(&mut self, later: Self) {
        self.descent += later.descent;
        self.final_descent += later.final_descent;
        self.loose_weight += later.loose_weight;
        add_scaled(&mut self.doubt, 1.0, &later.doubt);
    }

    /// The effective number of rows whose dual is inside its interval, at any level.
    pub fn undecided(&self) -> f64 {
        self.doubt[0] * self.doubt[0] / self.doubt[1].max(f64::MIN_POSITIVE)
    }
}

/// Tries a step on all blocks. If its direction is new, `rises` fills them in for a block's index.
pub(crate) fn try_step(
    states: &mut [Block],
    rises: Option<impl Fn(usize, &mut [f64]) + Sync>,
    step: f64,
    softness: f64,
    block_cost: usize,
    runtime: Runtime<'_>,
) -> Result<Trial> {
    let visit = |sums: &mut Trial, index: usize, state: &mut Block| {
        if let Some(rises) = &rises {
            rises(index, state.field_mut(RISE));
        }
        try_block(state, step, softness, sums);
        Ok(())
    };
    runtime.fold(states, block_cost, Trial::default, visit, Trial::merge)
}

#[with_simd(try_block = arch())]
#[inline(always)]
fn try_block_with<S: Simd>(simd: S, state: &mut Block, step: f64, softness: f64, sums: &mut Trial) {
    let [residuals, rises, spans, halves, middles] = state.fields_mut();
    let (zero, softness) = (simd.splat(0.0), simd.splat(softness));
    let [mut descent, mut final_descent, mut weight, mut second, mut fourth] = [zero; 5];
    for at in simd.steps(residuals.len()) {
        let (rise, half, middle) =
            (simd.load(rises, at), simd.load(halves, at), simd.load(middles, at));
        let residual = rise.mul_add(simd.splat(-step), simd.load(residuals, at));
        let span = softness + residual.mul_add(residual, softness * softness).sqrt();
        let inverse = simd.splat(1.0) / span;
        descent = half.mul_add(residual * inverse, middle).mul_add(rise, descent);
        final_descent += middle * rise - half * rise.abs();
        // This is 1 - t^2; the rows that pad a block have no interval.
        let inside = half.above(zero).select((softness + softness) * inverse, zero);
        let square = inside * inside;
        (second, fourth) = (second + square, square.mul_add(square, fourth));
        weight = square.mul_add(half + half, weight);
        span.store(spans, at);
    }
    let (descent, final_descent, loose_weight) = (descent.sum(), final_descent.sum(), weight.sum());
    sums.merge(Trial { descent, final_descent, loose_weight, doubt: [second.sum(), fourth.sum()] });
}
