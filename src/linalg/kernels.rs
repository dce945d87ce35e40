//! Products of a [`Block`] with vectors and small matrices.
//!
//! A row's result never depends on where in which block the row lies. Vectors with one entry a row
//! are at least as long as the padded block.

// Tiles of registers are indexed by counters, which is what the compiler unrolls.
#![allow(clippy::needless_range_loop)]

use crate::hash::{GOLDEN, mix};
use crate::prefetch::Pacer;
use crate::simd::{Lanes, Simd, SimdExt, arch, with_simd};
use crate::{BLOCK_ROWS, Block, Square, Total, Triangle};

/// Independent sums kept in flight, to hide the latency of a multiply-add.
const UNROLL: usize = 4;

/// Loads `UNROLL` vectors in a row, starting at `values[at]`.
#[inline(always)]
fn load_run<S: Simd>(simd: S, values: &[f64], at: usize) -> [Lanes<S>; UNROLL] {
    let run = &values[at..at + UNROLL * S::F64_LANES];
    let mut vectors = [simd.splat(0.0); UNROLL];
    for (k, vector) in vectors.iter_mut().enumerate() {
        *vector = simd.load(run, k * S::F64_LANES);
    }
    vectors
}

#[inline(always)]
fn store_run<S: Simd>(vectors: [Lanes<S>; UNROLL], values: &mut [f64], at: usize) {
    let run = &mut values[at..at + UNROLL * S::F64_LANES];
    for (k, vector) in vectors.into_iter().enumerate() {
        vector.store(run, k * S::F64_LANES);
    }
}

#[inline(always)]
fn combine_columns<S: Simd, const ABSOLUTE: bool>(
    simd: S,
    block: &Block,
    coef: &[f64],
    out: &mut [f64],
) {
    let (values, stride) = block.columns(0);
    for at in (0..block.padded()).step_by(UNROLL * S::F64_LANES) {
        let mut sums = [simd.splat(0.0); UNROLL];
        for (column, &coef) in coef[..block.width()].iter().enumerate() {
            let coef = simd.splat(if ABSOLUTE { coef.abs() } else { coef });
            let run = load_run(simd, values, column * stride + at);
            for k in 0..UNROLL {
                sums[k] = (if ABSOLUTE { run[k].abs() } else { run[k] }).mul_add(coef, sums[k]);
            }
        }
        store_run(sums, out, at);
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
    let (width, count) = (block.width(), block.padded() / S::F64_LANES);
    let mut vectors = [simd.vectors(&[], 0); COUNT];
    for k in 0..COUNT {
        vectors[k] = simd.vectors(factors[k], count);
    }
    const TILE: usize = 3;
    for first in (0..width).step_by(TILE) {
        let mut columns = [vectors[0]; TILE];
        for j in 0..TILE {
            columns[j] = simd.vectors(block.column((first + j).min(width - 1)), count);
        }
        let mut parts = [[simd.splat(0.0); TILE]; COUNT];
        for at in 0..count {
            for k in 0..COUNT {
                for j in 0..TILE {
                    parts[k][j] =
                        simd.wrap(columns[j][at]).mul_add(simd.wrap(vectors[k][at]), parts[k][j]);
                }
            }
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

#[inline(always)]
fn gram_tiles<S: Simd, const TILE: usize>(
    simd: S,
    block: &Block,
    weights: &[f64],
    gram: &mut Square,
) {
    let (width, count) = (block.width(), block.padded() / S::F64_LANES);
    let mut scaled: [crate::Strip; UNROLL] = Default::default();
    for right in (0..width).step_by(UNROLL) {
        // A tile that overhangs the matrix repeats the last column, and drops those sums.
        for (k, scaled) in scaled.iter_mut().enumerate() {
            let column = block.column((right + k).min(width - 1));
            for at in simd.steps(block.padded()) {
                (simd.load(column, at) * simd.load(weights, at)).store(scaled, at);
            }
        }
        let end = (right + UNROLL).min(width);
        for left in (0..end).step_by(TILE) {
            let mut lefts = [simd.vectors(weights, count); TILE];
            for (k, column) in lefts.iter_mut().enumerate() {
                *column = simd.vectors(block.column((left + k).min(width - 1)), count);
            }
            let mut sums = [[simd.splat(0.0); TILE]; UNROLL];
            for at in 0..count.min(BLOCK_ROWS / S::F64_LANES) {
                for j in 0..UNROLL {
                    let factor = simd.load(&scaled[j], at * S::F64_LANES);
                    for i in 0..TILE {
                        sums[j][i] = simd.wrap(lefts[i][at]).mul_add(factor, sums[j][i]);
                    }
                }
            }
            let mut totals = [[0.0; TILE]; UNROLL];
            for j in 0..UNROLL {
                for i in 0..TILE {
                    totals[j][i] = sums[j][i].sum();
                }
            }
            for (column, totals) in (right..end).zip(totals) {
                let entries = gram.column_mut(column)[..=column].iter_mut().skip(left);
                for (entry, total) in entries.zip(totals) {
                    *entry += total;
                }
            }
        }
    }
}

/// Adds `X' diag(weights) X` to the upper triangle of `gram`, for at most [`BLOCK_ROWS`] rows.
#[with_simd(add_gram = arch())]
#[inline(always)]
pub fn add_gram_with<S: Simd>(simd: S, block: &Block, weights: &[f64], gram: &mut Square) {
    if S::REGISTER_COUNT >= 32 {
        gram_tiles::<S, 4>(simd, block, weights, gram);
    } else {
        gram_tiles::<S, 2>(simd, block, weights, gram);
    }
}

/// Forms `X T` for the run of rows from `at`, a panel of columns at a time, and hands on each.
#[inline(always)]
fn transform_run<S: Simd, const PANEL: usize>(
    simd: S,
    block: &Block,
    triangle: &Triangle,
    at: usize,
    sink: &mut impl Sink<S>,
) {
    let (values, stride) = block.columns(0);
    // The panel that overhangs the matrix comes first, where the columns of `T` are short.
    let mut first = 0;
    while first < block.width() {
        let end = first + (block.width() - first - 1) % PANEL + 1;
        let mut factors = [&values[..0]; PANEL];
        for (k, factors) in factors.iter_mut().enumerate() {
            *factors = &triangle.column((first + k).min(end - 1))[..end];
        }
        let mut sums = [[simd.splat(0.0); UNROLL]; PANEL];
        for column in 0..end {
            let run = load_run(simd, values, column * stride + at);
            for j in 0..PANEL {
                let factor = simd.splat(factors[j][column]);
                for k in 0..UNROLL {
                    sums[j][k] = run[k].mul_add(factor, sums[j][k]);
                }
            }
        }
        for (j, run) in sums.into_iter().enumerate() {
            if first + j < end {
                sink.take(first + j, run);
            }
        }
        first = end;
    }
}

/// Where the columns of `X T` go. A closure might not be inlined.
trait Sink<S: Simd>: Sized {
    fn take(&mut self, column: usize, run: [Lanes<S>; UNROLL]);

    #[inline(always)]
    fn fill(&mut self, simd: S, block: &Block, triangle: &Triangle, at: usize) {
        // A wide panel loads less, but wastes more on the zeros of `T`.
        if S::REGISTER_COUNT >= 32 && block.width() >= 16 {
            transform_run::<S, 4>(simd, block, triangle, at, self);
        } else {
            transform_run::<S, 2>(simd, block, triangle, at, self);
        }
    }
}

struct Columns<'a> {
    values: &'a mut [f64],
    stride: usize,
}

impl<S: Simd> Sink<S> for Columns<'_> {
    #[inline(always)]
    fn take(&mut self, column: usize, run: [Lanes<S>; UNROLL]) {
        store_run(run, self.values, column * self.stride);
    }
}

struct Squares<'a, 'b, S: Simd> {
    sums: [Lanes<S>; UNROLL],
    pacer: &'a mut Pacer<'b>,
}

impl<S: Simd> Sink<S> for Squares<'_, '_, S> {
    #[inline(always)]
    fn take(&mut self, _: usize, run: [Lanes<S>; UNROLL]) {
        self.pacer.step();
        for (sum, entry) in self.sums.iter_mut().zip(run) {
            *sum = entry.mul_add(entry, *sum);
        }
    }
}

/// Writes `X T` into the columns of `out`, which has the shape of `block`.
#[with_simd(transform = arch())]
#[inline(always)]
pub fn transform_with<S: Simd>(simd: S, block: &Block, triangle: &Triangle, out: &mut Block) {
    let (values, stride) = out.columns_mut(0);
    for at in (0..block.padded()).step_by(UNROLL * S::F64_LANES).filter(|_| block.width() > 0) {
        Columns { values: &mut values[at..], stride }.fill(simd, block, triangle, at);
    }
}

/// The length of each row.
#[with_simd(plain_row_lengths = arch())]
#[inline(always)]
pub fn plain_row_lengths_with<S: Simd>(simd: S, block: &Block, out: &mut [f64]) {
    let (values, stride) = block.columns(0);
    for at in simd.steps(block.padded()) {
        let mut square = simd.splat(0.0);
        for column in 0..block.width() {
            let entry = simd.load(values, column * stride + at);
            square = entry.mul_add(entry, square);
        }
        square.sqrt().store(out, at);
    }
}

/// The sum of a padded column or field.
#[with_simd(sum = arch())]
#[inline(always)]
pub fn sum_with<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let mut total = simd.splat(0.0);
    for at in simd.steps(values.len()) {
        total += simd.load(values, at);
    }
    total.sum()
}

/// The length of each row of `X T`, or `floor` if that is more. It fetches the upcoming rows.
#[with_simd(row_lengths = arch())]
#[inline(always)]
pub fn row_lengths_with<S: Simd>(
    simd: S,
    block: &Block,
    triangle: &Triangle,
    floor: f64,
    out: &mut [f64],
) {
    let mut pacer = block.upcoming.paced(block.padded() / (UNROLL * S::F64_LANES) * block.width());
    for at in (0..block.padded()).step_by(UNROLL * S::F64_LANES) {
        let mut squares = Squares { sums: [simd.splat(0.0); UNROLL], pacer: &mut pacer };
        squares.fill(simd, block, triangle, at);
        for sum in &mut squares.sums {
            *sum = simd.splat(floor).max(sum.sqrt());
        }
        store_run(squares.sums, out, at);
    }
}

/// The smallest and the largest of `values`.
#[with_simd(range = arch())]
#[inline(always)]
pub fn range_with<S: Simd>(simd: S, values: &[f64]) -> (f64, f64) {
    let (vectors, tail) = S::as_simd_f64s(values);
    let (mut low, mut high) = (simd.splat(f64::INFINITY), simd.splat(f64::NEG_INFINITY));
    for &vector in vectors {
        (low, high) = (low.min(simd.wrap(vector)), high.max(simd.wrap(vector)));
    }
    tail.iter().fold((low.smallest(), high.largest()), |(low, high), &x| (low.min(x), high.max(x)))
}

/// As [`range`], or `None` if any value is not finite.
#[with_simd(finite_range = arch())]
#[inline(always)]
pub fn finite_range_with<S: Simd>(simd: S, values: &[f64]) -> Option<(f64, f64)> {
    let largest = values.iter().fold(0, |largest, value| largest.max(value.to_bits() << 1));
    (largest < f64::INFINITY.to_bits() << 1).then_some(range_with(simd, values))
}

/// A checksum of the columns and the first `fields` fields, or `None` if any value is not finite.
///
/// It changes with any one value, and with the order of the rows.
#[with_simd(checksum = arch())]
#[inline(always)]
pub fn checksum_with<S: Simd>(_simd: S, block: &Block, fields: usize) -> Option<u64> {
    const RUN: usize = crate::block::PADDING;
    let (mut sums, mut largest) = ([0u64; RUN], [0u64; RUN]);
    for index in 0..fields + block.width() {
        let values = if index < fields { block.field(index) } else { block.column(index - fields) };
        for run in values.as_chunks::<RUN>().0 {
            for lane in 0..RUN {
                let bits = run[lane].to_bits();
                sums[lane] = (sums[lane].rotate_left(23) ^ bits).wrapping_mul(GOLDEN);
                largest[lane] = largest[lane].max(bits << 1);
            }
        }
    }
    let (mut sum, mut top) = (0u64, 0);
    for lane in 0..RUN {
        sum = sum.wrapping_add(mix(sums[lane].wrapping_add(lane as u64)));
        top = top.max(largest[lane]);
    }
    (top < f64::INFINITY.to_bits() << 1).then_some(sum)
}
