//! Choosing the penalty by cross-validation of the check loss.
//!
//! Information criteria need the density at the quantile, and without it they overfit the tails.
//! Held-out loss needs nothing, and follows weights, ties and a changing spread by itself.

use taufit_linalg::hash::uniform;
use taufit_linalg::select::quantile;
use taufit_linalg::{Result, Runtime};

use super::band::{Goal, descend};
use super::problem::{Costs, Reader, Row, Shape, Vertex, check_loss};
use super::sample::{Point, Sample};
use crate::tolerances::SAME_SCORE;

const FOLDS: usize = 5;
/// Small samples are split again, until this many rows have been held out or `MOST_SPLITS` is met.
const HELD_OUT: usize = 4_000;
const MOST_SPLITS: usize = 4;
/// The search starts at this share of the cost that is sure to give a line. It is no simple
/// fraction, since those make several curves optimal on evenly spaced x.
const FIRST_SHARE: f64 = 0.2371;
/// Halvings of the cost at most.
const MOST_STEPS: usize = 250;
/// The search goes on for this many halvings past the best, and until the knots have doubled and
/// number half the root of the rows: the loss can be level for long before fine detail is resolved.
const PATIENCE: usize = 3;

/// The shares by which y is moved to break ties while pivoting. The vertex found is checked on the
/// true y, and the next share is tried if it fails. The last is within the proof's tolerance.
pub(super) const NOISES: [f64; 3] = [1e-9, 1e-11, 2e-13];

struct Fold {
    training: Vec<Row>,
    held_out: Vec<Point>,
    vertex: Vertex,
}

impl Fold {
    fn new(sample: &Sample, tau: f64, shape: Shape, number: usize) -> Self {
        let (count, split) = (sample.points.len(), number / FOLDS + 1);
        // The outermost rows always train, so nothing is extrapolated.
        let trains = |at: usize| {
            let draw = uniform(!((split * count + at) as u64));
            at == 0 || at == count - 1 || (draw * FOLDS as f64) as usize != number % FOLDS
        };
        let training = sample.rows(tau, NOISES[0], trains);
        let held_out = (0..count).filter(|&at| !trains(at)).map(|at| sample.points[at]).collect();
        Self { vertex: Vertex::line(&training, shape.monotone != 0), training, held_out }
    }

    /// Refits, and returns the held-out loss less that of the constant zero.
    fn score(&mut self, tau: f64, costs: Costs, runtime: Runtime<'_>) -> Result<f64> {
        self.vertex = descend(&self.training, costs, &self.vertex, Goal::Near, runtime)?.vertex();
        let mut curve = Reader { knots: &self.vertex.knots };
        let excess = |point: &Point| {
            let value = curve.at(point.x).value;
            // The difference is the same for any y beyond both, and an outlier would swamp it.
            let y = point.y.max(value.min(0.0)).min(value.max(0.0));
            point.weight * (check_loss(y - value, tau) - check_loss(y, tau))
        };
        Ok(self.held_out.iter().map(excess).sum())
    }
}

/// The cost of bending with the least held-out loss.
pub(super) fn best_cost(
    sample: &Sample,
    tau: f64,
    shape: Shape,
    runtime: Runtime<'_>,
) -> Result<f64> {
    let (count, weight) = (sample.points.len(), sample.weight());
    let mut gaps: Vec<f64> = sample.points.windows(2).map(|two| two[1].x - two[0].x).collect();
    gaps.retain(|&gap| gap > 0.0);
    if gaps.len() < 2 {
        return Ok(0.0);
    }
    let first = FIRST_SHARE * sample.straightening_cost(tau);
    // Below this, even one typical row pulls the curve to itself.
    let last = tau * (1.0 - tau) * weight / count as f64 * quantile(&mut gaps, 0.25) / 4.0;
    let splits = HELD_OUT.div_ceil(count).min(MOST_SPLITS);
    let mut folds: Vec<Fold> =
        (0..splits * FOLDS).map(|k| Fold::new(sample, tau, shape, k)).collect();

    let (mut scores, mut best, mut best_knots) = (Vec::<f64>::new(), 0, 0);
    let margin = SAME_SCORE * weight;
    for step in 0..MOST_STEPS {
        let cost = first / (step as f64).exp2();
        let visit = |sum: &mut f64, _, fold: &mut Fold| {
            fold.score(tau, shape.costs(cost), runtime).map(|score| *sum += score)
        };
        scores.push(runtime.fold(
            &mut folds,
            1000 * count,
            || 0.0,
            visit,
            |sum, more| *sum += more,
        )?);
        let knots = folds.iter().map(|fold| fold.vertex.knots.len()).sum::<usize>() / folds.len();
        if step == 0 || scores[step] < scores[best] - margin {
            (best, best_knots) = (step, knots);
        }
        if cost < last
            || (step >= best + PATIENCE && knots >= (2 * best_knots).max(count.isqrt() / 2))
        {
            break;
        }
    }
    // The lowest point of the parabola through the best score and its neighbours.
    let shift = match scores.get(best.wrapping_sub(1)).zip(scores.get(best + 1)) {
        Some((before, after)) => {
            let (fall, rise) = (before - scores[best], (after - scores[best]).max(0.0));
            0.5 * (fall - rise) / (fall + rise)
        }
        None => 0.0,
    };
    Ok(first / (best as f64 + shift).exp2())
}
