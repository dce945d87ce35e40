//! The quantile process: the solution at every level, by the parametric simplex.

mod copies;
mod distribution;
mod join;
mod range;
mod scores;
mod solution;
mod spread;
mod trace;
mod walk;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};
use taufit_solver::RowSource;
use taufit_solver::data::checks::check_size;
use taufit_solver::data::distinct::Distinct;
use taufit_solver::data::rows::Collect;
use taufit_solver::data::survey::Survey;
use taufit_solver::data::units::View;
use taufit_solver::simplex::parametric::HELD;

use crate::Result;
pub use crate::tolerances::RESOLUTION;
pub use distribution::{Distributions, Query, SORT_COST};
use range::{Range, Shared};
pub use scores::{Scores, rank_scores};
pub use solution::{PARTS, Process};

/// The most rows times coefficients. The result takes some 30 bytes for each.
pub const MAX_CELLS: usize = 100_000_000;

/// The first fits of this many ranges, each on all the rows, take a sixth of the time or so.
const MAX_RANGES: usize = 16;
/// A range spans at least this many rows, so that its first fit is a small share of its time.
const RANGE_ROWS: usize = 500;
/// From this many, a second thread saves more than a second first fit costs.
const HALVED_ROWS: usize = 80;
/// Doubles a row and a column at the peak: the rows, some copies, and the result twice over.
const PEAK_NUMBERS: f64 = 16.0;

/// Minimises `sum_i w_i rho_tau(y_i - x_i'b)` exactly, at every level from 0 to 1.
pub fn process(source: &impl RowSource, runtime: Runtime<'_>) -> Result<Process> {
    let (count, width) = (source.rows(), source.width());
    check_size(count, width)?;
    require(count.saturating_mul(width) <= MAX_CELLS, || {
        format!(
            "X gives {count} rows and {width} coefficients, and the limit of the whole process is \
             {MAX_CELLS} rows times coefficients: fit a grid of levels"
        )
    })?;
    ensure_room(PEAK_NUMBERS * ((count + width) * (width + 4)) as f64)?;
    let Some(distinct) = Distinct::find(source, PARTS, runtime)? else {
        return process_as_given(source, runtime);
    };
    let merged = process_as_given(&distinct.source(), runtime)?;
    let members = distinct.members(source, runtime)?;
    let scores = copies::share_scores(&merged.scores, &distinct, &members, runtime)?;
    Ok(Process { scores, ..merged })
}

/// The same for checked arguments, without merging any rows.
fn process_as_given(source: &impl RowSource, runtime: Runtime<'_>) -> Result<Process> {
    let count = source.rows();
    let survey = Survey::new(source, count, runtime)?;
    let (rows, _) = source.scan(View { frame: &survey.frame, tau: HELD }, &Collect, runtime)?;
    let shared = Shared::new(survey, rows, count, runtime)?;

    // The ranges depend on the data alone, so the result has the same bits on any threads.
    let spanned = if shared.rows.width == 0 { 0 } else { shared.rows.len() };
    let least = if spanned < HALVED_ROWS { 1 } else { 2 };
    let ranges = (spanned / RANGE_ROWS).next_power_of_two().clamp(least, MAX_RANGES);
    let visit = |done: &mut Vec<Range>, index: usize, (): &mut ()| -> Result<()> {
        let level = |index: usize| index as f64 / ranges as f64;
        done.push(shared.range(level(index), level(index + 1), runtime)?);
        Ok(())
    };
    let ranges = runtime.fold(&mut vec![(); ranges], usize::MAX, Vec::new, visit, Vec::extend)?;
    join::join(&shared, ranges, runtime)
}
