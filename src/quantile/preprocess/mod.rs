//! Portnoy and Koenker's preprocessing: fit a subsample, keep a band of rows near that fit, sum
//! the others into a glob, solve, and check that every globbed row stayed on its side.

mod metric;
mod narrow;
mod plan;
pub(crate) mod repair;
pub(crate) mod screen;
pub(crate) mod verify;

pub(crate) use plan::Plan;
pub use plan::Preprocessing;

use crate::fit::Viewed;
use crate::interior_point::{Course, locate};
use crate::problem::{Context, Linear, Vertex};
use crate::rows::{Rows, Scan};
use crate::{Result, RowSource, knob};
use metric::Metric;
use narrow::Guess;
use screen::{Screen, radius};

/// Solves the problem on all of `data`. `None` once the band would be too wide to save any work.
pub(crate) fn solve(context: &mut Context<'_>, data: &Viewed<'_, impl RowSource>, plan: Plan, sample: &mut Rows, start: &[f64]) -> Result<Option<Vertex>> {
    let (runtime, dither, width) = (context.runtime, context.dither, context.width());
    let (none, tau) = (Linear::zero(width), data.view.tau);
    let mut larger;
    let (mut sample, mut draws) = (sample, 1);
    while let Some(share) = plan.share(data.source.rows(), draws) {
        // The pilot need only come well within its own sampling error.
        let error = (sample.len() as f64 * width as f64 * tau * (1.0 - tau)).sqrt();
        let course = Course { start, crossing: tau.min(1.0 - tau), undecided: (knob("PILOT", 1.0) * error).max(width as f64 + 12.0) };
        let Some(pilot) = locate(context, sample, &none, &course)? else { break };
        let centre = pilot.coef;

        let least = (4 * width) as f64 / sample.len() as f64;
        let (metric, mut hessian) = Metric::estimate(context, sample, &centre, share.max(least).min(0.5), plan.settings.eps)?;
        hessian.scale(1.0 / draws as f64);
        let screen = Screen { centre: &centre, dither, radius: radius(sample, &centre, dither, share), metric: Some(&metric) };
        crate::trace!("metric");
        let mut split = data.scan(&screen, runtime)?;
        crate::trace!("screened: sample {} band {} wanted {:.0}", sample.len(), split.near.len(), share * data.source.rows() as f64);
        context.preference.clone_from(&split.column_sums);

        let guess = Guess::new(context, centre.clone(), hessian, &split, &none)?;
        let solve_band = |context: &mut Context<'_>, band: &mut Rows, linear: &Linear| narrow::solve(context, band, linear, &guess);
        let vertex = repair::repair(context, data, &none, &mut split, Some((&centre, &metric)), plan.settings.max_bad_fixups, solve_band)?;
        (context.effort.sample, context.effort.band) = (sample.len(), split.near.len());
        if vertex.is_some() || plan.share(data.source.rows(), 2 * draws).is_none() {
            return Ok(vertex);
        }

        let mut doubled = sample.clone();
        for seed in draws..2 * draws {
            let mut more = data.source.draw(plan.sample, seed as u64, runtime)?;
            data.view.apply_to(&mut more, runtime)?;
            doubled.append(more);
        }
        larger = doubled;
        (sample, draws) = (&mut larger, 2 * draws);
    }
    Ok(None)
}
