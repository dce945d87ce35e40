//! Products with vectors.

use super::run::{UNROLL, load_run, store_run};
use crate::simd::{Lanes, Simd, SimdExt, arch, with_simd};
use crate::{BLOCK_ROWS, Block, Total};

/// The [`product`] and the [`absolute_product`] of the run of rows from `at`. To be inlined into a
/// kernel, which then computes only what it uses.
#[inline(always)]
pub fn product_runs<S: Simd>(
    simd: S,
    block: &Block,
    coef: &[f64],
    at: usize,
) -> [[Lanes<S>; UNROLL]; 2] {
    let [mut sums, mut sizes] = [[simd.splat(0.0); UNROLL]; 2];
    let mut runs = block.runs(at, UNROLL * S::F64_LANES);
    for &coef in coef {
        let Some(run) = runs.next() else { break };
        let (coef, run) = (simd.splat(coef), load_run(simd, run, 0));
        for k in 0..UNROLL {
            sums[k] = run[k].mul_add(coef, sums[k]);
            sizes[k] = run[k].abs().mul_add(coef.abs(), sizes[k]);
        }
    }
    [sums, sizes]
}

#[inline(always)]
fn combine_columns<S: Simd, const ABSOLUTE: bool>(
    simd: S,
    block: &Block,
    coef: &[f64],
    out: &mut [f64],
) {
    let run = UNROLL * S::F64_LANES;
    for at in (0..block.padded()).step_by(run) {
        store_run(product_runs(simd, block, coef, at)[usize::from(ABSOLUTE)], out, at);
    }
}

/// `out = X coef`.
#[with_simd(product = arch())]
#[inline(always)]
pub fn product_with<S: Simd>(simd: S, block: &Block, coef: &[f64], out: &mut [f64]) {
    combine_columns::<S, false>(simd, block, coef, out);
}

/// `out = |X| |coef|`: the size that the rounding error of [`product`] is relative to.
#[with_simd(absolute_product = arch())]
#[inline(always)]
pub fn absolute_product_with<S: Simd>(simd: S, block: &Block, coef: &[f64], out: &mut [f64]) {
    combine_columns::<S, true>(simd, block, coef, out);
}

/// `out = y - X coef`, as accurate as if computed in twice the precision.
#[with_simd(precise_residuals = arch())]
#[inline(always)]
pub fn precise_residuals_with<S: Simd>(
    simd: S,
    block: &Block,
    y: &[f64],
    coef: &[f64],
    out: &mut [f64],
) {
    for at in simd.steps(block.len()) {
        let mut total = Total { sum: simd.load(y, at), error: simd.splat(0.0) };
        for (column, &coef) in coef.iter().enumerate() {
            let (x, coef) = (simd.load(block.column(column), at), simd.splat(-coef));
            let term = x * coef;
            total.merge(Total { sum: term, error: x.fused(coef, -term) });
        }
        total.value().store(out, at);
    }
}

/// `sums += X' factors`.
#[with_simd(add_transposed_product = arch())]
#[inline(always)]
pub fn add_transposed_product_with<S: Simd>(
    simd: S,
    block: &Block,
    factors: &[f64],
    sums: &mut [f64],
) {
    let count = block.padded() / S::F64_LANES / UNROLL;
    let factors = simd.vectors(factors, count * UNROLL).as_chunks::<UNROLL>().0;
    for (column, sum) in sums[..block.width()].iter_mut().enumerate() {
        let runs = simd.vectors(block.column(column), count * UNROLL).as_chunks::<UNROLL>().0;
        let mut parts = [simd.splat(0.0); UNROLL];
        for (run, factors) in runs.iter().zip(factors) {
            for k in 0..UNROLL {
                parts[k] = simd.wrap(run[k]).mul_add(simd.wrap(factors[k]), parts[k]);
            }
        }
        *sum += ((parts[0] + parts[1]) + (parts[2] + parts[3])).sum();
    }
}

/// [`add_transposed_product`] for several vectors, reading each column once.
#[with_simd(add_transposed_products = arch())]
#[inline(always)]
pub fn add_transposed_products_with<S: Simd, const COUNT: usize>(
    simd: S,
    block: &Block,
    factors: [&[f64]; COUNT],
    sums: [&mut [f64]; COUNT],
) {
    // The tile that wastes least, of those whose sums fit the registers.
    let waste = |tile: usize| block.width().next_multiple_of(tile);
    let is_roomy = COUNT <= 2 || S::REGISTER_COUNT >= 32;
    if block.width() <= 2 {
        add_tiles::<S, COUNT, 2>(simd, block, factors, sums);
    } else if is_roomy && waste(5) <= waste(3).min(waste(4)) {
        add_tiles::<S, COUNT, 5>(simd, block, factors, sums);
    } else if is_roomy && waste(4) <= waste(3) {
        add_tiles::<S, COUNT, 4>(simd, block, factors, sums);
    } else {
        add_tiles::<S, COUNT, 3>(simd, block, factors, sums);
    }
}

#[inline(always)]
fn add_tiles<S: Simd, const COUNT: usize, const TILE: usize>(
    simd: S,
    block: &Block,
    factors: [&[f64]; COUNT],
    sums: [&mut [f64]; COUNT],
) {
    // With few lanes, one running sum would round by more than the simplex takes as flat.
    let part = if S::F64_LANES < 4 { 16 } else { BLOCK_ROWS };
    let (width, count) = (block.width(), block.padded() / S::F64_LANES);
    let mut vectors = [simd.vectors(&[], 0); COUNT];
    for k in 0..COUNT {
        vectors[k] = simd.vectors(factors[k], count);
    }
    for first in (0..width).step_by(TILE) {
        let mut columns = [vectors[0]; TILE];
        for j in 0..TILE {
            columns[j] = simd.vectors(block.column((first + j).min(width - 1)), count);
        }
        let mut parts = [[simd.splat(0.0); TILE]; COUNT];
        let mut earlier = parts;
        for start in (0..count).step_by(part) {
            for at in start..count.min(start + part) {
                for j in 0..TILE {
                    for k in 0..COUNT {
                        let factor = simd.wrap(vectors[k][at]);
                        parts[k][j] = simd.wrap(columns[j][at]).mul_add(factor, parts[k][j]);
                    }
                }
            }
            if S::F64_LANES < 4 {
                for (earlier, part) in
                    earlier.as_flattened_mut().iter_mut().zip(parts.as_flattened_mut())
                {
                    *earlier += std::mem::replace(part, simd.splat(0.0));
                }
            }
        }
        if S::F64_LANES < 4 {
            parts = earlier;
        }
        for k in 0..COUNT {
            for j in 0..TILE {
                if first + j < width {
                    sums[k][first + j] += parts[k][j].sum();
                }
            }
        }
    }
}
