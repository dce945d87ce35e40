//! Powell's estimator, whose objective is not convex: a row's loss is flat beyond its limits.
//!
//! Replacing those concave kinks by their tangents gives a convex problem that lies above the
//! objective and touches it, so solving that repeatedly descends to a local minimum. From there the
//! whole line along each edge is searched (Fitzenberger), and then descents start from other points.

use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::Square;
use taufit_linalg::hash::uniform;
use taufit_linalg::square::{add_scaled, norm};

use super::limits::{Limited, Room};
use super::sample::Sample;
use crate::Result;
use crate::frame::typical_size;

/// A loss must fall by this share to count as lower.
pub(super) const GAIN: f64 = 1e-13;
/// The least slope of a tangent problem's rows. It gives that problem a minimum where it is flat.
const LEAST_SLOPE: f64 = 1e-8;
/// Limits on the steps of a descent, and on the rounds over the edges. A few of each are usual.
const MAX_STEPS: usize = 200;
const MAX_ROUNDS: usize = 50;
/// A line is searched as far as this many kinks each way.
const KINKS: usize = 4096;
/// A fitted value that moves less than this along an edge stays where it is but for rounding.
const STILL: f64 = 1e-10;
/// Random restarts read about this many numbers of X for each pass that they make, within this limit.
const RESTARTS: (usize, usize) = (2_000_000, 80);
/// They lie up to this many standard errors away, or a typical residual if that is more.
const FARTHEST: f64 = 30.0;

/// Every line through p - 1 rows is searched instead, if their number times the rows is at most this.
const EXHAUSTIVE: f64 = 1e6;

/// A local minimum.
pub(super) struct Minimum {
    pub coef: Vec<f64>,
    loss: f64,
    basis: Vec<usize>,
}

/// The lowest minimum found from the ordinary fit, from `start`, and from points about the best.
pub(super) fn search(
    problem: &mut Limited<'_, '_>,
    start: Option<Vec<f64>>,
) -> Result<Option<Minimum>> {
    let (rooms, tau) = (problem.rooms, problem.tau);
    let mut starts = Vec::from_iter(start);
    problem.solver.set(|_| (tau - 1.0, tau))?;
    starts.extend(problem.solver.solve_afresh()?.map(|vertex| vertex.coef));
    let mut best: Option<Minimum> = None;
    for start in starts {
        keep_lower(&mut best, descend(problem, start)?);
    }
    let Some(mut best) = best else { return Ok(None) };
    best = leave_by_edges(problem, best)?;

    let (count, width) = (rooms.len(), best.coef.len());
    let lines = (1..width).fold(1.0, |lines, k| lines * (count + 1 - k) as f64 / k as f64);
    if width > 1 && lines * (count + width * width) as f64 <= EXHAUSTIVE {
        let lowest = lowest_on_any_line(problem, &best)?;
        let mut best = Some(best);
        keep_lower(&mut best, descend(problem, lowest)?);
        return Ok(best);
    }
    let mut residuals = problem.solver.values(&best.coef, |row, r, _| rooms[row].clamp(r))?;
    let Some(spread) = typical_size(&mut residuals) else { return Ok(Some(best)) };
    let error = spread / (count as f64 * tau * (1.0 - tau)).sqrt();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..(RESTARTS.0 / (count * width * width.div_ceil(8))).min(RESTARTS.1) {
        let distance = error * FARTHEST.max(spread / error).powf(rng.random());
        let jump = Vec::from_iter((0..width).map(|_| rng.sample::<f64, _>(StandardNormal)));
        let mut start = best.coef.clone();
        add_scaled(&mut start, distance, &problem.solver.sample.whitening.transform.times(&jump));
        match descend(problem, start)? {
            Some(other) if (other.loss - best.loss).abs() > GAIN * best.loss => {
                let other = leave_by_edges(problem, other)?;
                best = if other.is_below(&best) { other } else { best };
            }
            _ => {}
        }
    }
    Ok(Some(best))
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

/// The global minimum: some minimum passes through p rows, and so lies on a line through p - 1.
fn lowest_on_any_line(problem: &Limited<'_, '_>, best: &Minimum) -> Result<Vec<f64>> {
    let (solver, count, last) = (&*problem.solver, problem.rooms.len(), best.coef.len() - 1);
    let transform = &solver.sample.whitening.transform;
    let origin = solver.values(&best.coef, |_, residual, _| residual)?;
    let (mut lowest, mut least) = (best.coef.clone(), best.loss);
    let mut rows = Vec::from_iter(0..last);
    loop {
        solver.runtime().check()?;
        // A last row in general position picks a point of the line.
        let mut matrix = whitened(solver.sample, &rows);
        (0..=last).for_each(|j| matrix.column_mut(j)[last] = uniform(j as u64 + 1) - 0.5);
        let (edges, mut point) = (matrix.inverse(), best.coef.clone());
        for (slot, &row) in rows.iter().enumerate() {
            add_scaled(&mut point, origin[row], &transform.times(edges.column(slot)));
        }
        let edge = transform.times(edges.column(last));
        let residuals = solver.values(&point, |_, residual, _| residual)?;
        add_scaled(&mut point, lowest_on_line(problem, &residuals, &solver.rates(&edge)?).0, &edge);
        // Dependent rows give no line, and a point so far out that its loss is rounding.
        if (0..=last).all(|slot| norm(edges.column(slot)) < STILL.sqrt().recip()) {
            let loss = problem.loss(&point)?;
            if loss < (1.0 - GAIN) * least {
                (lowest, least) = (point, loss);
            }
        }
        let Some(slot) = (0..last).rfind(|&slot| rows[slot] + last - slot < count) else {
            return Ok(lowest);
        };
        rows[slot] += 1;
        (slot + 1..last).for_each(|later| rows[later] = rows[later - 1] + 1);
    }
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
