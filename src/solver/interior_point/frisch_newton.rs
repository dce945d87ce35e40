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

use taufit_linalg::kernels::product;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Strip, Triangle};

use super::passes::{self, Equations, Trial};
use super::tuning::{
    CENTRED, FASTEST_HARDENING, FLAT_ENOUGH, HARDENING, MAX_ITERATIONS, MAX_TRIALS, PROBE, STUCK,
    TIED,
};
use crate::Result;
use crate::data::pass::{block_cost, triangle_cost};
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
    /// The length of `x' metric` is how far a row's fitted value moves before the barrier objects.
    pub metric: Triangle,
    /// The last softness, in the unit of [`Course::softness`].
    pub softness: f64,
}

/// Comes close to the optimum of `rows`.
pub(crate) fn locate(
    context: &mut Context<'_>,
    rows: &Rows,
    linear: &Linear,
    course: &Course<'_>,
) -> Result<Outcome<Located>> {
    if let Some(pinned) = context.pinned.take_if(|pinned| pinned.are_many(rows)) {
        let located = locate(context, &pinned.after(rows), linear, course);
        context.pinned = Some(pinned);
        return located;
    }
    let whitening = context.whitening;
    let (whitened, scaling);
    let (transform, design, scales) = if whitening.is_ill_conditioned() {
        whitened = rows.transformed(&whitening.transform, 0, context.runtime)?;
        (&whitening.transform, &whitened, vec![1.0; rows.width])
    } else {
        let scales: Vec<f64> = whitening.sizes.iter().map(|size| 1.0 / size).collect();
        scaling = Triangle::diagonal(&scales);
        (&scaling, &rows.blocks, scales)
    };
    let linear = transform.transposed_times(&linear.sum);
    let mut path = Path::new(context, rows, design, scales, course)?;
    let unit = path.softness / course.softness;
    let (mut moved, mut step, mut curvature) = (vec![0.0; rows.width], 0.0, None);
    for _ in 0..MAX_ITERATIONS {
        context.effort.iterations += 1;
        context.iterated_rows += rows.len();
        let Equations { gram, mut gradient } = path.advance(step)?;
        add_scaled(&mut gradient, 1.0, &linear);
        let Some(factor) = gram.cholesky() else { break };
        let (mut direction, factor) = (gradient.clone(), curvature.insert(factor));
        // What the pinned rows add to the rate of descent, along the step and infinitely far on.
        let (mut pinned_pull, mut pinned_final) = (0.0, 0.0);
        if let Some(pinned) = context.pinned {
            let mut centre = transform.times(&moved);
            add_scaled(&mut centre, 1.0, course.start);
            let own = std::mem::take(&mut direction);
            direction =
                pinned.newton_step(&centre, transform, &gram, &mut gradient, context.runtime)?;
            pinned_pull = dot(&gradient, &direction) - dot(&own, &direction);
            pinned_final = pinned.final_descent(&transform.times(&direction));
        } else {
            factor.solve_normal(&mut direction);
        }

        let (decrement, pull) = (dot(&gradient, &direction), dot(&linear, &direction));
        let full = path.try_step(Some(&direction), 1.0)?;
        if full.final_descent + (1.0 - 1e-9) * pull + pinned_final > 0.0 {
            return Ok(Err(Failure { ray: Some(transform.times(&direction)) }));
        }
        let pull = pull + pinned_pull;
        let Some((length, trial)) =
            line_search(full, decrement, pull, |step| path.try_step(None, step))?
        else {
            break;
        };
        step = length;
        add_scaled(&mut moved, step, &direction);

        let centred = decrement <= CENTRED * path.softness * trial.loose_weight;
        if trial.undecided() > course.undecided && path.softness > 1e-9 * context.dither {
            path.harden(step, trial.undecided(), course.undecided, context.dither);
        } else if centred {
            break;
        }
    }
    let mut coef = transform.times(&moved);
    add_scaled(&mut coef, 1.0, course.start);
    let metric = curvature.map_or_else(|| transform.clone(), |root| transform.divided_by(&root));
    Ok(Ok(Located { coef, metric, softness: path.softness / unit }))
}

/// The rows with their iterates.
struct Path<'a> {
    runtime: Runtime<'a>,
    /// `Z` is these columns times these scales.
    design: &'a [Block],
    scales: Vec<f64>,
    states: Vec<Block>,
    softness: f64,
    /// The last factor on the softness, and the rows that were undecided then.
    hardening: f64,
    undecided: f64,
}

impl<'a> Path<'a> {
    fn new(
        context: &Context<'a>,
        rows: &Rows,
        design: &'a [Block],
        scales: Vec<f64>,
        course: &Course<'_>,
    ) -> Result<Self> {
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
        Ok(Self { runtime, design, scales, states, softness, hardening, undecided })
    }

    fn scaled(&self, vector: &[f64]) -> Vec<f64> {
        vector.iter().zip(&self.scales).map(|(entry, scale)| entry * scale).collect()
    }

    fn advance(&mut self, step: f64) -> Result<Equations> {
        let (softness, width) = (self.softness, self.scales.len());
        let visit = |sums: &mut Equations, index: usize, state: &mut Block| -> Result<()> {
            passes::advance(state, &self.design[index], step, softness, sums);
            Ok(())
        };
        let (cost, empty) = (block_cost(width, triangle_cost(width)), || Equations::new(width));
        let Equations { mut gram, gradient } =
            self.runtime.fold(&mut self.states, cost, empty, visit, Equations::merge)?;
        gram.scale_both_sides(&self.scales);
        Ok(Equations { gram, gradient: self.scaled(&gradient) })
    }

    /// Tries a step along `direction`, or along the last one given.
    fn try_step(&mut self, direction: Option<&[f64]>, step: f64) -> Result<Trial> {
        let (design, cost) = (self.design, block_cost(direction.map_or(0, <[f64]>::len), 0));
        let rises = direction.map(|direction| self.scaled(direction)).map(|direction| {
            move |index: usize, out: &mut [f64]| product(&design[index], &direction, out)
        });
        passes::try_step(&mut self.states, rises, step, self.softness, cost, self.runtime)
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
