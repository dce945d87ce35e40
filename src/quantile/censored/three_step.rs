//! Chernozhukov and Hong's estimator: ordinary fits of the rows whose quantile is not censored.

use taufit_linalg::select::{self, Weighted, key};

use super::limits::Limited;
use crate::Result;
use crate::tolerances::{GAIN, TIED_SCORES};

/// The shares of the chosen weight that are dropped as too near a limit.
const TRIMMED_BY_LOGIT: f64 = 0.1;
const TRIMMED_BY_FIT: f64 = 0.03;
/// The last step is taken up to this many times, while it lowers Powell's objective.
const REPEATS: usize = 4;

/// The estimate. `None` if the rows chosen do not determine it.
pub(super) fn estimate(problem: &mut Limited<'_, '_>) -> Result<Option<Vec<f64>>> {
    let scores = problem.scores()?;
    let Some(mut coef) = refit(problem, &scores, TRIMMED_BY_LOGIT, None)? else { return Ok(None) };
    let mut least = f64::INFINITY;
    for _ in 0..REPEATS {
        let margins = problem.margins(&coef)?;
        let Some(next) = refit(problem, &margins, TRIMMED_BY_FIT, Some(&coef))? else { break };
        let loss = problem.loss(&next)?;
        if loss >= (1.0 - GAIN) * least {
            break;
        }
        (coef, least) = (next, loss);
    }
    Ok(least.is_finite().then_some(coef))
}

/// Fits the rows of positive score, less the lowest `share` of them unless those hold a whole group.
fn refit(
    problem: &mut Limited<'_, '_>,
    scores: &[f64],
    share: f64,
    guess: Option<&[f64]>,
) -> Result<Option<Vec<f64>>> {
    let (solver, tau) = (&mut *problem.solver, problem.tau);
    let item =
        |index: usize| Weighted { key: key(scores[index]), weight: solver.weights[index], index };
    let mut chosen = Vec::from_iter((0..scores.len()).filter(|&row| scores[row] > 0.0).map(item));
    if chosen.is_empty() {
        return Ok(None);
    }
    let dropped = (share + TIED_SCORES) * chosen.iter().map(|item| item.weight).sum::<f64>();
    let place = select::weighted(&mut chosen, dropped);
    for cut in [(1.0 - TIED_SCORES) * scores[chosen[place].index], f64::MIN_POSITIVE] {
        if solver.spans(|row| scores[row] >= cut)? {
            solver.set(|row| if scores[row] >= cut { (tau - 1.0, tau) } else { (0.0, 0.0) })?;
            let vertex = match guess {
                Some(guess) => solver.solve(guess)?,
                None => solver.solve_afresh()?,
            };
            return Ok(vertex.map(|vertex| vertex.coef));
        }
    }
    Ok(None)
}
