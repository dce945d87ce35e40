//! The kernel of a screen: which rows of a block are near, and on which side the others lie.

use taufit_linalg::block::PADDING;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::{Block, Mask, Strip, Total};

use super::Screen;
use crate::band::verify::Sides;
use crate::data::field::{HIGH, LOW, REACH, RESPONSE};
use crate::data::residuals::dither_residuals;

/// What a screen computes for each row of a block.
#[derive(Clone, Default)]
pub(super) struct Strips {
    /// Given: the fitted values at the centre, and the reaches and gaps if the screen has them.
    pub fitted: Strip,
    pub reaches: Strip,
    pub gaps: Strip,
    /// Found: the duals of the glob and of the band, each zero for the other's rows, and the weights.
    pub glob_duals: Strip,
    pub near_duals: Strip,
    pub weights: Strip,
    /// Whether the dither has decided a row of an earlier block, as it does all the time with ties.
    tied: bool,
}

/// A block's part of a [`super::Split`].
pub(super) struct Classes {
    pub sides: Sides,
    pub near: Mask,
    pub near_weight: f64,
    pub mass: f64,
    pub loss: Total,
    pub clearance: f64,
}

/// The dither is a third of the work, so it is left out until it could move a row.
#[with_simd(classify = arch())]
#[inline(always)]
pub(super) fn classify_with<S: Simd>(
    simd: S,
    block: &Block,
    screen: &Screen<'_>,
    strips: &mut Strips,
) -> Classes {
    // The rows that pad a block lie on any fit.
    if !strips.tied && block.len() == block.padded() {
        let classes = if screen.half_gap.is_some() {
            sweep::<S, false, true>(simd, block, screen, strips)
        } else {
            sweep::<S, false, false>(simd, block, screen, strips)
        };
        if classes.clearance > 2.0 * screen.dither {
            return Classes { clearance: screen.limits[0].min(screen.limits[1]), ..classes };
        }
        strips.tied = true;
    }
    dither_residuals(block, screen.dither, &strips.fitted, &mut strips.glob_duals);
    sweep::<S, true, true>(simd, block, screen, strips)
}

/// Classifies the rows without a branch. If `DITHERED`, the glob's duals come with such residuals.
/// Otherwise the clearance is how close a residual came to zero or to the edge of the band. Without
/// `GAPS`, the screen must have none.
#[inline(always)]
fn sweep<S: Simd, const DITHERED: bool, const GAPS: bool>(
    simd: S,
    block: &Block,
    screen: &Screen<'_>,
    strips: &mut Strips,
) -> Classes {
    let Strips { fitted, reaches, gaps, glob_duals, near_duals, weights, .. } = strips;
    let reaches = if screen.metric.is_some() { &reaches[..] } else { block.field(REACH) };
    let (zero, dither) = (simd.splat(0.0), simd.splat(screen.dither));
    let (lower, upper) = (simd.splat(screen.limits[0]), simd.splat(screen.limits[1]));
    let cap = simd.splat(screen.metric.map_or(f64::INFINITY, |metric| metric.cap));
    let [mut weighty, mut globbed, mut positive] = [Mask::default(); 3];
    let (mut mass, mut near_weight, mut loss) = (zero, zero, Total { sum: zero, error: zero });
    let [mut least, infinity] = [simd.splat(f64::INFINITY); 2];
    // Runs of a fixed length need no bounds checks, and keep their bits in registers.
    for start in (0..block.padded()).step_by(PADDING) {
        let run = start..start + PADDING;
        let (responses, fitted) = (&block.field(RESPONSE)[run.clone()], &fitted[run.clone()]);
        let (lows, highs) = (&block.field(LOW)[run.clone()], &block.field(HIGH)[run.clone()]);
        let (reaches, gaps) = (&reaches[run.clone()], &gaps[run.clone()]);
        let (duals, near_duals) = (&mut glob_duals[run.clone()], &mut near_duals[run.clone()]);
        let (weights, mut bits) = (&mut weights[run], [0; 3]);
        for vector in 0..PADDING / S::F64_LANES {
            let at = vector * S::F64_LANES;
            let (residual, reach) =
                (simd.load(responses, at) - simd.load(fitted, at), simd.load(reaches, at));
            let noisy = if DITHERED { simd.load(duals, at) } else { residual };
            let above = noisy.above(zero);
            let mut edge = above.select(upper, lower) * reach;
            if GAPS && screen.half_gap.is_some() {
                edge += simd.load(gaps, at).abs();
            }
            let (low, high) = (simd.load(lows, at), simd.load(highs, at));
            let has_weight = high.above(low);
            let far = noisy.abs().above(edge).and(cap.above(reach)).and(has_weight);
            let bound = above.select(high, low);
            let dual = far.select(bound, zero);
            dual.store(duals, at);
            (bound - dual).store(near_duals, at);
            (high - low).store(weights, at);
            mass += dual.abs();
            near_weight += far.select(zero, high - low);
            loss.add(far.select(dual * residual, zero));
            least = least.min(if DITHERED {
                far.select((above.select(residual, -residual) - dither) / reach, infinity)
            } else {
                residual.abs().min((residual.abs() - edge).abs())
            });
            bits[0] |= has_weight.bits() << at;
            bits[1] |= far.bits() << at;
            bits[2] |= above.bits() << at;
        }
        weighty.insert(start, bits[0]);
        globbed.insert(start, bits[1]);
        positive.insert(start, bits[2]);
    }
    Classes {
        sides: Sides { above: globbed & positive, below: globbed & !positive },
        near: weighty & !globbed,
        near_weight: near_weight.sum(),
        mass: mass.sum(),
        loss: loss.gathered(),
        clearance: least.smallest(),
    }
}
