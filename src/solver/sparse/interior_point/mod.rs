//! The interior point method of [`crate::interior_point`], on a sparse design.
//!
//! It must come close enough that the smallest residuals are those of the optimal basis. So it
//! solves a problem whose optimum is one vertex: a small multiple of the preference joins the
//! objective, which picks among optima, and a dither joins the response, which splits ties.
//! Only the residuals are kept, and they keep their relative accuracy however small they get.

mod band;
mod glob;
mod tuning;

use std::borrow::Cow;

use taufit_linalg::hash::{stratified, uniform};
use taufit_linalg::kernels::add_transposed_product;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};

use super::design::Design;
use super::normal::Normal;
use super::problem::Problem;
use crate::data::field;
use crate::interior_point::line_search;
use crate::interior_point::passes::{self, Equations, HALF, MIDDLE, RESIDUAL, RISE, Trial};
use crate::{Error, Result};
use glob::Glob;
use tuning::{
    CENTRED, CLOSE, COARSE_DITHER, COLUMNS_AN_EXCESS, DOUBT, EXCESS, FASTEST_PACE, FEW_EFFECTS,
    FINE_DITHER, FIRST_SOFTNESS, HARDENING, HARDEST, MAX_ITERATIONS, MOST_STRAYED, OVERRUN,
    PREFERENCE_SHOWS, RETRY, SLOWEST_PACE, STUCK, TILT, TOLERANCE, WARM_SOFTNESS,
};

/// The noise in a row's response, which decides its side if it is tied.
pub(super) fn noise(row: usize) -> f64 {
    uniform(row as u64) - 0.5
}

/// Why the path was left.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// A crossover is worth a try.
    Close,
    /// Rounding lets it come no closer.
    Exhausted,
    /// It ended far from any optimum.
    Lost,
}

/// How far along the path is. A band takes this over.
#[derive(Clone, Copy)]
struct Progress {
    softness: f64,
    /// The length of the step that is yet to be taken.
    step: f64,
    /// About how many rows it leaves undecided, and whether it ends near the path.
    undecided: f64,
    centred: bool,
    /// The steps since the last that did.
    strayed: usize,
    /// The factor on the softness when it next falls.
    pace: f64,
    /// The typical residual at the start, and when all the rows were last seen.
    spread: f64,
    scale: f64,
    /// The least softness that is worth reaching.
    hardest: f64,
    dithered: bool,
    /// The softness that the next crossover waits for.
    wanted: f64,
    iterations: usize,
}

pub(super) struct Path<'a> {
    problem: &'a Problem<'a>,
    normal: &'a Normal<'a>,
    runtime: Runtime<'a>,
    /// The rows that are followed, and their numbers in the problem unless they are all of it.
    design: Cow<'a, Design>,
    ids: Option<Vec<usize>>,
    glob: Glob,
    /// See [`Problem::stretch`].
    stretches: Vec<f64>,
    states: Vec<Block>,
    /// Each row's curvature, and its dual on the path.
    curvatures: Vec<f64>,
    pulls: Vec<f64>,
    /// The change in the coefficients since these rows were chosen.
    moved: Vec<f64>,
    progress: Progress,
    /// The rows that go on while these wait, and when to choose some.
    band: Option<Box<Band<'a>>>,
    narrowing: Narrowing,
    /// The iterations of the bands that failed.
    wasted: usize,
}

impl<'a> Path<'a> {
    /// Starts at coefficients of zero, or at those that leave the residuals `warm`.
    pub fn new(
        problem: &'a Problem<'a>,
        normal: &'a Normal<'a>,
        warm: Option<&[f64]>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let (design, rows) = (problem.design, problem.design.rows());
        let start = warm.unwrap_or(problem.response);
        let spread = typical(rows, |row| start[row]);
        let spread = if spread > 0.0 { spread } else { 1.0 };
        let tilt = TILT * design.width() as f64 / rows as f64;
        let softness = spread * if warm.is_some() { WARM_SOFTNESS } else { FIRST_SOFTNESS };
        let mut states = vec![Block::zeros(0, 0, 0); design.blocks.len()];
        runtime.for_each(&mut states, 16 * BLOCK_ROWS, |index, state| {
            let len = design.blocks[index].len();
            let mut given = Block::zeros(len, 0, field::LOW + 1);
            let [response, high, low] = given.fields_mut();
            for (at, row) in (index * BLOCK_ROWS..).take(len).enumerate() {
                let room = problem.high[row].min(-problem.low[row]);
                let shift = (tilt * problem.preference[row]).min(0.01 * room);
                response[at] = start[row];
                (low[at], high[at]) = (problem.low[row] - shift, problem.high[row] - shift);
            }
            *state = passes::begin(&given, given.field(field::RESPONSE), softness);
        })?;
        let stretches = Vec::from_iter((0..design.groups()).map(|group| problem.stretch(group)));
        let progress = Progress {
            softness,
            step: 0.0,
            undecided: 0.0,
            centred: false,
            strayed: 0,
            pace: HARDENING,
            spread,
            scale: spread,
            hardest: HARDEST * spread / stretches.iter().copied().fold(1.0, f64::max),
            dithered: false,
            wanted: spread * first_crossover(design),
            iterations: 0,
        };
        Ok(Self {
            problem,
            normal,
            runtime,
            design: Cow::Borrowed(design),
            ids: None,
            glob: Glob::zero(design.width()),
            stretches,
            states,
            curvatures: vec![0.0; rows],
            pulls: vec![0.0; rows],
            moved: vec![0.0; design.width()],
            progress,
            band: None,
            narrowing: Narrowing::FIRST,
            wasted: 0,
        })
    }

    /// Goes on until a crossover is worth a try, or it can come no closer. Returns the residuals.
    pub fn approach(&mut self) -> Result<(Stop, Vec<f64>)> {
        loop {
            if let Some(reached) = self.approach_in_band()? {
                return Ok(reached);
            }
            let centred = self.progress.centred;
            if centred && self.is_close() {
                self.progress.wanted = RETRY * self.progress.softness;
                self.progress.pace = HARDENING;
                return Ok((Stop::Close, self.residuals()));
            }
            let factor = if centred { self.progress.pace } else { 1.0 };
            if centred {
                self.dither_before(factor);
            }
            let Progress { softness, spread, hardest, undecided, iterations, .. } = self.progress;
            self.progress.iterations += 1;
            if iterations >= MAX_ITERATIONS || softness <= hardest || !self.newton(factor)? {
                let stop = if softness <= PREFERENCE_SHOWS * spread {
                    Stop::Exhausted
                } else {
                    Stop::Lost
                };
                return Ok((stop, self.residuals()));
            }
            let Progress { step, pace, undecided: left, .. } = self.progress;
            let overran =
                factor < 1.0 && left < OVERRUN * undecided.min(self.design.width() as f64);
            self.progress.centred = step >= CENTRED && !overran;
            self.progress.strayed =
                if self.progress.centred { 0 } else { self.progress.strayed + 1 };
            if self.ids.is_some() && self.progress.strayed > MOST_STRAYED {
                return Ok((Stop::Lost, self.residuals()));
            }
            if factor < 1.0 {
                let power = match step {
                    _ if overran || step < STUCK => 0.7,
                    1.0 => 1.3,
                    _ => 1.0,
                };
                self.progress.pace = pace.powf(power).clamp(FASTEST_PACE, SLOWEST_PACE);
                if !overran {
                    self.narrow(factor, undecided)?;
                }
            }
        }
    }

    fn is_close(&self) -> bool {
        self.progress.softness <= self.progress.wanted
            && self.excess() <= EXCESS + self.design.reduced_width() / COLUMNS_AN_EXCESS
    }

    /// Takes the last step and finds the next, which follows the path's tangent to `factor` times
    /// the softness. Returns whether rounding and overflow have left one.
    fn newton(&mut self, factor: f64) -> Result<bool> {
        let (design, runtime) = (&*self.design, self.runtime);
        let (step, softness, width) =
            (std::mem::take(&mut self.progress.step), self.progress.softness, design.dense_width());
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
        let Some(factored) = self.normal.factor(design, &self.curvatures, &sums.gram, runtime)?
        else {
            return Ok(false);
        };
        let mut direction = design.sparse_transposed_times::<false>(&self.pulls);
        direction.extend(sums.gradient);
        let linear = self.glob.at(softness * factor);
        add_scaled(&mut direction, 1.0, &linear);
        factored.solve(&mut direction, TOLERANCE);
        if !direction.iter().all(|value| value.is_finite()) {
            return Ok(false);
        }
        self.progress.softness *= factor;
        let Some(step) = self.step_length(&direction, dot(&linear, &direction), factor)? else {
            return Ok(false);
        };
        self.progress.step = step;
        add_scaled(&mut self.moved, step, &direction);
        Ok(true)
    }

    /// How far to go along `direction`, on which the glob adds `pull` to the rate of descent.
    fn step_length(&mut self, direction: &[f64], pull: f64, factor: f64) -> Result<Option<f64>> {
        let full = self.try_step(Some(direction), 1.0)?;
        self.progress.undecided = full.undecided();
        if self.ids.is_some() && full.final_descent + dot(&self.glob.at(0.0), direction) > 0.0 {
            return Ok(None);
        }
        if full.descent + pull >= 0.0 {
            return Ok(Some(1.0));
        }
        let decrement = self.try_step(None, 0.0)?.descent + pull;
        if decrement <= 0.0 {
            // Either the tangent misleads, or this is the centre to within rounding.
            return Ok(Some(f64::from(factor == 1.0)));
        }
        let found = line_search(full, decrement, pull, |step| self.try_step(None, step))?;
        let Some((step, trial)) = found else { return Ok(None) };
        self.progress.undecided = trial.undecided();
        // The next iteration reads the spans of the last step tried.
        if step == 1.0 {
            self.try_step(None, 1.0)?;
        }
        Ok(Some(step))
    }

    /// Tries a step along `direction`, or along the last one given.
    fn try_step(&mut self, direction: Option<&[f64]>, step: f64) -> Result<Trial> {
        let (design, softness) = (&*self.design, self.progress.softness);
        let rises = direction.map(|direction| {
            |index: usize, out: &mut [f64]| design.block_product::<false>(index, direction, out)
        });
        passes::try_step(&mut self.states, rises, step, softness, design.block_cost(), self.runtime)
    }

    fn residual(&self, row: usize) -> f64 {
        let (state, at) = (&self.states[row / BLOCK_ROWS], row % BLOCK_ROWS);
        state.field(RESIDUAL)[at] - self.progress.step * state.field(RISE)[at]
    }

    fn residuals(&self) -> Vec<f64> {
        self.by_row(&self.pulls, |_, [residual, ..]| residual)
    }

    /// What `value` makes of each row's entry of `given`, and its residual, half interval and middle.
    fn by_row<T: Copy>(&self, given: &[T], value: impl Fn(T, [f64; 3]) -> f64) -> Vec<f64> {
        let (mut values, step) = (vec![0.0; given.len()], self.progress.step);
        let runs = values.chunks_mut(BLOCK_ROWS).zip(given.chunks(BLOCK_ROWS));
        for (state, (values, given)) in self.states.iter().zip(runs) {
            let len = values.len();
            let [residuals, rises, halves, middles] =
                [RESIDUAL, RISE, HALF, MIDDLE].map(|field| &state.field(field)[..len]);
            vectorised(
                #[inline(always)]
                || {
                    for (at, (out, &given)) in values.iter_mut().zip(given).enumerate() {
                        *out = value(
                            given,
                            [residuals[at] - step * rises[at], halves[at], middles[at]],
                        );
                    }
                },
            );
        }
        values
    }

    /// The rows in doubt beyond those of a basis.
    fn excess(&self) -> usize {
        let (mut count, mut last, limit) = (0, None, DOUBT * self.progress.softness);
        for (row, residual) in self.residuals().into_iter().enumerate() {
            let group = self.design.group_of(row);
            if residual.abs() < limit * group.map_or(1.0, |group| self.stretches[group]) {
                count += usize::from(group.is_none() || group == last);
                last = group;
            }
        }
        count.saturating_sub(self.design.reduced_width())
    }

    fn measure_scale(&mut self) {
        if self.ids.is_none() {
            let scale = typical(self.design.rows(), |row| self.residual(row));
            self.progress.scale = scale.max(1e-4 * self.progress.spread);
        }
    }

    /// Adds the dither, if this `factor` will take the softness below it.
    fn dither_before(&mut self, factor: f64) {
        self.measure_scale();
        let Progress { softness, scale, dithered, .. } = self.progress;
        if dithered || softness * factor > scale * COARSE_DITHER {
            return;
        }
        let few_ties = self.excess() < self.problem.design.rows() / 1000;
        let size = scale * if few_ties { FINE_DITHER } else { COARSE_DITHER };
        if softness * factor > size {
            return;
        }
        for (index, state) in self.states.iter_mut().enumerate() {
            let rows = (index * BLOCK_ROWS..).take(state.len());
            let ids = rows.map(|row| self.ids.as_ref().map_or(row, |ids| ids[row]));
            state
                .field_mut(RESIDUAL)
                .iter_mut()
                .zip(ids)
                .for_each(|(r, id)| *r += size * noise(id));
        }
        (self.progress.dithered, self.progress.pace) = (true, HARDENING);
    }
}

/// The softness that the first crossover waits for, as a share of the typical residual.
fn first_crossover(design: &Design) -> f64 {
    if design.sparse_width == 0 {
        return CLOSE;
    }
    PREFERENCE_SHOWS * (FEW_EFFECTS / design.sparse_width.min(design.groups()) as f64).min(1.0)
}

/// The mean size of a sample of values, with the largest tenth capped.
pub(super) fn typical(rows: usize, value: impl Fn(usize) -> f64) -> f64 {
    let count = rows.min(256);
    passes::capped_mean_size((0..count).map(|k| value(stratified(k, count, rows, 0))))
}

/// The factor on the margins, and the softness that the next try waits for.
#[derive(Clone, Copy)]
pub(super) struct Narrowing {
    caution: f64,
    softness: f64,
}

impl Narrowing {
    pub const FIRST: Self = Self { caution: 1.0, softness: f64::INFINITY };
}

pub(super) struct Band<'a> {
    path: Path<'a>,
    /// Its rows among those that it came from.
    rows: Vec<usize>,
    /// How many of the others may be on the wrong side.
    forgiven: usize,
}
