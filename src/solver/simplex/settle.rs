//! Pivoting to the optimum, and checking it on the rows as given.

use taufit_linalg::square::add_scaled;

use super::interpolate::{cleaned, interpolate};
use super::pricing::Others;
use super::state::{Simplex, Slot};
use super::tuning::MAX_ROUNDS;
use crate::band::verify::Verify;
use crate::data::collinearity::terms;
use crate::data::field;
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::problem::{Context, Failure, Outcome, Vertex};
use crate::tolerances::{NOISE, TIE, ZERO};
use crate::{Error, Result};

/// The share of its terms within which a residual is a tie. It widens while pivots fail to settle
/// the signs: many rows that meet in one point, but for their rounding, can pass them round for ever.
fn tie_share(round: usize) -> f64 {
    match 4 * round / MAX_ROUNDS {
        0 | 1 => 2.0 * TIE,
        2 => ZERO,
        _ => NOISE,
    }
}

/// Takes `simplex` to the optimum of `rows`. `start` passes through whatever basis it has.
pub(super) fn settle(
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

        let zero = tie_share(round);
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
