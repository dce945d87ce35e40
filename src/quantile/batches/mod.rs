//! Many problems at once, in parallel across problems: responses on one design, or groups of rows.

use std::cell::Cell;

use taufit_linalg::groups::Groups;
use taufit_linalg::kernels::{add_transposed_product, finite_range};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Runtime, Table, Values, require};
use taufit_solver::data::checks::{check_levels, check_size, increasing};
use taufit_solver::data::field::{HIGH, ID, RESPONSE};
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::rows::{Collect, Rows};
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::Survey;
use taufit_solver::data::units::{View, is_ordinary};
use taufit_solver::fit::levels::whole;
use taufit_solver::fit::method::prefers_simplex;
use taufit_solver::problem::Context;
use taufit_solver::simplex::Resumed;
use taufit_solver::{Dense, Method, RowSource, fit};

use crate::{Error, Result};

/// Where the results go, each in C order: problems, then levels, then coefficients.
pub struct Results<'a> {
    pub coef: &'a mut [f64],
    pub loss: &'a mut [f64],
    pub unique: &'a mut [bool],
    /// Problems by coefficients.
    pub aliased: &'a mut [bool],
}

/// The problems that failed, in order, with their reasons.
pub type Failures = Vec<(usize, Error)>;

impl<'a> Results<'a> {
    fn split(self, problems: usize, levels: usize, width: usize) -> Result<Vec<Results<'a>>> {
        let sizes = [self.coef.len(), self.loss.len(), self.unique.len(), self.aliased.len()];
        let matched = width > 0
            && sizes == [levels * width, levels, levels, width].map(|size| problems * size);
        require(matched, || "the results have the wrong size".into())?;
        let by_level = self.loss.chunks_mut(levels).zip(self.unique.chunks_mut(levels));
        let by_column = self.coef.chunks_mut(levels * width).zip(self.aliased.chunks_mut(width));
        Ok(by_level
            .zip(by_column)
            .map(|((loss, unique), (coef, aliased))| Results { coef, loss, unique, aliased })
            .collect())
    }

    fn set_level(&mut self, level: usize, coef: &[f64], loss: f64, unique: bool) {
        self.coef[level * coef.len()..][..coef.len()].copy_from_slice(coef);
        (self.loss[level], self.unique[level]) = (loss, unique);
    }

    fn set_aliased(&mut self, columns: &[usize]) {
        self.aliased.fill(false);
        columns.iter().for_each(|&column| self.aliased[column] = true);
    }

    fn fit(&mut self, data: &Dense<'_>, taus: &[f64], runtime: Runtime<'_>) -> Result<()> {
        let fit = fit(data, taus, Method::Auto, runtime.counting(None))?;
        for (place, level) in fit.levels.iter().enumerate() {
            self.set_level(place, &level.coef, level.loss, level.unique);
        }
        self.set_aliased(&fit.aliased);
        Ok(())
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
                results.coef.fill(f64::NAN);
                results.loss.fill(f64::NAN);
                results.unique.fill(false);
                results.set_aliased(&[]);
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

/// A small design with its weights, prepared once for any response.
struct Design {
    survey: Survey,
    rows: Rows,
    /// Half of each weight.
    halves: Vec<f64>,
    ids: Vec<usize>,
    column_sums: Vec<f64>,
}

impl Design {
    fn new(data: &Dense<'_>, runtime: Runtime<'_>) -> Result<Self> {
        let survey = Survey::new(data, data.rows(), runtime)?;
        let view = View { frame: &survey.frame, tau: 0.5 };
        let rows = Viewed { source: data, view, checksum: &Cell::new(None), passes: Cell::new(0) }
            .scan(&Collect, runtime)?;
        let ids = rows.field(ID).into_iter().map(|id| id as usize).collect();
        let column_sums = rows.scan(&ColumnSums(weights), runtime)?;
        Ok(Self { survey, halves: rows.field(HIGH), rows, ids, column_sums })
    }
}

/// A task's simplex on a [`Design`].
struct Worker<'a> {
    context: Context<'a>,
    simplex: Resumed<'a>,
    rows: Rows,
    response: Vec<f64>,
}

impl<'a> Worker<'a> {
    fn new(design: &'a Design, runtime: Runtime<'a>) -> Result<Self> {
        let mut context = Context::new(runtime, &design.survey.whitening, 0.0);
        context.preference.clone_from(&design.column_sums);
        let simplex = Resumed::new(&context, &design.rows, Vec::new())?;
        Ok(Self { context, simplex, rows: design.rows.clone(), response: Vec::new() })
    }

    /// Puts `y` in place and starts from least squares. False if `y` is bad or needs other units.
    fn load(&mut self, design: &Design, y: &Values<'_>) -> bool {
        self.response.resize(y.shape()[0], 0.0);
        y.read(0..self.response.len(), &mut self.response);
        if !finite_range(&self.response).is_some_and(is_ordinary) {
            return false;
        }
        let mut moments = vec![0.0; design.rows.width];
        for (block, ids) in self.rows.blocks.iter_mut().zip(design.ids.chunks(BLOCK_ROWS)) {
            block
                .field_mut(RESPONSE)
                .iter_mut()
                .zip(ids)
                .for_each(|(y, &id)| *y = self.response[id]);
            add_transposed_product(block, block.field(RESPONSE), &mut moments);
        }
        moments.iter_mut().for_each(|moment| *moment /= design.ids.len() as f64);
        self.simplex.restart(design.survey.whitening.least_squares(&moments));
        true
    }
}

/// Fits each column of `responses`. `weights` has one column, or one for each response.
pub fn fit_responses<'a>(
    x: &Table<'a>,
    responses: &Table<'a>,
    weights: Option<&Table<'a>>,
    (taus, intercept): (&[f64], bool),
    results: Results<'_>,
    runtime: Runtime<'_>,
) -> Result<Failures> {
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
    shared.validate(runtime)?;
    let design = (!own_weights && prefers_simplex(rows, width, taus.len()))
        .then(|| Design::new(&shared, runtime))
        .transpose()?;
    let order = increasing(taus);

    each(results, rows, runtime, |worker: &mut Option<Worker<'_>>, index, results| {
        let y = responses.column(index);
        if let Some(design) = &design {
            let worker = match worker {
                Some(worker) => worker,
                None => worker.insert(Worker::new(design, runtime)?),
            };
            if y.shape()[0] == rows && worker.load(design, &y) {
                for &level in &order {
                    worker.rows.set_intervals(&design.halves, taus[level]);
                    let vertex = whole(worker.simplex.solve(&mut worker.context, &worker.rows)?)?;
                    let (coef, loss) = design.survey.frame.restore(&vertex.coef, vertex.loss)?;
                    results.set_level(level, &coef, loss, vertex.unique);
                }
                results.set_aliased(&design.survey.frame.aliased());
                return Ok(());
            }
        }
        let weights = weights.map(|weights| weights.column(if own_weights { index } else { 0 }));
        results.fit(&Dense::new(x.clone(), y, weights, intercept)?, taus, runtime)
    })
}

/// Fits the rows of each group. `codes` number the groups from 0.
pub fn fit_groups(
    data: &Dense<'_>,
    codes: &[i64],
    taus: &[f64],
    results: Results<'_>,
    runtime: Runtime<'_>,
) -> Result<Failures> {
    check_levels(taus)?;
    check_size(data.rows(), data.width())?;
    require(codes.len() == data.rows(), || "y and the groups differ in length".into())?;
    ensure_room(2.0 * codes.len() as f64)?;
    let groups = Groups::new(codes)?;
    let groups: Vec<&[usize]> = groups.iter().collect();
    let results = results.split(groups.len(), taus.len(), data.width())?;
    each(results, data.rows() / groups.len(), runtime, |room: &mut Vec<f64>, index, results| {
        let ids = groups[index];
        let group = data.subset(ids, room)?;
        results.fit(&group, taus, runtime).map_err(|error| match error {
            Error::BadValue { argument, row, value } => {
                Error::BadValue { argument, row: ids[row], value }
            }
            other => other,
        })
    })
}
