//! Which solver a fit uses.

use crate::data::source::RowSource;
use crate::preprocess::{Plan, Preprocessing};
use crate::{PerColumn, Result};

/// The most rows on which the simplex alone is the fastest.
const SIMPLEX_ROWS: PerColumn = PerColumn { each: 6, plus: 500 };
/// Each further level adds about `NUMBERS_A_LEVEL / columns` rows to that limit.
const NUMBERS_A_LEVEL: usize = 600;

/// The solver. All of them return the same solution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    /// The fastest for the size of the data.
    Auto,
    /// Barrodale-Roberts.
    Simplex,
    /// Frisch-Newton, with a crossover to a vertex.
    InteriorPoint,
    /// Portnoy-Koenker.
    Preprocessing(Preprocessing),
}

/// Whether the simplex alone is the fastest. The more levels, the fewer pivots lie between them.
pub fn prefers_simplex(rows: usize, width: usize, levels: usize) -> bool {
    rows <= SIMPLEX_ROWS.at(width) + NUMBERS_A_LEVEL * (levels - 1).min(100) / width.max(12)
}

/// Settles the method, with its plan if it preprocesses.
pub fn choose(
    method: Method,
    rows: usize,
    width: usize,
    taus: &[f64],
) -> Result<(Method, Option<Plan>)> {
    let usable = |plan: &Plan| plan.share(rows, 1).is_some();
    Ok(match method {
        Method::Preprocessing(settings) => {
            settings.validate()?;
            (method, Some(Plan::chosen(settings, rows, width, taus)).filter(usable))
        }
        Method::Auto if prefers_simplex(rows, width, taus.len()) => (Method::Simplex, None),
        Method::Auto => match Some(Plan::tuned(rows, width, taus).lean()).filter(usable) {
            Some(plan) => (Method::Preprocessing(plan.settings), Some(plan)),
            None => (Method::InteriorPoint, None),
        },
        _ => (method, None),
    })
}

/// As [`choose`]. Rows that are far away are preprocessed, unless they are few.
pub(super) fn choose_for(
    source: &impl RowSource,
    method: Method,
    taus: &[f64],
) -> Result<(Method, Option<Plan>)> {
    let (rows, width) = (source.rows(), source.width());
    let (chosen, plan) = choose(method, rows, width, taus)?;
    let Some(room) = source.room().filter(|&room| plan.is_some() || rows > room) else {
        return Ok((chosen, plan));
    };
    let plan = match method {
        Method::Preprocessing(settings) => Plan::chosen(settings, rows, width, taus),
        _ => Plan::tuned(rows, width, taus),
    };
    Ok((Method::Preprocessing(plan.settings), Some(plan.within(room, width, taus.len()))))
}
