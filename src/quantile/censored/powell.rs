//! Powell's estimator, whose objective is not convex: a row's loss is flat beyond its limits.
//!
//! Replacing those concave kinks by their tangents gives a convex problem that lies above the
//! objective and touches it, so solving that repeatedly descends to a local minimum. From there the
//! whole line along each edge can be searched (Fitzenberger). Other valleys are found by many quick
//! descents from points nearby.

use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::Square;
use taufit_linalg::square::add_scaled;
use taufit_solver::problem::Vertex;

use super::descent::Descent;
use super::limits::Limited;
use super::room::Room;
use super::sample::Sample;
use super::three_step;
use crate::Result;
use crate::tolerances::{DEEPER, GAIN, STILL};

/// The least slope of a tangent problem's rows. It gives that problem a minimum where it is flat.
const LEAST_SLOPE: f64 = 1e-8;
/// Limits on the steps of a descent, and on the rounds over the edges. A few of each are usual.
const MAX_STEPS: usize = 200;
const MAX_ROUNDS: usize = 50;
/// A line is searched as far as this many kinks each way.
const KINKS: usize = 4096;
/// `restarts * columns = clamp(RESTARTS_A_ROW * distinct rows, FEWEST_RESTARTS, MOST_RESTARTS)`. More
/// find a lower valley in a few samples of a hundred, and it is seldom lower by a thousandth.
const RESTARTS_A_ROW: usize = 3;
const FEWEST_RESTARTS: usize = 250;
const MOST_RESTARTS: usize = 1000;
/// Among many rows the valleys hardly differ, so `restarts * cost of one <= RESTART_BUDGET`.
const RESTART_BUDGET: usize = 1_000_000;
/// A restart jumps between these numbers of standard errors, evenly in the logarithm.
const SHORTEST_JUMP: f64 = 0.5;
const LONGEST_JUMP: f64 = 60.0;
/// Restarts go on from any valley within this many typical residuals of the lowest.
const PROMISING: f64 = 0.3;

/// A local minimum.
pub(super) struct Minimum {
    pub coef: Vec<f64>,
    loss: f64,
    basis: Vec<usize>,
}

/// The most restarts that are worth their time.
fn affordable(sample: &Sample) -> usize {
    let width = sample.rows.width;
    RESTART_BUDGET / (sample.rows.len() * width * width.div_ceil(8))
}

/// Whether restarts are too few to be relied on alone.
pub(super) fn is_large(sample: &Sample) -> bool {
    affordable(sample) * sample.rows.width < FEWEST_RESTARTS
}

/// The lowest minimum found from the ordinary fit, and from points about the best so far.
///
/// If that fit is far off or restarts are few, the three-step estimate is another start.
pub(super) fn search(problem: &mut Limited<'_, '_>) -> Result<Option<Minimum>> {
    let (sample, tau) = (problem.solver.sample, problem.tau);
    problem.solver.set(|_| (tau - 1.0, tau))?;
    let Some(Vertex { coef: ordinary, .. }) = problem.solver.solve_afresh()? else {
        return Ok(None);
    };
    let mut best = None;
    if is_large(sample) || !problem.is_mostly_within(&problem.margins(&ordinary)?) {
        for start in three_step::estimate(problem)?.into_iter().chain([ordinary.clone()]) {
            keep_lower(&mut best, descend(problem, start)?);
        }
        best = best.map(|best| leave_by_edges(problem, best)).transpose()?;
    }
    if affordable(sample) > 0 {
        let lowest = explore(problem, best.as_ref().map_or(ordinary, |best| best.coef.clone()))?;
        keep_lower(&mut best, descend(problem, lowest)?);
    }
    Ok(best)
}

/// A point in the lowest valley that can be found from `origin`.
fn explore(problem: &Limited<'_, '_>, mut origin: Vec<f64>) -> Result<Vec<f64>> {
    let Some(mut descent) = Descent::new(problem, &origin)? else { return Ok(origin) };
    let lowest = descent.lowest_vertex().map_or_else(|| restart(problem, &mut descent), Ok)?;
    if lowest.iter().all(|entry| entry.is_finite()) {
        let transform = &problem.solver.sample.whitening.transform;
        add_scaled(&mut origin, descent.spread, &transform.times(&lowest));
    }
    Ok(origin)
}

/// The lowest point that quick descents reach, each after a jump from a low one.
fn restart(problem: &Limited<'_, '_>, descent: &mut Descent) -> Result<Vec<f64>> {
    let (sample, runtime, tau) = (problem.solver.sample, problem.solver.runtime(), problem.tau);
    let (count, width) = (descent.distinct_rows(), sample.rows.width);
    let restarts = (RESTARTS_A_ROW * count).clamp(FEWEST_RESTARTS, MOST_RESTARTS).div_ceil(width);
    let error = (count as f64 * tau * (1.0 - tau)).sqrt().recip();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut point = vec![0.0; width];
    let mut least = descent.run(&mut point, runtime)?;
    let (mut best, mut centre) = (point.clone(), point.clone());
    for _ in 0..restarts.min(affordable(sample)) {
        let distance = error * SHORTEST_JUMP * (LONGEST_JUMP / SHORTEST_JUMP).powf(rng.random());
        for (to, from) in point.iter_mut().zip(&centre) {
            *to = from + distance * rng.sample::<f64, _>(StandardNormal);
        }
        let loss = descent.run(&mut point, runtime)?;
        if loss < least + PROMISING / count as f64 {
            centre.copy_from_slice(&point);
        }
        if loss < least - DEEPER {
            least = loss;
            best.copy_from_slice(&point);
        }
    }
    Ok(best)
}

/// A minimum that no line along an edge improves on, reached from `start`.
pub(super) fn improve(problem: &mut Limited<'_, '_>, start: Vec<f64>) -> Result<Option<Minimum>> {
    descend(problem, start)?.map(|minimum| leave_by_edges(problem, minimum)).transpose()
}

impl Minimum {
    fn is_below(&self, other: &Minimum) -> bool {
        self.loss < (1.0 - GAIN) * other.loss
    }
}

/// Replaces `best` by `other` if that is lower, and says whether it did.
fn keep_lower(best: &mut Option<Minimum>, other: Option<Minimum>) -> bool {
    let other = other.filter(|other| best.as_ref().is_none_or(|best| other.is_below(best)));
    other.map(|other| *best = Some(other)).is_some()
}

/// Solves tangent problems until the rows beyond the limits stay the same.
fn descend(problem: &mut Limited<'_, '_>, mut point: Vec<f64>) -> Result<Option<Minimum>> {
    let (rooms, tau) = (problem.rooms, problem.tau);
    // What the tangents add to each row's dual.
    let tilts = |problem: &Limited<'_, '_>, coef: &[f64]| {
        problem.solver.values(coef, |row, residual, slack| {
            let Room { below, above } = rooms[row];
            f64::from((above > 0.0) & (-residual > above + slack)) * (1.0 - tau)
                - f64::from((below > 0.0) & (residual > below + slack)) * tau
        })
    };
    let (mut best, mut tilted) = (None, tilts(problem, &point)?);
    for step in 0..MAX_STEPS {
        problem.solver.set(|row| {
            let low = f64::from(rooms[row].above > 0.0) * (tau - 1.0) + tilted[row];
            let high = f64::from(rooms[row].below > 0.0) * tau + tilted[row];
            (low.min(-LEAST_SLOPE * (1.0 - tau)), high.max(LEAST_SLOPE * tau))
        })?;
        let Some(vertex) = problem.solver.solve(&point)? else { break };
        let (mut loss, mut next) = (problem.loss(&vertex.coef)?, vertex.coef.clone());
        let basis = vertex.basis.iter().map(|&(row, _)| row).collect();
        if !keep_lower(&mut best, Some(Minimum { coef: vertex.coef, loss, basis })) {
            break;
        }
        // Tangents make short steps that all go the same way, so the step is doubled while it pays.
        for _ in 0..step.min(1) * MAX_STEPS {
            let further = Vec::from_iter(next.iter().zip(&point).map(|(to, from)| 2.0 * to - from));
            let lower = problem.loss(&further)?;
            if lower.is_nan() || lower >= (1.0 - GAIN) * loss {
                break;
            }
            (next, loss) = (further, lower);
        }
        let before = std::mem::replace(&mut tilted, tilts(problem, &next)?);
        if before == tilted {
            break;
        }
        point = next;
    }
    Ok(best)
}

/// Descends from the lowest point on any edge's line, for as long as that is lower.
fn leave_by_edges(problem: &mut Limited<'_, '_>, mut best: Minimum) -> Result<Minimum> {
    let (sample, width) = (problem.solver.sample, best.coef.len());
    let transform = &sample.whitening.transform;
    for _ in 0..MAX_ROUNDS {
        let edges = whitened(sample, &best.basis).inverse();
        let residuals = problem.solver.values(&best.coef, |_, residual, _| residual)?;
        let (mut change, mut start) = (-GAIN * best.loss, None);
        for slot in 0..width {
            problem.solver.runtime().check()?;
            let edge = transform.times(edges.column(slot));
            let (step, along) = lowest_on_line(problem, &residuals, &problem.solver.rates(&edge)?);
            if along < change {
                change = along;
                add_scaled(start.insert(best.coef.clone()), step, &edge);
            }
        }
        match start.map(|start| descend(problem, start)).transpose()?.flatten() {
            Some(lower) if lower.is_below(&best) => best = lower,
            _ => break,
        }
    }
    Ok(best)
}

/// The matrix that begins with these rows, whitened.
fn whitened(sample: &Sample, rows: &[usize]) -> Square {
    let mut matrix = Square::zeros(sample.rows.width);
    for (slot, &row) in rows.iter().enumerate() {
        let entries = sample.whitening.transform.transposed_times(&Vec::from_iter(sample.row(row)));
        entries.into_iter().enumerate().for_each(|(j, entry)| matrix.column_mut(j)[slot] = entry);
    }
    matrix
}

/// The step to the lowest point of a line on which fitted values rise at these rates, and the change
/// in the loss there.
fn lowest_on_line(problem: &Limited<'_, '_>, residuals: &[f64], rates: &[f64]) -> (f64, f64) {
    let tau = problem.tau;
    // The slope just before 0, and for each way the distance of each kink and the slope it adds.
    let (mut slope, mut kinks) = (0.0, [Vec::new(), Vec::new()]);
    for (row, &rate) in rates.iter().enumerate().filter(|(_, rate)| rate.abs() > STILL) {
        let (Room { below, above }, size) =
            (problem.rooms[row], problem.solver.weights[row] * rate.abs());
        let (rising, falling) =
            (size * (1.0 - tau) * f64::from(above > 0.0), size * tau * f64::from(below > 0.0));
        for (at, bend) in [(-above, -rising), (0.0, rising + falling), (below, -falling)] {
            let step = (residuals[row] - at) / rate;
            slope += f64::from(step < 0.0) * bend;
            if step.is_finite() && bend != 0.0 {
                kinks[usize::from(step < 0.0)].push((step.abs(), bend));
            }
        }
    }
    let mut lowest = (0.0, 0.0);
    for (mut kinks, sign) in kinks.into_iter().zip([1.0, -1.0]) {
        if kinks.len() > KINKS {
            kinks.select_nth_unstable_by_key(KINKS, |kink| kink.0.to_bits());
            kinks.truncate(KINKS);
        }
        kinks.sort_unstable_by_key(|kink| kink.0.to_bits());
        let (mut slope, mut here, mut change) = (sign * slope, 0.0, 0.0);
        for (step, bend) in kinks {
            change += slope * (step - here);
            (slope, here) = (slope + bend, step);
            if change < (1.0 + STILL) * lowest.1 {
                lowest = (sign * step, change);
            }
        }
    }
    lowest
}
