//! Inference from regression rank scores (Gutenbrunner, Jureckova, Koenker and Portnoy).
//!
//! A fit under restrictions `A b = 0` has a dual `d` with `X'd` in the span of `A'`. That gradient,
//! standardised, is the test. An interval holds the values of a coefficient that it accepts.

mod bound;
mod design;
mod nearest;
mod statistic;
mod tilt;

use taufit_linalg::square::dot;
use taufit_linalg::{Runtime, require};
use taufit_solver::{Dense, Proof, RowSource};

use crate::Result;
use bound::bound;
use design::Design;
use statistic::statistic;
use tilt::Tilted;

/// Levels run side by side if each holds no more numbers than this, and in turn otherwise.
const SMALL: usize = 1 << 20;

/// What the rank scores say of one coefficient. All NaN for an aliased one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
    /// The squared statistic of the test that the coefficient is zero.
    pub statistic: f64,
}

/// Runs `job` on the design at each level of `proof`, with the level's number.
fn each_level<T: Send>(
    source: &Dense<'_>,
    proof: &Proof,
    runtime: Runtime<'_>,
    job: impl Fn(&Design<'_>, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let outer = if source.rows() * source.width() <= SMALL { runtime } else { runtime.serial() };
    let visit = |done: &mut Vec<T>, level: usize, (): &mut ()| -> Result<()> {
        done.push(job(&Design::new(source, proof, level, runtime)?, level)?);
        Ok(())
    };
    outer.fold(&mut vec![(); proof.level_count()], usize::MAX, Vec::new, visit, Vec::extend)
}

/// Inverts the test for each coefficient at each level: levels by coefficients.
///
/// `source` must hold the rows that `proof` was fitted to. The test accepts while its statistic is
/// below `cutoff` in size. The parts of the job are the coefficients at each level.
pub fn intervals(
    source: &Dense<'_>,
    proof: &Proof,
    cutoff: f64,
    iid: bool,
    runtime: Runtime<'_>,
) -> Result<Vec<Interval>> {
    require(cutoff >= 0.0 && cutoff.is_finite(), || "the cutoff must be finite".into())?;
    let (frame, width) = (&proof.frame, source.width());
    let levels = each_level(source, proof, runtime, |design, level| {
        let none = Interval { lower: f64::NAN, upper: f64::NAN, statistic: f64::NAN };
        let mut intervals = vec![none; width];
        runtime.advance(width - frame.kept.len());
        if frame.kept.is_empty() {
            return Ok(intervals);
        }
        let centre = &proof.levels[level].coef;
        let hessian = design.hessian((!iid).then_some(source), runtime)?;
        let tilted = Tilted::new(design, centre, cutoff, runtime)?;
        let visit = |(): &mut (), column: usize, interval: &mut Interval| -> Result<()> {
            if !frame.kept.contains(&column) {
                return Ok(());
            }
            let unit = Vec::from_iter((0..width).map(|other| f64::from(other == column)));
            let gradient = frame.gradient(&unit);
            let axes = design.axes(&hessian, [gradient.clone()]);
            let tilt = cutoff / dot(&axes[0], &gradient);
            let side = |sign: f64| {
                let direction = Vec::from_iter(gradient.iter().map(|entry| sign * entry));
                let value = |coef: &[f64]| sign * frame.coefficients(coef)[column];
                bound(&tilted, &direction, tilt, value, runtime).map(|bound| sign * bound + 0.0)
            };
            let others = Vec::from_iter(frame.kept.iter().copied().filter(|&j| j != column));
            let statistic = statistic(design, &source.select(&others), &axes, runtime)?;
            *interval = Interval { lower: side(-1.0)?, upper: side(1.0)?, statistic };
            runtime.advance(1);
            Ok(())
        };
        runtime.fold(&mut intervals, usize::MAX, || (), visit, |(), ()| ())?;
        Ok(intervals)
    })?;
    Ok(levels.concat())
}

/// The statistic of the test of `restrictions` at each level, chi-squared if they hold.
///
/// `restrictions` are independent rows with an entry for each coefficient of `source`, and the
/// columns of `restricted` span the models that meet them. The parts of the job are the levels.
pub fn test(
    source: &Dense<'_>,
    proof: &Proof,
    restricted: &Dense<'_>,
    restrictions: &[f64],
    iid: bool,
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let width = source.width();
    let valid = restricted.rows() == source.rows()
        && (1..=proof.frame.kept.len() * width).contains(&restrictions.len())
        && restrictions.len().is_multiple_of(width);
    require(valid, || "the restrictions do not match the fit".into())?;
    each_level(source, proof, runtime, |design, _| {
        let hessian = design.hessian((!iid).then_some(restricted), runtime)?;
        let gradients = restrictions.chunks(width).map(|row| proof.frame.gradient(row));
        let statistic = statistic(design, restricted, &design.axes(&hessian, gradients), runtime)?;
        runtime.advance(1);
        Ok(statistic)
    })
}
