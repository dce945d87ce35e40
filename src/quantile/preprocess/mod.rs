//! Portnoy and Koenker's preprocessing: fit a subsample, keep a band of rows near that fit, sum
//! the others into a glob, solve, and check that every globbed row stayed on its side.

mod classify;
pub(crate) mod grid;
pub(crate) mod metric;
pub(crate) mod narrow;
mod nested;
mod plan;
pub(crate) mod repair;
pub(crate) mod screen;
pub(crate) mod thinned;
pub(crate) mod verify;

pub(crate) use plan::Plan;
pub use plan::Preprocessing;

use crate::fit::Viewed;
use crate::interior_point::{Course, Located, locate};
use crate::pass::Scan;
use crate::problem::{Context, Failure, Linear, Vertex};
use crate::rows::Rows;
use crate::start::Start;
use crate::{Result, RowSource};
use metric::Metric;
use narrow::Guess;
use screen::Screen;
use taufit_linalg::square::norm;

/// The iterations that hard data takes, each of which costs about what a pass over its rows does.
const ITERATIONS: f64 = 12.0;
/// Bands may cost this many such passes in all, before the rows are solved as they are. The total
/// is then well under twice the time of doing that at once.
const BUDGET: f64 = 7.0;
/// The pilot may leave this many times its own sampling error undecided, counted in rows.
const PILOT_SLACK: f64 = 1.5;
/// It starts from a fit to one part in this many of the sample, and this much softer than that ended.
const PART: usize = 8;
const SOFTENING: f64 = 2.0;
/// The part must have this many rows a column, plus this many, on the level's short side.
const TAIL_ROWS: (f64, f64) = (20.0, 200.0);
/// The caller's start replaces the pilot if the sample's gradient there is within this many of its
/// own standard errors. It is then likely far closer than a pilot, and gets this share of the band.
const PLAUSIBLE: f64 = 2.0;
const GIVEN_BAND: f64 = 0.4;
/// The share of the band that each ray adds to it. The first is enough for a few small groups.
const STRETCHES: [f64; 2] = [0.25, 1.0];

/// Solves the problem on all of `data`. `None` once preprocessing has stopped being worth its cost.
pub(crate) fn solve(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    plan: Plan,
    sample: &mut Rows,
    start: &Start,
) -> Result<Option<Vertex>> {
    if let Some(room) = plan.room {
        return nested::solve(context, data, (plan.settings, room), sample, start);
    }
    let (rows, tau) = (data.source.rows(), data.view.tau);
    if let Some(share) = plan.share(rows, 1).filter(|_| start.given)
        && is_plausible(context, sample, &start.coef, tau)?
    {
        let settings =
            Preprocessing { max_bad_fixups: plan.settings.max_bad_fixups.min(1), ..plan.settings };
        let vertex =
            attempt(context, data, settings, sample, &start.coef, (GIVEN_BAND * share, 1))?;
        if vertex.is_some() {
            return Ok(vertex);
        }
    }
    let mut larger;
    let (mut sample, mut draws) = (sample, 1);
    while let Some(share) = plan.share(rows, draws) {
        let Some(centre) = pilot(context, sample, &start.coef, tau)? else { break };
        let vertex = attempt(context, data, plan.settings, sample, &centre, (share, draws))?;
        let next = plan
            .share(rows, 2 * draws)
            .map(|share| share + (2 * sample.len()) as f64 / rows as f64);
        if vertex.is_some() || !next.is_some_and(|share| affordable(context, data, share)) {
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

/// Whether the budget has room for another pass, and for solving this share of the rows.
fn affordable(context: &Context<'_>, data: &Viewed<'_, impl RowSource>, share: f64) -> bool {
    let spent = context.iterated_rows as f64 / data.source.rows() as f64 + data.passes.get() as f64;
    spent + 1.0 + ITERATIONS * share <= BUDGET
}

/// The sampling error of a fit to `sample`, as the number of its rows that the fit is off by.
fn sampling_error(sample: &Rows, tau: f64) -> f64 {
    ((sample.len() * sample.width) as f64 * tau * (1.0 - tau)).sqrt()
}

/// A rough fit to `sample`, whose intervals are those of `tau`.
fn pilot(
    context: &mut Context<'_>,
    sample: &Rows,
    start: &[f64],
    tau: f64,
) -> Result<Option<Vec<f64>>> {
    Ok(locate_roughly(context, sample, start, tau)?.map(|pilot| pilot.coef))
}

/// The early iterations only need a part of a large sample.
fn locate_roughly(
    context: &mut Context<'_>,
    sample: &Rows,
    start: &[f64],
    tau: f64,
) -> Result<Option<Located>> {
    let undecided = (PILOT_SLACK * sampling_error(sample, tau)).max(sample.width as f64 + 12.0);
    let mut course = Course { start, softness: tau.min(1.0 - tau), undecided };
    let (part, mut coarse) = (sample.len() / PART, None);
    let least = TAIL_ROWS.0 * sample.width as f64 + TAIL_ROWS.1;
    // A part weighs too little beside pinned rows.
    if context.pinned.is_none() && part as f64 * course.softness >= least {
        coarse = locate_roughly(context, &sample.pick(sample.spread(part)), start, tau)?;
    }
    if let Some(coarse) = &coarse {
        course.start = &coarse.coef;
        course.softness = course.softness.min(SOFTENING * coarse.softness);
    }
    Ok(locate(context, sample, &Linear::zero(sample.width), &course)?.ok())
}

/// Whether the sample gives no reason to think that `coef` is not the optimum of all the rows.
fn is_plausible(context: &Context<'_>, sample: &Rows, coef: &[f64], tau: f64) -> Result<bool> {
    let nothing = Screen::nothing(coef, context.dither);
    let gradient = context
        .whitening
        .transform
        .transposed_times(&sample.scan(&nothing, context.runtime)?.glob.sum);
    let errors = 1.0 + PLAUSIBLE / (sample.width as f64).sqrt();
    Ok(norm(&gradient) * sample.len() as f64
        <= errors * sampling_error(sample, tau) * sample.weight())
}

/// The share of the sample that estimates the density, for a band of `share` of the rows.
fn kernel_share(sample: &Rows, share: f64) -> f64 {
    share.max(4.0 * sample.width as f64 / sample.len() as f64).min(0.5)
}

/// Tries a band of `share` of the rows around `centre`. `sample` is `draws` draws together.
fn attempt(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    settings: Preprocessing,
    sample: &mut Rows,
    centre: &[f64],
    (share, draws): (f64, usize),
) -> Result<Option<Vertex>> {
    let (none, kernel) = (Linear::zero(sample.width), kernel_share(sample, share));
    let (mut metric, mut hessian) =
        Metric::estimate(context, sample, centre, kernel, settings.eps)?;
    hessian.scale(1.0 / draws as f64);
    let plain = Screen::balanced(context, sample, centre, share)?;

    let mut stretches = STRETCHES.into_iter();
    for fixups in (0..=settings.max_bad_fixups).rev() {
        let mut split = data.scan(&Screen { metric: Some(&metric), ..plain }, context.runtime)?;
        context.preference.clone_from(&split.column_sums);
        let guess = Guess::new(context, centre.to_vec(), hessian.clone(), &split, &none);
        let solve_band = |context: &mut Context<'_>, band: &mut Rows, linear: &Linear| {
            narrow::solve(context, band, linear, &mut guess.clone())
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
            (Err(Failure { ray: Some(ray) }), Some(stretch))
                if affordable(context, data, (1.0 + stretch) * share) =>
            {
                metric.stretch(ray, sample, &plain, stretch * share)
            }
            (outcome, _) => return Ok(outcome.ok()),
        }
    }
    Ok(None)
}
