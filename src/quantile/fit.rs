//! Quantile regression from the caller's data to the caller's coefficients.

use std::cell::Cell;

use taufit_linalg::Runtime;
use taufit_linalg::memory::ensure_room;

use crate::frame::{Frame, View};
use crate::levels::{Job, Solved};
use crate::pass::{Pass, Scan};
use crate::preprocess::{Plan, Preprocessing};
use crate::problem::Effort;
use crate::proof::LevelProof;
use crate::rows::Rows;
use crate::start::Start;
use crate::survey::Survey;
use crate::{Error, Proof, Result, RowSource};
use taufit_linalg::require;

/// The most coefficients a fit may have. Each solver holds a few square matrices of this side.
pub const MAX_COLUMNS: usize = 4096;

/// Up to this many rows a column, plus this many, the simplex alone is the fastest.
const SIMPLEX_ROWS: (usize, usize) = (6, 500);
/// Each further level adds rows that hold this many numbers.
const NUMBERS_A_LEVEL: usize = 600;
/// Rows a column, plus this many, show the units and the correlations when there is no preprocessing.
const SURVEY_ROWS: (usize, usize) = (16, 512);

/// The solver. All of them return the same solution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    /// The fastest for the size of the data.
    Auto,
    /// Barrodale-Roberts.
    Simplex,
    /// Frisch-Newton, with a crossover to a vertex.
    InteriorPoint,
    /// Portnoy-Koenker.
    Preprocessing(Preprocessing),
}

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

/// The caller's rows at one level. It counts its passes, and sees that the data stays the same.
pub(crate) struct Viewed<'a, S> {
    pub source: &'a S,
    pub view: View<'a>,
    pub checksum: &'a Cell<Option<u64>>,
    pub passes: Cell<usize>,
}

impl<S: RowSource> Scan for Viewed<'_, S> {
    fn scan<P: Pass>(&self, pass: &P, runtime: Runtime<'_>) -> Result<P::Summary> {
        let (summary, checksum) = self.source.scan(self.view, pass, runtime)?;
        self.passes.set(self.passes.get() + 1);
        match self.checksum.replace(Some(checksum)) {
            Some(earlier) if earlier != checksum => Err(Error::DataChanged),
            _ => Ok(summary),
        }
    }
}

pub(crate) fn check_levels(taus: &[f64]) -> Result<()> {
    let valid = !taus.is_empty() && taus.iter().all(|&tau| 0.0 < tau && tau < 1.0);
    require(valid, || "tau must be one or more levels strictly between 0 and 1".into())
}

pub(crate) fn check_size(rows: usize, width: usize) -> Result<()> {
    require(rows > 0, || "X and y have no rows".into())?;
    require(width <= MAX_COLUMNS, || {
        format!("X gives {width} coefficients, and the limit is {MAX_COLUMNS}")
    })
}

/// The places of the levels, from the lowest to the highest.
pub(crate) fn increasing(taus: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..taus.len()).collect();
    order.sort_by(|&a, &b| taus[a].total_cmp(&taus[b]));
    order
}

/// Whether the simplex alone is the fastest. The more levels, the fewer pivots lie between them.
pub(crate) fn sweeps(rows: usize, width: usize, levels: usize) -> bool {
    rows <= SIMPLEX_ROWS.0 * width
        + SIMPLEX_ROWS.1
        + NUMBERS_A_LEVEL * (levels - 1).min(100) / width.max(12)
}

/// Settles the method, with its plan if it preprocesses.
pub(crate) fn choose(
    method: Method,
    rows: usize,
    width: usize,
    taus: &[f64],
) -> Result<(Method, Option<Plan>)> {
    let usable = |plan: &Plan| plan.share(rows, 1).is_some();
    Ok(match method {
        Method::Preprocessing(settings) => {
            settings.validate()?;
            (method, Some(Plan::chosen(settings, rows, width, taus)).filter(usable))
        }
        Method::Auto if sweeps(rows, width, taus.len()) => (Method::Simplex, None),
        Method::Auto => match Some(Plan::tuned(rows, width, taus).lean()).filter(usable) {
            Some(plan) => (Method::Preprocessing(plan.settings), Some(plan)),
            None => (Method::InteriorPoint, None),
        },
        _ => (method, None),
    })
}

/// As [`choose`]. Rows that are far away are preprocessed, unless they are few.
fn choose_for(
    source: &impl RowSource,
    method: Method,
    taus: &[f64],
) -> Result<(Method, Option<Plan>)> {
    let (rows, width) = (source.rows(), source.width());
    let (chosen, plan) = choose(method, rows, width, taus)?;
    let Some(room) = source.room().filter(|&room| plan.is_some() || rows > room) else {
        return Ok((chosen, plan));
    };
    let plan = match method {
        Method::Preprocessing(settings) => Plan::chosen(settings, rows, width, taus),
        _ => Plan::tuned(rows, width, taus),
    };
    Ok((Method::Preprocessing(plan.settings), Some(plan.within(room, width, taus.len()))))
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
    let (method, plan) = choose_for(source, method, taus)?;
    surveying(rows, width, plan, runtime, |plan, sample, runtime| {
        solve(source, taus, start, (method, plan), sample, runtime)
    })
}

/// The coefficients at other, increasing levels, in the frame of an earlier fit of the same rows.
pub(crate) fn refit(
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

/// The rows that show the units and the correlations of this many columns.
pub(crate) fn survey_rows(width: usize) -> usize {
    SURVEY_ROWS.0 * width + SURVEY_ROWS.1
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
    let given = |level: usize| start.map(|start| &start[level * width..][..width]);
    let mut solved = if let [tau] = *taus {
        // The sample is as large as a band, so it is handed over and not copied.
        let start =
            Start::new(&survey, rows, tau, runtime)?.or_given(given(0), &survey, tau, runtime)?;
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
            order.iter().map(|&level| (taus[level], given(level))).unzip();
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
pub(crate) fn finish(
    frame: &Frame,
    tau: f64,
    solved: Solved,
    rows: Option<usize>,
) -> Result<(Level, LevelProof)> {
    let Solved { mut vertex, effort, checksum } = solved;
    let (coef, loss) = frame.restore(&vertex)?;
    vertex.basis.sort_unstable_by_key(|&(row, _)| row);
    let basis = vertex.basis.iter().map(|&(row, _)| row).collect();
    Ok((
        Level { coef, loss, basis, unique: vertex.unique, effort },
        LevelProof::new(tau, vertex, checksum, rows),
    ))
}

/// The doubles that solving this many rows in memory takes: two copies, and square matrices.
pub(crate) fn working_numbers(rows: f64, width: usize) -> f64 {
    (rows + 512.0) * (2 * width + 16) as f64 + 12.0 * (width * width) as f64
}
