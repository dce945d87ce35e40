//! One end of an interval, without the walk from the estimate to there.
//!
//! Holding a coefficient at a value leaves a gradient `t` along it. The same fit minimises the loss
//! less `t` times the coefficient. So one solve with `t` at the cutoff gives the last value that
//! the test accepts, and the duals of its basis give the range of `t` over which that stays optimal.
//! Koenker's bound is interpolated between that value and the one before.

use taufit_linalg::square::{dot, norm};
use taufit_linalg::{Block, Runtime, Square};
use taufit_solver::PerColumn;
use taufit_solver::data::field::{HIGH, LOW};
use taufit_solver::data::rows::Rows;
use taufit_solver::problem::Vertex;

use super::design::ids;
use super::tilt::{Optimum, Tilted};
use crate::tolerances::{PAST_INTERVAL, PAST_SUM};
use crate::{Error, Result};

/// A fit through more rows than this is on a point mass. The true coefficient may well be exactly
/// there, so the bound is not drawn back from it.
const POINT_MASS: PerColumn = PerColumn { each: 2, plus: 2 };
/// A vertex has a basis or two for each row that it passes through. This many mean a circle.
const MAX_BASES_A_ROW: usize = 100;

/// A row of a basis, and its dual.
type Member<'a> = (&'a Block, usize, f64);

/// The upper bound of `value`, which rises along `direction`. The cutoff is a gradient of `tilt`.
pub(super) fn bound(
    tilted: &Tilted<'_>,
    direction: &[f64],
    tilt: f64,
    value: impl Fn(&[f64]) -> f64,
    runtime: Runtime<'_>,
) -> Result<f64> {
    let Some(Optimum { vertex, tied }) = tilted.solve(direction, tilt, None, runtime)? else {
        return Ok(f64::INFINITY);
    };
    let (estimate, last) = (value(tilted.centre), value(&vertex.coef));
    if !last.is_finite() {
        return Err(Error::Overflow);
    }
    let on_mass = tied.len() > POINT_MASS.at(tied.width);
    let Some(first) = members(&tied, &vertex).filter(|_| last > estimate && !on_mass) else {
        return Ok(last.max(estimate));
    };

    // How far the tilt can change one way with the same vertex, and the value at the next one.
    let reach = |sign: f64| -> Result<(f64, Option<f64>)> {
        let (mut basis, mut change) = (first.clone(), 0.0);
        for _ in 0..MAX_BASES_A_ROW * tied.len() {
            let (exact, past) = room(tilted, &basis, direction, sign);
            // Upwards the next value is not needed, and a sole basis ends where its vertex does.
            if sign > 0.0 && tied.len() == basis.len() {
                return Ok((exact, None));
            }
            let further = tilt + sign * (change + past);
            let next = tilted.solve(direction, further, Some(&vertex.coef), runtime)?;
            match next.as_ref().and_then(|next| members(&tied, &next.vertex)) {
                Some(other) => (basis, change) = (other, change + past),
                None => return Ok((change + exact, next.map(|next| value(&next.vertex.coef)))),
            }
        }
        Err(Error::Unproved("the simplex reached its limit on pivots"))
    };
    let ((down, before), (up, _)) = (reach(-1.0)?, reach(1.0)?);
    let before = before.map_or(estimate, |before| before.max(estimate).min(last));
    Ok(if up > 0.0 { last - up / (down + up) * (last - before) } else { last })
}

/// The basis of `vertex`, if all of it is among `rows`.
fn members<'a>(rows: &'a Rows, vertex: &Vertex) -> Option<Vec<Member<'a>>> {
    let find = |&(member, dual): &(usize, f64)| {
        let within = |block| Some((block, ids(block).position(|id| id == member)?, dual));
        rows.blocks.iter().find_map(within)
    };
    vertex.basis.iter().map(find).collect()
}

/// How far the tilt can change one way before a dual meets its bound, and until it is clearly past.
fn room(tilted: &Tilted<'_>, basis: &[Member<'_>], direction: &[f64], sign: f64) -> (f64, f64) {
    let (transform, width) = (&tilted.design.whitening.transform, basis.len());
    let mut matrix = Square::zeros(width);
    for (k, &(block, row, _)) in basis.iter().enumerate() {
        let whitened = transform.transposed_times(&Vec::from_iter(block.row(row)));
        whitened.into_iter().enumerate().for_each(|(j, entry)| matrix.column_mut(j)[k] = entry);
    }
    let (edges, direction) = (matrix.inverse(), transform.transposed_times(direction));
    let rounding = PAST_SUM * tilted.weight * (width as f64).sqrt();
    let each = basis.iter().enumerate().map(|(k, &(block, row, dual))| {
        let (low, high) = (block.field(LOW)[row], block.field(HIGH)[row]);
        let fall = sign * dot(edges.column(k), &direction);
        let room = if fall > 0.0 { dual - low } else { high - dual };
        let margin = PAST_INTERVAL * (high - low) + rounding * norm(edges.column(k));
        (room / fall.abs(), (room + margin) / fall.abs())
    });
    // By the second, so that a dual which rests on its bound and moves only by rounding is not met.
    each.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a coefficient has a basis row")
}
