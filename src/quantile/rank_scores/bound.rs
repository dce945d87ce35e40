//! One end of an interval, without the walk from the estimate to there.
//!
//! Holding a coefficient at a value leaves a gradient `t` along it. The same fit minimises the loss
//! less `t` times the coefficient. So one solve with `t` at the cutoff gives the last value that
//! the test accepts, and the duals of its basis give the range of `t` over which that stays optimal.
//! Koenker's bound is interpolated between that value and the one before.

use taufit_linalg::square::{dot, norm};
use taufit_linalg::{Runtime, Square};

use super::design::ids;
use super::tilt::{Optimum, Tilted};
use crate::problem::field::{HIGH, LOW, RESPONSE};
use crate::{Error, Result};

/// A dual is clearly past its bound by this share of its interval, plus this many roundings of the
/// sum of all duals: several times what the simplex takes for flat.
const PAST: (f64, f64) = (1e-7, 64.0 * f64::EPSILON);

/// A row's entries, its response and the ends of its dual interval.
#[derive(PartialEq)]
struct Row {
    x: Vec<f64>,
    y: f64,
    low: f64,
    high: f64,
}

/// How far the tilt can change one way before a dual meets its bound, and until it is clearly past.
#[derive(Clone, Copy)]
struct Room {
    exact: f64,
    past: f64,
}

/// The upper bound of `value`, which rises along `direction`. The cutoff is a gradient of `tilt`.
pub(super) fn bound(
    tilted: &Tilted<'_>,
    direction: &[f64],
    tilt: f64,
    value: impl Fn(&[f64]) -> f64,
    runtime: Runtime<'_>,
) -> Result<f64> {
    let Some(optimum) = tilted.solve(direction, tilt, None, runtime)? else {
        return Ok(f64::INFINITY);
    };
    let (estimate, last) = (value(tilted.centre), value(&optimum.vertex.coef));
    if !last.is_finite() {
        return Err(Error::Overflow);
    }
    let Some(basis) = sole_basis(&optimum).filter(|_| last > estimate) else {
        return Ok(last.max(estimate));
    };
    let [down, up] = rooms(tilted, &basis, direction);
    let neighbour = Some(&optimum.vertex.coef[..]);
    let before = tilted.solve(direction, tilt - down.past, neighbour, runtime)?;
    let before = before.map_or(estimate, |before| value(&before.vertex.coef).max(estimate));
    let share = up.exact / (down.exact + up.exact);
    Ok(if share > 0.0 { last - share * (last - before).max(0.0) } else { last })
}

/// The basis rows and their duals. `None` if the vertex passes through rows that are not copies of
/// those: many pivots then share one value, so there is no step to interpolate over.
fn sole_basis(Optimum { vertex, tied }: &Optimum) -> Option<Vec<(Row, f64)>> {
    let rows = || {
        tied.blocks
            .iter()
            .flat_map(|block| ids(block).enumerate().map(move |(row, id)| (id, block, row)))
    };
    let read = |block: &taufit_linalg::Block, row: usize| {
        let [y, low, high] = [RESPONSE, LOW, HIGH].map(|field| block.field(field)[row]);
        Row { x: block.row(row).collect(), y, low, high }
    };
    let member = |&(member, dual): &(usize, f64)| {
        rows().find(|&(id, ..)| id == member).map(|(_, block, row)| (read(block, row), dual))
    };
    let basis: Vec<(Row, f64)> = vertex.basis.iter().map(member).collect::<Option<_>>()?;
    let is_copy = |row: Row| basis.iter().any(|(member, _)| *member == row);
    rows().all(|(_, block, row)| is_copy(read(block, row))).then_some(basis)
}

/// The room for the tilt to fall, and to rise.
fn rooms(tilted: &Tilted<'_>, basis: &[(Row, f64)], direction: &[f64]) -> [Room; 2] {
    let (transform, width) = (&tilted.design.whitening.transform, basis.len());
    let mut matrix = Square::zeros(width);
    for (k, (row, _)) in basis.iter().enumerate() {
        for (j, entry) in transform.transposed_times(&row.x).into_iter().enumerate() {
            matrix.column_mut(j)[k] = entry;
        }
    }
    let (edges, direction) = (matrix.inverse(), transform.transposed_times(direction));
    let rounding = PAST.1 * tilted.weight * (width as f64).sqrt();
    [-1.0, 1.0].map(|sign| {
        let each = basis.iter().enumerate().map(|(k, (row, dual))| {
            let fall = sign * dot(edges.column(k), &direction);
            let room = if fall > 0.0 { dual - row.low } else { row.high - dual };
            let margin = PAST.0 * (row.high - row.low) + rounding * norm(edges.column(k));
            Room { exact: room / fall.abs(), past: (room + margin) / fall.abs() }
        });
        // By `past`, so that a dual which rests on its bound and moves only by rounding is not met.
        each.min_by(|a, b| a.past.total_cmp(&b.past)).expect("a coefficient has a basis row")
    })
}
