//! A lasso by the sparse solver, on a working set of columns. Each solve starts afresh.

use std::collections::HashSet;

use taufit_linalg::Runtime;
use taufit_linalg::hash::uniform;
use taufit_solver::sparse::{Fit, Model};

use super::proof::{fill_duals, fill_residuals};
use super::selection::fit_columns;
use crate::Result;
use crate::restricted::pricing::{Pricing, share_ties};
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
pub struct Lasso<'a, 'd> {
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
