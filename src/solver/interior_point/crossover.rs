//! From the interior point to an exact vertex: the simplex, on the rows still in doubt.

use super::frisch_newton::{Course, locate};
use super::tuning::{CROSSOVER_BAND, LEAST_UNDECIDED, SET_PER_UNDECIDED, UNDECIDED_A_COLUMN};
use crate::band::grow::Growing;
use crate::band::metric::Metric;
use crate::band::screen::Screen;
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};
use crate::{Result, simplex};

/// With many pinned rows and this many columns, locating the very basis costs less than the pivots.
pub const WIDE: usize = 96;

/// Solves the problem on `rows` exactly.
///
/// `softness` is as in [`Course`]. The rows' reach is overwritten.
pub fn solve(
    context: &mut Context<'_>,
    rows: &mut Rows,
    linear: &Linear,
    start: &[f64],
    softness: f64,
) -> Result<Outcome> {
    if let Some(pinned) =
        context.pinned.filter(|pinned| pinned.are_many(rows) && rows.width >= WIDE)
    {
        let centre = pinned.locate_basis(context, rows, linear, start)?;
        return simplex::solve_pinned(context, pinned, rows, linear, &centre, true);
    }
    let undecided = UNDECIDED_A_COLUMN * context.width() as f64 + LEAST_UNDECIDED;
    let size = (SET_PER_UNDECIDED * undecided) as usize;
    if rows.len() <= 2 * size {
        return simplex::solve(context, rows, linear, start);
    }
    let located = match locate(context, rows, linear, &Course { start, softness, undecided })? {
        Ok(located) => located,
        Err(failure) => return Ok(Err(failure)),
    };
    let centre = &located.coef;

    Metric::new(located.metric).assign(rows, context.runtime)?;
    let (rows, share) = (&*rows, size as f64 / rows.len() as f64);
    let cut = |context: &Context<'_>, share| {
        rows.scan(&Screen::closest(context, rows, centre, share)?, context.runtime)
    };
    let finish = |context: &mut Context<'_>, near: &mut Rows, linear: &Linear| {
        simplex::solve(context, near, linear, centre)
    };
    match (Growing { share, ..CROSSOVER_BAND }).solve(context, rows, linear, None, cut, finish)? {
        Some(outcome) => Ok(outcome),
        None => simplex::solve(context, rows, linear, centre),
    }
}
