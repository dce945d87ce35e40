//! A fitted curve at new points, and its inverse.

use taufit_linalg::kernels::finite_range;
use taufit_linalg::search::{BATCH, ranks};
use taufit_linalg::simd::{Simd, arch, with_simd};
use taufit_linalg::{Argument, BLOCK_ROWS, Error, Result, Runtime, Strip, Values, require};

use crate::interval::between;

/// Multiply-adds that take as long as finding one query among the knots.
const SEARCH_COST: usize = 40;

/// A curve through finite knots whose x are strictly increasing. It is constant beyond its ends.
#[derive(Clone, Copy)]
pub struct Curve<'a> {
    x: &'a [f64],
    y: &'a [f64],
    /// Whether each knot's value holds up to the next knot, in place of a straight line.
    step: bool,
}

/// The point on the line from `(x0, y0)` to `(x1, y1)`. It is monotone in `x`, and exact at `x0`.
#[inline(always)]
pub(crate) fn on_line(x: f64, (x0, y0): (f64, f64), (x1, y1): (f64, f64)) -> f64 {
    // Where a difference would overflow, halves are used. Selecting a factor needs no branch.
    let factor = if (x1 - x0).abs() + (y1 - y0).abs() < f64::INFINITY { 1.0 } else { 0.5 };
    let share = (factor * x - factor * x0) / (factor * x1 - factor * x0);
    let inverse_factor = 3.0 - 2.0 * factor;
    let value = (factor * y0 + share * (factor * y1 - factor * y0)) * inverse_factor;
    // An empty segment gives NaN, which `between` replaces by the segment's one value.
    between(value, if y0 < y1 { y0 } else { y1 }, if y0 > y1 { y0 } else { y1 })
}

/// Interpolates a block of `x`, each of which has this rank among the knots `xs`.
#[with_simd(on_lines = arch())]
#[inline(always)]
fn on_lines_with<S: Simd>(
    _simd: S,
    x: &[f64],
    ranks: &[usize],
    xs: &[f64],
    ys: &[f64],
    out: &mut [f64],
) {
    let [mut x0, mut y0, mut x1, mut y1]: [Strip; 4] = Default::default();
    let (len, ys) = (out.len().min(BLOCK_ROWS), &ys[..xs.len()]);
    for (row, &rank) in ranks[..len].iter().enumerate() {
        let (left, right) = (rank.saturating_sub(1), rank.min(xs.len() - 1));
        (x0[row], y0[row], x1[row], y1[row]) = (xs[left], ys[left], xs[right], ys[right]);
    }
    for (row, (out, &x)) in out[..len].iter_mut().zip(&x[..len]).enumerate() {
        *out = on_line(x, (x0[row], y0[row]), (x1[row], y1[row]));
    }
}

/// Ranks each query by how many of `sorted` come `before` it. `values` then turns each block of
/// queries and ranks into a block of `out`.
fn look_up(
    sorted: &[f64],
    queries: &Values<'_>,
    before: impl Fn(f64, f64) -> bool + Sync,
    values: impl Fn(&[f64], &[usize], &mut [f64]) + Sync,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    require(queries.shape()[0] == out.len(), || "out has the wrong size".into())?;
    let visit = |strip: &mut Strip, index: usize, out: &mut &mut [f64]| {
        let first = index * BLOCK_ROWS;
        queries.read(first..first + out.len(), strip);
        if finite_range(&strip[..out.len()]).is_none() {
            let row = strip.iter().position(|query| !query.is_finite()).expect("one is not finite");
            let (argument, value) = (Argument::Column(0), strip[row]);
            return Err(Error::BadValue { argument, row: first + row, value });
        }
        let mut found = [[0; BATCH]; BLOCK_ROWS / BATCH];
        let batches = &strip.as_chunks().0[..out.len().div_ceil(BATCH)];
        for (found, queries) in found.iter_mut().zip(batches) {
            *found = ranks(sorted, queries, &before);
        }
        values(strip, found.as_flattened(), out);
        Ok(())
    };
    let runs = &mut out.chunks_mut(BLOCK_ROWS).collect::<Vec<_>>();
    runtime.fold(runs, SEARCH_COST * BLOCK_ROWS, Strip::default, visit, |_, _| ()).map(drop)
}

impl<'a> Curve<'a> {
    pub fn new(x: &'a [f64], y: &'a [f64], step: bool) -> Result<Self> {
        require(!x.is_empty() && x.len() == y.len(), || {
            "a curve needs one y for each of its x".into()
        })?;
        Ok(Self { x, y, step })
    }

    pub fn evaluate(&self, x: &Values<'_>, out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        let Self { x: xs, y: ys, step } = *self;
        let values = |x: &[f64], ranks: &[usize], out: &mut [f64]| match step {
            true => {
                out.iter_mut().zip(ranks).for_each(|(out, rank)| *out = ys[rank.saturating_sub(1)])
            }
            false => on_lines(x, ranks, xs, ys, out),
        };
        look_up(xs, x, |knot, x| knot <= x, values, out, runtime)
    }

    /// The least x at which a monotone curve reaches each `y`; NaN outside the curve's range.
    pub fn invert(&self, y: &Values<'_>, out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        let Self { x: xs, y: ys, step } = *self;
        let value = |y: f64, rank: usize| match ys.get(rank) {
            Some(&knot) if knot == y || (step && rank > 0) => xs[rank],
            Some(&knot) if rank > 0 => on_line(y, (ys[rank - 1], xs[rank - 1]), (knot, xs[rank])),
            _ => f64::NAN,
        };
        let sign = if ys[0] <= ys[ys.len() - 1] { 1.0 } else { -1.0 };
        let values = |y: &[f64], ranks: &[usize], out: &mut [f64]| {
            out.iter_mut().enumerate().for_each(|(row, out)| *out = value(y[row], ranks[row]));
        };
        look_up(ys, y, |knot, y| sign * knot < sign * y, values, out, runtime)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::{Random, assert_close};

    fn by_scanning(xs: &[f64], ys: &[f64], step: bool, x: f64) -> f64 {
        match xs.iter().rposition(|&knot| knot <= x) {
            None => ys[0],
            Some(k) if step || k + 1 == xs.len() => ys[k],
            Some(k) => ys[k] + (ys[k + 1] - ys[k]) * (x - xs[k]) / (xs[k + 1] - xs[k]),
        }
    }

    fn evaluated(curve: Curve<'_>, x: &[f64]) -> Result<Vec<f64>> {
        let mut out = vec![0.0; x.len()];
        curve.evaluate(&aview1(x).into(), &mut out, Runtime::SERIAL).map(|()| out)
    }

    #[test]
    fn values_and_inverses_match_a_scan_of_the_knots() {
        let mut random = Random::default();
        for case in 0..80 {
            let (knots, step, sign) = (1 + case / 4, case % 2 == 0, [1.0, -1.0][case / 2 % 2]);
            let xs = Vec::from_iter((0..knots).map(|k| (3 * k + random.index(3)) as f64));
            let mut ys = random.whole_numbers(knots, 9);
            ys.sort_by(|a, b| (sign * a).total_cmp(&(sign * b)));
            let curve = Curve::new(&xs, &ys, step).unwrap();
            let x = Vec::from_iter((-8..BLOCK_ROWS as i32 + 5).map(|k| f64::from(k) / 4.0));
            let expected = Vec::from_iter(x.iter().map(|&x| by_scanning(&xs, &ys, step, x)));
            assert_close(&evaluated(curve, &x).unwrap(), &expected);

            let targets = Vec::from_iter((-2..20).map(|k| f64::from(k) / 2.0));
            let mut inverses = vec![0.0; targets.len()];
            curve.invert(&aview1(&targets).into(), &mut inverses, Runtime::SERIAL).unwrap();
            for (&target, x) in targets.iter().zip(inverses) {
                let excess = |x| sign * (by_scanning(&xs, &ys, step, x) - target);
                assert_eq!(x.is_nan(), excess(f64::MIN) > 0.0 || excess(f64::MAX) < 0.0);
                assert!(x.is_nan() || excess(x) > -1e-12 && (x == xs[0] || excess(x - 1e-6) < 0.0));
            }
        }
    }

    #[test]
    fn a_segment_may_be_wider_than_the_largest_double() {
        let ends = [f64::MIN, f64::MAX];
        let x = [f64::MIN, 0.0, f64::MAX];
        assert_eq!(evaluated(Curve::new(&ends, &ends, false).unwrap(), &x).unwrap(), x);
    }

    #[test]
    fn a_query_that_is_not_finite_is_named() {
        let mut x = [0.0; BLOCK_ROWS + 9];
        x[BLOCK_ROWS + 3] = f64::INFINITY;
        let found = evaluated(Curve::new(&[0.0], &[0.0], true).unwrap(), &x);
        assert!(matches!(found, Err(Error::BadValue { row, .. }) if row == BLOCK_ROWS + 3));
    }
}
