//! A dense fit on a working set of columns, each solve starting from the one before.

use taufit_solver::{MAX_COLUMNS, RowSource};

use super::model::{Hint, Model, Task};
use super::pricing::Pricing;
use super::solution::Restricted;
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
    last_scale: f64,
}

impl<'a, 'd> Search<'a, 'd> {
    pub fn new(task: Task<'a, 'd>, path: bool) -> Result<Self> {
        let (rows, width, (.., intercept)) =
            (task.data.rows(), task.data.width(), task.data.design());
        let mut optional = Vec::from_iter((0..width).map(|column| task.terms.may_rest(column)));
        // A model has a column, and the frame needs the intercept.
        optional[0] &= !intercept && optional.contains(&false);
        let few = optional.iter().filter(|&&optional| optional).count() <= FEW;
        if few || (rows >= TALL * width && width <= NARROW) {
            optional.fill(false);
        }
        let pricing =
            optional.contains(&true).then(|| Pricing::new(task.data, task.runtime)).transpose()?;
        let set = WorkingSet::new(optional.iter().map(|optional| !optional).collect(), TUNING);
        let model = Model::new(task, set.columns())?;
        Ok(Self { task, optional, set, pricing, model, path, last_scale: 0.0 })
    }

    /// Solves with the penalties multiplied by `scale`.
    pub fn solve(&mut self, scale: f64, mut hint: Hint<'_>) -> Result<Restricted> {
        // The share of the columns that join or leave is about the log of the fall in the penalty.
        let fall = (std::mem::replace(&mut self.last_scale, scale) / scale).ln();
        if fall * self.model.columns.len() as f64 > MANY_JOINING as f64 {
            self.model.forget_basis();
            hint.basis = None;
        }
        let mut solution = self.model.solve(scale, hint)?;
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
                (rising.max(falling) - scale * terms.penalties[j])
                    / pricing.sizes[j].max(f64::MIN_POSITIVE)
            };
            let excess = Vec::from_iter((0..width).map(excess));
            let violated = self.set.violated(&excess);
            if violated == 0 {
                solution.level.unique &= self.set.rest_firmly(&excess);
                for j in self.set.resting() {
                    let (penalty, bounds) =
                        (scale * terms.penalties[j], terms.bounds.map(|b| b[j]));
                    if bounds[usize::from(pushes[j] > 0.0)] == 0.0 {
                        solution.bound_multipliers[j] =
                            pushes[j].max(-penalty).min(penalty) - pushes[j];
                    }
                    solution.binding |= bounds.contains(&0.0);
                }
                break;
            }

            let standing = |j: usize, inside: bool| {
                let rests = solution.level.coef[j] == 0.0 && excess[j] <= -TUNING.tied;
                let may_leave = self.optional[j] && rests && round < PRUNING_ROUNDS;
                if inside && !may_leave { Standing::Stays } else { Standing::Competes }
            };
            let ample = if round > 0 { self.task.data.rows() / ROWS_A_COLUMN } else { 0 };
            let count = self.set.exchange(&excess, standing, |held| {
                let spare = SPARE + (SPARE_ON_A_PATH * f64::from(self.path) * held as f64) as usize;
                (violated + spare).min(held.max(LEAST_GROWTH).max(ample))
            });
            let columns = self.set.columns();

            // Pivots from the last basis pay unless much of it is about to change.
            let few = MANY_JOINING.min((columns.len() + LEAST_GROWTH) / 4);
            let near = violated.min(count) <= few || columns.len() * 4 >= self.task.data.rows() * 3;
            let last = solution.level;
            let hint = Hint { coef: Some(&last.coef), basis: near.then_some(&last.basis) };
            self.model = Model::new(self.task, columns)?;
            solution = self.model.solve(scale, hint)?;
            let effort = &mut solution.level.effort;
            effort.pivots += last.effort.pivots;
            effort.iterations += last.effort.iterations;
            effort.passes += last.effort.passes;
        }
        Ok(solution)
    }
}
