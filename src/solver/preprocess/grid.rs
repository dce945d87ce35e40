//! Neighbouring levels in one band, for two passes over the rows in all.
//!
//! The band holds the rows between the pilot fits at the first and the last level, and a margin.
//! The glob is affine in the level, so each level is solved on the band from its neighbour.

use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block};

use super::narrow::{self, Guess};
use super::pilot::{kernel_share, pilot};
use super::plan::Plan;
use super::tuning::{EXTREME, LEAST_LEVELS, MOST_LEVELS, SPAN};
use crate::Result;
use crate::band::metric::Metric;
use crate::band::screen::{Screen, Split};
use crate::band::verify::{Contest, Verdict, Verify};
use crate::data::field::{HIGH, REACH};
use crate::data::pass::{ColumnSums, Pass, Scan, weights};
use crate::data::residuals::{Judged, judge, loss_at};
use crate::data::rows::Rows;
use crate::data::source::{RowSource, Viewed};
use crate::data::units::set_level;
use crate::problem::{Context, Effort, KEPT_EXCEPTIONS, Linear, Start, Vertex};
use crate::tolerances::ZERO;

/// How many of the increasing `taus`, from the first on, should share a band.
pub(crate) fn run_length(taus: &[f64]) -> usize {
    let shares = |&&tau: &&f64| tau.min(1.0 - tau) >= EXTREME && tau - taus[0] <= SPAN;
    let count = taus.iter().take(MOST_LEVELS).take_while(shares).count();
    if count >= LEAST_LEVELS { count } else { 1 }
}

/// Solves increasing levels on `data`, which is viewed at the level 0.5. `ends` are starts for the
/// first and the last. A level that the band did not hold is `None`, or missing.
pub(crate) fn solve(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    plan: Plan,
    sample: &mut Rows,
    taus: &[f64],
    ends: &[Start; 2],
) -> Result<Vec<Option<(Vertex, Effort)>>> {
    let Some(share) = plan.share(data.source.rows(), 1) else { return Ok(Vec::new()) };
    let mut fit_sample = |tau: f64, start: &Start| {
        set_level(sample, tau);
        pilot(context, sample, &start.coef, tau)
    };
    let (Some(low), Some(high)) =
        (fit_sample(taus[0], &ends[0])?, fit_sample(taus[taus.len() - 1], &ends[1])?)
    else {
        return Ok(Vec::new());
    };
    let half_gap: Vec<f64> = low.iter().zip(&high).map(|(low, high)| 0.5 * (high - low)).collect();
    let mut centre = low.clone();
    add_scaled(&mut centre, 1.0, &half_gap);

    let (metric, hessian) =
        Metric::estimate(context, sample, &centre, kernel_share(sample, share), plan.settings.eps)?;
    let (below, above) = (
        Screen::balanced(context, sample, &low, share)?,
        Screen::balanced(context, sample, &high, share)?,
    );
    let screen = Screen {
        centre: &centre,
        limits: [below.limits[0], above.limits[1]],
        metric: Some(&metric),
        half_gap: Some(&half_gap),
        ..below
    };
    let mut split = data.scan(&screen, context.runtime)?;
    context.preference.clone_from(&split.column_sums);
    let guess = Guess::new(context, centre.clone(), hessian, &split, &Linear::zero(sample.width));
    context.reports_uniqueness = true;
    let found = walk(context, &mut split, guess, taus)?;

    let contests = found.iter().zip(taus).filter_map(|(found, &tau)| {
        let Candidate { vertex, rival, .. } = found.as_ref()?;
        let verify = Verify { coef: &vertex.coef, sides: &split.sides, zero: ZERO, limit: 0 };
        Some((Contest { verify, rival: rival.as_deref() }, tau))
    });
    let (contests, taus) = contests.unzip();
    let mut verdicts = data.scan(&VerifyLevels { contests, taus }, context.runtime)?.into_iter();
    let mut confirm = |Candidate { mut vertex, effort, .. }| {
        let verdict = verdicts.next().filter(|v| v.wrong_count == 0 && v.blockers.is_none())?;
        vertex.loss = verdict.loss.value();
        vertex.exceptions.extend(verdict.exceptions);
        Some((vertex, Effort { sample: sample.len(), band: split.near.len(), ..effort }))
    };
    Ok(found.into_iter().map(|found| found.and_then(&mut confirm)).collect())
}

/// The band's optimum at one level, which the other rows have yet to confirm.
struct Candidate {
    vertex: Vertex,
    rival: Option<Vec<f64>>,
    effort: Effort,
}

/// Solves the band at each level, from the middle one outward. `middle` is the guess at level 0.5.
fn walk(
    context: &mut Context<'_>,
    split: &mut Split,
    middle: Guess,
    taus: &[f64],
) -> Result<Vec<Option<Candidate>>> {
    let band = &mut split.near;
    let (halves, reaches) = (band.field(HIGH), band.field(REACH));
    let mut globbed = split.column_sums.clone();
    add_scaled(&mut globbed, -1.0, &band.scan(&ColumnSums(weights), context.runtime)?);

    let mut solved: Vec<_> = taus.iter().map(|_| None).collect();
    let (half, mut from) = (taus.len() / 2, (middle, 0.5));
    let mut turn = from.clone();
    for place in (half..taus.len()).chain((0..half).rev()) {
        if place + 1 == half {
            from = turn.clone();
        }
        let (tau, (mut guess, before)) = (taus[place], from.clone());
        guess.tilt(context, tau - before, &split.column_sums);
        let mut linear = split.glob.clone();
        add_scaled(&mut linear.sum, tau - 0.5, &globbed);
        band.set_intervals(&halves, tau);
        for (block, reaches) in band.blocks.iter_mut().zip(reaches.chunks(BLOCK_ROWS)) {
            block.field_mut(REACH)[..reaches.len()].copy_from_slice(reaches);
        }
        if let Ok(mut vertex) = narrow::solve(context, band, &linear, &mut guess)? {
            guess.settle(&vertex.coef);
            from = (guess, tau);
            vertex.exceptions.truncate(KEPT_EXCEPTIONS + 1);
            vertex.exceptions.shrink_to_fit();
            let (rival, effort) = (context.rival.take(), std::mem::take(&mut context.effort));
            solved[place] = Some(Candidate { vertex, rival, effort });
        }
        if place == half {
            turn = from.clone();
        }
    }
    Ok(solved)
}

/// [`Verify`] at several levels in one pass over rows that are viewed at the level 0.5.
struct VerifyLevels<'a> {
    contests: Vec<Contest<'a>>,
    taus: Vec<f64>,
}

impl Pass for VerifyLevels<'_> {
    type Summary = Vec<Verdict>;

    fn cost(&self) -> usize {
        self.contests.iter().map(|contest| 2 * contest.verify.coef.len() + 20).sum()
    }

    fn start(&self, width: usize) -> Vec<Verdict> {
        self.contests.iter().map(|contest| contest.start(width)).collect()
    }

    fn visit(&self, verdicts: &mut Vec<Verdict>, index: usize, block: &Block) {
        let mut judged = Judged::default();
        for ((contest, tau), verdict) in self.contests.iter().zip(&self.taus).zip(verdicts) {
            judge(block, contest.verify.coef, contest.verify.zero, &mut judged);
            judged.loss = loss_at(block, &judged.residuals, *tau);
            contest.record(verdict, index, block, &judged);
            verdict.exceptions.truncate(KEPT_EXCEPTIONS + 1);
        }
    }

    fn merge(&self, verdicts: &mut Vec<Verdict>, later: Vec<Verdict>) {
        for ((contest, verdict), later) in self.contests.iter().zip(verdicts).zip(later) {
            contest.merge(verdict, later);
            verdict.exceptions.truncate(KEPT_EXCEPTIONS + 1);
        }
    }
}
