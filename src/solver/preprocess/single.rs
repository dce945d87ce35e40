//! Preprocessing at one level, on rows that are in memory.

use super::narrow::{self, Guess};
use super::nested;
use super::pilot::{is_plausible, kernel_share, pilot};
use super::plan::{Plan, Preprocessing};
use super::tuning::{BUDGET, ITERATIONS, STRETCHES, WARM_BAND};
use crate::Result;
use crate::band::metric::Metric;
use crate::band::repair;
use crate::band::screen::Screen;
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::data::source::{RowSource, Viewed};
use crate::problem::{Context, Failure, Linear, Start, Vertex};

/// Solves the problem on all of `data`. `None` once preprocessing has stopped being worth its cost.
pub(crate) fn solve(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    plan: Plan,
    sample: &mut Rows,
    start: &Start,
) -> Result<Option<Vertex>> {
    if let Some(room) = plan.room {
        return nested::solve(context, data, plan.settings, room, sample, start);
    }
    let (rows, tau) = (data.source.rows(), data.view.tau);
    if let Some(share) = plan.share(rows, 1).filter(|_| start.is_warm)
        && is_plausible(context, sample, &start.coef, tau)?
    {
        let settings =
            Preprocessing { max_bad_fixups: plan.settings.max_bad_fixups.min(1), ..plan.settings };
        let vertex = attempt(context, data, settings, sample, &start.coef, WARM_BAND * share, 1)?;
        if vertex.is_some() {
            return Ok(vertex);
        }
    }
    let mut larger;
    let (mut sample, mut draws) = (sample, 1);
    while let Some(share) = plan.share(rows, draws) {
        let Some(centre) = pilot(context, sample, &start.coef, tau)? else { break };
        let vertex = attempt(context, data, plan.settings, sample, &centre, share, draws)?;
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

/// Tries a band of `share` of the rows around `centre`. `sample` is `draws` draws together.
fn attempt(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    settings: Preprocessing,
    sample: &mut Rows,
    centre: &[f64],
    share: f64,
    draws: usize,
) -> Result<Option<Vertex>> {
    let (none, kernel) = (Linear::zero(sample.width), kernel_share(sample, share));
    let (mut metric, mut hessian) =
        Metric::estimate(context, sample, centre, kernel, settings.eps)?;
    hessian.scale(1.0 / draws as f64);
    let plain = Screen::balanced(context, sample, centre, share)?;
    metric.cheapen(sample, share, context.runtime)?;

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
