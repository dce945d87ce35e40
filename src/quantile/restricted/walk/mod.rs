//! The lasso at one penalty after another, by one simplex that is never started afresh.
//!
//! Its tableau holds a working set of columns and a band of rows, and both change as it goes. So a
//! pivot costs about the square of the columns in use, whatever the size of X, dense or sparse.
//!
//! The tableau only finds the basis. The proof is made on the caller's data: every residual has the
//! sign of its dual, and `X'd` is within every penalty, and at the end of those in use. A problem
//! that rounding keeps from such a proof is [`Error::Unproved`], and is left to the general solvers.

mod band;
mod basis;
mod design;
mod pivots;
mod proof;
mod tableau;

use taufit_linalg::select::quantile;
use taufit_linalg::square::{dot, mapped_dot};
use taufit_linalg::{Runtime, Values, require};
use taufit_solver::data::units::typical_size;

use super::pricing::Pricing;
use super::working_set::{Standing, Tuning, WorkingSet};
use crate::{Error, Result};
use band::Band;
use basis::{Basis, Member, Row};
use design::{Design, Fitted, PROBES, Probe, noise};
use pivots::{Pivots, Rules};

/// The duals must balance each column to this share of its size.
const BALANCED: f64 = 256.0 * f64::EPSILON;
/// An excess is a share of the column's size.
const TUNING: Tuning =
    Tuning { violated: BALANCED, tied: BALANCED, nearly_all: 1.0, most_columns: usize::MAX };
/// A resting column is in the tableau if its push is this share of its penalty, since it may soon join.
const LIKELY: f64 = 0.9;
/// But no more of them than this, and a share of the columns that stay.
const SPARE_COLUMNS: usize = 16;
const SPARE_SHARE: f64 = 0.25;
/// A long way is walked in steps over which the log of the penalty falls by this much, or in
/// `MAX_STEPS` longer ones. The band and the working set then stay small.
const STEP: f64 = 0.2;
const MAX_STEPS: f64 = 24.0;
/// Those on the way stop when the slope is down to this share of its first, and at most one row
/// in `ROUGH_ROWS` of the band is on the wrong side.
const ROUGH: f64 = 0.1;
const ROUGH_ROWS: usize = 32;
/// A bound at zero holds its column with this many times the most that the rows can push.
const WALL: f64 = 4.0;
/// A column with such a bound and no penalty is given this share of its size as one, to walk along.
const SCAFFOLD: f64 = 1e-7;
/// The band grows by these factors if it was far too narrow, and if it missed a few rows.
const FAR_TOO_NARROW: f64 = 2.0;
const NARROW: f64 = 1.25;
/// The most rounds at one penalty, and the most of those in which only rounding was amiss.
const MAX_ROUNDS: usize = 200;
const MAX_REPAIRS: i32 = 6;
/// The slope along a unit edge that counts as zero, as a share of the weight of all the rows and
/// `DRIFT_ROWS` more. Those stand for the rounding of the pivots.
const FLAT: f64 = 64.0 * f64::EPSILON;
const DRIFT_ROWS: f64 = 256.0;
/// The nudge of a tied row, as a share of the typical response.
const NUDGE: f64 = 1e-11;
/// Each repair multiplies those two by these factors.
const FLATTER: f64 = 0.25;
const FINER: f64 = 0.01;
/// No product overflows or underflows if the units of the data are within this factor of 1.
const ORDINARY: f64 = 1e60;

/// One point of a path: a factor on all the penalties, and perhaps another on each.
pub struct Stage {
    pub scale: f64,
    /// One for each coefficient. Zero frees it, and infinity holds it at zero.
    pub shares: Option<Vec<f64>>,
}

impl Stage {
    /// The path's `penalties` at this point. They are those of the last coefficients.
    pub(crate) fn of(&self, penalties: &[f64]) -> Vec<f64> {
        let shares = self.shares.as_ref().map(|shares| &shares[shares.len() - penalties.len()..]);
        let own = |j: usize| self.scale * penalties[j] * shares.map_or(1.0, |shares| shares[j]);
        (0..penalties.len()).map(|j| own(j).min(f64::MAX)).collect()
    }
}

/// The solution at one penalty.
pub struct Step {
    /// An intercept is first.
    pub coef: Vec<f64>,
    /// The weighted sum of check losses.
    pub loss: f64,
    /// The rows interpolated, in increasing order.
    pub basis: Vec<usize>,
    /// As in [`super::Restricted`].
    pub aliased: Vec<usize>,
}

pub(crate) struct Walk<'a, 'd> {
    design: Design<'d>,
    /// The response less `offset`, and its typical size.
    y: Vec<f64>,
    offset: f64,
    spread: f64,
    weights: Vec<f64>,
    /// The sum of the weights, and the weighted sum of the sizes of `y`.
    total_weight: f64,
    response_size: f64,
    tau: f64,
    runtime: Runtime<'a>,
    /// For each column of the design: its penalty at the scale 1, its weighted mean and its probe.
    penalties: Vec<f64>,
    means: Vec<f64>,
    probes: Vec<Probe>,
    /// The factor on each penalty at the present stage.
    shares: Vec<f64>,
    /// For each column, whether a bound keeps it from being negative, and from being positive.
    walls: Vec<[bool; 2]>,

    basis: Basis,
    band: Band,
    set: WorkingSet,
    /// The scale of the penalties, and how far it fell in the last step.
    scale: f64,
    fall: f64,
    /// The vertex of the basis, and its residuals. Those that count as zero are zero.
    coef: Vec<f64>,
    fitted: Vec<Fitted>,
    residuals: Vec<f64>,
    /// Each row's dual `d`, and `X'd`, which is updated by the rows whose duals change.
    duals: Vec<f64>,
    pushes: Vec<f64>,
    pub pivots: usize,
}

/// Solves each stage by `walk`, and from the first that it cannot prove, by `general`.
pub(crate) fn stepper(
    mut walk: Option<Walk<'_, '_>>,
    mut general: impl FnMut(&Stage) -> Result<Step>,
) -> impl FnMut(&Stage) -> Result<Step> {
    move |stage| {
        require(stage.scale > 0.0, || "penalties must be positive".into())?;
        let step = match &mut walk {
            Some(walk) => {
                stage.shares.iter().for_each(|shares| walk.shares.clone_from(shares));
                unless_unproved(walk.solve(stage.scale))?
            }
            None => None,
        };
        walk.take_if(|_| step.is_none());
        step.map_or_else(|| general(stage), Ok)
    }
}

/// Solves one stage after another. `next` takes the last solution, if there is one, and returns
/// the stage to follow.
pub(crate) fn follow<T>(
    runtime: Runtime<'_>,
    mut solve: impl FnMut(&Stage) -> Result<T>,
    mut next: impl FnMut(Option<T>) -> Option<Stage>,
) -> Result<()> {
    let mut last = None;
    while let Some(stage) = next(last) {
        last = Some(solve(&stage)?);
        runtime.advance(1);
    }
    Ok(())
}

/// Nothing, if the walk could not be proved or its tableau would not fit in memory.
pub(crate) fn unless_unproved<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Unproved(_) | Error::OutOfMemory(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<'a, 'd> Walk<'a, 'd> {
    /// Starts from the fit in which every penalised coefficient is zero. `pricing` must have sizes.
    ///
    /// With any `walls`, the solutions are only close to those of the penalties given.
    pub fn new(
        pricing: Pricing<'d>,
        (y, weights): (&Values<'d>, Option<&Values<'d>>),
        tau: f64,
        penalties: &[f64],
        walls: Vec<[bool; 2]>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let rows = y.shape()[0];
        let [mut y, weights] = [Some(y), weights].map(|given| {
            let mut values = vec![1.0; rows];
            given.iter().for_each(|given| given.read(0..rows, &mut values));
            values
        });
        let sound = y.iter().zip(&weights).all(|(y, &weight)| y.is_finite() && weight >= 0.0);
        let (design, total) = (Design::new(pricing, &weights), weights.iter().sum::<f64>());
        let mut sample =
            Vec::from_iter((0..rows).filter(|&row| weights[row] > 0.0).map(|row| y[row]));
        let offset = if design.has_intercept() { quantile(&mut sample, tau) } else { 0.0 };
        sample.iter_mut().for_each(|y| *y -= offset);
        y.iter_mut()
            .zip(&weights)
            .for_each(|(y, &weight)| *y = (*y - offset) * f64::from(weight > 0.0));
        let spread = typical_size(&mut sample).unwrap_or(1.0);
        let is_ordinary = |size: &f64| (1.0 / ORDINARY..ORDINARY).contains(size);
        if !(sound && design.units.iter().chain(&[spread, total]).all(is_ordinary)) {
            return Err(Error::Unproved("the data is bad, or in extreme units"));
        }

        let scaled = |j: usize| match penalties[j] {
            0.0 if walls[j].contains(&true) => SCAFFOLD * design.sizes[j].max(total),
            penalty => penalty * design.units[j],
        };
        let penalties = Vec::from_iter((0..penalties.len()).map(scaled));
        let sums = design.sum(&Vec::from_iter(0..rows), &weights, runtime)?;
        let width = penalties.len();
        let mut walk = Self {
            means: sums.iter().map(|sum| sum / total).collect(),
            probes: design.probes(&weights, runtime)?,
            basis: Basis::new(),
            band: Band::new(&y, &weights),
            set: WorkingSet::new(vec![false; width], TUNING),
            scale: f64::INFINITY,
            fall: 0.0,
            coef: vec![0.0; width],
            fitted: vec![Fitted::default(); rows],
            residuals: y.clone(),
            duals: vec![0.0; rows],
            pushes: vec![0.0; width],
            pivots: 0,
            shares: vec![1.0; width],
            walls,
            total_weight: total,
            response_size: mapped_dot(&y, &weights, f64::abs),
            design,
            y,
            offset,
            spread,
            weights,
            tau,
            runtime,
            penalties,
        };
        walk.settle(0.0, false)?;
        let holding = |j: usize| {
            let push = walk.pushes[j];
            if walk.walls[j][usize::from(push > 0.0)] {
                0.0
            } else {
                push.abs() / walk.penalties[j]
            }
        };
        walk.scale =
            (0..width).filter(|&j| walk.penalties[j] > 0.0).map(holding).fold(0.0, f64::max);
        walk.add_penalties_to_probes(total / rows as f64);
        Ok(walk)
    }

    /// An edge along which X vanishes still moves the penalties' rows, each as much as a row of
    /// data at most. No penalised column is in the tableau yet.
    fn add_penalties_to_probes(&mut self, row_weight: f64) {
        for (column, probe) in self.probes.iter_mut().enumerate() {
            // The sum of a column's squares over the sum of its sizes is a typical non-zero entry.
            let entry = dot(probe, probe) / self.y.len() as f64;
            let length = (self.scale * self.penalties[column] / row_weight).min(entry.max(1.0));
            for (k, entry) in probe.iter_mut().enumerate() {
                *entry += length * noise(!(column * PROBES + k)) / (PROBES as f64).sqrt();
            }
        }
    }

    /// Solves with the penalties multiplied by `scale`.
    pub fn solve(&mut self, scale: f64) -> Result<Step> {
        let way = (self.scale / scale).ln().clamp(0.0, f64::MAX.ln());
        let steps = (way / STEP).round().clamp(1.0, MAX_STEPS);
        for left in (0..steps as usize).rev() {
            let next = scale * (way * left as f64 / steps).exp();
            let fall = std::mem::replace(&mut self.scale, next) - next;
            let last = std::mem::replace(&mut self.fall, fall);
            self.settle(if last > 0.0 { fall / last } else { 0.0 }, left > 0)?;
        }
        let mut basis = Vec::from_iter(self.basis.slots.iter().filter_map(|slot| slot.row.data()));
        basis.sort_unstable();
        let coef = self.design.restore(&self.coef, self.offset);
        Ok(Step { coef, loss: self.loss(), basis, aliased: Vec::new() })
    }

    /// The columns whose coefficients the basis sets, though some may be zero.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        self.basis.used().map(|(_, column)| column)
    }

    /// Goes to the optimum at the present scale, or if `rough` near it, by a step that is `ratio`
    /// times the last.
    fn settle(&mut self, ratio: f64, rough: bool) -> Result<()> {
        self.band.aim(&self.residuals, &self.weights, ratio);
        let mut repairs = 0;
        for round in 0..MAX_ROUNDS {
            self.reshape(round == 0)?;
            self.load()?;
            let rules = Rules {
                flat: self.flat() * FLATTER.powi(repairs),
                nudge: NUDGE * self.spread * FINER.powi(repairs),
                means: &self.means,
                enough: if rough { ROUGH } else { 0.0 },
            };
            let mut pivots = Pivots::new(&mut self.basis, rules, self.runtime);
            let (bounded, count) = (pivots.optimise()?, pivots.count);
            self.pivots += count;
            self.store_duals(Vec::new())?;
            if count > 0 {
                self.interpolate()?;
            }

            let wrong = self.wrong_rows();
            let missed = wrong.iter().filter(|&&row| !self.band.inside[row]).count();
            if !bounded && self.band.is_whole() {
                break;
            } else if !bounded || missed > self.band.size() {
                let working =
                    Vec::from_iter((0..self.coef.len()).map(|j| f64::from(self.set.contains(j))));
                self.design.fitted(&working, &mut self.fitted, self.runtime)?;
                self.band.favour(self.fitted.iter().map(|fitted| fitted.terms));
                self.band.grow(FAR_TOO_NARROW, &self.weights);
            } else if rough && ROUGH_ROWS * missed <= self.band.size() {
                self.band.review(&self.residuals, self.used().count());
                return Ok(());
            } else if missed > 0 {
                wrong.into_iter().for_each(|row| self.band.inside[row] = true);
                self.band.grow(NARROW, &self.weights);
            } else if self.set.violated(&self.excess()) > 0 {
                continue;
            } else if wrong.is_empty() && self.is_balanced() {
                self.band.review(&self.residuals, self.used().count());
                return self.require_sharp();
            } else if repairs < MAX_REPAIRS {
                repairs += 1;
            } else {
                break;
            }
        }
        Err(Error::Unproved("the rounds along the path did not end"))
    }

    /// Brings the tableau's columns and rows up to date. Some leave only in a `first` round.
    fn reshape(&mut self, first: bool) -> Result<()> {
        let width = self.coef.len();
        let (mut held, mut stays) = (vec![false; width], vec![false; width]);
        self.basis.used().for_each(|(_, column)| (held[column], stays[column]) = (true, true));
        self.basis.slots.iter().filter_map(|slot| slot.row.penalty()).for_each(|j| held[j] = true);
        let standing = Vec::from_iter((0..width).map(|j| {
            if stays[j] || self.penalties[j] == 0.0 || (held[j] && !first) {
                Standing::Stays
            } else if self.pushes[j].abs() >= LIKELY * self.hold(j, self.pushes[j]) {
                Standing::Competes
            } else {
                Standing::Waits
            }
        }));
        let wanted = |staying: usize| SPARE_COLUMNS + (SPARE_SHARE * staying as f64) as usize;
        self.set.exchange(&self.excess(), |column, _| standing[column], wanted);

        let inside = &mut self.band.inside;
        self.basis
            .slots
            .iter()
            .filter_map(|slot| slot.row.data())
            .for_each(|row| inside[row] = true);
        self.basis.retain(|column| self.set.contains(column), |row| inside[row]);
        let joining =
            Vec::from_iter(self.set.columns().into_iter().filter(|&column| !held[column]));
        self.basis.add_columns(&self.design, &joining, &self.probes, self.runtime)?;

        let mut lacking = inside.clone();
        let members = self.basis.slots.iter().chain(&self.basis.lines);
        members.filter_map(|one| one.row.data()).for_each(|row| lacking[row] = false);
        let joining = Vec::from_iter((0..lacking.len()).filter(|&row| lacking[row]));
        self.basis.add_rows(&self.design, &joining, self.runtime)
    }

    /// Gives every row its side: by its residual in the band, and by its forecast outside. A tied
    /// row keeps the side that it has. The basis duals then balance all the others.
    fn load(&mut self) -> Result<()> {
        for line in 0..self.basis.lines.len() {
            let (member, residual) = self.refreshed(self.basis.lines[line]);
            let sign = if residual == 0.0 { member.dual } else { residual };
            let side = if sign > 0.0 { 1.0 } else { -1.0 };
            self.basis.lines[line] = Member { dual: member.end(side), ..member };
            (self.basis.sides[line], self.basis.gaps[line]) = (side, residual.abs());
        }
        for slot in 0..self.basis.slots.len() {
            self.basis.slots[slot] = self.refreshed(self.basis.slots[slot]).0;
        }
        let outside = |row: usize| {
            let dual = self.weights[row] * (self.tau - f64::from(self.band.forecast[row] < 0.0));
            ((dual != self.duals[row]) & !self.band.inside[row]).then_some((row, dual))
        };
        self.store_duals((0..self.y.len()).filter_map(outside).collect())?;

        let changes = self.basis.over_edges(&self.imbalance(), |entry| entry, self.runtime)?;
        for (slot, change) in self.basis.slots.iter_mut().zip(changes) {
            slot.dual = slot.clamped() - change;
        }
        Ok(())
    }

    /// A member with its interval at the present scale, and its residual.
    fn refreshed(&self, member: Member) -> (Member, f64) {
        match member.row {
            Row::Data(row) => {
                let (weight, dual) = (self.weights[row], self.duals[row]);
                let (low, high) = (weight * (self.tau - 1.0), weight * self.tau);
                (Member { row: member.row, dual, low, high }, self.residuals[row])
            }
            Row::Penalty(column) => {
                let (low, high) = (-self.hold(column, 1.0), self.hold(column, -1.0));
                (Member { low, high, ..member }, -self.coef[column])
            }
        }
    }

    /// Takes in the duals of the tableau's rows, and the `changed` duals of others.
    fn store_duals(&mut self, mut changed: Vec<(usize, f64)>) -> Result<()> {
        let members = self.basis.slots.iter().chain(&self.basis.lines);
        let duals = members.filter_map(|one| Some((one.row.data()?, one.clamped())));
        changed.extend(duals.filter(|&(row, dual)| dual != self.duals[row]));
        changed.sort_unstable_by_key(|&(row, _)| row);
        let change =
            |(row, dual): (usize, f64)| (row, dual - std::mem::replace(&mut self.duals[row], dual));
        let (rows, changes): (Vec<_>, Vec<_>) = changed.into_iter().map(change).unzip();
        if !rows.is_empty() {
            let sums = self.design.sum(&rows, &changes, self.runtime)?;
            self.pushes.iter_mut().zip(sums).for_each(|(push, sum)| *push += sum);
        }
        Ok(())
    }

    /// The push that it takes to move a coefficient from zero, to the side with the sign of `side`.
    fn hold(&self, column: usize, side: f64) -> f64 {
        let (penalty, wall) = (self.penalties[column], WALL * self.design.sizes[column]);
        if self.walls[column][usize::from(side > 0.0)] {
            return wall;
        }
        let whole = if penalty > 0.0 { (self.scale * penalty).min(f64::MAX) } else { 0.0 };
        // No share need raise a penalty above a wall, which already holds its column at zero.
        (whole * self.shares[column]).min(whole.max(wall))
    }

    /// How far each column's push is beyond its penalty, as a share of its size.
    fn excess(&self) -> Vec<f64> {
        let size = |j: usize| self.design.sizes[j].max(f64::MIN_POSITIVE);
        (0..self.coef.len())
            .map(|j| (self.pushes[j].abs() - self.hold(j, self.pushes[j])) / size(j))
            .collect()
    }

    fn flat(&self) -> f64 {
        FLAT * self.total_weight * (1.0 + DRIFT_ROWS / self.y.len() as f64)
    }
}
