//! The Frisch-Newton interior point method, with Mehrotra's predictor and corrector.
//!
//! Each residual is split as `r = over - under`, and each dual lies `from_low` above the bottom of
//! its interval and `to_high` below the top. The method follows the central path
//!
//! ```text
//! Z'd + c = 0,    over * to_high = mu,    under * from_low = mu
//! ```
//!
//! towards `mu = 0`. It only locates the solution, on the dithered response: it stops once few
//! rows are undecided, and the simplex finishes.

mod passes;

use taufit_linalg::select::quantile;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Triangle};

use crate::problem::{Context, Linear};
use crate::residuals::dithered;
use crate::rows::{Rows, block_cost, triangle_cost};
use crate::{Result, knob};
use passes::{Corrector, Normal, Predictor, Step};

/// Typical runs take 5 to 20 iterations. After this many the simplex does better.
const MAX_ITERATIONS: usize = 80;
/// Residuals looked at to choose the first `mu`.
const PROBE: usize = 64;
/// Beyond this multiple of the typical residual only the sign matters, and squares could overflow.
const WILD: f64 = 1e30;

/// Where the method starts and stops.
pub(crate) struct Course<'a> {
    pub start: &'a [f64],
    /// About what share of the rows the fit may have to cross, at most a half.
    pub crossing: f64,
    /// It stops with this many rows undecided.
    pub undecided: f64,
}

pub(crate) struct Located {
    pub coef: Vec<f64>,
    /// `R` with `R'R = Z'QZ`, the curvature of the barrier there.
    pub curvature: Option<Triangle>,
}

/// Comes close to the optimum of `rows`. `None` if the problem is unbounded.
pub(crate) fn locate(context: &mut Context<'_>, rows: &Rows, linear: &Linear, course: &Course<'_>) -> Result<Option<Located>> {
    let transform = &context.whitening.transform;
    let linear = transform.transposed_times(&linear.sum);
    let mut path = Path::new(context, rows, course)?;
    let mut moved = vec![0.0; rows.width];
    let (mut step, mut infeasible) = (Step::default(), 1.0);
    let mut curvature = None;
    let mut first_gap = None;
    for iteration in 0..MAX_ITERATIONS {
        let normal = path.normal(step)?;
        let Some(factor) = normal.gram.cholesky() else { break };
        let factor = curvature.insert(factor);
        let undecided = normal.undecided();
        if knob("TRACE", 0.0) > 1.0 { crate::trace!("  it {iteration} undecided {undecided:.1} gap {:.2e} infeasible {infeasible:.1e} step {:.3} {:.3}", normal.gap, step.primal, step.dual); }
        let settled = undecided <= course.undecided && infeasible * rows.len() as f64 <= knob("INF", 4.0) * course.undecided;
        if settled || normal.gap < 1e-24 * *first_gap.get_or_insert(normal.gap) {
            crate::trace!("ipm {} rows, {iteration} iterations", rows.len());
            break;
        }
        context.effort.iterations += 1;

        let mut target = normal.target;
        add_scaled(&mut target, 1.0, &linear);
        let mut direction = target.clone();
        factor.solve_normal(&mut direction);
        let predictor = path.predictor(&direction)?;

        let shrink = (predictor.gap(normal.gap) / normal.gap).clamp(0.0, 1.0);
        let mu = shrink.powi(knob("POW", 3.0) as i32) * normal.gap / path.pairs;
        add_scaled(&mut target, mu, &predictor.centring);
        add_scaled(&mut target, 1.0, &predictor.bending);
        factor.solve_normal(&mut target);
        let corrector = path.corrector(&target, mu)?;

        if corrector.final_slope < (1.0 - 1e-9) * dot(&linear, &target) {
            crate::trace!("ipm {} rows unbounded at {iteration}", rows.len());
            return Ok(None);
        }
        if !corrector.final_slope.is_finite() {
            break;
        }
        step = corrector.step(shrink);
        add_scaled(&mut moved, step.primal, &target);
        infeasible *= 1.0 - step.dual;
    }
    let mut coef = transform.times(&moved);
    add_scaled(&mut coef, 1.0, course.start);
    Ok(Some(Located { coef, curvature }))
}

/// The whitened rows with their iterates.
struct Path<'a> {
    runtime: Runtime<'a>,
    blocks: Vec<Block>,
    width: usize,
    /// The number of products that tend to `mu`.
    pairs: f64,
}

impl<'a> Path<'a> {
    /// Starts on the central path of the given coefficients, though not with `Z'd + c = 0`.
    fn new(context: &Context<'a>, rows: &Rows, course: &Course<'_>) -> Result<Self> {
        let (runtime, dither, width) = (context.runtime, context.dither, rows.width);
        let mut sizes = rows.pick(rows.spread(PROBE)).values(|block, out| dithered(block, course.start, dither, out));
        sizes.iter_mut().for_each(|size| *size = size.abs());
        let cap = quantile(&mut sizes, 0.9).max(dither);
        let typical = sizes.iter().map(|size| size.min(cap)).sum::<f64>() / sizes.len() as f64;
        let weight = rows.weight() / rows.len() as f64;
        let mu = knob("MU", 1.0) * course.crossing.powf(knob("MUP", 1.0)) * weight * typical.max(1e-6 * dither);

        let mut blocks = rows.transformed(&context.whitening.transform, passes::FIELDS, runtime)?;
        runtime.for_each(&mut blocks, block_cost(width, 0), |index, block| {
            let mut residuals = taufit_linalg::Strip::default();
            dithered(&rows.blocks[index], course.start, dither, &mut residuals);
            passes::centre(block, &rows.blocks[index], &residuals, mu, weight, WILD * cap);
        })?;
        let pairs = 2.0 * blocks.iter().map(Block::padded).sum::<usize>() as f64;
        Ok(Self { runtime, blocks, width, pairs })
    }

    fn sum<R: Send>(&mut self, cost: usize, start: fn(usize) -> R, visit: impl Fn(&mut R, &mut Block) + Sync, merge: fn(&mut R, R)) -> Result<R> {
        let visit = |summary: &mut R, _, block: &mut Block| {
            visit(summary, block);
            Ok(())
        };
        self.runtime.fold(&mut self.blocks, block_cost(self.width, cost), || start(self.width), visit, merge)
    }

    fn normal(&mut self, step: Step) -> Result<Normal> {
        self.sum(triangle_cost(self.width), Normal::new, |sums, block| passes::normal(block, step, sums), Normal::merge)
    }

    fn predictor(&mut self, direction: &[f64]) -> Result<Predictor> {
        self.sum(0, Predictor::new, |sums, block| passes::predictor(block, direction, sums), Predictor::merge)
    }

    fn corrector(&mut self, direction: &[f64], mu: f64) -> Result<Corrector> {
        self.sum(0, |_| Corrector::default(), |sums, block| passes::corrector(block, direction, mu, sums), Corrector::merge)
    }
}
