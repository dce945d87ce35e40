//! Residuals of a block: dithered ones that locate a solution, and true ones that judge it.

use taufit_linalg::hash::coarse_uniform;
use taufit_linalg::kernels::{UNROLL, product, product_runs};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::{Block, Mask, Strip, Total};

use super::field::{HIGH, ID, LOW, RESPONSE};
use crate::tolerances::NEGLIGIBLE;
pub use crate::tolerances::ZERO;

/// The rows of positive weight.
#[with_simd(weighty = arch())]
#[inline(always)]
pub fn weighty_with<S: Simd>(simd: S, block: &Block) -> Mask {
    let mut mask = Mask::default();
    for at in simd.steps(block.padded()) {
        mask.insert(
            at,
            simd.load(block.field(HIGH), at).above(simd.load(block.field(LOW), at)).bits(),
        );
    }
    mask
}

#[inline(always)]
fn noise(id: f64) -> f64 {
    // Adding 2^52 moves a whole number to the low bits.
    2.0 * coarse_uniform((id + (1u64 << 52) as f64).to_bits()) - 1.0
}

/// The [`dithered`] residuals from these fitted values. To be inlined into a kernel.
#[inline(always)]
pub fn dither_residuals(block: &Block, dither: f64, fitted: &[f64], out: &mut [f64]) {
    let rows = block.field(RESPONSE).iter().zip(block.field(ID));
    for ((out, fitted), (y, id)) in out.iter_mut().zip(fitted).zip(rows) {
        *out = (y - fitted) + dither * noise(*id);
    }
}

/// `y - X coef`, plus noise in `(-dither, dither)` that depends on the row's number alone.
#[with_simd(dithered = arch())]
#[inline(always)]
pub fn dithered_with<S: Simd>(_simd: S, block: &Block, coef: &[f64], dither: f64, out: &mut [f64]) {
    let mut fitted = Strip::default();
    product(block, coef, &mut fitted);
    dither_residuals(block, dither, &fitted, out);
}

/// The true residuals of a block at some coefficients.
#[derive(Default)]
pub struct Judged {
    /// The residuals, with those that count as zero set to zero.
    pub residuals: Strip,
    /// How close to zero counts as zero, for each row.
    pub slack: Strip,
    /// Rows whose residual was computed as positive, however small.
    pub positive: Mask,
    /// Rows whose residual does not count as zero.
    pub nonzero: Mask,
    pub loss: Total,
}

/// Judges a block at `coef`; `zero` is as [`ZERO`].
#[with_simd(judge = arch())]
#[inline(always)]
pub fn judge_with<S: Simd>(simd: S, block: &Block, coef: &[f64], zero: f64, out: &mut Judged) {
    let (mut positives, mut nonzero) = (Mask::default(), Mask::default());
    let (nothing, run) = (simd.splat(0.0), UNROLL * S::F64_LANES);
    let mut loss = Total { sum: nothing, error: nothing };
    for start in (0..block.padded()).step_by(run) {
        let [fitted, sizes] = product_runs(simd, block, coef, start);
        let responses = &block.field(RESPONSE)[start..][..run];
        let (lows, highs) = (&block.field(LOW)[start..][..run], &block.field(HIGH)[start..][..run]);
        let mut bits = [0; 2];
        for k in 0..UNROLL {
            let at = k * S::F64_LANES;
            let (y, low, high) =
                (simd.load(responses, at), simd.load(lows, at), simd.load(highs, at));
            let residual = y - fitted[k];
            let size = (y.abs() + sizes[k]).min(simd.splat(f64::MAX));
            let slack = size.mul_add(simd.splat(zero), simd.splat(NEGLIGIBLE));
            let positive = residual.above(nothing);
            bits[0] |= positive.bits() << at;
            bits[1] |= residual.abs().above(slack).bits() << at;
            // Written so that a NaN from an overflow reaches the loss, unless the row has no weight.
            let residual = slack.above(residual.abs()).select(nothing, residual);
            loss.add(high.above(low).select(positive.select(high, low) * residual, nothing));
            residual.store(&mut out.residuals[start..][..run], at);
            slack.store(&mut out.slack[start..][..run], at);
        }
        positives.insert(start, bits[0]);
        nonzero.insert(start, bits[1]);
    }
    (out.positive, out.nonzero, out.loss) = (positives, nonzero, loss.gathered());
}

/// Each row's residual at `centre`; those within rounding of zero are zero.
pub fn residuals(block: &Block, centre: &[f64]) -> Strip {
    let mut judged = Judged::default();
    judge(block, centre, ZERO, &mut judged);
    judged.residuals
}

/// The loss of these residuals at the level `tau`, for a block that was read at the level 0.5.
#[with_simd(loss_at = arch())]
#[inline(always)]
pub(crate) fn loss_at_with<S: Simd>(simd: S, block: &Block, residuals: &[f64], tau: f64) -> Total {
    let (zero, above, below) =
        (simd.splat(0.0), simd.splat(2.0 * tau), simd.splat(2.0 * (tau - 1.0)));
    let mut loss = Total { sum: zero, error: zero };
    for at in simd.steps(block.padded()) {
        let (half, residual) = (simd.load(block.field(HIGH), at), simd.load(residuals, at));
        loss.add(
            half.above(zero)
                .select(half * residual.above(zero).select(above, below) * residual, zero),
        );
    }
    loss.gathered()
}

/// Each row's dual at `coef`, by the rule of [`crate::problem::Vertex::exceptions`].
pub(crate) fn fill_duals(
    block: &Block,
    coef: &[f64],
    is_exception: impl Fn(usize) -> bool,
    out: &mut [f64],
) {
    let mut judged = Judged::default();
    judge(block, coef, ZERO, &mut judged);
    for (row, (out, &id)) in out[..block.len()].iter_mut().zip(block.field(ID)).enumerate() {
        let high = judged.positive.contains(row) != is_exception(id as usize);
        *out = block.field(if high { HIGH } else { LOW })[row];
    }
}
