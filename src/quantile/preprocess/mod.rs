//! Portnoy and Koenker's preprocessing: fit a subsample, keep a band of rows near that fit, sum
//! the others into a glob, solve, and check that every globbed row stayed on its side.

pub(crate) mod metric;
mod narrow;
mod plan;
pub(crate) mod repair;
pub(crate) mod screen;
pub(crate) mod verify;

pub(crate) use plan::Plan;
pub use plan::Preprocessing;

use crate::fit::Viewed;
use crate::interior_point::{Course, locate};
use crate::pass::Scan;
use crate::problem::{Context, Failure, Linear, Vertex};
use crate::rows::Rows;
use crate::{Result, RowSource};
use metric::Metric;
use narrow::Guess;
use screen::Screen;

/// Failed bands may take this many iterations and passes over all the rows, added up, before the
/// rows are solved as they are. That takes twelve or more, so the total is under twice its time.
const BUDGET: usize = 6;
/// The pilot may leave this many times its own sampling error undecided, counted in rows.
const PILOT_SLACK: f64 = 1.5;
/// The share of the band that each ray adds to it. The first is enough for a few small groups.
const STRETCHES: [f64; 2] = [0.25, 1.0];

/// Solves the problem on all of `data`. `None` once preprocessing has stopped being worth its cost.
pub(crate) fn solve(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    plan: Plan,
    sample: &mut Rows,
    start: &[f64],
) -> Result<Option<Vertex>> {
    let rows = data.source.rows();
    let mut larger;
    let (mut sample, mut draws) = (sample, 1);
    while let Some(share) = plan.share(rows, draws) {
        let vertex = attempt(context, data, plan.settings, sample, start, (share, draws))?;
        if vertex.is_some() || !affordable(context, data) || plan.share(rows, 2 * draws).is_none() {
            return Ok(vertex);
        }
        let mut doubled = sample.clone();
        for seed in draws..2 * draws {
            let mut more = data.source.draw(plan.sample, seed as u64, context.runtime)?;
            data.view.apply_to(&mut more, context.runtime)?;
            doubled.append(more);
        }
        larger = doubled;
        (sample, draws) = (&mut larger, 2 * draws);
    }
    Ok(None)
}

fn affordable(context: &Context<'_>, data: &Viewed<'_, impl RowSource>) -> bool {
    context.iterated_rows / data.source.rows() + data.passes.get() < BUDGET
}

/// Tries a band of `share` of the rows around the fit to `sample`, which is `draws` draws together.
fn attempt(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    settings: Preprocessing,
    sample: &mut Rows,
    start: &[f64],
    (share, draws): (f64, usize),
) -> Result<Option<Vertex>> {
    let (width, tau) = (context.width() as f64, data.view.tau);
    let none = Linear::zero(sample.width);
    let error = (sample.len() as f64 * width * tau * (1.0 - tau)).sqrt();
    let course = Course {
        start,
        softness: tau.min(1.0 - tau),
        undecided: (PILOT_SLACK * error).max(width + 12.0),
    };
    let Ok(pilot) = locate(context, sample, &none, &course)? else { return Ok(None) };
    let centre = &pilot.coef;

    let kernel = share.max(4.0 * width / sample.len() as f64).min(0.5);
    let (mut metric, mut hessian) =
        Metric::estimate(context, sample, centre, kernel, settings.eps)?;
    hessian.scale(1.0 / draws as f64);
    let plain = Screen::balanced(context, sample, centre, share)?;

    let mut stretches = STRETCHES.into_iter();
    for fixups in (0..=settings.max_bad_fixups).rev() {
        let mut split = data.scan(&Screen { metric: Some(&metric), ..plain }, context.runtime)?;
        context.preference.clone_from(&split.column_sums);
        let guess = Guess::new(context, centre.clone(), hessian.clone(), &split, &none);
        let solve_band = |context: &mut Context<'_>, band: &mut Rows, linear: &Linear| {
            narrow::solve(context, band, linear, &guess)
        };
        let outcome = repair::repair(
            context,
            data,
            &none,
            &mut split,
            Some((centre, &metric)),
            fixups,
            solve_band,
        )?;
        (context.effort.sample, context.effort.band) = (sample.len(), split.near.len());
        match (outcome, stretches.next()) {
            (Err(Failure { ray: Some(ray) }), Some(stretch)) if affordable(context, data) => {
                metric.stretch(ray, sample, &plain, stretch * share)
            }
            (outcome, _) => return Ok(outcome.ok()),
        }
    }
    Ok(None)
}
