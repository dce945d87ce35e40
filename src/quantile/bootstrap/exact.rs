//! Exact draws, preprocessed around the fit (Chernozhukov, Fernandez-Val and Melly).
//!
//! One band serves all draws. Those that it cannot prove optimal get a wider one, and at last all
//! the rows, where a draw without an optimum is known to have none.

use taufit_linalg::Runtime;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::square::{add_scaled, norm};
use taufit_solver::band::metric::Metric;
use taufit_solver::band::repair::TRUSTED;
use taufit_solver::band::screen::Screen;
use taufit_solver::data::pass::{Scan, triangle_cost};
use taufit_solver::data::rows::Rows;
use taufit_solver::problem::Context;
use taufit_solver::{Preprocessing, RowSource};

use super::band::{Band, Ending};
use super::fitted::{Fitted, Sink, Status, numbers};
use super::multipliers::{Draw, Kind, Scheme};
use super::passes::{Check, Deal, Share, joined};
use super::scores::perturbations;
use super::wild::Wild;
use crate::{Error, Result};

/// Approximate draws that show how far the fit moves, which clusters can multiply.
const PILOT_DRAWS: usize = 8;
/// A band that reaches `sqrt(p)` standard errors plus this margin proves most draws with no second
/// pass. Beyond this many errors, a narrower band and that pass are cheaper.
const ONE_PASS_MARGIN: f64 = 1.5;
const MOST_ERRORS: f64 = 5.0;
/// The density is estimated from at least this share of the sample, and this many rows a column.
const KERNEL: (f64, f64) = (0.15, 8.0);
/// A band grows by this factor for the draws that it failed, and takes all rows beyond this share.
const GROWTH: f64 = 3.0;
const WIDEST: f64 = 0.6;
/// Draws that share a copy of the band, which costs a tenth of a solve.
const DRAWS_A_COPY: usize = 4;
/// A band of more numbers than this (128 MB) is not copied for each thread: they share each draw.
const LARGE_BAND: f64 = (1 << 24) as f64;

/// Solves the draws whose numbers are `pending`.
pub(super) fn draws(
    fitted: &mut Fitted<'_, impl RowSource>,
    scheme: &Scheme<'_>,
    mut pending: Vec<usize>,
    sink: &mut Sink<'_>,
    runtime: Runtime<'_>,
) -> Result<()> {
    if pending.is_empty() {
        return Ok(());
    }
    let (centre, tau) = (fitted.centre, fitted.data.view.tau);
    let mut sample = std::mem::replace(&mut fitted.survey.sample, Rows::new(0));
    let context = fitted.context(runtime);
    let kernel = KERNEL.0.max(KERNEL.1 * centre.len() as f64 / sample.len() as f64).min(0.5);
    let eps = Preprocessing::default().eps;
    let (metric, hessian) = Metric::estimate(&context, &mut sample, centre, kernel, eps)?;
    let wild = (scheme.kind == Kind::Wild).then(|| Wild::new(fitted, runtime)).transpose()?;
    // A wild draw can shrink a residual by this factor, and put it on either side.
    let shrink = wild.as_ref().map_or(1.0, |_| 2.0 * tau.min(1.0 - tau));

    let mut share = first_share(fitted, scheme, sample.weight(), runtime)?;
    while !pending.is_empty() {
        let whole = share >= WIDEST * shrink;
        let mut screen = match wild {
            Some(_) => Screen::closest(&context, &sample, centre, share)?,
            None => Screen::balanced(&context, &sample, centre, share)?,
        };
        screen.limits =
            screen.limits.map(|limit| if whole { f64::INFINITY } else { limit / shrink });
        let held = if whole { 1.0 } else { share / shrink } * scheme.rows as f64;
        ensure_room(5.0 * numbers(held, centre.len()))?;
        let split = fitted.data.scan(&Screen { metric: Some(&metric), ..screen }, runtime)?;
        let clearance = TRUSTED * shrink * split.clearance;
        let band = Band::new(scheme.kind, (centre, &hessian), split, wild.as_ref());
        let round = Round { band, wild: wild.as_ref(), metric: &metric, clearance, whole };

        let mut failed = Vec::new();
        let mut batches = pending.chunks(scheme.batch_size(round.band.rows.len()));
        while let Some(numbers) = batches.next() {
            let draws = scheme.batch(numbers, tau, runtime)?;
            let before = failed.len();
            for (&number, ending) in numbers.iter().zip(round.run(&context, fitted.data, &draws)?) {
                match ending {
                    Some(Ending::Optimum(coef)) => sink(number, Ok(&coef)),
                    Some(Ending::LostRank) if whole => sink(number, Err(Status::LostRank)),
                    Some(Ending::Unbounded) if whole && scheme.kind == Kind::Gradient => {
                        sink(number, Err(Status::Unbounded))
                    }
                    _ if whole => return Err(Error::Unproved("a draw is too close to singular")),
                    _ => failed.push(number),
                }
            }
            if 2 * (failed.len() - before) > numbers.len() {
                failed.extend(batches.by_ref().flatten());
            }
        }
        (pending, share) = (failed, GROWTH * share);
    }
    Ok(())
}

/// The share of the rows in the first band. The length of a draw's whitened gradient is the weight
/// of the rows that one standard error of a fitted value spans.
fn first_share(
    fitted: &Fitted<'_, impl RowSource>,
    scheme: &Scheme<'_>,
    weight: f64,
    runtime: Runtime<'_>,
) -> Result<f64> {
    let pilots = scheme.pilot().batch(&Vec::from_iter(0..PILOT_DRAWS), 0.5, runtime)?;
    let error =
        norm(&perturbations(fitted, &pilots, runtime)?.concat()) / (PILOT_DRAWS as f64).sqrt();
    let width = fitted.centre.len() as f64;
    // With hardly a row in the tail, the error is that of about p rows instead.
    let least = width / scheme.rows as f64;
    Ok(2.0 * (width.sqrt() + ONE_PASS_MARGIN).min(MOST_ERRORS) * (error / weight).max(least))
}

/// One band, and what proves a draw's optimum on it optimal for all rows.
struct Round<'a> {
    band: Band<'a>,
    wild: Option<&'a Wild<'a>>,
    metric: &'a Metric,
    /// No globbed row changes side in a draw that stays this close to the fit.
    clearance: f64,
    whole: bool,
}

impl Round<'_> {
    /// How each draw ended. `None` if its optimum on the band is not that of all rows.
    fn run(
        &self,
        context: &Context<'_>,
        data: &impl Scan,
        draws: &[Draw<'_>],
    ) -> Result<Vec<Option<Ending>>> {
        let (band, runtime) = (&self.band, context.runtime);
        let runs = data.scan(
            &Deal { kind: band.kind, centre: band.centre, sides: &band.sides, draws },
            runtime,
        )?;
        let mut endings = self.solve(context, &runs, draws.len())?;

        let (mut places, mut optima) = (Vec::new(), Vec::new());
        for (place, ending) in endings.iter().enumerate().filter(|_| !self.whole) {
            let Some(Ending::Optimum(coef)) = ending else { continue };
            let mut change = coef.clone();
            add_scaled(&mut change, -1.0, band.centre);
            let proved = self.metric.distance(change) < self.clearance;
            if !proved {
                places.push(place);
                optima.push((&draws[place], &coef[..]));
            }
        }
        if !optima.is_empty() {
            let wrong = data.scan(&Check { band, wild: self.wild, optima: &optima }, runtime)?;
            for (place, _) in places.into_iter().zip(wrong).filter(|&(_, wrong)| wrong) {
                endings[place] = None;
            }
        }
        Ok(endings)
    }

    fn solve(
        &self,
        context: &Context<'_>,
        runs: &[Vec<Share>],
        count: usize,
    ) -> Result<Vec<Option<Ending>>> {
        let (rows, runtime) = (&self.band.rows, context.runtime);
        let (outer, inner) = match numbers(rows.len() as f64, rows.width) > LARGE_BAND {
            true => (runtime.serial(), runtime),
            false => (runtime, runtime.serial()),
        };
        let visit = |endings: &mut Vec<Option<Ending>>, _, places: &mut &[usize]| {
            let mut copy = rows.clone();
            let preference = context.preference.clone();
            let mut context = Context { runtime: inner, preference, rival: None, ..*context };
            for &place in *places {
                runtime.check()?;
                let (glob, multipliers) = joined(runs, place);
                endings.push(match self.band.solve(&mut context, &mut copy, &glob, &multipliers) {
                    Err(Error::Unproved(_)) if !self.whole => None,
                    ending => Some(ending?),
                });
            }
            Ok(())
        };
        let places = Vec::from_iter(0..count);
        let cost = DRAWS_A_COPY * rows.len() * (200 + triangle_cost(rows.width));
        outer.fold(
            &mut Vec::from_iter(places.chunks(DRAWS_A_COPY)),
            cost,
            Vec::new,
            visit,
            Vec::extend,
        )
    }
}
