//! The Barrodale-Roberts simplex, without a tableau. Every fit ends here.
//!
//! Pivots run in whitened coordinates on residuals that are updated in place. Their result is then
//! recomputed and checked on the rows as given. If rounding has misled them, they go on from the
//! fresh residuals, with the basis they have: each such round gains a double's worth of digits.

mod drifting;
mod edges;
mod interpolate;
mod line_search;
pub(crate) mod parametric;
mod pivot;
mod pricing;
mod resumed;
mod state;
mod sweep;
mod whiten;

use taufit_linalg::square::add_scaled;

use crate::pass::Scan;
use crate::pinned::Pinned;
use crate::preprocess::verify::Verify;
use crate::problem::{Context, Failure, Linear, Outcome, Vertex, field};
use crate::rank::terms;
use crate::residuals::{ZERO, dithered};
use crate::rows::Rows;
use crate::{Error, Result};
pub(crate) use drifting::Drifting;
use interpolate::{cleaned, interpolate};
use pricing::Others;
pub(crate) use resumed::Resumed;
use state::{Simplex, Slot};
pub(crate) use sweep::Sweep;

/// The pivots treat a residual as a tie within this share of `|y| + |x|'|b|`.
const TIE: f64 = 4.0 * f64::EPSILON;
/// Enough rounds to work through responses that span the whole range of a double. In the
/// later half, the check is only as strict as that of the rows outside the working set.
const MAX_ROUNDS: usize = 32;

/// Solves the problem on `rows`, starting from `start`.
pub(crate) fn solve(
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
    let mut all = Resumed::new((context, context.runtime), all, linear, start.to_vec(), nearest)?;
    let outcome = all.solve(context)?;
    Ok(outcome.map(|vertex| Vertex { loss: rows.loss(&vertex.coef, pinned.first), ..vertex }))
}

/// Takes `simplex` to the optimum of `rows`. `start` passes through whatever basis it has.
fn settle(
    simplex: &mut Simplex<'_>,
    context: &mut Context<'_>,
    rows: &Rows,
    start: &[f64],
) -> Result<Outcome> {
    let (runtime, whitening) = (context.runtime, context.whitening);
    let mut coef = start.to_vec();
    for round in 0..MAX_ROUNDS {
        simplex.load_residuals(rows, &coef)?;
        if let Some(ray) = simplex.optimise(&mut context.effort.pivots)? {
            return Ok(Err(Failure { ray: Some(whitening.transform.times(&ray)) }));
        }
        if simplex.is_blind() {
            return Ok(Err(Failure::default()));
        }
        let basis = rows.pick_tight(&simplex.basis().collect::<Vec<_>>());
        let sides = simplex.sides();
        let mut walked = coef;
        add_scaled(&mut walked, 1.0, &whitening.transform.times(&simplex.displacement));
        coef = interpolate(&basis, &simplex.edges, whitening);

        let zero = if 2 * round < MAX_ROUNDS { 2.0 * TIE } else { ZERO };
        // Where rows are tied only to within rounding, interpolating some of them magnifies that
        // rounding for the others. The point that a short walk ended on is then the better one.
        let found = [&coef, &walked].into_iter().take(round + 1);
        let cleaned =
            Vec::from_iter(found.clone().filter_map(|coef| cleaned(coef, whitening, TIE)));
        for candidate in cleaned.iter().chain(found) {
            let verdict =
                rows.scan(&Verify { coef: candidate, sides: &sides, zero, limit: 0 }, runtime)?;
            if !verdict.loss.value().is_finite() {
                return Err(Error::Overflow);
            }
            if verdict.wrong_count == 0 {
                let ids = basis.field(field::ID);
                let slots = simplex.balanced_slots();
                let duals = slots.iter().map(Slot::clamped);
                let basis = ids.into_iter().map(|id| id as usize).zip(duals).collect();
                let others = simplex.others(rows, candidate, &mut context.effort.pivots)?;
                let unique = matches!(others, Others::None);
                context.rival = match others {
                    Others::Along(edge) if context.reports_uniqueness => {
                        let direction = whitening.transform.times(&edge);
                        let size = terms(&direction, &whitening.sizes);
                        Some(direction.iter().map(|entry| entry / size).collect())
                    }
                    _ => None,
                };
                let (loss, exceptions) = (verdict.loss.value(), verdict.exceptions);
                return Ok(Ok(Vertex { coef: candidate.clone(), loss, basis, exceptions, unique }));
            }
        }
    }
    Err(Error::Unproved("the signs of the residuals did not settle"))
}
