//! Rows in other coordinates, and their lengths.

use super::run::{UNROLL, load_run, store_run};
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
        for column in triangle.top(first)..end {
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

/// The squared lengths, and a product. That takes a column with each one of `X T`, so that its
/// requests for the upcoming rows are spread over the whole of the work.
struct Squares<'a, S: Simd, R> {
    simd: S,
    squares: [Lanes<S>; UNROLL],
    sums: [Lanes<S>; UNROLL],
    coef: &'a [f64],
    runs: R,
}

impl<'a, S: Simd, R: Iterator<Item = &'a [f64]>> Sink<S> for Squares<'a, S, R> {
    #[inline(always)]
    fn take(&mut self, column: usize, run: [Lanes<S>; UNROLL]) {
        for k in 0..UNROLL {
            self.squares[k] = run[k].mul_add(run[k], self.squares[k]);
        }
        if let Some(&coef) = self.coef.get(column)
            && let Some(run) = self.runs.next()
        {
            let (coef, run) = (self.simd.splat(coef), load_run(self.simd, run, 0));
            for k in 0..UNROLL {
                self.sums[k] = run[k].mul_add(coef, self.sums[k]);
            }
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

/// The squared lengths of the run of rows of `X T` from `at`, where `T` has these
/// [`Triangle::arrow_entries`], and the product of that run with `coef`.
#[inline(always)]
fn arrow_run<S: Simd, const FIRST_IS_ONE: bool>(
    simd: S,
    block: &Block,
    (arrow, coef): (&[[f64; 2]], &[f64]),
    at: usize,
) -> [[Lanes<S>; UNROLL]; 2] {
    let first = load_run(simd, block.column(0), at);
    let [mut squares, mut sums] = [[simd.splat(0.0); UNROLL]; 2];
    let mut runs = block.runs(at, UNROLL * S::F64_LANES);
    for (entries, &coef) in arrow.iter().zip(coef) {
        let Some(run) = runs.next() else { break };
        let (top, diagonal) = (simd.splat(entries[0]), simd.splat(entries[1]));
        let (coef, run) = (simd.splat(coef), load_run(simd, run, 0));
        for k in 0..UNROLL {
            sums[k] = run[k].mul_add(coef, sums[k]);
            let entry = run[k].mul_add(diagonal, if FIRST_IS_ONE { top } else { first[k] * top });
            squares[k] = entry.mul_add(entry, squares[k]);
        }
    }
    [squares, sums]
}

/// Whether the first column is all ones.
#[inline(always)]
fn starts_with_ones(block: &Block) -> bool {
    let differences = block.column(0).iter().map(|entry| entry.to_bits() ^ 1f64.to_bits());
    differences.fold(0, |all, one| all | one) == 0
}

/// The length of each row of `X T`, or `floor` if that is more.
pub fn row_lengths(block: &Block, triangle: &Triangle, floor: f64, out: &mut [f64]) {
    lengths_and_product(block, triangle, floor, out, None);
}

/// [`row_lengths`], and any [`super::product`] of coefficients into a strip, in one read.
pub fn lengths_and_product(
    block: &Block,
    triangle: &Triangle,
    floor: f64,
    out: &mut [f64],
    product: Option<(&[f64], &mut [f64])>,
) {
    let kernel = match block.width() {
        2 => narrow_lengths::<2>,
        3 => narrow_lengths::<3>,
        4 => narrow_lengths::<4>,
        5 => narrow_lengths::<5>,
        6 => narrow_lengths::<6>,
        _ if triangle.arrow_entries().is_some() => wide_lengths,
        7 => narrow_lengths::<7>,
        8 => narrow_lengths::<8>,
        9 => narrow_lengths::<9>,
        10 => narrow_lengths::<10>,
        11 => narrow_lengths::<11>,
        12 => narrow_lengths::<12>,
        _ => wide_lengths,
    };
    kernel(block, triangle, floor, out, product);
}

/// [`lengths_and_product`] for rows that fit the registers, where loops would cost more than the sums.
fn narrow_lengths<const WIDTH: usize>(
    block: &Block,
    triangle: &Triangle,
    floor: f64,
    out: &mut [f64],
    product: Option<(&[f64], &mut [f64])>,
) {
    let column = |j| *triangle.column(j).first_chunk().expect("the triangle is as wide");
    unrolled_lengths::<WIDTH>(block, &std::array::from_fn(column), floor, out, product);
}

#[with_simd(unrolled_lengths = arch())]
#[inline(always)]
fn unrolled_lengths_with<S: Simd, const WIDTH: usize>(
    simd: S,
    block: &Block,
    factors: &[[f64; WIDTH]; WIDTH],
    floor: f64,
    out: &mut [f64],
    product: Option<(&[f64], &mut [f64])>,
) {
    let (count, zero) = (block.padded() / S::F64_LANES, simd.splat(0.0));
    let mut columns = [simd.vectors(&[], 0); WIDTH];
    for j in 0..WIDTH {
        columns[j] = simd.vectors(block.column(j), count);
    }
    let (late, mut product) = (block.upcoming.late::<WIDTH>(block.column(0)), product);
    for index in 0..count {
        let at = index * S::F64_LANES;
        late.fetch(at);
        let (mut entries, mut square) = ([zero; WIDTH], zero);
        let mut row = entries;
        for j in 0..WIDTH {
            row[j] = simd.wrap(columns[j][index]);
        }
        // A test inside a loop of fixed length is unrolled away, which a shorter loop may not be.
        for k in 0..WIDTH {
            for j in 0..WIDTH {
                if k <= j {
                    entries[j] = row[k].mul_add(simd.splat(factors[j][k]), entries[j]);
                }
            }
            square = entries[k].mul_add(entries[k], square);
        }
        simd.splat(floor).max(square.sqrt()).store(out, at);
        if let Some((coef, fitted)) = &mut product {
            let (coef, mut sum) = (&coef[..WIDTH], zero);
            for j in 0..WIDTH {
                sum = row[j].mul_add(simd.splat(coef[j]), sum);
            }
            sum.store(fitted, at);
        }
    }
}

#[with_simd(wide_lengths = arch())]
#[inline(always)]
fn wide_lengths_with<S: Simd>(
    simd: S,
    block: &Block,
    triangle: &Triangle,
    floor: f64,
    out: &mut [f64],
    product: Option<(&[f64], &mut [f64])>,
) {
    let (run, mut product) = (UNROLL * S::F64_LANES, product);
    let floor = simd.splat(floor);
    let arrow = triangle.arrow_entries().filter(|_| block.width() > 0);
    let has_ones = arrow.is_some() && starts_with_ones(block);
    for at in (0..block.padded()).step_by(run) {
        let coef = product.as_ref().map(|&(coef, _)| coef);
        let [mut lengths, sums] = if let Some(arrow) = arrow {
            // Without a product any numbers will do, since the arrow is too cheap to treat apart.
            let terms = (arrow, coef.unwrap_or(arrow.as_flattened()));
            if has_ones {
                arrow_run::<S, true>(simd, block, terms, at)
            } else {
                arrow_run::<S, false>(simd, block, terms, at)
            }
        } else {
            let (zeros, coef) = ([simd.splat(0.0); UNROLL], coef.unwrap_or_default());
            let runs = block.runs(at, run);
            let mut sink = Squares { simd, squares: zeros, sums: zeros, coef, runs };
            sink.fill(simd, block, triangle, at);
            [sink.squares, sink.sums]
        };
        for length in &mut lengths {
            *length = floor.max(length.sqrt());
        }
        store_run(lengths, out, at);
        if let Some((_, fitted)) = &mut product {
            store_run(sums, fitted, at);
        }
    }
}
