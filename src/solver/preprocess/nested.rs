//! Preprocessing when only so many rows can be brought back at once.
//!
//! A band that is too large comes back thinned. With the sample's rows outside it, it is a sample of
//! all the rows that is dense where the optimum lies, and a linear term makes its gradient at the
//! centre exact. Its fit errs only by the rows that it crosses, so the next band is far narrower. A
//! band that comes back whole is solved and repaired as in memory.

use taufit_linalg::kernels::row_lengths;
use taufit_linalg::select::quantile;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Square, Strip};

use super::narrow::{self, Guess};
use super::pilot::{kernel_share, pilot};
use super::plan::{Preprocessing, Room};
use super::thinned::{Band, Recheck, Thinned, importance};
use super::tuning::{
    DAMPED_TRIES, DAMPING, LEAST_FILL, MOST_ROOM, ROUNDS, ROUNDS_IF_FEW, SOFTNESS, THINNED,
    THINNED_WIDTH, UNDECIDED, WHOLE,
};
use crate::Result;
use crate::band::metric::Metric;
use crate::band::repair::repair_by;
use crate::band::screen::{Screen, Split, scores};
use crate::band::tuning::LEAST_ON_A_SIDE;
use crate::data::field::{HIGH, ID, LOW, REACH};
use crate::data::pass::{Scan, weights};
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::data::source::{OVERFILL, RowSource, Viewed};
use crate::interior_point::{Course, locate};
use crate::problem::{Context, Linear, Outcome, Start, Vertex};

/// Rows that stand for all the rows.
struct Model {
    rows: Rows,
    /// How many each stands for.
    counts: Vec<f64>,
    /// The part of each one's weight that is owed to chance.
    chances: Vec<f64>,
    rows_a_weight: f64,
}

/// Solves the problem on all of `data`. `None` if no band that there is room for holds the optimum.
pub(super) fn solve(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    settings: Preprocessing,
    room: Room,
    sample: &Rows,
    start: &Start,
) -> Result<Option<Vertex>> {
    let (rows, tau) = (data.source.rows(), data.view.tau);
    let mut centre = pilot(context, sample, &start.coef, tau)?.unwrap_or(start.coef.clone());
    let mut model = Model::new(sample, rows);
    let mut wanted = room.band(sample.len());
    let mut kernel = kernel_share(sample, wanted / rows as f64);
    let (mut most, mut least) = (room.rows as f64, wanted.min(LEAST_FILL * room.rows as f64));
    context.effort.sample = sample.len();

    let few = data.source.require_room(rows).is_ok();
    for round in 0..if few { ROUNDS_IF_FEW } else { ROUNDS } {
        let (metric, hessian) =
            Metric::estimate(context, &mut model.rows, &centre, kernel, settings.eps)?;
        let screen = model.screen(context, centre, metric, wanted, most, round as u64)?;
        let band = data.scan(&screen, context.runtime)?;
        context.preference.clone_from(&band.split.column_sums);
        if band.threshold == 0.0 {
            if let Ok(vertex) = solve_whole(context, data, &screen, &band, hessian, settings)? {
                return Ok(Some(vertex));
            }
            most = (2.0 * most).min(MOST_ROOM * room.rows as f64);
            least = (3.0 * least.max(wanted)).min(most);
        } else if screen.threshold == 0.0 {
            // The model counted too few rows in the band.
            least *= 0.5;
        }

        model.refine(context, &screen, &band)?;
        let (next, arrived) = model.step(context, &screen.centre, &band.split)?;
        let safe = 2.0 * room.errors * model.error(context, &screen.centre, &next);
        wanted = safe.max(least).max(if arrived { 0.0 } else { wanted });
        (centre, kernel) = (next, 0.25);
    }
    Ok(None)
}

/// Solves and repairs a band that was not thinned.
fn solve_whole(
    context: &mut Context<'_>,
    data: &impl Scan,
    screen: &Thinned,
    band: &Band,
    hessian: Square,
    settings: Preprocessing,
) -> Result<Outcome> {
    let (mut split, runtime) = (band.split.clone(), context.runtime);
    let none = Linear::zero(split.near.width);
    let guess = Guess::new(context, screen.centre.clone(), hessian, &split, &none);
    let solve_band = |context: &mut Context<'_>, band: &mut Rows, linear: &Linear| {
        narrow::solve(context, band, linear, &mut guess.clone())
    };
    let mut pass =
        Recheck { screen: screen.clone(), promoted: vec![], coef: vec![], rival: None, limit: 0 };
    let check = |split: &Split, coef: &[f64], rival: Option<&[f64]>| {
        pass.rival = rival.map(<[f64]>::to_vec);
        (pass.coef, pass.limit) = (coef.to_vec(), split.near.len().min(screen.most));
        let (mut verdict, again) = data.scan(&pass, runtime)?;
        // Processors that round differently may put a row on the band's edge on different sides.
        if again.digest != band.digest || verdict.wrong_count > pass.limit {
            verdict.wrong_count = usize::MAX;
        }
        let blockers = verdict.blockers.as_deref().filter(|_| verdict.wrong_count == 0);
        let joining = &blockers.unwrap_or(&verdict).wrong;
        pass.promoted.extend(joining.field(ID).into_iter().map(|id| id as usize));
        pass.promoted.sort_unstable();
        Ok(verdict)
    };
    let (origin, repairs) = (Some((&screen.centre[..], &screen.metric)), settings.max_bad_fixups);
    let outcome = repair_by(context, check, &none, &mut split, origin, repairs, solve_band)?;
    context.effort.band = split.near.len();
    Ok(outcome)
}

/// The least of the increasing values at which the counts add up to `wanted`.
fn reaching(pairs: impl Iterator<Item = (f64, f64)>, wanted: f64) -> Option<f64> {
    let mut total = 0.0;
    let mut reached = pairs.filter(|&(_, count)| {
        total += count;
        total >= wanted
    });
    reached.next().map(|(value, _)| value)
}

impl Model {
    /// A drawn row has the usual weight. A heavier one was certain, and a lighter one was looked for.
    fn new(sample: &Rows, rows: usize) -> Self {
        let mut chances = sample.values(weights);
        let usual = quantile(&mut chances.clone(), 0.75);
        chances.iter_mut().for_each(|weight| *weight = weight.min(usual));
        let rows_a_weight = rows as f64 / chances.iter().sum::<f64>();
        let counts = chances.iter().map(|weight| (weight * rows_a_weight).max(1.0)).collect();
        Self { rows: sample.clone(), counts, chances, rows_a_weight }
    }

    /// The screen for a band of about `wanted` rows, thinned if that is too many for `most`.
    fn screen(
        &self,
        context: &Context<'_>,
        centre: Vec<f64>,
        mut metric: Metric,
        wanted: f64,
        most: f64,
        seed: u64,
    ) -> Result<Thinned> {
        let whole = wanted <= WHOLE * most;
        let wanted = if whole { wanted } else { THINNED_WIDTH * wanted };
        let (scores, reaches) = (scores(context, &self.rows, &centre)?, self.rows.field(REACH));
        let counted =
            |values: &[f64]| Vec::from_iter(values.iter().copied().zip(self.counts.clone()));

        // Rows of long reach join the band unasked, but only while they are a small part of it.
        let mut outlying = counted(&reaches);
        outlying.retain(|&(reach, _)| reach >= metric.cap);
        outlying.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let cap = reaching(outlying.into_iter(), LEAST_FILL * most.max(wanted));
        metric.cap = cap.map_or(metric.cap, f64::next_up);

        let mut sorted = counted(&scores);
        sorted.sort_unstable_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
        let radius = reaching(sorted.iter().copied(), wanted).map_or(f64::INFINITY, f64::abs);
        let limits = [-1.0, 1.0].map(|sign| {
            let side = sorted.iter().copied().filter(|(score, _)| sign * score > 0.0);
            let end = reaching(side, LEAST_ON_A_SIDE * wanted).map_or(f64::INFINITY, f64::abs);
            end.max(radius).max(1e-100)
        });

        let (dither, allowed) = (context.dither, OVERFILL * most as usize);
        let mut screen =
            Thinned { centre, dither, limits, metric, threshold: 0.0, most: allowed, seed };
        if !whole {
            let weights = self.rows.values(weights);
            let near = (0..scores.len()).filter(|&row| is_near(&screen, scores[row], reaches[row]));
            let near = near.map(|row| (weights[row] * reaches[row], self.counts[row]));
            screen.threshold = threshold(&Vec::from_iter(near), THINNED * most);
        }
        Ok(screen)
    }

    /// Replaces the rows within the limits of `screen` by those of its band.
    fn refine(&mut self, context: &Context<'_>, screen: &Thinned, band: &Band) -> Result<()> {
        let (scores, reaches) =
            (scores(context, &self.rows, &screen.centre)?, self.rows.field(REACH));
        let far = (0..scores.len()).filter(|&row| !is_near(screen, scores[row], reaches[row]));
        let far: Vec<usize> = far.collect();
        self.rows = self.rows.pick(far.iter().copied());
        for values in [&mut self.counts, &mut self.chances] {
            *values = far.iter().map(|&row| values[row]).collect();
        }
        let all: [u8; BLOCK_ROWS] = std::array::from_fn(|row| row as u8);
        for block in &band.split.near.blocks {
            self.rows.extend(block, &all[..block.len()], None);
            for row in 0..block.len() {
                let count = (band.threshold / importance(block, row, block.field(REACH))).max(1.0);
                let [high, low] = [HIGH, LOW].map(|end| block.field(end)[row]);
                self.rows.set(self.counts.len(), HIGH, count * high);
                self.rows.set(self.counts.len(), LOW, count * low);
                self.counts.push(count);
                self.chances.push((count - 1.0) * (high - low));
            }
        }
        Ok(())
    }

    /// The fit with the gradient of `split` at `centre`, and whether it went all the way.
    fn step(
        &self,
        context: &mut Context<'_>,
        centre: &[f64],
        split: &Split,
    ) -> Result<(Vec<f64>, bool)> {
        let own = self.rows.scan(&Screen::nothing(centre, context.dither), context.runtime)?;
        let (width, len) = (self.rows.width as f64, self.rows.len() as f64);
        let undecided = (UNDECIDED * (width * len).sqrt()).max(width + 12.0);
        let course = Course { start: centre, softness: SOFTNESS, undecided };
        for cuts in 0..DAMPED_TRIES {
            let mut linear = Linear { mass: split.glob.mass, ..Linear::zero(self.rows.width) };
            for (factor, split) in [(DAMPING.powi(cuts as i32), split), (-1.0, &own)] {
                add_scaled(&mut linear.sum, factor, &split.glob.sum);
                add_scaled(&mut linear.sum, factor, &split.near_sum);
            }
            if let Ok(located) = locate(context, &self.rows, &linear, &course)? {
                return Ok((located.coef, cuts == 0));
            }
        }
        Ok((centre.to_vec(), false))
    }

    /// The rows that a step from `centre` to `next` may be off by, from those that it crosses.
    fn error(&self, context: &Context<'_>, centre: &[f64], next: &[f64]) -> f64 {
        let (dither, whitening) = (context.dither, &context.whitening.transform);
        let lengths = self.rows.values(|block: &Block, out| {
            let [mut before, mut after] = <[Strip; 2]>::default();
            dithered(block, centre, dither, &mut before);
            dithered(block, next, dither, &mut after);
            row_lengths(block, whitening, 0.0, out);
            for (row, out) in out.iter_mut().enumerate() {
                *out *= f64::from((before[row] > 0.0) != (after[row] > 0.0));
            }
        });
        let terms = lengths.iter().zip(&self.chances).map(|(length, chance)| length * chance);
        terms.map(|term| (term * self.rows_a_weight).powi(2)).sum::<f64>().sqrt()
    }
}

fn is_near(screen: &Thinned, score: f64, reach: f64) -> bool {
    score.abs() <= screen.limits[usize::from(score > 0.0)] || reach >= screen.metric.cap
}

/// The threshold that keeps about `size` rows, of runs with this total importance and count.
fn threshold(runs: &[(f64, f64)], size: f64) -> f64 {
    let mut threshold = runs.iter().map(|run| run.0).sum::<f64>() / size;
    if runs.iter().map(|run| run.1).sum::<f64>() <= size {
        return 0.0;
    }
    // Runs that are kept whole leave more for the others, so it falls to a fixed point.
    loop {
        let kept: f64 = runs.iter().map(|&(total, count)| (total / threshold).min(count)).sum();
        if kept >= 0.9 * size || !kept.is_normal() {
            return threshold;
        }
        threshold *= kept / size;
    }
}
