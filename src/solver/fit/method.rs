//! Which solver a fit uses.

use crate::Result;
use crate::data::source::RowSource;
use crate::interior_point::WIDE_COLUMNS;
use crate::interior_point::crossover::simplex_rows;
use crate::preprocess::{Plan, Preprocessing};

/// With few columns, the simplex alone is the fastest up to this many rows.
const SIMPLEX_ROWS: usize = 500;
/// Each further level adds about `NUMBERS_A_LEVEL / columns` rows to that limit.
const NUMBERS_A_LEVEL: usize = 600;

/// With many columns, a cold simplex takes `columns * (1 + COLD_PIVOTS * ln(rows / columns))` pivots.
const COLD_PIVOTS: f64 = 1.8;
/// Fine steps through all levels take `SWEEP_PIVOTS * (rows - columns)` in all.
const SWEEP_PIVOTS: f64 = 7.0;
/// The interior point costs as much as `INTERIOR_PIVOTS * columns^(1/5)` of them.
const INTERIOR_PIVOTS: f64 = 55.0;
/// Beyond this many rows a column, levels that are close enough for the simplex do better on shared bands.
const SWEEP_ROWS_A_COLUMN: usize = 100;
/// A warm simplex takes this many levels in a row, after which a cold start costs little.
pub(super) const SWEEP_LEVELS: usize = 25;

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
    if width < WIDE_COLUMNS {
        let for_levels = NUMBERS_A_LEVEL * (levels - 1).min(100) / width.max(12);
        return rows <= SIMPLEX_ROWS.max(simplex_rows(width)) + for_levels;
    }
    let (columns, spare) = (width as f64, rows.saturating_sub(width) as f64);
    let cold = columns * (1.0 + COLD_PIVOTS * (spare / columns).ln_1p());
    let warm = 1.0 / (1.0 / cold + levels as f64 / (SWEEP_PIVOTS * spare));
    let pivots_a_level = warm + (cold - warm) / levels.min(SWEEP_LEVELS) as f64;
    rows <= SWEEP_ROWS_A_COLUMN * width && pivots_a_level <= INTERIOR_PIVOTS * columns.powf(0.2)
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
