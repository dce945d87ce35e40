//! From the interior point to an exact vertex: the simplex, on the rows still in doubt.

use super::frisch_newton::{Course, Goal, follow, is_wide, with_pinned};
use super::iterative::Iterative;
use super::newton::Direct;
pub use super::tuning::WIDE;
use super::tuning::{
    CROSSOVER_BAND, HOLDING, LEAST_UNDECIDED, PINNED_ROW_COST, SET_PER_UNDECIDED, SPARE_A_COLUMN,
    UNDECIDED_A_COLUMN, WILD,
};
use crate::band::grow::{Growing, is_endless};
use crate::band::metric::Metric;
use crate::band::screen::Screen;
use crate::data::field::REACH;
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::problem::{Context, Linear, Outcome};
use crate::{Result, simplex};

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
    let course = &Course { start, softness, undecided: undecided(rows.width) };
    let wide = match context.pinned {
        None => is_wide(rows.len(), rows.width),
        Some(_) if rows.width < WIDE => false,
        Some(pinned) => pinned.are_many(rows) || is_wide(PINNED_ROW_COST * rows.len(), rows.width),
    };
    if wide {
        from_basis(context, rows, linear, course)
    } else {
        from_band(context, rows, linear, course)
    }
}

fn undecided(width: usize) -> f64 {
    UNDECIDED_A_COLUMN * width as f64 + LEAST_UNDECIDED
}

/// With few columns and no more rows than this, [`solve`] is the simplex alone: a band would hold half.
pub(crate) fn simplex_rows(width: usize) -> usize {
    2 * (SET_PER_UNDECIDED * undecided(width)) as usize
}

/// With few columns pivots are cheap, so the simplex takes over early.
fn from_band(
    context: &mut Context<'_>,
    rows: &mut Rows,
    linear: &Linear,
    course: &Course<'_>,
) -> Result<Outcome> {
    if rows.len() <= simplex_rows(rows.width) {
        return simplex::solve(context, rows, linear, course.start);
    }
    let (located, metric) = with_pinned(context, rows, |context, rows| -> Result<_> {
        let mut newton = Direct::new(context, rows, linear)?;
        Ok((follow(context, rows, course, &mut newton, Goal::Band)?, newton.metric()))
    })?;
    let centre = match located {
        Ok(located) => located.coef,
        Err(failure) => return Ok(Err(failure)),
    };
    Metric::new(metric).assign(rows, context.runtime)?;
    let size = (SET_PER_UNDECIDED * course.undecided) as usize;
    finish(context, rows, linear, &centre, size, simplex::solve)
}

/// With many columns each pivot reads whole matrices, so the interior point goes nearly all the way.
fn from_basis(
    context: &mut Context<'_>,
    rows: &mut Rows,
    linear: &Linear,
    course: &Course<'_>,
) -> Result<Outcome> {
    let with_pinned = context.pinned.map(|pinned| pinned.after(rows));
    let all = with_pinned.as_ref().unwrap_or(rows);
    let mut equations = Iterative::new(context, all, linear)?;
    let centre = match context.pinned {
        Some(pinned) => pinned.locate_basis(context, all, course.start, &mut equations)?,
        None => match follow(context, all, course, &mut equations, Goal::Basis)? {
            Ok(located) => located.coef,
            Err(failure) if is_endless(context, rows, linear, &failure)? => {
                return Ok(Err(failure));
            }
            // Single precision can make a flat direction seem to fall.
            Err(_) => course.start.to_vec(),
        },
    };
    // Where the optimum is not unique, the rows that bound it are far off, and only leverage shows them.
    let mut holding = 0;
    let measures = equations.leverages()?.into_iter().zip(equations.lengths());
    for (row, (leverage, length)) in measures.enumerate().take(rows.len()) {
        let holds = leverage > HOLDING;
        holding += usize::from(holds);
        rows.set(row, REACH, if holds { WILD } else { length.max(1.0 / WILD) });
    }
    drop((equations, with_pinned));
    let spare = SPARE_A_COLUMN * rows.width as f64 + LEAST_UNDECIDED;
    let size = holding.max(rows.width) + spare as usize;
    finish(context, rows, linear, &centre, size, simplex::solve_near)
}

/// Runs a simplex from `centre`, on about `size` rows that are near it for their reach.
fn finish(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    centre: &[f64],
    size: usize,
    simplex: fn(&mut Context<'_>, &Rows, &Linear, &[f64]) -> Result<Outcome>,
) -> Result<Outcome> {
    let cut = |context: &Context<'_>, share| {
        rows.scan(&Screen::closest(context, rows, centre, share)?, context.runtime)
    };
    let solve = |context: &mut Context<'_>, near: &mut Rows, linear: &Linear| {
        simplex(context, near, linear, centre)
    };
    let mut band = Growing { share: size as f64 / rows.len() as f64, ..CROSSOVER_BAND };
    match band.solve(context, rows, linear, None, cut, solve)? {
        Some(outcome) => Ok(outcome),
        None => simplex(context, rows, linear, centre),
    }
}
