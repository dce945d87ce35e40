//! Quantile regression from the caller's data to the caller's coefficients.

use std::cell::Cell;

use taufit_linalg::Runtime;
use taufit_linalg::memory::ensure_room;

use crate::frame::{View, set_level};
use crate::pass::{Collect, ColumnSums, Pass, Scan, weights};
use crate::preprocess::{self, Plan, Preprocessing};
use crate::problem::{Context, Effort, Linear, Vertex};
use crate::start::Start;
use crate::survey::Survey;
use crate::{Error, Proof, Result, RowSource, crossover, simplex};
use taufit_linalg::require;

/// The most coefficients a fit may have. Each solver holds a few square matrices of this side.
pub const MAX_COLUMNS: usize = 4096;

/// Up to this many rows a column, plus this many, the simplex alone is the fastest.
const SIMPLEX_ROWS: (usize, usize) = (6, 500);
/// Likewise, the rows that show the units and the correlations when there is no preprocessing.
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

/// Settles the method, with its plan if it preprocesses.
fn choose(
    method: Method,
    rows: usize,
    width: usize,
    taus: &[f64],
) -> Result<(Method, Option<Plan>)> {
    Ok(match method {
        Method::Preprocessing(settings) => {
            settings.validate()?;
            (method, Some(Plan::chosen(settings, rows, width, taus)))
        }
        Method::Auto if rows <= SIMPLEX_ROWS.0 * width + SIMPLEX_ROWS.1 => (Method::Simplex, None),
        Method::Auto => {
            let plan = Plan::tuned(rows, width, taus);
            match plan.share(rows, 1) {
                Some(_) => (Method::Preprocessing(plan.settings), Some(plan)),
                None => (Method::InteriorPoint, None),
            }
        }
        _ => (method, None),
    })
}

/// Minimises `sum_i w_i rho_tau(y_i - x_i'b)` exactly, at each level in `taus`.
pub fn fit(
    source: &impl RowSource,
    taus: &[f64],
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Fit> {
    let (rows, width) = (source.rows(), source.width());
    check_levels(taus)?;
    require(rows > 0, || "X and y have no rows".into())?;
    require(width <= MAX_COLUMNS, || {
        format!("X gives {width} coefficients, and the limit is {MAX_COLUMNS}")
    })?;
    let (method, plan) = choose(method, rows, width, taus)?;
    let plan = plan.filter(|plan| plan.share(rows, 1).is_some());
    let sample = plan.map_or(SURVEY_ROWS.0 * width + SURVEY_ROWS.1, |plan| plan.sample);
    let held =
        plan.map_or(rows as f64, |plan| plan.sample as f64 * (1.0 + plan.settings.mm_factor));
    ensure_room(
        working_numbers(held, width) + rows as f64 / 16.0 + (taus.len() * width) as f64 * 5.0,
    )?;

    let mut survey = Survey::new(source, sample, runtime)?;
    let checksum = Cell::new(None);
    let mut proof = Proof::new(survey.frame.clone(), rows);
    let mut levels = Vec::with_capacity(taus.len());
    for &tau in taus {
        runtime.check()?;
        set_level(&mut survey.sample, tau);
        let start = Start::new(&survey, rows, tau, runtime)?;
        let Survey { frame, whitening, sample, passes } = &mut survey;
        let data = Viewed {
            source,
            view: View { frame, tau },
            checksum: &checksum,
            passes: Cell::new(*passes),
        };
        let mut context = Context {
            runtime,
            whitening,
            dither: start.dither,
            preference: Vec::new(),
            effort: Effort::default(),
            iterated_rows: 0,
        };
        let preprocessed = match plan.filter(|_| context.width() > 0) {
            Some(plan) => preprocess::solve(&mut context, &data, plan, sample, &start.coef)?,
            None => None,
        };
        let mut vertex = match preprocessed {
            Some(vertex) => vertex,
            None => solve_whole(&mut context, &data, method, &start.coef)?,
        };

        let (coef, loss) =
            (frame.coefficients(&vertex.coef), frame.dual(frame.residual(vertex.loss)));
        if !(loss.is_finite() && coef.iter().all(|value| value.is_finite())) {
            return Err(Error::Overflow);
        }
        vertex.basis.sort_unstable_by_key(|&(row, _)| row);
        let basis = vertex.basis.iter().map(|&(row, _)| row).collect();
        let effort = Effort { passes: data.passes.get(), ..context.effort };
        levels.push(Level { coef, loss: loss.max(0.0), basis, unique: vertex.unique, effort });
        proof.push(tau, vertex, checksum.get());
    }
    Ok(Fit { levels, aliased: survey.frame.aliased(), method, proof })
}

/// The doubles that solving this many rows in memory takes: two copies, and square matrices.
fn working_numbers(rows: f64, width: usize) -> f64 {
    (rows + 512.0) * (2 * width + 16) as f64 + 12.0 * (width * width) as f64
}

/// Solves with every row in memory.
fn solve_whole(
    context: &mut Context<'_>,
    data: &Viewed<'_, impl RowSource>,
    method: Method,
    start: &[f64],
) -> Result<Vertex> {
    ensure_room(working_numbers(data.source.rows() as f64, context.width()))?;
    let mut rows = data.scan(&Collect, context.runtime)?;
    context.preference = rows.scan(&ColumnSums(weights), context.runtime)?;
    let (none, tau) = (Linear::zero(rows.width), data.view.tau);
    let vertex = if method == Method::Simplex || rows.width == 0 {
        simplex::solve(context, &rows, &none, start)?
    } else {
        crossover::solve(context, &mut rows, &none, start, tau.min(1.0 - tau))?
    };
    if let Method::Preprocessing(_) = method {
        context.effort.band = rows.len();
    }
    vertex.map_err(|_| Error::Unproved("X is too close to singular"))
}
