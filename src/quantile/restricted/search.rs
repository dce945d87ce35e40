//! The active set of columns.
//!
//! A coefficient *rests* at zero while the rows push it less than its penalty or a bound holds it.
//! Only the others are solved for. One pass then checks every resting column, and those that are
//! pushed hardest join.

use taufit_solver::{MAX_COLUMNS, RowSource};

use super::model::{Hint, Model, Task};
use super::pricing::Pricing;
use super::solution::Restricted;
use crate::Result;

/// With no more columns than this that may rest, none is left out.
const FEW: usize = 24;
/// Nor with this many rows a column and no more than this many columns, when reading X is the cost.
const TALL: (usize, usize) = (400, 128);
/// A push beyond the penalty counts from this share of the column's size, which is its rounding.
const VIOLATED: f64 = 1e-14;
/// One that is within this share of the penalty leaves the optimum in doubt of being unique.
const TIED: f64 = 1e-11;
/// A round adds at most as many columns as are in use, or this many.
const LEAST_GROWTH: usize = 32;
/// Once the strongest are in, it may also add one for this many rows.
const ROWS_A_COLUMN: usize = 4;
/// With the columns that must join go this many that nearly must, and on a path this share more.
const SPARE: (usize, f64) = (8, 0.6);
/// The pivots that this many joining columns take cost as much as a new fit, at any size.
const MANY_JOINING: usize = 100;
/// A set with this share of the columns takes the rest too, which saves all later rounds.
const NEARLY_ALL: f64 = 0.8;
/// After this many rounds no column leaves, so that the rounds must end.
const PRUNING_ROUNDS: usize = 200;

pub(super) struct Search<'a, 'd> {
    task: Task<'a, 'd>,
    /// For each coefficient, whether it may be left out.
    optional: Vec<bool>,
    pricing: Option<Pricing<'a, 'd>>,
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
        if few || (rows >= TALL.0 * width && width <= TALL.1) {
            optional.fill(false);
        }
        let pricing =
            optional.contains(&true).then(|| Pricing::new(task.data, task.runtime)).transpose()?;
        let model = Model::new(task, (0..width).filter(|&column| !optional[column]).collect())?;
        Ok(Self { task, optional, pricing, model, path, last_scale: 0.0 })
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
            // How far each push is beyond what holds its coefficient at zero.
            let excess = |j: usize| {
                let rising = if terms.bounds[1][j] > 0.0 { pushes[j] } else { f64::MIN };
                let falling = if terms.bounds[0][j] < 0.0 { -pushes[j] } else { f64::MIN };
                (rising.max(falling) - scale * terms.penalties[j])
                    / pricing.sizes[j].max(f64::MIN_POSITIVE)
            };
            let mut inside = vec![false; pushes.len()];
            self.model.columns.iter().for_each(|&column| inside[column] = true);
            let outside = || (0..inside.len()).filter(|&column| !inside[column]);
            let violated = outside().filter(|&column| excess(column) > VIOLATED).count();
            if violated == 0 {
                for j in outside() {
                    let (penalty, bounds) =
                        (scale * terms.penalties[j], terms.bounds.map(|b| b[j]));
                    if bounds[usize::from(pushes[j] > 0.0)] == 0.0 {
                        solution.bound_multipliers[j] =
                            pushes[j].max(-penalty).min(penalty) - pushes[j];
                    }
                    solution.binding |= bounds.contains(&0.0);
                    solution.level.unique &= excess(j) < -TIED;
                }
                break;
            }

            let needed =
                |j: usize| !self.optional[j] || solution.level.coef[j] != 0.0 || excess(j) > -TIED;
            let (mut columns, others): (Vec<usize>, Vec<usize>) = (0..inside.len())
                .partition(|&j| inside[j] && (round >= PRUNING_ROUNDS || needed(j)));
            let spare = SPARE.0 + (SPARE.1 * f64::from(self.path) * columns.len() as f64) as usize;
            let room = MAX_COLUMNS.saturating_sub(columns.len()).max(1);
            let ample = if round > 0 { self.task.data.rows() / ROWS_A_COLUMN } else { 0 };
            let count =
                (violated + spare).min(columns.len().max(LEAST_GROWTH).max(ample)).min(room);
            let nearly_all = (columns.len() + count) as f64 >= NEARLY_ALL * width as f64;
            let count = if nearly_all && width <= MAX_COLUMNS { others.len() } else { count };
            let mut others = Vec::from_iter(others.into_iter().map(|j| (excess(j), j)));
            if count < others.len() {
                others.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
            }
            columns.extend(others.iter().take(count).map(|&(_, column)| column));
            columns.sort_unstable();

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
