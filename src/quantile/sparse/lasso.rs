//! A lasso by the sparse solver, on a working set of columns. Each solve starts afresh.

use std::collections::HashSet;

use taufit_linalg::Runtime;
use taufit_linalg::hash::uniform;
use taufit_solver::data::checks::check_levels;
use taufit_solver::sparse::{Columns, Fit, Model};

use super::proof::{fill_duals, fill_residuals};
use super::selection::{fit_columns, with_columns};
use crate::Result;
use crate::restricted::pricing::{Pricing, share_ties};
use crate::restricted::walk::{Stage, Step, Walk, follow, stepper, unless_unproved};
use crate::restricted::working_set::{Standing, Tuning, WorkingSet};

/// A round adds at most this many columns, and half as many as it holds.
pub(super) const FIRST_COLUMNS: usize = 200;
/// With the columns that must join go this many that nearly must.
const SPARE: usize = 16;
/// An excess is a share of the column's penalty.
const TUNING: Tuning =
    Tuning { violated: 1e-9, tied: 1e-9, nearly_all: 0.6, most_columns: usize::MAX };
/// A column that is not in use may leave when its excess is below this.
const SLACK: f64 = -0.2;

/// The fits at one multiple of the penalties after another, each from the columns of the last.
pub(super) struct Lasso<'a, 'd> {
    model: &'a Model<'d>,
    taus: &'a [f64],
    runtime: Runtime<'a>,
    pricing: Pricing<'d>,
    set: WorkingSet,
    /// Each column's pull under random duals. Copies have the same, and only one need join.
    marks: Vec<f64>,
    /// At the last solution: each column's greatest pull at any level, and the set's unused columns.
    pulls: Vec<f64>,
    idle: Vec<usize>,
}

impl<'a, 'd> Lasso<'a, 'd> {
    /// The model must have passed [`Model::check`], and have a penalty for each column.
    pub fn new(model: &'a Model<'d>, taus: &'a [f64], runtime: Runtime<'a>) -> Result<Self> {
        let pricing = Pricing::of_model(model);
        let random = Vec::from_iter((0..model.rows() as u64).map(uniform));
        let marks = pulls(&pricing, model, &random, runtime)?;
        let set = WorkingSet::new(model.penalty.iter().map(|&one| one == 0.0).collect(), TUNING);
        let (pulls, idle) = (vec![0.0; model.width()], Vec::new());
        Ok(Self { model, taus, runtime, pricing, set, marks, pulls, idle })
    }

    /// Solves with the penalties multiplied by `scale`.
    pub fn solve(&mut self, scale: f64) -> Result<Fit> {
        let (model, runtime) = (self.model, self.runtime);
        let mut duals = vec![0.0; model.rows()];
        // Each column may leave once, so that the rounds must end.
        let mut may_leave = Vec::from_iter(model.penalty.iter().map(|&penalty| penalty > 0.0));
        self.exchange(scale, &mut may_leave);
        loop {
            self.idle = self.set.columns();
            let mut fit = fit_columns(model, &self.idle, scale, self.taus, runtime)?;
            self.pulls.fill(0.0);
            for (level, &tau) in fit.levels.iter_mut().zip(self.taus) {
                fill_duals(model, level, tau, &mut duals);
                let own = pulls(&self.pricing, model, &duals, runtime)?;
                level.unique &= self.set.rest_firmly(&excess(&own, scale));
                self.pulls.iter_mut().zip(own).for_each(|(most, pull)| *most = most.max(pull));
                self.idle.retain(|&column| level.coef[column] == 0.0);
            }
            if !self.exchange(scale, &mut may_leave) {
                return Ok(fit);
            }
        }
    }

    /// Lets columns join and leave, if any pulls harder than its penalty. Returns whether one does.
    fn exchange(&mut self, scale: f64, may_leave: &mut [bool]) -> bool {
        let excess = excess(&self.pulls, scale);
        if self.set.violated(&excess) == 0 {
            return false;
        }
        let (mut resting, mut seen) = (Vec::from_iter(self.set.resting()), HashSet::new());
        // With few columns in use, ties in y are moving the dual about, and the idle ones hold it.
        let pruning = 2 * self.idle.len() <= excess.len() - resting.len();
        resting.retain(|&j| seen.insert([self.marks[j].to_bits(), excess[j].to_bits()]));
        let violated = resting.iter().filter(|&&column| excess[column] > 0.0).count();
        let standing = |column: usize, inside: bool| {
            if !inside {
                let is_copy = resting.binary_search(&column).is_err();
                return if is_copy { Standing::Waits } else { Standing::Competes };
            }
            let slack = excess[column] < SLACK && self.idle.binary_search(&column).is_ok();
            let leaves = pruning && slack && std::mem::take(&mut may_leave[column]);
            if leaves { Standing::Competes } else { Standing::Stays }
        };
        self.set
            .exchange(&excess, standing, |held| (violated + SPARE).min(FIRST_COLUMNS + held / 2));
        true
    }
}

/// Each column's *pull*: the size of its push, over its penalty.
fn pulls(
    pricing: &Pricing<'_>,
    model: &Model<'_>,
    duals: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let pushes = pricing.pushes(duals, 0.0, runtime)?;
    Ok(pushes.iter().zip(model.penalty).map(|(push, penalty)| push.abs() / penalty).collect())
}

fn excess(pulls: &[f64], scale: f64) -> Vec<f64> {
    pulls.iter().map(|pull| pull / scale - 1.0).collect()
}

/// As [`crate::restricted::lasso_path`], for a checked model whose only set is an intercept's.
pub fn lasso_path(
    model: &Model<'_>,
    tau: f64,
    runtime: Runtime<'_>,
    next: impl FnMut(Option<Step>) -> Option<Stage>,
) -> Result<()> {
    let (taus, first) = ([tau], model.sets.len());
    check_levels(&taus)?;
    let mut lasso = Lasso::new(model, &taus, runtime)?;
    let general = |stage: &Stage| {
        let Fit { mut levels, aliased, .. } = if stage.shares.is_some() {
            let penalty = stage.of(model.penalty);
            let x = match &model.x {
                Columns::Dense(x) => Columns::Dense(x.reborrow()),
                Columns::Sparse(csr) => Columns::Sparse(*csr),
            };
            Lasso::new(&with_columns(model, x, &penalty), &taus, runtime)?.solve(1.0)?
        } else {
            lasso.solve(stage.scale)?
        };
        let level = levels.swap_remove(0);
        Ok(Step {
            coef: [&[level.intercept][..first], &level.coef].concat(),
            loss: level.loss,
            basis: level.basis.iter().map(|&(row, _)| row).collect(),
            aliased: aliased.iter().map(|column| first + column).collect(),
        })
    };
    let walk = if favours_walk(model) { unless_unproved(walk(model, tau, runtime))? } else { None };
    follow(runtime, stepper(walk, general), next)
}

/// Whether a penalty near the end of a path costs less by a walk's dense tableau than by the sparse
/// solver, which is the quicker where its factor stays sparse. Costs are in multiply-adds.
fn favours_walk(model: &Model<'_>) -> bool {
    /// The pivots for each column in use.
    const PIVOTS: f64 = 0.3;
    /// The sparse solver's Newton steps over all its rounds, and what each costs for an entry of X.
    const STEPS: f64 = 50.0;
    const ENTRY_COST: f64 = 150.0;
    let Columns::Sparse(csr) = &model.x else { return true };
    let mut counts = vec![0usize; csr.width];
    csr.columns.iter().for_each(|&column| counts[column as usize] += 1);

    // Columns that are the rarest in each of their rows have a diagonal block in the normal
    // equations. The block of the others is taken to fill in, unless X is banded.
    let (mut fills, mut bandwidth) = (vec![false; csr.width], 0);
    for row in 0..model.rows() {
        let columns = || csr.row(row).map(|(column, _)| column);
        let rarest = columns().min_by_key(|&column| counts[column]);
        columns().filter(|&column| Some(column) != rarest).for_each(|column| fills[column] = true);
        bandwidth = bandwidth.max(columns().max().unwrap_or(0) - columns().min().unwrap_or(0));
    }
    let in_use = model.rows().min(csr.width) as f64;
    let side =
        in_use * fills.iter().filter(|&&fills| fills).count() as f64 / csr.width.max(1) as f64;
    let factor = (side.powi(3) / 6.0).min(in_use * (bandwidth as f64).powi(2) / 2.0);
    let by_walk = PIVOTS * in_use.powi(2) * model.rows() as f64;
    by_walk < STEPS * (factor + ENTRY_COST * model.entries() as f64)
}

fn walk<'a, 'd>(model: &Model<'d>, tau: f64, runtime: Runtime<'a>) -> Result<Walk<'a, 'd>> {
    let penalties = [&[0.0][..model.sets.len()], model.penalty].concat();
    let responses = (&model.y, model.weights.as_ref());
    let walls = vec![[false; 2]; penalties.len()];
    Walk::new(Pricing::with_intercept(model, runtime)?, responses, tau, &penalties, walls, runtime)
}

/// As [`crate::restricted::largest_scale`], for a checked model whose only set is an intercept's.
pub fn largest_scale(model: &Model<'_>, tau: f64, runtime: Runtime<'_>) -> Result<f64> {
    let free = Vec::from_iter((0..model.width()).filter(|&j| model.penalty[j] == 0.0));
    let level = &fit_columns(model, &free, 0.0, &[tau], runtime)?.levels[0];
    let mut duals = vec![0.0; model.rows()];
    fill_duals(model, level, tau, &mut duals);
    if free.is_empty() {
        let mut residuals = vec![0.0; model.rows()];
        fill_residuals(model, level, &mut residuals, runtime)?;
        share_ties(&mut duals, &residuals, |row| model.weight(row), !model.sets.is_empty());
    }
    Pricing::of_model(model).holding_scale(&duals, model.penalty, runtime)
}
