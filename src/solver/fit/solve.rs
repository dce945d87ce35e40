//! Quantile regression from the caller's data to the caller's coefficients.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};

use super::levels::{Job, Solved};
use super::method::{Method, choose_for};
use super::proof::{LevelProof, Proof};
use crate::data::checks::{check_levels, check_size, increasing, working_numbers};
use crate::data::distinct::Distinct;
use crate::data::rows::Rows;
use crate::data::source::RowSource;
use crate::data::survey::{Survey, survey_rows};
use crate::data::units::Frame;
use crate::preprocess::Plan;
use crate::problem::{Effort, Start};
use crate::{Error, Result};

/// The solution at one level.
#[derive(Debug, Clone, PartialEq)]
pub struct Level {
    /// Of several optima, the one with the lowest weighted mean of fitted values, and then with the
    /// smallest coefficients from the last to the first.
    pub coef: Vec<f64>,
    /// The weighted sum of check losses.
    pub loss: f64,
    /// The rows interpolated, in increasing order.
    pub basis: Vec<usize>,
    /// Whether it is proved that there is no other optimum.
    pub unique: bool,
    pub effort: Effort,
}

pub struct Fit {
    pub levels: Vec<Level>,
    /// The columns that earlier ones span. Their coefficients are 0.
    pub aliased: Vec<usize>,
    /// Never [`Method::Auto`].
    pub method: Method,
    pub proof: Proof,
}

impl Fit {
    /// Makes a fit of the distinct rows into that of all `rows` of them.
    pub fn unmerged(mut self, distinct: &Distinct, rows: usize) -> Self {
        self.proof.unmerge(distinct, rows);
        for (level, proof) in self.levels.iter_mut().zip(&self.proof.levels) {
            level.basis = proof.basis.iter().map(|&(row, _)| row).collect();
            level.effort.passes = 1;
        }
        self
    }
}

/// Minimises `sum_i w_i rho_tau(y_i - x_i'b)` exactly, at each level in `taus`.
pub fn fit(
    source: &impl RowSource,
    taus: &[f64],
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Fit> {
    fit_from(source, taus, None, method, runtime)
}

/// As [`fit`], from coefficients that may be close: levels by coefficients, in C order.
pub fn fit_from(
    source: &impl RowSource,
    taus: &[f64],
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Fit> {
    let (rows, width) = (source.rows(), source.width());
    check_levels(taus)?;
    check_size(rows, width)?;
    require(start.is_none_or(|start| start.len() == taus.len() * width), || {
        "start must have one coefficient for each column and level".into()
    })?;
    if method == Method::Auto
        && let Some(distinct) = Distinct::find(source, taus.len(), runtime)?
    {
        let fit = fit_as_given(&distinct.source(), taus, start, method, runtime)?;
        return Ok(fit.unmerged(&distinct, rows));
    }
    fit_as_given(source, taus, start, method, runtime)
}

/// Fits checked arguments, without merging any rows.
fn fit_as_given(
    source: &impl RowSource,
    taus: &[f64],
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Fit> {
    let (method, plan) = choose_for(source, method, taus)?;
    surveying(source.rows(), source.width(), plan, runtime, |plan, sample, runtime| {
        solve(source, taus, start, (method, plan), sample, runtime)
    })
}

/// The coefficients at other, increasing levels, in the frame of an earlier fit of the same rows.
pub fn refit(
    source: &impl RowSource,
    proof: &Proof,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<Vec<f64>>> {
    match proof.merged(source, taus.len(), runtime)? {
        Some((distinct, proof)) => refit_as_given(&distinct.source(), &proof, taus, runtime),
        None => refit_as_given(source, proof, taus, runtime),
    }
}

fn refit_as_given(
    source: &impl RowSource,
    proof: &Proof,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<Vec<f64>>> {
    let (rows, width) = (source.rows(), source.width());
    let (method, plan) = choose_for(source, Method::Auto, taus)?;
    surveying(rows, width, plan, runtime.counting(None), |plan, sample, runtime| {
        let survey = &proof.survey(source, (0, 0.5), sample, runtime)?;
        let job = Job { source, survey, method, plan, runtime };
        job.all(taus, &vec![None; taus.len()], |_, solved| solved.vertex.coef)
    })
}

/// Calls `attempt` with the plan and the size of its sample, and failing that with all the rows.
fn surveying<T>(
    rows: usize,
    width: usize,
    plan: Option<Plan>,
    runtime: Runtime<'_>,
    attempt: impl Fn(Option<Plan>, usize, Runtime<'_>) -> Result<T>,
) -> Result<T> {
    let sample = plan.map_or(survey_rows(width), |plan| plan.sample);
    match attempt(plan, sample, runtime) {
        // Rows far beyond any in the sample leave the coordinates too coarse to prove anything in.
        Err(Error::Unproved(_)) if sample < rows => attempt(None, rows, runtime.counting(None)),
        outcome => outcome,
    }
}

/// Fits checked arguments, in the coordinates that a sample of this many rows suggests.
fn solve(
    source: &impl RowSource,
    taus: &[f64],
    start: Option<&[f64]>,
    (method, plan): (Method, Option<Plan>),
    sample: usize,
    runtime: Runtime<'_>,
) -> Result<Fit> {
    let (rows, width) = (source.rows(), source.width());
    let held = plan.map_or(rows as f64, |plan| plan.held());
    // Something is kept for each row only if the rows are here.
    let local = source.room().is_none().then_some(rows);
    ensure_room(
        working_numbers(held, width)
            + local.unwrap_or(0) as f64 / 16.0
            + (taus.len() * (width + 8)) as f64 * 8.0,
    )?;

    let mut survey = Survey::new(source, sample, runtime)?;
    let plan = plan.filter(|_| survey.sample.width > 0);
    let warm = |level: usize| start.map(|start| &start[level * width..][..width]);
    let mut solved = if let [tau] = *taus {
        // The sample is as large as a band, so it is handed over and not copied.
        let start =
            Start::new(&survey, rows, tau, runtime)?.or_warm(warm(0), &survey, tau, runtime)?;
        let mut sample = std::mem::replace(&mut survey.sample, Rows::new(0));
        let solved = Job { source, survey: &survey, method, plan, runtime }.single(
            &mut sample,
            tau,
            &start,
        )?;
        vec![(0, finish(&survey.frame, tau, solved, local))]
    } else {
        let order = increasing(taus);
        let (taus, starts): (Vec<_>, Vec<_>) =
            order.iter().map(|&level| (taus[level], warm(level))).unzip();
        let job = Job { source, survey: &survey, method, plan, runtime };
        let solved =
            job.all(&taus, &starts, |tau, solved| finish(&survey.frame, tau, solved, None))?;
        order.into_iter().zip(solved).collect()
    };
    solved.sort_by_key(|&(level, _)| level);
    let (levels, proofs) =
        solved.into_iter().map(|(_, finished)| finished).collect::<Result<_>>()?;
    Ok(Fit {
        levels,
        aliased: survey.frame.aliased(),
        method,
        proof: Proof::new(survey.frame, rows, proofs),
    })
}

/// A level as the caller sees it, and its proof; see [`LevelProof::new`] for `rows`.
pub fn finish(
    frame: &Frame,
    tau: f64,
    solved: Solved,
    rows: Option<usize>,
) -> Result<(Level, LevelProof)> {
    let Solved { mut vertex, effort, checksum } = solved;
    let (coef, loss) = frame.restore(&vertex.coef, vertex.loss)?;
    vertex.basis.sort_unstable_by_key(|&(row, _)| row);
    let basis = vertex.basis.iter().map(|&(row, _)| row).collect();
    Ok((
        Level { coef, loss, basis, unique: vertex.unique, effort },
        LevelProof::new(tau, vertex, checksum, rows),
    ))
}
