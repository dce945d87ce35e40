//! Quantile regression with an L1 penalty, bounds and linear constraints.
//!
//! ```text
//! minimise   sum_i w_i rho_tau(y_i - x_i'b) + sum_j lambda_j |b_j|
//! subject to lower <= b <= upper   and   floor <= Ab <= ceiling
//! ```

mod model;
pub(crate) mod pricing;
mod refit;
mod search;
mod solution;
mod terms;
mod units;
pub(crate) mod walk;
pub(crate) mod working_set;

use taufit_linalg::{Runtime, require};
use taufit_solver::{Dense, Method, RowSource, fit};

use crate::Result;
pub(crate) use model::shared::Shared;
use model::{Hint, Task};
use pricing::{Pricing, share_ties};
pub use refit::Refit;
use search::Search;
pub use solution::Restricted;
pub use terms::Terms;
use terms::check;
pub use walk::{Stage, Step};
use walk::{follow, stepper, unless_unproved};

/// From this many numbers in X, one level keeps all threads busy.
const LARGE: usize = 1 << 22;

/// On no more columns than this, or no more than `SMALL` numbers in X, the general solvers follow a
/// path as quickly as a walk does.
const NARROW: usize = 16;
const SMALL: usize = 4096;

/// Solves each level exactly. `start` is levels by coefficients, in C order.
pub fn fit_restricted<'a>(
    data: &'a Dense<'_>,
    taus: &[f64],
    terms: Terms<'a>,
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'a>,
) -> Result<Vec<Restricted>> {
    check(data, taus, terms)?;
    let width = data.width();
    require(start.is_none_or(|start| start.len() == taus.len() * width), || {
        "start must have one coefficient for each column and level".into()
    })?;
    let visit = |solutions: &mut Vec<Restricted>, level: usize, &mut tau: &mut f64| {
        let hint =
            Hint { coef: start.map(|start| &start[level * width..][..width]), ..Hint::default() };
        let task = Task { data, terms, tau, method, runtime };
        solutions
            .push(Search::new(task, terms.penalties, None, false)?.solve(terms.penalties, hint)?);
        runtime.advance(1);
        Ok(())
    };
    let numbers = data.rows() * (width + 4);
    let cost = if numbers < LARGE { 40 * numbers } else { 0 };
    runtime.fold(&mut taus.to_vec(), cost, Vec::new, visit, Vec::extend)
}

/// Solves each stage that `next` returns, from the one before. It is given that one's solution.
pub fn lasso_path<'a>(
    data: &'a Dense<'_>,
    tau: f64,
    terms: Terms<'a>,
    runtime: Runtime<'a>,
    next: impl FnMut(Option<Step>) -> Option<Stage>,
) -> Result<()> {
    follow(runtime, steps(data, tau, terms, runtime)?, next)
}

/// As [`lasso_path`], for several levels that go through the same stages.
pub fn lasso_paths<'a>(
    data: &'a Dense<'_>,
    taus: &[f64],
    terms: Terms<'a>,
    runtime: Runtime<'a>,
    next: impl FnMut(Option<Vec<Step>>) -> Option<Stage>,
) -> Result<()> {
    let levels = taus.iter().map(|&tau| steps(data, tau, terms, runtime));
    let mut levels = levels.collect::<Result<Vec<_>>>()?;
    follow(runtime, |stage| levels.iter_mut().map(|solve| solve(stage)).collect(), next)
}

/// The solver of one level's stages, which starts each from the one before.
fn steps<'a>(
    data: &'a Dense<'_>,
    tau: f64,
    terms: Terms<'a>,
    runtime: Runtime<'a>,
) -> Result<impl FnMut(&Stage) -> Result<Step>> {
    check(data, &[tau], terms)?;
    let task = Task { data, terms, tau, method: Method::Auto, runtime };
    let mut refit = None;
    let general = move |stage: &Stage| {
        let refit = match &mut refit {
            Some(refit) => refit,
            none => none.insert(Refit::new(data, tau, terms, runtime)?),
        };
        let Restricted { level, aliased, .. } = refit.solve(&stage.of(terms.penalties))?;
        Ok(Step { coef: level.coef, loss: level.loss, basis: level.basis, aliased })
    };
    let is_large = data.width() > NARROW && data.rows() * data.width() > SMALL;
    let walk = if terms.are_penalties_alone() && is_large {
        unless_unproved(task.walk(terms.penalties))?
    } else {
        None
    };
    Ok(stepper(walk, general))
}

/// A multiple of `penalties` from which all penalised coefficients are zero. It is the least, unless
/// ties leave the duals of that fit a choice.
pub fn largest_scale(
    data: &Dense<'_>,
    tau: f64,
    penalties: &[f64],
    runtime: Runtime<'_>,
) -> Result<f64> {
    require(penalties.len() == data.width(), || "the penalties do not match X".into())?;
    let pricing = Pricing::new(data, runtime)?;
    let free = Vec::from_iter((0..data.width()).filter(|&j| penalties[j] == 0.0));
    let (source, mut duals) = (data.select(&free), vec![0.0; data.rows()]);
    let proof = fit(&source, &[tau], Method::Auto, runtime)?.proof;
    proof.dual(&source, &mut duals, runtime)?;
    let (_, weights, intercept) = data.design();
    if free.len() == usize::from(intercept) {
        let mut residuals = vec![0.0; data.rows()];
        proof.residuals(&source, &mut residuals, runtime)?;
        let weight = |row: usize| weights.map_or(1.0, |weights| weights.get(row));
        share_ties(&mut duals, &residuals, weight, intercept);
    }
    pricing.holding_scale(&duals, penalties, runtime)
}
