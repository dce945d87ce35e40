//! The problem that every censored estimator solves again and again: the same rows, with other
//! dual intervals. Each solve takes a band around a guess, and globs the other rows. A walk on few
//! rows keeps one simplex instead.

use taufit_linalg::kernels::{add_transposed_product, product};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};
use taufit_solver::PerColumn;
use taufit_solver::band::grow::{Growing, doubtful, is_endless};
use taufit_solver::band::screen::Screen;
use taufit_solver::data::collinearity::Rank;
use taufit_solver::data::pass::{EachRow, Scan, block_cost};
use taufit_solver::data::residuals::{Judged, judge};
use taufit_solver::data::rows::{Collect, Rows};
use taufit_solver::data::survey::survey_rows;
use taufit_solver::fit::method::prefers_simplex;
use taufit_solver::interior_point::crossover;
use taufit_solver::problem::{Context, Failure, Linear, Outcome, Vertex};
use taufit_solver::simplex::{self, Resumed};
use taufit_solver::tolerances::ZERO;

use super::follow_up::has_events_above;
use super::sample::Sample;
use crate::tolerances::POINT;
use crate::{Error, Result};

/// The narrowest band has `NARROWEST + BY_CHANCE * sqrt(rows * columns)` rows. The second term is a
/// few times what a step of a hundredth in tau leaves to chance.
const NARROWEST: PerColumn = PerColumn { each: 10, plus: 60 };
const BY_CHANCE: f64 = 0.5;
/// How a band that fails grows. Each solve starts with `DECAY` times the share of the last.
const BAND: Growing = Growing { share: 0.0, growth: 3.0, widest: 0.6, repairs: 3 };
const DECAY: f64 = 0.85;
/// Up to this many rows, the steps of a walk are quicker on all of them than on a band.
const GLIDING_ROWS: usize = 600;
/// From this many rows a column, a solve without a guess gets one from a subsample.
const PILOT_FROM: usize = 3000;
/// The band around that guess reaches this many standard errors on each side.
const PILOT_ERRORS: f64 = 2.0;

pub(super) struct Solver<'a> {
    pub sample: &'a Sample,
    pub weights: &'a [f64],
    context: Context<'a>,
    /// The sample's rows. Those whose dual is fixed have the interval [0, 0], and are in `linear`.
    rows: Rows,
    linear: Linear,
    band: Growing,
    /// Kept from one step of a walk to the next, where the rows are few.
    kept: Option<Resumed<'a>>,
}

impl<'a> Solver<'a> {
    pub fn new(sample: &'a Sample, weights: &'a [f64], runtime: Runtime<'a>) -> Self {
        let mut context = Context::new(runtime, &sample.whitening, sample.start.dither);
        context.preference = sample.preference.clone();
        let (rows, linear) = (sample.rows.clone(), Linear::zero(sample.rows.width));
        Self { sample, weights, context, rows, linear, band: BAND, kept: None }
    }

    pub fn runtime(&self) -> Runtime<'a> {
        self.context.runtime
    }

    /// Gives each row the dual interval that `interval` returns for it, times its weight.
    pub fn set(&mut self, interval: impl Fn(usize) -> (f64, f64) + Sync) -> Result<()> {
        let (weights, width) = (self.weights, self.rows.width);
        let visit = |linear: &mut Linear, index: usize, block: &mut Block| -> Result<()> {
            let (first, len, mut fixed) = (index * BLOCK_ROWS, block.len(), Strip::default());
            let [_, highs, lows] = block.fields_mut();
            for (row, weight) in weights[first..][..len].iter().enumerate() {
                let (low, high) = interval(first + row);
                let free = weight * f64::from(high - low > POINT);
                (lows[row], highs[row]) = (free * low, free * high);
                fixed[row] = (weight - free) * high;
            }
            linear.mass += taufit_linalg::kernels::sum(&fixed[..block.padded()]).abs();
            add_transposed_product(block, &fixed, &mut linear.sum);
            Ok(())
        };
        let (blocks, cost) = (&mut self.rows.blocks, block_cost(width, 0));
        self.linear = self.context.runtime.fold(
            blocks,
            cost,
            || Linear::zero(width),
            visit,
            |a, b| a.add(&b),
        )?;
        // With no mass the simplex would take the problem for one that must have an optimum.
        self.linear.mass += f64::MIN_POSITIVE;
        Ok(())
    }

    /// Calls `visit` with each row's number, its residual at `coef`, how near zero counts as zero,
    /// and its item.
    pub fn each_row<T: Send>(
        &self,
        coef: &[f64],
        items: &mut [T],
        visit: impl Fn(usize, f64, f64, &mut T) + Sync,
    ) -> Result<()> {
        let (blocks, runs) = (&self.rows.blocks, &mut Vec::from_iter(items.chunks_mut(BLOCK_ROWS)));
        Ok(self.runtime().for_each(runs, block_cost(coef.len(), 0), |index, items| {
            let mut judged = Judged::default();
            judge(&blocks[index], coef, ZERO, &mut judged);
            for (row, item) in items.iter_mut().enumerate() {
                visit(index * BLOCK_ROWS + row, judged.residuals[row], judged.slack[row], item);
            }
        })?)
    }

    /// What `value` makes of each row's number, its residual at `coef` and its slack.
    pub fn values(
        &self,
        coef: &[f64],
        value: impl Fn(usize, f64, f64) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.weights.len()];
        self.each_row(coef, &mut values, |row, r, slack, out| *out = value(row, r, slack))?;
        Ok(values)
    }

    /// How fast each fitted value rises along `direction`.
    pub fn rates(&self, direction: &[f64]) -> Result<Vec<f64>> {
        let rates = |block: &Block, out: &mut [f64]| product(block, direction, out);
        self.rows.scan(&EachRow(rates), self.runtime())
    }

    /// Whether the chosen rows determine every coefficient.
    pub fn spans(&self, chosen: impl Fn(usize) -> bool) -> Result<bool> {
        let all = (0..self.weights.len()).filter(|&row| self.weights[row] > 0.0 && chosen(row));
        let (all, width) = (Vec::from_iter(all), self.rows.width);
        // A few of them nearly always do, and are quicker to look at.
        for stride in [all.len() / survey_rows(width), 1] {
            if stride > 0 && all.len() >= width {
                let rows = self.rows.pick(all.iter().copied().step_by(stride));
                let rank = Rank::new(&rows, std::iter::repeat_n(0.0, width), self.runtime())?;
                if !rank.aliased.contains(&true) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The fit at the level `tau`, if it [`has_events_above`] it, and in every direction of x.
    pub fn followed(&self, fit: Vertex, events: &[bool], tau: f64) -> Result<Option<Vec<f64>>> {
        let Vertex { coef, basis, .. } = fit;
        let residuals = self.values(&coef, |_, residual, _| residual)?;
        let row = |row: usize| (events[row], residuals[row] >= 0.0);
        let followed = has_events_above(self.weights, coef.len(), tau, row)
            && (basis.iter().all(|&(i, _)| events[i]) || self.spans(|i| row(i) == (true, true))?);
        Ok(followed.then_some(coef))
    }

    /// As [`Solver::solve`], when no point near the optimum is known.
    pub fn solve_afresh(&mut self) -> Result<Option<Vertex>> {
        let (count, width) = (self.weights.len() as f64, self.rows.width);
        let start = &self.sample.start.coef;
        let mut guess = None;
        if self.weights.len() >= PILOT_FROM * width {
            let size = 2.0 * (width as f64 * count * count).cbrt();
            let few = self.rows.pick(self.rows.spread(size as usize));
            let mut few = few.scan(&Collect, self.runtime())?;
            let sum = self.linear.sum.iter().map(|sum| sum * size / count).collect();
            let linear = Linear { sum, mass: self.linear.mass * size / count };
            guess = doubtful(exactly(&mut self.context, &mut few, &linear, start, 1.0))?.ok();
            self.band.share = 2.0 * PILOT_ERRORS * (width as f64 / size).sqrt();
        }
        let found = match guess {
            Some(guess) => self.solve(&guess.coef),
            None => self.solve_all(start),
        };
        self.band = BAND;
        found
    }

    /// The optimum, which is expected near `guess`. `None` if there is none, or the optima have no
    /// lowest.
    pub fn solve(&mut self, guess: &[f64]) -> Result<Option<Vertex>> {
        self.runtime().check()?;
        let (count, width) = (self.weights.len() as f64, self.rows.width as f64);
        let narrowest = NARROWEST.at(self.rows.width) as f64 + BY_CHANCE * (count * width).sqrt();
        let Self { context, rows, linear, band, sample, .. } = self;
        band.share = (narrowest / count).max(DECAY * band.share.min(1.0));
        let cut = |context: &Context<'_>, share| {
            rows.scan(&Screen::closest(context, &sample.probe, guess, share)?, context.runtime)
        };
        let finish = |context: &mut Context<'_>, near: &mut Rows, linear: &Linear| {
            exactly(context, near, linear, guess, 0.25)
        };
        match band.solve(context, rows, linear, None, cut, finish)? {
            Some(outcome) => Ok(outcome.ok()),
            None => self.solve_all(guess),
        }
    }

    /// As [`Solver::solve`], for a problem that is close to the last one that this or
    /// [`Solver::step`] solved.
    pub fn solve_next(&mut self, guess: &[f64]) -> Result<Option<Vertex>> {
        if self.weights.len() <= GLIDING_ROWS {
            let mut kept = match self.kept.take() {
                Some(kept) => kept,
                None => Resumed::new(&self.context, &self.rows, guess.to_vec())?,
            };
            match doubtful(kept.solve_drifted(&mut self.context, &self.rows, &self.linear))? {
                Ok(vertex) => {
                    self.kept = Some(kept);
                    return Ok(Some(vertex));
                }
                Err(failure) if self.is_endless(&failure)? => return Ok(None),
                Err(_) => {}
            }
        }
        self.solve(guess)
    }

    /// As [`Solver::solve_next`], where only the signs of the residuals matter. If there is an
    /// optimum, `visit` is called with each row's residual and its item.
    pub fn step<T: Send>(
        &mut self,
        guess: &[f64],
        items: &mut [T],
        visit: impl Fn(f64, &mut T) + Sync,
    ) -> Result<Option<Vec<f64>>> {
        self.runtime().check()?;
        if let Some(kept) = &mut self.kept {
            match kept.glide(&mut self.context, &self.rows, &self.linear) {
                Ok(Some(coef)) => {
                    kept.each_residual(items, visit);
                    return Ok(Some(coef));
                }
                Ok(None) | Err(Error::Unproved(_)) => self.kept = None,
                Err(error) => return Err(error),
            }
        }
        let Some(Vertex { coef, .. }) = self.solve_next(guess)? else { return Ok(None) };
        self.each_row(&coef, items, |_, residual, _, item| visit(residual, item))?;
        Ok(Some(coef))
    }

    fn solve_all(&mut self, start: &[f64]) -> Result<Option<Vertex>> {
        let mut rows = self.rows.scan(&Collect, self.runtime())?;
        match doubtful(exactly(&mut self.context, &mut rows, &self.linear, start, 1.0))? {
            Ok(vertex) => Ok(Some(vertex)),
            Err(failure) if rows.len() < rows.width || self.is_endless(&failure)? => Ok(None),
            // Only the simplex can tell a problem without an optimum from a hard one.
            Err(_) => Ok(simplex::solve(&mut self.context, &rows, &self.linear, start)?.ok()),
        }
    }

    fn is_endless(&self, failure: &Failure) -> Result<bool> {
        is_endless(&self.context, &self.rows, &self.linear, failure)
    }
}

/// Solves `rows` by the method that suits their number.
fn exactly(
    context: &mut Context<'_>,
    rows: &mut Rows,
    linear: &Linear,
    start: &[f64],
    softness: f64,
) -> Result<Outcome> {
    if rows.len() < rows.width {
        Ok(Err(Failure::default()))
    } else if prefers_simplex(rows.len(), rows.width, 1) {
        simplex::solve(context, rows, linear, start)
    } else {
        crossover::solve(context, rows, linear, start, softness)
    }
}
