//! Censored quantile regression. Every estimator changes only the rows' dual intervals.

mod descent;
mod follow_up;
mod kaplan_meier;
mod kernel;
mod limits;
mod local;
mod logit;
mod path;
mod powell;
mod room;
mod sample;
mod solver;
mod three_step;

use std::sync::OnceLock;

use taufit_linalg::{Runtime, require};
use taufit_solver::data::checks::{check_levels, increasing};
use taufit_solver::data::field;
use taufit_solver::{Dense, RowSource};

use crate::bootstrap::Scheme;
use crate::{Error, Result};
use kernel::Kernel;
use limits::Limited;
use local::Neighbours;
use logit::Chances;
pub use path::Rule;
use room::Room;
use sample::{Estimates, Sample};
use solver::Solver;

/// Rows of more numbers than this (128 MB) are not copied for each thread: they share each solve.
const LARGE: usize = 1 << 24;
/// The multiply-adds that an estimate is worth at least, for each number of X.
const COST: usize = 200;

/// What is known of the censoring, and the estimator.
#[derive(Clone, Copy)]
pub enum Censoring<'a> {
    /// How far each response is above its lower limit and below its upper one, or one number for
    /// all rows. The estimator is Powell's, or else the three-step one.
    Limits { below: &'a [f64], above: &'a [f64], powell: bool },
    /// Which responses are events, for a walk up this many steps from 0 to 1.
    Path { events: &'a [bool], rule: Rule, steps: usize },
    /// The same for Wang and Wang's estimator. The bandwidth is in standard deviations.
    Local { events: &'a [bool], bandwidth: Option<f64> },
}

pub struct Fit {
    /// Levels by coefficients, in C order. NaN at a level that is not identified.
    pub coef: Vec<f64>,
    /// Powell's objective at each level. NaN there too, and under random censoring.
    pub loss: Vec<f64>,
    pub aliased: Vec<usize>,
    /// The kernel's, if one was used.
    pub bandwidth: Option<f64>,
    /// Of X, y and the weights.
    pub checksum: u64,
}

/// [`Censoring`] for the rows of a sample.
enum Model {
    Limits { rooms: Vec<Room>, powell: bool },
    Path(Vec<bool>, (Rule, usize)),
    Local(Vec<bool>, Neighbours),
}

impl Model {
    fn new(
        sample: &Sample,
        rows: usize,
        given: Censoring<'_>,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let events = match given {
            Censoring::Limits { below, above, powell } => {
                let valid = |room: &[f64]| {
                    [1, rows].contains(&room.len()) && room.iter().all(|&r| r >= 0.0)
                };
                require(valid(below) && valid(above), || {
                    "each y must lie within its limits".into()
                })?;
                return Ok(Self::Limits { rooms: limits::rooms(sample, below, above), powell });
            }
            Censoring::Path { events, .. } | Censoring::Local { events, .. } => {
                require(events.len() == rows, || "event and y differ in length".into())?;
                sample.gather(events)
            }
        };
        let neighbours = match (given, Neighbours::groups(sample, &events)) {
            (Censoring::Local { bandwidth, .. }, groups)
                if groups.is_none() || bandwidth.is_some() =>
            {
                require(bandwidth.is_none_or(|h| h > 0.0), || "bandwidth must be positive".into())?;
                Neighbours::Kernel(Kernel::new(sample, &events, bandwidth, runtime)?)
            }
            (Censoring::Path { rule, steps, .. }, None) => {
                require(steps >= 2, || "steps must be at least 2".into())?;
                return Ok(Self::Path(events, (rule, steps)));
            }
            (_, groups) => groups.expect("the other arms take every case without groups"),
        };
        Ok(Self::Local(events, neighbours))
    }

    /// The estimates at increasing levels. Those of a draw are sought near the `fitted` ones.
    fn estimate(
        &self,
        (sample, weights): (&Sample, &[f64]),
        taus: &[f64],
        fitted: Option<&[Vec<f64>]>,
        runtime: Runtime<'_>,
    ) -> Result<Estimates> {
        let solver = |runtime| Solver::new(sample, weights, runtime);
        let (rooms, powell) = match self {
            Self::Path(events, walk) => {
                return path::estimate(&mut solver(runtime), events, *walk, taus);
            }
            Self::Local(events, near) => return near.estimate(&mut solver(runtime), events, taus),
            Self::Limits { rooms, powell } => (rooms, *powell),
        };
        // Where every level needs the logit, all the threads fit it together.
        let chances = &match !powell || (fitted.is_none() && powell::is_large(sample)) {
            true => OnceLock::from(Chances::new(sample, rooms, weights, runtime)?),
            false => OnceLock::new(),
        };
        side_by_side(sample, taus.len(), runtime, |level, runtime| {
            let problem = &mut Limited {
                solver: &mut Solver::new(sample, weights, runtime),
                rooms,
                tau: taus[level],
                chances,
            };
            let coef = match fitted {
                _ if !powell => three_step::estimate(problem)?,
                None => powell::search(problem)?.map(|found| found.coef),
                Some(fitted) => {
                    powell::improve(problem, fitted[level].clone())?.map(|found| found.coef)
                }
            };
            runtime.advance(1);
            Ok(match coef {
                Some(coef) if problem.identifies(&coef, fitted.is_none())? => Some(coef),
                _ => None,
            })
        })
    }
}

/// The results of `count` jobs on the sample. Either they run in parallel, or the passes of each do.
fn side_by_side<T: Send>(
    sample: &Sample,
    count: usize,
    runtime: Runtime<'_>,
    job: impl Fn(usize, Runtime<'_>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let numbers = sample.rows.len() * (sample.rows.width + field::COUNT);
    let shared = count == 1 || numbers > LARGE;
    let (outer, inner) =
        if shared { (runtime.serial(), runtime) } else { (runtime, runtime.serial()) };
    let visit = |results: &mut Vec<T>, index, (): &mut ()| {
        job(index, inner).map(|result| results.push(result))
    };
    outer.fold(&mut vec![(); count], COST * numbers, Vec::new, visit, Vec::extend)
}

/// Writes the caller's coefficients for each estimate to the level at its place in `order`.
fn restore(sample: &Sample, estimates: &Estimates, order: &[usize], out: &mut [f64]) -> Result<()> {
    out.fill(f64::NAN);
    for (coef, level) in estimates.iter().zip(order) {
        let Some(coef) = coef.as_ref().map(|coef| sample.frame.coefficients(coef)) else {
            continue;
        };
        if !coef.iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        out[level * coef.len()..][..coef.len()].copy_from_slice(&coef);
    }
    Ok(())
}

/// Fits each level in `taus`, which are the parts of the job.
pub fn fit(
    source: &Dense<'_>,
    censoring: Censoring<'_>,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Fit> {
    check_levels(taus)?;
    let sample = Sample::new(source, runtime)?;
    let model = Model::new(&sample, source.rows(), censoring, runtime)?;
    let order = increasing(taus);
    let rising = Vec::from_iter(order.iter().map(|&level| taus[level]));
    let estimates = model.estimate((&sample, &sample.weights), &rising, None, runtime)?;

    let (mut coef, mut loss) = (vec![0.0; taus.len() * source.width()], vec![f64::NAN; taus.len()]);
    restore(&sample, &estimates, &order, &mut coef)?;
    if let Model::Limits { rooms, .. } = &model {
        let solver = &mut Solver::new(&sample, &sample.weights, runtime);
        for (coef, &level) in estimates.iter().zip(&order) {
            let Some(coef) = coef else { continue };
            let found = Limited { solver, rooms, tau: taus[level], chances: &OnceLock::new() }
                .loss(coef)?;
            loss[level] = sample.frame.dual(sample.frame.residual(found));
        }
    }
    let bandwidth = match model {
        Model::Local(_, Neighbours::Kernel(kernel)) => Some(kernel.bandwidth),
        _ => None,
    };
    Ok(Fit { coef, loss, aliased: sample.frame.aliased(), bandwidth, checksum: sample.checksum })
}

/// Fills `out` (draws by levels by coefficients) with refits under the scheme's random weights.
///
/// `coef` and `checksum` are the fit's. A draw is NaN where it or the fit is not identified. The
/// parts of the job are the draws.
pub fn bootstrap(
    source: &Dense<'_>,
    censoring: Censoring<'_>,
    (taus, coef, checksum): (&[f64], &[f64], u64),
    scheme: &Scheme<'_>,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    check_levels(taus)?;
    let (sample, width) = (Sample::new(source, runtime)?, source.width());
    if sample.checksum != checksum || coef.len() != taus.len() * width {
        return Err(Error::DataChanged);
    }
    require(scheme.rows == source.rows(), || "cluster and y differ in length".into())?;
    require(out.len().is_multiple_of(coef.len()), || "out has the wrong size".into())?;
    let model = Model::new(&sample, source.rows(), censoring, runtime)?;
    let mut order = increasing(taus);
    order.retain(|level| !coef[level * width].is_nan());
    let at =
        |&level: &usize| (taus[level], sample.frame.coordinates(&coef[level * width..][..width]));
    let (rising, fitted): (Vec<_>, Vec<_>) = order.iter().map(at).unzip();

    let draws = side_by_side(&sample, out.len() / coef.len(), runtime, |draw, runtime| {
        let multipliers = sample.gather(&scheme.row_multipliers(draw));
        let weights = Vec::from_iter(multipliers.iter().zip(&sample.weights).map(|(m, w)| m * w));
        let found = match rising.is_empty() || multipliers.iter().all(|&m| m == 0.0) {
            true => Estimates::new(),
            false => model.estimate(
                (&sample, &weights),
                &rising,
                Some(&fitted),
                runtime.counting(None),
            )?,
        };
        runtime.advance(1);
        Ok(found)
    })?;
    let mut draws = draws.iter().zip(out.chunks_mut(coef.len()));
    draws.try_for_each(|(estimates, out)| restore(&sample, estimates, &order, out))
}
