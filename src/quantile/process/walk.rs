//! The walk through one range of levels, in nested bands.
//!
//! A band holds the rows nearest the present plane. While the coefficients stay in a ball around
//! it, Cauchy-Schwarz proves that no other row changes side. Each band is cut from the one around
//! it, so a pivot reads a few hundred rows however many there are.

use taufit_linalg::Block;
use taufit_linalg::kernels::row_lengths;
use taufit_linalg::select::quantile;
use taufit_linalg::square::{add_scaled, norm};
use taufit_solver::PerColumn;
use taufit_solver::data::pass::{EachRow, Scan};
use taufit_solver::data::residuals::{Judged, judge};
use taufit_solver::data::rows::Rows;
use taufit_solver::problem::Context;
use taufit_solver::simplex::parametric::{Drift, Position, Step, Walker};
use taufit_solver::tolerances::ZERO;

use super::solution::PARTS;
use super::spread::Spread;
use super::trace::Trace;
use crate::tolerances::{SAME_LEVEL, TOP, TRUSTED_RADIUS};
use crate::{Error, Result};

/// The innermost band has `max(BAND_ROWS_A_COLUMN * columns, LEAST_BAND_ROWS)` rows.
const BAND_ROWS_A_COLUMN: usize = 24;
const LEAST_BAND_ROWS: usize = 240;
/// Each band has about this many times the rows of the next.
const NESTING: usize = 6;
/// A band that lasts under `FEW_STEPS` is doubled, and one that lasts over `MANY_STEPS` is halved.
const FEW_STEPS: usize = 12;
const MANY_STEPS: usize = 96;
/// Steps taken on a band that could not be cut, before trying again.
const UNCUT_STEPS: usize = 48;
/// The steps at one level after which flat edges are no longer followed. Among rows too light for
/// their duals to be resolved, those can lead round in a circle.
const FLAT_STEPS: PerColumn = PerColumn { each: 16, plus: 64 };
/// `MAX_STEPS_A_ROW * rows + MAX_STEPS_A_COLUMN * columns` steps at one level mean a circle.
const MAX_STEPS_A_ROW: usize = 16;
const MAX_STEPS_A_COLUMN: usize = 2000;

/// The coefficients at which the rows outside a band are sure to keep their sides.
struct Ball {
    centre: Vec<f64>,
    radius: f64,
}

/// Why the walk on a band stopped.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Arrived,
    /// The next vertex is outside the ball at this depth.
    Left(usize),
    /// The walk is to go on from its last position.
    Paused,
}

pub(super) struct Walk<'a> {
    context: &'a Context<'a>,
    drift: &'a Drift,
    until: f64,
    spread: Spread<'a>,
    balls: Vec<Ball>,
    /// The rows with a score of 1, apart from the basis.
    above: usize,
    steps: usize,
    level: f64,
    steps_at_level: usize,
    pub position: Position,
    pub trace: Trace,
}

impl<'a> Walk<'a> {
    pub fn new(context: &'a Context<'a>, drift: &'a Drift, position: Position, until: f64) -> Self {
        let mut trace = Trace::default();
        trace.mark(&position);
        let above = position.above.iter().filter(|&&above| above).count();
        let (spread, balls) = (Spread::new(&context.whitening.transform), Vec::new());
        Self {
            context,
            drift,
            until,
            spread,
            balls,
            above,
            steps: 0,
            level: position.tau,
            steps_at_level: 0,
            position,
            trace,
        }
    }

    /// Walks to the end of the range.
    pub fn run(&mut self, rows: &Rows) -> Result<()> {
        while self.nest(rows)? != Stop::Arrived {}
        Ok(())
    }

    fn nest(&mut self, rows: &Rows) -> Result<Stop> {
        let innermost = LEAST_BAND_ROWS.max(BAND_ROWS_A_COLUMN * rows.width);
        if rows.len() <= 2 * innermost {
            return self.pivot(rows, usize::MAX);
        }
        let least =
            if rows.len() < 2 * NESTING * innermost { innermost } else { rows.len() / NESTING };
        let (depth, mut size) = (self.balls.len(), least);
        loop {
            let before = self.steps;
            if depth == 0 {
                self.spread.learn(&self.trace.coef);
            }
            let stop = match self.cut(rows, size)? {
                Some((band, ball)) => {
                    self.balls.push(ball);
                    let stop = self.nest(&band)?;
                    self.balls.pop();
                    stop
                }
                None => self.pivot(rows, UNCUT_STEPS)?,
            };
            if stop != Stop::Paused && stop != Stop::Left(depth) {
                return Ok(stop);
            }
            let steps = self.steps - before;
            if steps < FEW_STEPS {
                size *= 2;
            } else if steps > MANY_STEPS || stop == Stop::Paused {
                size = least.max(size / 2);
            }
        }
    }

    /// The tied rows and about `size` more, unless that is most of them.
    fn cut(&self, rows: &Rows, size: usize) -> Result<Option<(Rows, Ball)>> {
        let centre = &self.position.coef;
        let distances = EachRow(|block: &Block, out: &mut [f64]| {
            let mut judged = Judged::default();
            judge(block, centre, 2.0 * ZERO, &mut judged);
            row_lengths(block, &self.spread.transform, f64::MIN_POSITIVE, out);
            for (out, residual) in out[..block.len()].iter_mut().zip(judged.residuals.iter()) {
                *out = residual.abs() / *out;
            }
        });
        let distances = rows.scan(&distances, self.context.runtime)?;
        let mut apart = distances.clone();
        apart.retain(|&distance| distance > 0.0);
        if 3 * (rows.len() - apart.len() + size) > 2 * rows.len() {
            return Ok(None);
        }
        let share = size as f64 / apart.len() as f64;
        let radius = quantile(&mut apart, share);
        // Without a branch, since the processor cannot guess which rows are near.
        let (mut near, mut count) = (vec![0; rows.len()], 0);
        for (row, &distance) in distances.iter().enumerate() {
            near[count] = row;
            count += usize::from(distance < radius);
        }
        let ball = Ball { centre: centre.clone(), radius: TRUSTED_RADIUS * radius };
        Ok(Some((rows.pick(near.drain(..count)), ball)))
    }

    /// The depth of the innermost ball that does not hold `coef`.
    fn left_ball(&self, coef: &[f64], offset: &mut [f64]) -> Option<usize> {
        self.balls.iter().rposition(|ball| {
            offset.copy_from_slice(coef);
            add_scaled(offset, -1.0, &ball.centre);
            self.spread.transform.solve(offset);
            norm(offset) > ball.radius
        })
    }

    /// Takes up to `allowed` steps on these rows. A step that leaves a ball is not recorded.
    fn pivot(&mut self, rows: &Rows, allowed: usize) -> Result<Stop> {
        let mut walker = Walker::new(self.context, rows, self.drift, &self.position)?;
        let mut offset = vec![0.0; rows.width];
        let most_at_level =
            MAX_STEPS_A_ROW * self.position.above.len() + MAX_STEPS_A_COLUMN * rows.width;
        let flat_steps = FLAT_STEPS.at(rows.width);
        let mut moves = 0;
        while moves < allowed {
            let follow_flat = self.steps_at_level < flat_steps;
            let step = walker.step(self.until, self.above == 0, follow_flat)?;
            if step == Step::Misled {
                return Ok(Stop::Paused);
            }
            if step == Step::Endless {
                return match self.balls.len().checked_sub(1) {
                    Some(depth) => Ok(Stop::Left(depth)),
                    // Only rows too light to count hold this edge, so it is flat and not followed.
                    None if follow_flat => {
                        (self.level, self.steps_at_level) = (walker.tau, flat_steps);
                        Ok(Stop::Paused)
                    }
                    None if walker.tau > 1.0 - TOP => {
                        walker.record(&mut self.position, |_, _| ())?;
                        Ok(Stop::Arrived)
                    }
                    None => Err(Error::Unproved("X is too close to singular")),
                };
            }
            let moved = walker.coef != self.position.coef;
            if let Some(depth) = moved.then(|| self.left_ball(&walker.coef, &mut offset)).flatten()
            {
                return Ok(Stop::Left(depth));
            }

            if walker.tau > self.level + SAME_LEVEL {
                (self.level, self.steps_at_level) = (walker.tau, 0);
            }
            self.steps_at_level += 1;
            if self.steps_at_level > most_at_level {
                return Err(Error::Unproved("the simplex reached its limit on pivots"));
            }
            let parts = |tau: f64| (tau * PARTS as f64) as usize;
            self.context
                .runtime
                .advance(parts(walker.tau).saturating_sub(parts(self.position.tau)));
            let mut sides = std::mem::take(&mut self.position.above);
            walker.record(&mut self.position, |row, above| {
                self.above = self.above + usize::from(above) - usize::from(sides[row]);
                sides[row] = above;
                self.trace.scores.set(row, f64::from(above));
            })?;
            self.position.above = sides;
            if step == Step::Arrived {
                return Ok(Stop::Arrived);
            }
            if moved {
                self.trace.mark(&self.position);
                (moves, self.steps) = (moves + 1, self.steps + 1);
            }
        }
        Ok(Stop::Paused)
    }
}
