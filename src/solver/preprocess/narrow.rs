//! Solving a band through ever narrower bands, each centred by Newton steps.
//!
//! The gradient at a centre is exact, since the glob is. Its length in whitened coordinates is the
//! weight of the rows that the fit has yet to cross, so it tells how narrow the next band may be.
//! Where the steps make no headway, or the narrower band fails, the interior point takes over.

use taufit_linalg::Square;
use taufit_linalg::square::{add_scaled, norm};

use super::tuning::{
    ACCURATE, MAX_STEPS, MEMORY, NARROWEST, PROBE, RAYS, REPAIRS, SAFETY, SHRINK, SOFTNESS,
    STALLED, WIDEST,
};
use crate::Result;
use crate::band::hessian::hessian;
use crate::band::repair::{promote_along, repair};
use crate::band::screen::{Screen, Split};
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::interior_point::crossover;
use crate::problem::{Context, Failure, Linear, Outcome};

/// A point near the optimum, with the gradient and the Hessian there in whitened coordinates.
#[derive(Clone)]
pub struct Guess {
    pub centre: Vec<f64>,
    /// `Z'd + c`, which points downhill.
    gradient: Vec<f64>,
    hessian: Square,
    /// The Newton step, if pinned rows have a part in it and in the gradient.
    pinned_step: Option<Vec<f64>>,
}

impl Guess {
    /// The guess at the centre of `split`.
    pub fn new(
        context: &Context<'_>,
        centre: Vec<f64>,
        hessian: Square,
        split: &Split,
        linear: &Linear,
    ) -> Self {
        let mut total = split.near_sum.clone();
        add_scaled(&mut total, 1.0, &split.glob.sum);
        add_scaled(&mut total, 1.0, &linear.sum);
        Self::at(context, centre, hessian, &total)
    }

    /// The guess at `centre`, where `X'd + c` is `total`.
    pub fn at(context: &Context<'_>, centre: Vec<f64>, hessian: Square, total: &[f64]) -> Self {
        let transform = &context.whitening.transform;
        let mut gradient = transform.transposed_times(total);
        // The only error is an interrupt, which the next pass reports.
        let pinned_step = context.pinned.and_then(|pinned| {
            pinned.newton_step(&centre, transform, &hessian, &mut gradient, context.runtime).ok()
        });
        Self { centre, gradient, hessian, pinned_step }
    }

    /// Raises the level by `change`. `column_sums` are those of all the rows, weighted.
    pub fn tilt(&mut self, context: &Context<'_>, change: f64, column_sums: &[f64]) {
        add_scaled(
            &mut self.gradient,
            change,
            &context.whitening.transform.transposed_times(column_sums),
        );
    }

    /// Moves to the optimum, `coef`.
    pub fn settle(&mut self, coef: &[f64]) {
        self.centre.copy_from_slice(coef);
        self.gradient.fill(0.0);
    }

    /// The weight that a band around this guess should hold.
    fn weight_needed(&self) -> f64 {
        SAFETY * norm(&self.gradient)
    }

    fn newton_step(&self, context: &Context<'_>) -> Option<Vec<f64>> {
        let mut step = self.gradient.clone();
        match &self.pinned_step {
            Some(pinned_step) => step.clone_from(pinned_step),
            None => self.hessian.cholesky()?.solve_normal(&mut step),
        }
        let mut centre = context.whitening.transform.times(&step);
        add_scaled(&mut centre, 1.0, &self.centre);
        Some(centre)
    }
}

/// Solves the problem on the band `rows` exactly. `guess` is improved on the way.
pub fn solve(
    context: &mut Context<'_>,
    rows: &mut Rows,
    linear: &Linear,
    guess: &mut Guess,
) -> Result<Outcome> {
    let least = NARROWEST.at(context.width()) as f64;
    if least < WIDEST * rows.len() as f64 {
        let accuracy = (ACCURATE * rows.width as f64 / rows.len() as f64).sqrt().min(1.0);
        let share = (least / rows.len() as f64).max(SHRINK * accuracy);
        if let Some(mut split) = recentre(context, rows, linear, guess, share)? {
            let inner = |context: &mut Context<'_>, near: &mut Rows, linear: &Linear| {
                // Promotions can undo the narrowing, and the nesting would then never end.
                if 2 * near.len() > rows.len() {
                    return Ok(Err(Failure::default()));
                }
                solve(context, near, linear, &mut guess.clone())
            };
            for rays in (0..=RAYS).rev() {
                match repair(context, rows, linear, &mut split, None, REPAIRS, inner)? {
                    Ok(vertex) => return Ok(Ok(vertex)),
                    Err(Failure { ray: Some(ray) }) if rays > 0 => {
                        promote_along(context, rows, &mut split, &guess.centre, &ray)?
                    }
                    Err(_) => break,
                }
            }
        }
    }
    crossover::solve(context, rows, linear, &guess.centre, SOFTNESS)
}

/// Improves `guess` until `share` of the rows make a safe band around it, and cuts that band. If
/// the steps stall first, it cuts the band that is safe, unless that would save little.
fn recentre(
    context: &Context<'_>,
    rows: &Rows,
    linear: &Linear,
    guess: &mut Guess,
    share: f64,
) -> Result<Option<Split>> {
    let probe = rows.pick(rows.spread(PROBE));
    let weight = probe.weight() * rows.len() as f64 / probe.len() as f64;
    let mut damped = false;
    for _ in 0..MAX_STEPS {
        let Some(centre) = guess.newton_step(context) else { break };
        let screen = Screen::closest(context, &probe, &centre, share)?;
        let split = rows.scan(&screen, context.runtime)?;
        let trust = split.near.len() as f64 / (split.near.len() + MEMORY * rows.width) as f64;
        let mut blended = hessian(context, &split.near, &screen)?;
        blended.scale(trust);
        blended.add_scaled(1.0 - trust, &guess.hessian);
        let next = Guess::new(context, centre, blended, &split, linear);
        let progress = next.weight_needed() / guess.weight_needed();
        if next.weight_needed() <= split.near_weight && 2 * split.near.len() < rows.len() {
            *guess = next;
            return Ok(Some(split));
        }
        if progress < 1.0 {
            *guess = next;
        }
        if progress.is_nan() || progress > STALLED {
            if std::mem::replace(&mut damped, true) || guess.pinned_step.is_some() {
                break;
            }
            // The step has usually run away in a direction that few rows hold.
            guess.hessian.add_to_diagonal(guess.hessian.trace() / rows.width as f64);
        }
    }
    let share = share.max(guess.weight_needed() / weight);
    if share > WIDEST {
        return Ok(None);
    }
    let split =
        rows.scan(&Screen::closest(context, &probe, &guess.centre, share)?, context.runtime)?;
    Ok((2 * split.near.len() < rows.len()).then_some(split))
}
