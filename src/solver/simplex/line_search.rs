//! The simplex's passes over its rows: the breakpoints along an edge, and the move along it.
//!
//! A tied row is given an infinitesimal residual: a random one, far below [`NEGLIGIBLE`], on the
//! side that its dual is on. Steps among tied rows then have a length and lower the objective like
//! any other, which rules out cycling, yet they are too short to change a real residual.

use crate::tolerances::{NEGLIGIBLE, PARALLEL, PARALLEL_TIE};
use taufit_linalg::hash::uniform;
use taufit_linalg::kernels::{UNROLL, product_runs};
use taufit_linalg::select::Weighted;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::{BLOCK_ROWS, Block, Mask};

pub(super) const RESIDUAL: usize = 0;
/// 1 if the dual is at the top of its interval, -1 if at the bottom, 0 in the basis.
pub(super) const SIDE: usize = 1;
/// How fast the fitted value rises along the current edge.
pub(super) const RATE: usize = 2;
/// How close to zero the residual was a tie when it was loaded.
pub(super) const SLACK: usize = 3;
/// The length of the whitened row.
pub(super) const LENGTH: usize = 4;
pub(super) const LOW: usize = 5;
pub(super) const HIGH: usize = 6;
pub(super) const FIELDS: usize = 7;

const INFINITESIMAL: f64 = 1e-200;

/// An edge to search along.
pub(super) struct Ray<'a> {
    pub direction: &'a [f64],
    pub length: f64,
    /// The relative error of a whitened row.
    pub noise: f64,
    /// Breakpoints beyond this step are not wanted.
    pub limit: f64,
}

/// The first five fields of a few vectors of rows. A loop over them checks no bounds.
#[inline(always)]
fn run<S: Simd>(block: &mut Block, first: usize) -> [&mut [f64]; 5] {
    let ([a, b, c, d, e], rows) = (block.fields_mut(), first..first + UNROLL * S::F64_LANES);
    [
        &mut a[rows.clone()],
        &mut b[rows.clone()],
        &mut c[rows.clone()],
        &mut d[rows.clone()],
        &mut e[rows],
    ]
}

/// Sets the rates, and returns the rows that the ray meets.
#[with_simd(meet = arch())]
#[inline(always)]
fn meet_with<S: Simd>(simd: S, block: &mut Block, ray: &Ray<'_>) -> Mask {
    let parallel = simd.splat(ray.length * PARALLEL.max(ray.noise));
    let parallel_tie = simd.splat(ray.length * PARALLEL_TIE.max(16.0 * ray.noise));
    let mut met = Mask::default();
    for first in (0..block.len()).step_by(UNROLL * S::F64_LANES) {
        let [products, _] = product_runs(simd, block, ray.direction, first);
        let ([residuals, sides, rates, _, lengths], mut bits) = (run::<S>(block, first), 0);
        for (vector, rate) in products.into_iter().enumerate() {
            let at = vector * S::F64_LANES;
            let residual = simd.load(residuals, at);
            let real = residual.abs().above(simd.splat(NEGLIGIBLE));
            let least = real.select(parallel, parallel_tie) * simd.load(lengths, at);
            let approaching = (simd.load(sides, at) * rate).above(least);
            bits |= approaching.and(simd.splat(ray.limit).above(residual / rate)).bits() << at;
            rate.store(rates, at);
        }
        met.insert(first, bits);
    }
    met
}

/// Lists the rows of block `index` that the ray meets: at what step, and the slope that each adds.
pub(super) fn breakpoints(
    block: &mut Block,
    index: usize,
    ray: &Ray<'_>,
    found: &mut Vec<Weighted>,
) {
    let met = meet(block, ray);
    let residuals = block.field(RESIDUAL);
    let (rates, lows, highs) = (block.field(RATE), block.field(LOW), block.field(HIGH));
    found.extend(met.rows(&mut [0; BLOCK_ROWS]).iter().map(|&row| {
        let row = usize::from(row);
        let weight = (highs[row] - lows[row]) * rates[row].abs();
        Weighted {
            key: (residuals[row] / rates[row]).abs().to_bits(),
            weight,
            index: index * BLOCK_ROWS + row,
        }
    }));
}

#[with_simd(moved = arch())]
#[inline(always)]
fn moved_with<S: Simd>(simd: S, block: &mut Block, step: f64, drift: Option<f64>) -> Mask {
    let (share, drift) = drift.map_or((0.0, 0.0), |drift| (1.0, drift));
    let mut tied = Mask::default();
    for first in (0..block.len()).step_by(UNROLL * S::F64_LANES) {
        let ([residuals, sides, rates, slacks, lengths], mut bits) = (run::<S>(block, first), 0);
        for vector in 0..UNROLL {
            let at = vector * S::F64_LANES;
            let residual =
                simd.load(rates, at).mul_add(simd.splat(-step), simd.load(residuals, at));
            residual.store(residuals, at);
            let slack =
                simd.load(slacks, at).mul_add(simd.splat(share), simd.splat(f64::MIN_POSITIVE));
            let slack = simd.load(lengths, at).mul_add(simd.splat(drift), slack);
            let side = simd.load(sides, at);
            bits |=
                slack.above(side * residual).and(side.abs().above(simd.splat(0.0))).bits() << at;
        }
        tied.insert(first, bits);
    }
    tied
}

/// Moves block `index` by `step` along the last ray, and renews the infinitesimals that need it.
///
/// `drift` is the rounding error that all moves so far have left in a row of length 1. It is `None`
/// for an infinitesimal step, which must leave the other infinitesimals in their order.
pub(super) fn advance(block: &mut Block, index: usize, step: f64, drift: Option<f64>) {
    let tied = moved(block, step, drift);
    if tied.is_empty() {
        return;
    }
    let [residuals, sides] = block.fields_mut();
    for &row in tied.rows(&mut [0; BLOCK_ROWS]) {
        let row = usize::from(row);
        let size = f64::EPSILON + uniform((index * BLOCK_ROWS + row) as u64);
        residuals[row] = sides[row] * INFINITESIMAL * size;
    }
}
