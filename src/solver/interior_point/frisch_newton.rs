//! The Frisch-Newton interior point method: Newton steps on the dual's logarithmic barrier.
//!
//! Write each dual as `d = middle + half t`, with `t` in (-1, 1). With the barrier weighted by the
//! interval's length, the central path at softness `k` is
//!
//! ```text
//! Z'd + c = 0,      t = r / S,      S = k + sqrt(k^2 + r^2),
//! ```
//!
//! which is also where a smooth convex function of the coefficients is least. A primal-dual Newton
//! step solves `Z'QZ db = Z'd + c`, with `d` on the path and `q = half (1 - t^2) / (S + t r)` from
//! the current duals. The coefficients move by a line search on that function, and each dual moves
//! as far as its own interval allows. The usual common step would stop at the first row to reach a
//! bound, which takes several times the iterations under heavy tails and at extreme levels.
//!
//! The method only locates the solution, on the dithered response. The simplex finishes.

use taufit_linalg::square::{add_scaled, norm};
use taufit_linalg::{Block, Runtime, Strip};

use super::iterative::Iterative;
use super::newton::{Direct, Direction, Iteration, Newton};
use super::passes::{self, RESIDUAL, RISE, Trial};
use super::tuning::{
    CENTRED, DOUBTFUL_A_COLUMN, FASTEST_HARDENING, FLAT_ENOUGH, FRESH, HARDENING, LEAST_DOUBTFUL,
    MAX_ITERATIONS, MAX_TRIALS, PROBE, STUCK, TIED, WIDE_COLUMNS, WIDE_ROWS, WILD,
};
use crate::Result;
use crate::data::collinearity::terms;
use crate::data::pass::block_cost;
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::problem::{Context, Failure, Linear, Outcome};

/// Where the method starts and stops.
pub(crate) struct Course<'a> {
    pub start: &'a [f64],
    /// The first softness, as a share of the typical residual at the start.
    pub softness: f64,
    /// It stops with this many rows undecided.
    pub undecided: f64,
}

pub(crate) struct Located {
    pub coef: Vec<f64>,
    /// The last softness, in the unit of [`Course::softness`].
    pub softness: f64,
}

/// How far the path is followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// To [`Course::undecided`].
    Band,
    /// On from there, until the rows nearest to the fit are all but the optimal basis.
    Basis,
}

/// Comes close to the optimum of `rows`.
pub(crate) fn locate(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    course: &Course<'_>,
) -> Result<Outcome<Located>> {
    if context.pinned.is_none() && is_wide(rows.len(), rows.width) {
        let newton = &mut Iterative::new(context, rows, linear)?;
        return follow(context, rows, course, newton, Goal::Band);
    }
    with_pinned(context, rows, |context, rows| {
        let newton = &mut Direct::new(context, rows, linear)?;
        follow(context, rows, course, newton, Goal::Band)
    })
}

/// Whether many iterations by conjugate gradients beat a few direct ones and the pivots after them.
pub(super) fn is_wide(rows: usize, width: usize) -> bool {
    width >= WIDE_COLUMNS && rows as f64 <= WIDE_ROWS * (width as f64).powi(3)
}

/// Calls `work` on `rows`, with the pinned rows after them if those are best taken as data.
pub(super) fn with_pinned<T>(
    context: &mut Context<'_>,
    rows: &Rows,
    work: impl FnOnce(&mut Context<'_>, &Rows) -> T,
) -> T {
    let as_data = context.pinned.take_if(|pinned| pinned.are_many(rows));
    let Some(pinned) = as_data else { return work(context, rows) };
    let result = work(context, &pinned.after(rows));
    context.pinned = Some(pinned);
    result
}

/// Follows the central path of `rows`, whose equations `newton` solves.
pub(super) fn follow<N: Newton>(
    context: &mut Context<'_>,
    rows: &Rows,
    course: &Course<'_>,
    newton: &mut N,
    goal: Goal,
) -> Result<Outcome<Located>> {
    let start = course.start;
    let coef = |newton: &N, moved: &[f64]| {
        let mut coef = newton.transform().times(moved);
        add_scaled(&mut coef, 1.0, start);
        coef
    };
    let mut path = Path::new(context, rows, course)?;
    let unit = path.softness / course.softness;
    let rounding = f64::EPSILON * terms(start, &context.whitening.sizes);
    let (mut moved, mut step, mut drift) = (vec![0.0; rows.width], 0.0, 0.0);
    for _ in 0..MAX_ITERATIONS {
        context.effort.iterations += 1;
        context.iterated_rows += rows.len();
        if drift > rounding.max(FRESH * path.softness) {
            path.reload(rows, &coef(newton, &moved), step, context.dither)?;
            drift = 0.0;
        }
        let (states, softness) = (&mut path.states[..], path.softness);
        let at = Iteration { states, last_step: step, softness, start, moved: &moved };
        let Some(direction) = newton.direction(context, at)? else { break };
        let Direction { change, decrement, pull, pinned_pull, pinned_final } = direction;

        let full = path.try_step(Some(newton), 1.0)?;
        if full.final_descent + (1.0 - 1e-9) * pull + pinned_final > 0.0 {
            return Ok(Err(Failure { ray: Some(newton.transform().times(&change)) }));
        }
        let try_step = |step| path.try_step::<N>(None, step);
        let Some((length, trial)) = line_search(full, decrement, pull + pinned_pull, try_step)?
        else {
            break;
        };
        step = length;
        add_scaled(&mut moved, step, &change);
        drift += N::ROUNDING * step * norm(&change);

        let can_harden = path.softness > 1e-9 * context.dither;
        let allowed = DOUBTFUL_A_COLUMN * rows.width as f64 + LEAST_DOUBTFUL;
        if can_harden && trial.undecided() > course.undecided {
            path.harden(step, trial.undecided(), course.undecided, context.dither);
        } else if can_harden && goal == Goal::Basis && path.doubtful(step) > allowed {
            path.softness *= HARDENING.powf(step);
        } else if decrement <= CENTRED * path.softness * trial.loose_weight {
            break;
        }
    }
    Ok(Ok(Located { coef: coef(newton, &moved), softness: path.softness / unit }))
}

/// The rows' iterates.
struct Path<'a> {
    runtime: Runtime<'a>,
    width: usize,
    states: Vec<Block>,
    softness: f64,
    /// The last factor on the softness, and the rows that were undecided then.
    hardening: f64,
    undecided: f64,
}

impl<'a> Path<'a> {
    fn new(context: &Context<'a>, rows: &Rows, course: &Course<'_>) -> Result<Self> {
        let (runtime, dither, width) = (context.runtime, context.dither, rows.width);
        let probe = rows.pick(rows.spread(PROBE));
        let residuals = probe.values(|block, out| dithered(block, course.start, dither, out));
        let softness = course.softness * passes::capped_mean_size(residuals).max(1e-6 * dither);

        let mut states = vec![Block::zeros(0, 0, 0); rows.blocks.len()];
        runtime.for_each(&mut states, block_cost(width, 0), |index, state| {
            let (given, mut residuals) = (&rows.blocks[index], Strip::default());
            dithered(given, course.start, dither, &mut residuals);
            *state = passes::begin(given, &residuals, softness);
        })?;
        let (hardening, undecided) = (HARDENING, f64::INFINITY);
        Ok(Self { runtime, width, states, softness, hardening, undecided })
    }

    /// Makes the residuals those at `coef`, once the last `step` has been taken.
    fn reload(&mut self, rows: &Rows, coef: &[f64], step: f64, dither: f64) -> Result<()> {
        Ok(self.runtime.for_each(&mut self.states, block_cost(self.width, 0), |index, state| {
            let mut fresh = Strip::default();
            dithered(&rows.blocks[index], coef, dither, &mut fresh);
            let [residuals, rises] = state.fields_mut();
            for ((residual, rise), fresh) in residuals.iter_mut().zip(&*rises).zip(fresh.iter()) {
                *residual = fresh.clamp(-WILD, WILD) + step * rise;
            }
        })?)
    }

    /// Tries a step along the new direction of `newton`, or along the last one.
    fn try_step<N: Newton>(&mut self, newton: Option<&N>, step: f64) -> Result<Trial> {
        let cost = block_cost(newton.map_or(0, |_| self.width), 0);
        let rises = newton.map(|newton| |index: usize, out: &mut [f64]| newton.rises(index, out));
        passes::try_step(&mut self.states, rises, step, self.softness, cost, self.runtime)
    }

    /// About how many rows may be on either side of the basis, after the last `step`.
    ///
    /// The residuals of the basis fall with the softness and the others stay, so a gap opens between
    /// them. This is the fewest rows within any factor of four that could be that gap.
    fn doubtful(&self, step: f64) -> f64 {
        let mut counts = [0; 32];
        for state in &self.states {
            let rows = state.field(RESIDUAL).iter().zip(state.field(RISE)).take(state.len());
            for (residual, rise) in rows {
                let ratio = ((residual - step * rise).abs() / self.softness) as u64;
                counts[ratio.max(1).ilog2() as usize / 2] += 1;
            }
        }
        let (mut nearer, mut fewest) = (counts[0], f64::INFINITY);
        for count in &counts[1..] {
            if nearer <= self.width {
                fewest = fewest.min(*count as f64);
            }
            nearer += count;
        }
        fewest
    }

    /// Lowers the softness after a step that left `undecided` rows, on the way to `wanted`.
    fn harden(&mut self, step: f64, undecided: f64, wanted: f64, dither: f64) {
        if step < STUCK {
            return;
        }
        let usual = HARDENING.max(0.5 * wanted / undecided);
        let tied = undecided > TIED * self.undecided;
        let factor = if tied {
            self.hardening
                .powi(2)
                .max(FASTEST_HARDENING)
                .max(0.3 * dither / self.softness)
                .min(usual)
        } else {
            usual
        };
        self.softness *= factor;
        (self.hardening, self.undecided) = (factor, undecided);
    }
}

/// How fast the barrier falls at the end of a step.
struct Point {
    step: f64,
    descent: f64,
}

/// A step of at most 1 near which the barrier stops falling, by safeguarded secants.
///
/// It falls at the rate `decrement` at first, and the linear term adds `pull` to that rate
/// throughout. `None` if rounding or overflow has left no descent.
pub(crate) fn line_search(
    full: Trial,
    decrement: f64,
    pull: f64,
    mut try_step: impl FnMut(f64) -> Result<Trial>,
) -> Result<Option<(f64, Trial)>> {
    let mut short = Point { step: 0.0, descent: decrement };
    let mut long = Point { step: 1.0, descent: full.descent + pull };
    let (mut step, mut trial) = (1.0, full);
    for _ in 0..MAX_TRIALS {
        let descent = trial.descent + pull;
        if !descent.is_finite() {
            break;
        }
        if long.descent >= 0.0
            || descent.abs() <= FLAT_ENOUGH * decrement
            || short.step > 0.99 * long.step
        {
            return Ok(Some((step, trial)));
        }
        // A gross overshoot flattens the slope, so the secant then falls far beyond the root.
        let overshot =
            short.step == 0.0 && (long.step < 1.0 || long.descent < -3.0 * short.descent);
        let share = (short.descent / (short.descent - long.descent))
            .clamp(0.1, if overshot { 0.3 } else { 0.9 });
        step = short.step + share * (long.step - short.step);
        trial = try_step(step)?;
        let point = Point { step, descent: trial.descent + pull };
        let end = if point.descent > 0.0 { &mut short } else { &mut long };
        *end = point;
    }
    Ok(None)
}
