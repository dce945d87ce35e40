//! The simplex from a fresh start, with or without pinned rows.

use super::resumed::Resumed;
use super::settle::settle;
use super::state::Simplex;
use crate::Result;
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome, Pinned, Vertex};

/// Solves the problem on `rows`, starting from `start`.
pub fn solve(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    start: &[f64],
) -> Result<Outcome> {
    match context.pinned {
        Some(pinned) => solve_pinned(context, pinned, rows, linear, start, false),
        None => settle(&mut Simplex::new(context, rows, linear)?, context, rows, start),
    }
}

/// The same with pinned rows. If `start` is `located`, the rows nearest to it are the first basis.
pub(crate) fn solve_pinned(
    context: &mut Context<'_>,
    pinned: &Pinned,
    rows: &Rows,
    linear: &Linear,
    start: &[f64],
    located: bool,
) -> Result<Outcome> {
    let (all, mut nearest) = (pinned.after(rows), Vec::new());
    if located {
        let residuals = all.values(|block, out| dithered(block, start, 0.0, out));
        nearest.extend(0..all.len());
        nearest.sort_by(|&a, &b| residuals[a].abs().total_cmp(&residuals[b].abs()));
    }
    let linear = &pinned.floored(linear);
    let outcome =
        Resumed::with_limits(context, context.runtime, &all, linear, start.to_vec(), nearest)?
            .solve(context, &all)?;
    Ok(outcome.map(|vertex| Vertex { loss: rows.loss(&vertex.coef, pinned.first), ..vertex }))
}
