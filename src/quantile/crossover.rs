//! From the interior point to an exact vertex: the simplex, on the rows still in doubt.

use taufit_linalg::Triangle;

use crate::interior_point::{Course, locate};
use crate::preprocess::metric::Metric;
use crate::preprocess::repair::repair;
use crate::preprocess::screen::Screen;
use crate::problem::{Context, Linear, Outcome};
use crate::rows::{Rows, Scan};
use crate::{Result, knob, simplex};

/// A working set that proves too small grows by this factor.
const GROWTH: usize = 4;
/// Rounds of promoting wrongly signed rows before it does.
const REPAIRS: usize = 4;

/// Solves the problem on `rows` exactly.
///
/// `softness` is as in [`Course`]. The rows' reach is overwritten.
pub(crate) fn solve(context: &mut Context<'_>, rows: &mut Rows, linear: &Linear, start: &[f64], softness: f64) -> Result<Outcome> {
    let width = context.width();
    let mut size = (knob("WORKP", 4.0) * width as f64 + knob("WORK", 90.0)) as usize;
    if rows.len() <= 2 * size {
        return simplex::solve(context, rows, linear, start);
    }
    let undecided = knob("UNDP", 1.5) * width as f64 + knob("UND", 30.0);
    let located = match locate(context, rows, linear, &Course { start, softness, undecided })? {
        Ok(located) => located,
        Err(failure) => return Ok(Err(failure)),
    };
    let centre = &located.coef;

    // A row's reach is how far its fitted value can move before the barrier objects.
    let transform = &context.whitening.transform;
    let metric: Triangle = located.curvature.map_or_else(|| transform.clone(), |root| transform.divided_by(&root));
    Metric::new(metric).assign(rows, context.runtime)?;
    while 2 * size < rows.len() {
        let screen = Screen::closest(context, rows, centre, size as f64 / rows.len() as f64)?;
        let mut split = rows.scan(&screen, context.runtime)?;
        let finish = |context: &mut Context<'_>, near: &mut Rows, linear: &Linear| simplex::solve(context, near, linear, centre);
        if let Ok(vertex) = repair(context, rows, linear, &mut split, None, REPAIRS, finish)? {
            return Ok(Ok(vertex));
        }
        size *= GROWTH;
    }
    simplex::solve(context, rows, linear, centre)
}
