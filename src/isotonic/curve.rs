//! A fitted curve at new points, and its inverse.

use taufit_linalg::kernels::finite_range;
use taufit_linalg::{Argument, BLOCK_ROWS, Error, Result, Runtime, Strip, Values, require};

use crate::search::{BATCH, ranks};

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
fn on_line(x: f64, (x0, y0): (f64, f64), (x1, y1): (f64, f64)) -> f64 {
    let (run, rise) = (x1 - x0, y1 - y0);
    let value = if (run + rise.abs()).abs() < f64::INFINITY {
        y0 + (x - x0) / run * rise
    } else {
        let share = (0.5 * x - 0.5 * x0) / (0.5 * x1 - 0.5 * x0);
        2.0 * (0.5 * y0 + share * (0.5 * y1 - 0.5 * y0))
    };
    let (low, high) = (if y0 < y1 { y0 } else { y1 }, if y0 > y1 { y0 } else { y1 });
    // An empty segment gives NaN, which these comparisons replace by its one value.
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

/// Fills `out` with `value` of each query and of how many of `sorted` come `before` it.
fn map(
    sorted: &[f64],
    queries: &Values<'_>,
    before: impl Fn(f64, f64) -> bool + Sync,
    value: impl Fn(f64, usize) -> f64 + Sync,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    require(queries.shape()[0] == out.len(), || "out has the wrong size".into())?;
    let visit = |strip: &mut Strip, index: usize, out: &mut &mut [f64]| {
        let first = index * BLOCK_ROWS;
        queries.read(first..first + out.len(), strip);
        if finite_range(&strip[..out.len()]).is_none() {
            let row = strip.iter().position(|query| !query.is_finite()).expect("one is not finite");
            return Err(Error::BadValue {
                argument: Argument::Column(0),
                row: first + row,
                value: strip[row],
            });
        }
        for (out, queries) in out.chunks_mut(BATCH).zip(strip.as_chunks().0) {
            let ranks = ranks(sorted, queries, &before);
            out.iter_mut()
                .zip(queries.iter().zip(ranks))
                .for_each(|(out, (&query, rank))| *out = value(query, rank));
        }
        Ok(())
    };
    let runs = &mut out.chunks_mut(BLOCK_ROWS).collect::<Vec<_>>();
    runtime.fold(runs, 40 * BLOCK_ROWS, Strip::default, visit, |_, _| ()).map(drop)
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
        let value = |x: f64, rank: usize| {
            let (left, right) = (rank.saturating_sub(1), rank.min(xs.len() - 1));
            if step { ys[left] } else { on_line(x, (xs[left], ys[left]), (xs[right], ys[right])) }
        };
        map(xs, x, |knot, x| knot <= x, value, out, runtime)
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
        map(ys, y, |knot, y| sign * knot < sign * y, value, out, runtime)
    }
}
