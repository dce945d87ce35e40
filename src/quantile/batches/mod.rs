//! Many problems at once, in parallel across problems: responses on one design, or groups of rows.

mod results;
mod shared;

use taufit_linalg::groups::Groups;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, Table, Values, require};
use taufit_solver::data::checks::{check_levels, check_size, increasing};
use taufit_solver::fit::method::prefers_simplex;
use taufit_solver::{Dense, RowSource};

use crate::restricted::Terms;
use crate::single::fit_single;
use crate::{Error, Result};
pub use results::Results;
use shared::{Design, Worker};

/// What all the problems of a batch have in common.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub taus: &'a [f64],
    pub intercept: bool,
    /// Its penalties are for a total weight of 1.
    pub terms: Option<Terms<'a>>,
    /// Whether a problem leaves out its rows that have a NaN. Otherwise they make it fail.
    pub drop_missing: bool,
}

/// The problems that failed, in order, with their reasons.
pub type Failures = Vec<(usize, Error)>;

/// What a task keeps from one problem to the next.
#[derive(Default)]
struct Room {
    rows: Vec<usize>,
    values: Vec<f64>,
}

impl Batch<'_> {
    /// Fits the problem whose rows are `ids` of `data`, or else all of it.
    fn fit(
        self,
        (data, ids): (&Dense<'_>, Option<&[usize]>),
        room: &mut Room,
        results: &mut Results<'_>,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let ids = if self.drop_missing { Some(complete(data, ids, &mut room.rows)) } else { ids };
        results.rows[0] = counted(data, ids) as i64;
        self.require_enough(data, results.rows[0] as usize)?;
        let single = match ids.filter(|ids| ids.len() < data.rows()) {
            None => fit_single(data, self.taus, self.terms, runtime)?,
            Some(ids) => {
                let own = data.subset(ids, &mut room.values)?;
                fit_single(&own, self.taus, self.terms, runtime).map_err(|error| match error {
                    Error::BadValue { argument, row, value } => {
                        Error::BadValue { argument, row: ids[row], value }
                    }
                    other => other,
                })?
            }
        };
        for (place, level) in single.levels.iter().enumerate() {
            results.set_level(place, &level.coef, level.loss, level.unique);
        }
        results.set_aliased(&single.aliased);
        Ok(())
    }

    /// With fewer rows than coefficients that have no penalty, any fit would be perfect.
    fn require_enough(self, data: &Dense<'_>, rows: usize) -> Result<()> {
        let penalties = self.terms.iter().flat_map(|terms| terms.penalties);
        let free = data.width().saturating_sub(penalties.filter(|&&penalty| penalty > 0.0).count());
        require(rows >= free.max(1), || {
            let kind = if data.design().1.is_some() { " of positive weight" } else { "" };
            format!("too few rows: {rows} row(s){kind} for {} coefficients", data.width())
        })
    }
}

/// Those of the rows that have no NaN.
fn complete<'a>(data: &Dense<'_>, ids: Option<&[usize]>, kept: &'a mut Vec<usize>) -> &'a [usize] {
    kept.clear();
    match ids {
        Some(ids) => kept.extend(ids),
        None => kept.extend(0..data.rows()),
    }
    let (x, weights, _) = data.design();
    let columns = (0..x.width()).map(|column| x.column(column));
    for values in columns.chain([data.response().clone()]).chain(weights.cloned()) {
        kept.retain(|&row| !values.get(row).is_nan());
    }
    kept
}

/// How many of the rows have a weight other than zero. The fit reports a bad one.
fn counted(data: &Dense<'_>, ids: Option<&[usize]>) -> usize {
    match (data.design().1, ids) {
        (None, _) => ids.map_or(data.rows(), <[usize]>::len),
        (Some(weights), Some(ids)) => ids.iter().filter(|&&row| weights.get(row) != 0.0).count(),
        (Some(weights), None) => (0..data.rows()).filter(|&row| weights.get(row) != 0.0).count(),
    }
}

/// Runs `solve` on each problem, which has about `rows` rows. `State` lasts for a task.
fn each<State: Default + Send>(
    mut results: Vec<Results<'_>>,
    rows: usize,
    runtime: Runtime<'_>,
    solve: impl Fn(&mut State, usize, &mut Results<'_>) -> Result<()> + Sync,
) -> Result<Failures> {
    let cost = results.first().map_or(0, |first| 20 * rows * (first.coef.len() + 4));
    let visit = |(failures, state): &mut (Failures, State), index, results: &mut Results<'_>| {
        match solve(state, index, results) {
            Ok(()) => {}
            Err(stop @ Error::Interrupted(_)) => return Err(stop),
            Err(error) => {
                results.set_failed();
                failures.push((index, error));
            }
        }
        runtime.advance(1);
        Ok(())
    };
    Ok(runtime
        .fold(&mut results, cost, Default::default, visit, |all, later| all.0.extend(later.0))?
        .0)
}

/// Fits each column of `responses`. `weights` has one column, or one for each response.
pub fn fit_responses<'a>(
    x: &Table<'a>,
    responses: &Table<'a>,
    weights: Option<&Table<'a>>,
    batch: Batch<'_>,
    results: Results<'_>,
    runtime: Runtime<'_>,
) -> Result<Failures> {
    let Batch { taus, intercept, .. } = batch;
    let (problems, width) = (responses.width(), x.width() + usize::from(intercept));
    check_levels(taus)?;
    require(problems > 0, || "y has no columns".into())?;
    let own_weights = weights.is_some_and(|weights| weights.width() != 1);
    require(!own_weights || weights.is_some_and(|weights| weights.width() == problems), || {
        "the weights must have one column, or one for each of y".into()
    })?;
    let results = results.split(problems, taus.len(), width)?;

    let rows = responses.column(0).shape()[0];
    check_size(rows, width)?;
    let shared_weights = weights.filter(|_| !own_weights).map(|weights| weights.column(0));
    let shared = Dense::new(x.clone(), Values::zeros(rows), shared_weights, intercept)?;
    let mut room = Room::default();
    let has_gaps = batch.drop_missing && complete(&shared, None, &mut room.rows).len() < rows;
    if !has_gaps {
        shared.validate(runtime)?;
    }
    let is_shared = !(own_weights || has_gaps || batch.terms.is_some())
        && counted(&shared, None) >= width
        && prefers_simplex(rows, width, taus.len());
    let design = is_shared.then(|| Design::new(&shared, runtime)).transpose()?;
    let order = increasing(taus);

    each(
        results,
        rows,
        runtime,
        |(worker, room): &mut (Option<Worker<'_>>, Room), index, results| {
            let y = responses.column(index);
            if let Some(design) = &design {
                let worker = match worker {
                    Some(worker) => worker,
                    None => worker.insert(Worker::new(design, runtime)?),
                };
                if y.shape()[0] == rows && worker.load(design, &y) {
                    return worker.solve(design, (taus, &order), results);
                }
            }
            let weights =
                weights.map(|weights| weights.column(if own_weights { index } else { 0 }));
            batch.fit(
                (&Dense::new(x.clone(), y, weights, intercept)?, None),
                room,
                results,
                runtime,
            )
        },
    )
}

/// Fits the rows of each group. `codes` number the groups from 0.
pub fn fit_groups(
    data: &Dense<'_>,
    codes: &[i64],
    batch: Batch<'_>,
    results: Results<'_>,
    runtime: Runtime<'_>,
) -> Result<Failures> {
    check_levels(batch.taus)?;
    check_size(data.rows(), data.width())?;
    require(codes.len() == data.rows(), || "y and the groups differ in length".into())?;
    ensure_room(2.0 * codes.len() as f64)?;
    let groups = Groups::new(codes)?;
    let groups: Vec<&[usize]> = groups.iter().collect();
    let results = results.split(groups.len(), batch.taus.len(), data.width())?;
    each(results, data.rows() / groups.len(), runtime, |room: &mut Room, index, results| {
        batch.fit((data, Some(groups[index])), room, results, runtime)
    })
}
