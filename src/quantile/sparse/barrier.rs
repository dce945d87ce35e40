//! The interior point method of [`crate::interior_point`], on a sparse design.
//!
//! It must come close enough that the smallest residuals are those of the optimal basis. So it
//! solves a problem whose optimum is one vertex: a small multiple of the preference joins the
//! objective, which picks among optima, and a dither joins the response, which splits ties.
//! Only the residuals are kept, and they keep their relative accuracy however small they get.

use taufit_linalg::hash::uniform;
use taufit_linalg::kernels::add_transposed_product;
use taufit_linalg::select::quantile;
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};

use super::layout::Problem;
use super::normal::Normal;
use crate::interior_point::line_search;
use crate::interior_point::passes::{self, Equations, Trial};
use crate::problem::field;
use crate::{Error, Result};

/// Runs take 15 to 50 iterations. After this many the simplex does better.
const MAX_ITERATIONS: usize = 200;
/// The preference moves a typical basis row's dual by this share of its interval.
const TILT: f64 = 1e-4;
/// The first softness, for the typical response.
const FIRST_SOFTNESS: f64 = 0.5;
/// The softness falls, by this factor at first, only after a step of nearly full length. With
/// thousands of effects, hardening off the path leaves some behind, and they stop every later step.
const HARDENING: f64 = 0.25;
const CENTRED: f64 = 0.95;
/// The factor shrinks after a full step and grows after one below `STUCK`, within these limits.
const PACES: (f64, f64) = (0.06, 0.5);
const STUCK: f64 = 0.3;
/// A crossover waits until the rows in doubt exceed a basis by at most this many, plus one in this
/// many of its rows.
const EXCESS: (usize, usize) = (50, 8);
/// It also waits for this softness; with sparse columns, for one at which the preference shows.
const CLOSE: (f64, f64) = (1e-3, 1e-7);
/// A row is in doubt while its residual is within this many times the softness.
const DOUBT: f64 = 100.0;
/// The dither for many ties and for few, and the least softness, for the typical residual.
const DITHERS: [f64; 2] = [1e-6, 1e-9];
const HARDEST: f64 = 1e-18;
/// After a crossover has failed, the softness falls by this factor before the next.
const RETRY: f64 = 1e-2;

/// The noise in a row's response, which decides its side if it is tied.
pub(super) fn noise(row: usize) -> f64 {
    uniform(row as u64) - 0.5
}

pub(super) struct Path<'a> {
    problem: &'a Problem<'a>,
    normal: &'a Normal<'a>,
    runtime: Runtime<'a>,
    states: Vec<Block>,
    /// Each row's curvature, and its dual on the path.
    curvatures: Vec<f64>,
    pulls: Vec<f64>,
    softness: f64,
    /// The length of the step that is yet to be taken.
    step: f64,
    /// The typical residual at the start.
    spread: f64,
    dithered: bool,
    /// The softness that the next crossover waits for.
    wanted: f64,
    pub iterations: usize,
}

impl<'a> Path<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        normal: &'a Normal<'a>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let (design, rows) = (problem.design, problem.design.rows());
        let spread = typical(rows, |row| problem.response[row]);
        let spread = if spread > 0.0 { spread } else { 1.0 };
        let tilt = TILT * design.width() as f64 / rows as f64;
        let softness = spread * FIRST_SOFTNESS;
        let mut states = vec![Block::zeros(0, 0, 0); design.blocks.len()];
        runtime.for_each(&mut states, 16 * BLOCK_ROWS, |index, state| {
            let len = design.blocks[index].len();
            let mut given = Block::zeros(len, 0, field::LOW + 1);
            let [response, high, low] = given.fields_mut();
            for (at, row) in (index * BLOCK_ROWS..).take(len).enumerate() {
                let room = problem.high[row].min(-problem.low[row]);
                let shift = (tilt * problem.preference[row]).min(0.01 * room);
                response[at] = problem.response[row];
                (low[at], high[at]) = (problem.low[row] - shift, problem.high[row] - shift);
            }
            *state = Block::zeros(len, 0, passes::FIELDS);
            passes::begin(state, &given, given.field(field::RESPONSE), softness);
        })?;
        Ok(Self {
            problem,
            normal,
            runtime,
            states,
            curvatures: vec![0.0; rows],
            pulls: vec![0.0; rows],
            softness,
            step: 0.0,
            spread,
            dithered: false,
            wanted: spread * if design.sparse_width > 0 { CLOSE.1 } else { CLOSE.0 },
            iterations: 0,
        })
    }

    /// Goes on until a crossover is worth a try. Returns whether it can come no closer.
    pub fn approach(&mut self) -> Result<bool> {
        let (rows, basic) = (self.problem.design.rows(), self.problem.design.reduced_width());
        let (mut factor, mut pace) = (1.0, HARDENING);
        while self.iterations < MAX_ITERATIONS && self.softness > HARDEST * self.spread {
            self.iterations += 1;
            let hardened = std::mem::replace(&mut factor, 1.0);
            if !self.newton(hardened)? {
                break;
            }
            if hardened < 1.0 {
                let power = if self.step == 1.0 {
                    1.3
                } else if self.step < STUCK {
                    0.7
                } else {
                    1.0
                };
                pace = pace.powf(power).clamp(PACES.0, PACES.1);
            }
            if self.step < CENTRED {
                continue;
            }
            let excess = self.count_doubtful().saturating_sub(basic);
            if excess <= EXCESS.0 + basic / EXCESS.1 && self.softness <= self.wanted {
                self.wanted = RETRY * self.softness;
                return Ok(false);
            }
            factor = pace;
            if !self.dithered {
                let scale = typical(rows, |row| self.residual(row)).max(1e-4 * self.spread);
                let dither = scale * DITHERS[usize::from(excess < rows / 1000)];
                if self.softness * factor <= dither {
                    self.dither(dither);
                    pace = HARDENING;
                }
            }
        }
        Ok(true)
    }

    /// Takes the last step and finds the next, which follows the path's tangent to `factor` times
    /// the softness. Returns whether rounding and overflow have left one.
    fn newton(&mut self, factor: f64) -> Result<bool> {
        let (design, runtime) = (self.problem.design, self.runtime);
        let (step, softness, width) =
            (std::mem::take(&mut self.step), self.softness, design.dense_width());
        let outputs = self.curvatures.chunks_mut(BLOCK_ROWS).zip(self.pulls.chunks_mut(BLOCK_ROWS));
        let mut items = Vec::from_iter(self.states.iter_mut().zip(outputs));
        type Item<'b> = (&'b mut Block, (&'b mut [f64], &'b mut [f64]));
        let advance =
            |sums: &mut Equations, index: usize, (state, (curvatures, pulls)): &mut Item<'_>| {
                let (block, mut ahead) = (&design.blocks[index], Strip::default());
                passes::advance(state, block, step, softness, sums);
                let len = state.len();
                let [residuals, _, _, halves, middles, _, aims, slopes] =
                    state.fields_mut().map(|field| &mut field[..len]);
                let (curvatures, pulls, tangent) =
                    (&mut curvatures[..len], &mut pulls[..len], &mut ahead[..len]);
                vectorised(
                    #[inline(always)]
                    || {
                        for row in 0..len {
                            let aim = aims[row] + (1.0 - factor) * slopes[row] * residuals[row];
                            let aim = aim
                                .min(1.0 - factor * (1.0 - aims[row]))
                                .max(factor * (1.0 + aims[row]) - 1.0);
                            tangent[row] = halves[row] * (aim - aims[row]);
                            aims[row] = aim;
                            curvatures[row] = halves[row] * slopes[row];
                            pulls[row] = halves[row] * aim + middles[row];
                        }
                    },
                );
                add_transposed_product(block, &ahead, &mut sums.gradient);
                Ok::<(), Error>(())
            };
        let cost = BLOCK_ROWS * (32 + width * width);
        let sums =
            runtime.fold(&mut items, cost, || Equations::new(width), advance, Equations::merge)?;
        let Some(factored) = self.normal.factor(&self.curvatures, &sums.gram, runtime)? else {
            return Ok(false);
        };
        let mut direction = design.sparse_transposed_times::<false>(&self.pulls);
        direction.extend(sums.gradient);
        factored.solve(&mut direction);
        if !direction.iter().all(|value| value.is_finite()) {
            return Ok(false);
        }
        self.softness *= factor;
        let full = self.try_step(Some(&direction), 1.0)?;
        if full.descent >= 0.0 {
            self.step = 1.0;
            return Ok(true);
        }
        let decrement = self.try_step(None, 0.0)?.descent;
        if decrement <= 0.0 {
            // Either the tangent misleads, or this is the centre to within rounding.
            self.step = f64::from(factor == 1.0);
            return Ok(true);
        }
        let found = line_search(full, decrement, 0.0, |step| self.try_step(None, step))?;
        self.step = found.map_or(0.0, |(step, _)| step);
        // The next iteration reads the spans of the last step tried.
        if self.step == 1.0 {
            self.try_step(None, 1.0)?;
        }
        Ok(found.is_some())
    }

    /// Tries a step along `direction`, or along the last one given.
    fn try_step(&mut self, direction: Option<&[f64]>, step: f64) -> Result<Trial> {
        let (design, softness) = (self.problem.design, self.softness);
        let visit = |sums: &mut Trial, index: usize, state: &mut Block| {
            if let Some(direction) = direction {
                let [_, rises] = state.fields_mut();
                design.block_product::<false>(index, direction, rises);
            }
            passes::try_step(state, step, softness, sums);
            Ok(())
        };
        self.runtime.fold(
            &mut self.states,
            design.block_cost(),
            Trial::default,
            visit,
            Trial::merge,
        )
    }

    fn residual(&self, row: usize) -> f64 {
        let (state, at) = (&self.states[row / BLOCK_ROWS], row % BLOCK_ROWS);
        state.field(0)[at] - self.step * state.field(1)[at]
    }

    fn each_residual(&self) -> impl Iterator<Item = f64> {
        self.states.iter().flat_map(|state| {
            let rows = state.field(0)[..state.len()].iter().zip(state.field(1));
            rows.map(|(residual, rise)| residual - self.step * rise)
        })
    }

    pub fn residuals(&self) -> Vec<f64> {
        let mut residuals = Vec::with_capacity(self.pulls.len());
        self.each_residual().for_each(|residual| residuals.push(residual));
        residuals
    }

    /// The rows in doubt, less one for each group that has any.
    fn count_doubtful(&self) -> usize {
        let (mut count, mut last, limit) = (0, None, DOUBT * self.softness);
        self.each_residual().enumerate().for_each(|(row, residual)| {
            if residual.abs() < limit {
                let group = self.problem.design.group_of(row);
                count += usize::from(group.is_none() || group == last);
                last = group;
            }
        });
        count
    }

    fn dither(&mut self, size: f64) {
        for (index, state) in self.states.iter_mut().enumerate() {
            let rows = (index * BLOCK_ROWS..).take(state.len());
            state.field_mut(0).iter_mut().zip(rows).for_each(|(r, row)| *r += size * noise(row));
        }
        self.dithered = true;
    }
}

/// The mean size of a sample of values, with the largest tenth capped.
pub(super) fn typical(rows: usize, value: impl Fn(usize) -> f64) -> f64 {
    let count = rows.min(256);
    let sample =
        (0..count).map(|k| value(taufit_linalg::hash::stratified(k, count, rows, 0)).abs());
    let mut sizes = Vec::from_iter(sample);
    let cap = quantile(&mut sizes, 0.9);
    sizes.iter().map(|size| size.min(cap)).sum::<f64>() / count as f64
}
