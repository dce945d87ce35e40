//! The simplex from a fresh start, with or without pinned rows.

use super::settle::settle;
use super::state::Simplex;
use crate::Result;
use crate::data::rows::Rows;
use crate::problem::{Context, Failure, Linear, Outcome, Vertex};

/// Solves the problem on `rows`, starting from `start`.
pub fn solve(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    start: &[f64],
) -> Result<Outcome> {
    with_simplex(context, rows, linear, |simplex, context, rows| {
        settle(simplex, context, rows, start)
    })
}

/// The same, where the rows nearest to `centre` are all but the basis for the dithered response.
pub(crate) fn solve_near(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    centre: &[f64],
) -> Result<Outcome> {
    with_simplex(context, rows, linear, |simplex, context, rows| {
        simplex.crash_at(rows, centre, context.dither)?;
        if let Some(ray) = simplex.optimise(&mut context.effort.pivots)? {
            return Ok(Err(Failure { ray: Some(context.whitening.transform.times(&ray)) }));
        }
        let vertex = simplex.vertex(rows, context.whitening);
        settle(simplex, context, rows, &vertex)
    })
}

/// Calls `run` with a new simplex and its rows, which are `rows` and then any pinned ones.
fn with_simplex(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    run: impl FnOnce(&mut Simplex<'_>, &mut Context<'_>, &Rows) -> Result<Outcome>,
) -> Result<Outcome> {
    let Some(pinned) = context.pinned else {
        return run(&mut Simplex::new(context, rows, linear)?, context, rows);
    };
    let all = pinned.after(rows);
    let mut simplex = Simplex::new(context, &all, &pinned.floored(linear))?;
    simplex.open = true;
    let outcome = run(&mut simplex, context, &all)?;
    Ok(outcome.map(|vertex| Vertex { loss: rows.loss(&vertex.coef, pinned.first), ..vertex }))
}
