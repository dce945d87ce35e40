//! Rows in other coordinates, and their lengths.

use super::{UNROLL, load_run, product_run, store_run};
use crate::prefetch::Pacer;
use crate::simd::{Lanes, Simd, SimdExt, arch, with_simd};
use crate::{Block, Triangle};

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

/// The squared lengths of the run of rows of `X T` from `at`, if `T` is a [`Triangle::arrow`].
#[inline(always)]
fn arrow_squares<S: Simd, const FIRST_IS_ONE: bool>(
    simd: S,
    block: &Block,
    arrow: &Triangle,
    at: usize,
) -> [Lanes<S>; UNROLL] {
    let (values, stride) = block.columns(0);
    let (first, mut sums) = (load_run(simd, values, at), [simd.splat(0.0); UNROLL]);
    for column in 0..block.width() {
        let entries = arrow.column(column);
        let top = simd.splat(if column == 0 { 0.0 } else { entries[0] });
        let diagonal = simd.splat(entries[column]);
        let run = load_run(simd, values, column * stride + at);
        for k in 0..UNROLL {
            let entry = run[k].mul_add(diagonal, if FIRST_IS_ONE { top } else { first[k] * top });
            sums[k] = entry.mul_add(entry, sums[k]);
        }
    }
    sums
}

/// The length of each row of `X T`, or `floor` if that is more. It fetches the upcoming rows.
pub fn row_lengths(block: &Block, triangle: &Triangle, floor: f64, out: &mut [f64]) {
    lengths_and_product(block, triangle, floor, out, None);
}

/// [`row_lengths`], and any [`super::product`] of coefficients into a strip, in one read.
#[with_simd(lengths_and_product = arch())]
#[inline(always)]
pub fn lengths_and_product_with<S: Simd>(
    simd: S,
    block: &Block,
    triangle: &Triangle,
    floor: f64,
    out: &mut [f64],
    product: Option<(&[f64], &mut [f64])>,
) {
    let (runs, arrow) = (block.padded() / (UNROLL * S::F64_LANES), triangle.is_arrow());
    let (quarters, steps) = if arrow { (1..3, runs) } else { (1..4, runs * block.width()) };
    let mut pacer = block.upcoming.paced(quarters, steps);
    let mut product = product;
    let has_ones = arrow && block.column(0).iter().fold(true, |ones, &entry| ones & (entry == 1.0));
    for at in (0..block.padded()).step_by(UNROLL * S::F64_LANES) {
        let mut squares = Squares { sums: [simd.splat(0.0); UNROLL], pacer: &mut pacer };
        if arrow {
            squares.pacer.step();
            squares.sums = if has_ones {
                arrow_squares::<S, true>(simd, block, triangle, at)
            } else {
                arrow_squares::<S, false>(simd, block, triangle, at)
            };
        } else {
            squares.fill(simd, block, triangle, at);
        }
        for sum in &mut squares.sums {
            *sum = simd.splat(floor).max(sum.sqrt());
        }
        store_run(squares.sums, out, at);
        if let Some((coef, fitted)) = &mut product {
            store_run(product_run::<S, false>(simd, block, coef, at, || ()), fitted, at);
        }
    }
}
