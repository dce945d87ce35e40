//! A dense fit on a working set of columns, each solve starting from the one before.

use taufit_solver::{MAX_COLUMNS, Method, RowSource};

use super::model::{Hint, Model, Task};
use super::pricing::Pricing;
use super::solution::Restricted;
use super::walk::{Step, unless_unproved};
use super::working_set::{Standing, Tuning, WorkingSet};
use crate::Result;

/// With no more columns than this that may rest, none is left out.
const FEW: usize = 24;
/// Nor with this many rows a column and no more than `NARROW` columns, when reading X is the cost.
const TALL: usize = 400;
const NARROW: usize = 128;
/// An excess is a share of the column's size.
const TUNING: Tuning =
    Tuning { violated: 1e-14, tied: 1e-11, nearly_all: 0.8, most_columns: MAX_COLUMNS };
/// A round adds at most as many columns as are in use, or this many.
const LEAST_GROWTH: usize = 32;
/// Once the strongest are in, it may also add one for this many rows.
const ROWS_A_COLUMN: usize = 4;
/// With the columns that must join go this many that nearly must.
const SPARE: usize = 8;
/// On a path, so does this share of the number in use.
const SPARE_ON_A_PATH: f64 = 0.6;
/// The pivots that this many joining columns take cost as much as a new fit, at any size.
const MANY_JOINING: usize = 100;
/// A walk down from a large penalty takes over in this round, when the strongest columns are in,
/// if `WALKING_COLUMNS` must still join and there are at most `WALKING_ROWS` rows a column.
const WALKING_ROUND: usize = 1;
const WALKING_COLUMNS: usize = 24;
const WALKING_ROWS: usize = 100;
/// With under one column in this many in use, it is ties in y that push the others, and few will join.
const IDLE_SHARE: usize = 4;
/// After this many rounds no column leaves, so that the rounds must end.
const PRUNING_ROUNDS: usize = 200;

pub(super) struct Search<'a, 'd> {
    task: Task<'a, 'd>,
    /// For each coefficient, whether it may be left out.
    optional: Vec<bool>,
    set: WorkingSet,
    pricing: Option<Pricing<'d>>,
    model: Model<'a, 'd>,
    /// Whether it is to be solved at one penalty after another.
    path: bool,
    /// Those of the last solve.
    penalties: Vec<f64>,
}

impl<'a, 'd> Search<'a, 'd> {
    /// The first working set has the columns that are in use in `likely`.
    pub fn new(
        task: Task<'a, 'd>,
        penalties: &[f64],
        likely: Option<&[f64]>,
        path: bool,
    ) -> Result<Self> {
        let (rows, width, (.., intercept)) =
            (task.data.rows(), task.data.width(), task.data.design());
        let may_rest = |column: usize| task.terms.may_rest(column, penalties[column]);
        let mut optional = Vec::from_iter((0..width).map(may_rest));
        // A model has a column, and the frame needs the intercept.
        optional[0] &= !intercept && optional.contains(&false);
        let few = optional.iter().filter(|&&optional| optional).count() <= FEW;
        if few || (rows >= TALL * width && width <= NARROW) {
            optional.fill(false);
        }
        let pricing =
            optional.contains(&true).then(|| Pricing::new(task.data, task.runtime)).transpose()?;
        let inside = |j: usize| !optional[j] || likely.is_some_and(|coef| coef[j] != 0.0);
        let set = WorkingSet::new((0..width).map(inside).collect(), TUNING);
        let model = Model::new(task, set.columns(), penalties)?;
        Ok(Self { task, optional, set, pricing, model, path, penalties: penalties.to_vec() })
    }

    /// Whether it can be solved with these penalties: the same columns must have one.
    pub fn suits(&self, penalties: &[f64]) -> bool {
        self.penalties.iter().zip(penalties).all(|(&own, &other)| (own > 0.0) == (other > 0.0))
    }

    pub fn solve(&mut self, penalties: &[f64], mut hint: Hint<'_>) -> Result<Restricted> {
        // The chance that a column joins or leaves is about the change in the log of its penalty.
        let last = std::mem::replace(&mut self.penalties, penalties.to_vec());
        let changed = self.model.columns.iter().filter(|&&j| last[j] != penalties[j]);
        let joining: f64 = changed.map(|&j| (last[j] / penalties[j]).ln().abs().min(1.0)).sum();
        if joining > MANY_JOINING as f64 {
            self.model.forget_basis();
            hint.basis = None;
        }
        let mut solution = self.model.solve(penalties, hint)?;
        let Some(pricing) = &self.pricing else { return Ok(solution) };
        let (terms, width) = (self.task.terms, self.optional.len());
        for round in 0.. {
            if self.model.columns.len() == width {
                break;
            }
            let held = terms.matrix.column(0).into_iter().zip(&solution.constraint_multipliers);
            let total = -solution.bound_multipliers[0] - held.map(|(a, u)| a * u).sum::<f64>();
            let pushes = pricing.pushes(&self.model.duals(&solution)?, total, self.task.runtime)?;
            solution.level.effort.passes += 1;
            let excess = |j: usize| {
                let rising = if terms.bounds[1][j] > 0.0 { pushes[j] } else { f64::MIN };
                let falling = if terms.bounds[0][j] < 0.0 { -pushes[j] } else { f64::MIN };
                (rising.max(falling) - penalties[j]) / pricing.sizes[j].max(f64::MIN_POSITIVE)
            };
            let excess = Vec::from_iter((0..width).map(excess));
            let violated = self.set.violated(&excess);
            if violated == 0 {
                solution.level.unique &= self.set.rest_firmly(&excess);
                for j in self.set.resting() {
                    let (penalty, bounds) = (penalties[j], terms.bounds.map(|b| b[j]));
                    if bounds[usize::from(pushes[j] > 0.0)] == 0.0 {
                        solution.bound_multipliers[j] =
                            pushes[j].max(-penalty).min(penalty) - pushes[j];
                    }
                    solution.binding |= bounds.contains(&0.0);
                }
                break;
            }

            let last = solution.level;
            let standing = |j: usize, inside: bool| {
                let rests = last.coef[j] == 0.0 && excess[j] <= -TUNING.tied;
                let may_leave = self.optional[j] && rests && round < PRUNING_ROUNDS;
                if inside && !may_leave { Standing::Stays } else { Standing::Competes }
            };
            let walked = if round == WALKING_ROUND && self.favours_walk(violated, &last.coef) {
                unless_unproved(self.walk(penalties))?
            } else {
                None
            };
            let hint = if let Some(Walked { step, used, .. }) = &walked {
                let inside =
                    used.iter().zip(&self.optional).map(|(&used, &optional)| used || !optional);
                self.set = WorkingSet::new(inside.collect(), TUNING);
                let [lower, upper] = terms.bounds;
                let is_final = (0..width).all(|j| (lower[j]..=upper[j]).contains(&step.coef[j]));
                Hint { coef: Some(&step.coef), basis: is_final.then_some(&step.basis), is_final }
            } else {
                let ample = if round > 0 { self.task.data.rows() / ROWS_A_COLUMN } else { 0 };
                let count = self.set.exchange(&excess, standing, |held| {
                    let spare =
                        SPARE + (SPARE_ON_A_PATH * f64::from(self.path) * held as f64) as usize;
                    (violated + spare).min(held.max(LEAST_GROWTH).max(ample))
                });
                // Pivots from the last basis pay unless much of it is about to change.
                let size = self.set.columns().len();
                let few = MANY_JOINING.min((size + LEAST_GROWTH) / 4);
                let near = violated.min(count) <= few || size * 4 >= self.task.data.rows() * 3;
                Hint { coef: Some(&last.coef), basis: near.then_some(&last.basis), is_final: false }
            };
            self.model = Model::new(self.task, self.set.columns(), penalties)?;
            solution = self.model.solve(penalties, hint)?;
            let effort = &mut solution.level.effort;
            effort.pivots += last.effort.pivots + walked.map_or(0, |walked| walked.pivots);
            effort.iterations += last.effort.iterations;
            effort.passes += last.effort.passes;
        }
        Ok(solution)
    }

    /// Whether a walk finds the basis sooner than more rounds, with this many columns yet to join.
    fn favours_walk(&self, violated: usize, coef: &[f64]) -> bool {
        let Task { data, terms, method, .. } = self.task;
        let in_use = coef.iter().filter(|&&coef| coef != 0.0).count();
        let always_in = self.optional.iter().filter(|&&optional| !optional).count();
        method == Method::Auto
            && terms.matrix.nrows() == 0
            && !self.path
            && IDLE_SHARE * in_use >= self.model.columns.len()
            && violated >= always_in.max(WALKING_COLUMNS)
            && data.rows() <= WALKING_ROWS * (violated + in_use)
    }

    fn walk(&self, penalties: &[f64]) -> Result<Walked> {
        let (mut walk, mut used) = (self.task.walk(penalties)?, vec![false; penalties.len()]);
        let step = walk.solve(1.0)?;
        walk.used().for_each(|column| used[column] = true);
        Ok(Walked { step, used, pivots: walk.pivots })
    }
}

/// Where a walk ended, and for each column whether its basis holds it.
struct Walked {
    step: Step,
    used: Vec<bool>,
    pivots: usize,
}
