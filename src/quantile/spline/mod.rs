//! Quantile smoothing by total variation (Koenker, Ng and Portnoy 1994).
//!
//! ```text
//! minimise  sum_i w_i rho_tau(y_i - g(x_i)) + penalty / 2 * sum_k |s_(k+1) - s_k|
//! ```
//!
//! over curves g that are linear between the distinct x, with slopes s. In the form of
//! [`taufit_solver::problem`], each change of slope is a row with response zero, and a shape opens one end of
//! its dual's interval. The optimum bends at few of the knots, so the simplex in [`chain`] holds only
//! those, and never forms a second difference of close points.

mod band;
mod chain;
mod pivot;
mod pricing;
mod problem;
mod proof;
mod sample;
mod search;

use crate::tolerances::STRAIGHT;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Error, Result, Runtime, Total, require};

use band::{Goal, approach, descend};
use chain::Chain;
pub use problem::Shape;
use problem::{Costs, Knot, Reader, Vertex, check_loss, sag};
use sample::Sample;
use search::NOISES;

/// At this share of the cost that is sure to give a line, a curve has a dozen knots or so.
const FIRST_STAGE: f64 = 1e-4;
/// Doubles of working memory for each row, with the five folds of the search.
const ROOM_PER_ROW: f64 = 45.0;

/// The fit at one level.
#[derive(Default)]
pub struct Spline {
    /// The two ends and the bends, in increasing order.
    pub knots: Vec<f64>,
    pub values: Vec<f64>,
    pub penalty: f64,
    pub loss: f64,
    /// For each row of the input.
    pub dual: Vec<f64>,
}

/// Fits each of `levels`: a tau, and its penalty unless that is to be chosen.
pub fn fit(
    x: &[f64],
    y: &[f64],
    weights: Option<&[f64]>,
    levels: &[(f64, Option<f64>)],
    shape: Shape,
    runtime: Runtime<'_>,
) -> Result<Vec<Spline>> {
    let same_rows = y.len() == x.len() && weights.is_none_or(|weights| weights.len() == x.len());
    require(same_rows, || "x, y and the weights differ in length".into())?;
    for &(tau, penalty) in levels {
        require(0.0 < tau && tau < 1.0, || format!("tau must be between 0 and 1, not {tau}"))?;
        require(penalty.is_none_or(|penalty| penalty >= 0.0), || {
            "penalty must not be negative".into()
        })?;
    }
    ensure_room(x.len() as f64 * (ROOM_PER_ROW + levels.len() as f64))?;
    let sample = Sample::new(x, y, weights, shape.monotone < 0)?;
    let mut splines: Vec<Spline> = levels.iter().map(|_| Spline::default()).collect();
    let visit = |(): &mut (), level: usize, spline: &mut Spline| -> Result<()> {
        let (tau, penalty) = levels[level];
        let (x_unit, weight_unit) = (sample.x_unit.abs(), sample.weight_unit);
        let cost = match penalty {
            Some(penalty) => {
                (penalty / x_unit / weight_unit / 2.0).min(2.0 * sample.straightening_cost(tau))
            }
            None => search::best_cost(&sample, tau, shape, runtime)?,
        };
        let (knots, duals) = solve(&sample, tau, shape.costs(cost), runtime)?;
        let penalty = penalty.unwrap_or(2.0 * cost * x_unit * weight_unit);
        let knots = tidy(&knots, shape, sample.y_centre / sample.y_unit);
        *spline = report(&sample, tau, penalty, &knots, x.len(), &duals)?;
        runtime.advance(1);
        Ok(())
    };
    runtime.fold(&mut splines, 1000 * x.len(), || (), visit, |(), ()| ())?;
    Ok(splines)
}

/// The optimal curve, and the dual that proves it so.
fn solve(
    sample: &Sample,
    tau: f64,
    costs: Costs,
    runtime: Runtime<'_>,
) -> Result<(Vec<Knot>, Vec<f64>)> {
    let exact = sample.rows(tau, 0.0, |_| true);
    let mut vertex = Vertex::line(&exact, costs.rising);
    for (attempt, noise) in NOISES.into_iter().enumerate() {
        let rows = sample.rows(tau, noise, |_| true);
        if attempt == 0 {
            vertex = approach(&rows, costs, FIRST_STAGE * sample.straightening_cost(tau), runtime)?;
        } else if !proof::has_shape(&Chain::new(&rows, costs, &vertex)?.vertex().knots, costs) {
            vertex = Vertex::line(&exact, costs.rising);
        }
        let solved = descend(&rows, costs, &vertex, Goal::Optimal, runtime)?;
        vertex = solved.vertex();
        let mut knots = Chain::new(&exact, costs, &vertex)?.vertex().knots;
        knots.iter_mut().zip(&vertex.knots).for_each(|(knot, found)| knot.side = found.side);
        for knots in [knots, vertex.knots.clone()] {
            if proof::is_optimal(&exact, costs, &knots, &solved.duals) {
                return Ok((knots, solved.duals));
            }
        }
    }
    Err(Error::Unproved("the spline's dual does not match its curve"))
}

/// Drops the knots at which ties left no bend, and any fall that is due to rounding.
///
/// The values are measured from `centre`, and adding that back will round them again.
fn tidy(knots: &[Knot], shape: Shape, centre: f64) -> Vec<Knot> {
    let mut kept = vec![knots[0]];
    for (place, mut knot) in knots.iter().copied().enumerate().skip(1) {
        let before = kept[kept.len() - 1];
        if shape.monotone != 0 {
            knot.value = knot.value.max(before.value);
        }
        let straight = knots.get(place + 1).is_some_and(|after| {
            let (sag, size) = sag(&before, &knot, after);
            sag.abs() <= STRAIGHT * size + 2.0 * f64::EPSILON * centre.abs()
        });
        if !straight {
            kept.push(knot);
        }
    }
    kept
}

/// The fit in the units and order of the input, which has `rows` rows.
fn report(
    sample: &Sample,
    tau: f64,
    penalty: f64,
    knots: &[Knot],
    rows: usize,
    duals: &[f64],
) -> Result<Spline> {
    let (mut curve, mut loss, mut dual) = (Reader { knots }, Total::default(), vec![0.0; rows]);
    for (point, found) in sample.points.iter().zip(duals) {
        loss.add(point.weight * check_loss(point.y - curve.at(point.x).value, tau));
        let inside = found.max(point.weight * (tau - 1.0)).min(point.weight * tau);
        dual[point.origin] = inside * sample.weight_unit;
    }
    let restore =
        |knot: &Knot| (knot.x * sample.x_unit, knot.value * sample.y_unit + sample.y_centre);
    let (mut knots, mut values): (Vec<f64>, Vec<f64>) = knots.iter().map(restore).unzip();
    if sample.x_unit < 0.0 {
        knots.reverse();
        values.reverse();
    }
    let loss = loss.value() * sample.y_unit * sample.weight_unit;
    if !values.iter().chain([&loss, &penalty]).all(|value| value.is_finite()) {
        return Err(Error::Overflow);
    }
    Ok(Spline { knots, values, penalty, loss, dual })
}
