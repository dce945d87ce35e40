//! From nearly optimal residuals to a vertex whose dual proves it optimal.
//!
//! These are the long steps of [`crate::simplex`]. A residual is a pair: the true one, and that of
//! an infinitesimal noise, which gives each tied row a side and each step a length. The duals are
//! pairs too, with that of the preference second, so that one of several optima is the optimum.
//!
//! Pivots may keep to a band of the rows. Only fresh residuals of all rows end the run.

mod best_key;
mod choice;
mod keys;
mod pivot;
mod slide;
mod unique;
mod within;

use taufit_linalg::hash::uniform;
use taufit_linalg::select::key;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Runtime, Total};

use super::basis::{BARELY_NEW, Basis};
use super::design::{Design, Lists};
use super::interior_point::{noise, typical};
use super::problem::{Problem, Whole};
use crate::{Error, Result};
use best_key::{AT_BOUND, best_key};

/// A residual is zero within this share of the terms that make it.
const ZERO: f64 = 512.0 * f64::EPSILON;
/// Responses are scaled to about 1, so typical terms below this may be mere rounding.
const VANISHING: f64 = 1e-8;
/// The rounding of a column's sum, as a share of its weighted size. Duals that balance it less well
/// are *rough*, and are refined.
const SUMMED: f64 = 4.0 * f64::EPSILON;
/// Refined duals balance it to this share, or prove nothing.
const BALANCED: f64 = 1e-8;
/// Rows of one pattern have one preference, so it can be indifferent to a column of X. A small
/// coefficient is then preferred, by about this share of a row's weight.
const SMALL_SLOPES: f64 = 1e-3;
/// The basis is factored again after this many exchanges.
const EXCHANGES: usize = 64;
/// A crossover that takes this many pivots may be circling among near ties.
const UNSTEADY: usize = 256;

/// For an edge's entries in order, the move of the last coefficient that it moves, or 0.
pub(super) type LastMove<'a> = &'a (dyn Fn(&[(usize, f64)]) -> f64 + Sync);

pub(super) struct Vertex<'a> {
    pub coef: &'a [f64],
    pub residuals: &'a [f64],
    /// Whether the dual of a row outside the basis is at the top of its interval.
    pub above: &'a [bool],
    /// The rows interpolated, with their duals.
    pub basis: Vec<(usize, f64)>,
}

/// A basis row that should leave.
#[derive(Clone, Copy)]
struct Release {
    slot: usize,
    /// The sign that its residual will have, and how far its dual is beyond that end.
    side: f64,
    excess: f64,
}

/// The edges that may lead to a better vertex.
struct Prices {
    /// Those on which the objective falls, or is flat while the preference improves.
    releases: Vec<Release>,
    /// Those on which both are flat, so that the coefficients decide; see [`Simplex::choose`].
    level: Vec<Release>,
}

pub(super) struct Simplex<'a> {
    problem: &'a Problem<'a>,
    /// The larger problem that this one is part of, if any.
    whole: Option<&'a Whole>,
    runtime: Runtime<'a>,
    basis: Basis<'a>,
    /// The rows that pivots keep up to date, if not all, and their design once a pivot needs it.
    band: Option<Vec<usize>>,
    band_design: Option<Design>,
    coef: Vec<f64>,
    /// For each row: its residual, that of the noise, and the size below which the first is zero.
    residuals: Vec<f64>,
    ties: Vec<f64>,
    zeros: Vec<f64>,
    /// What has been taken from each response to make its tie exact; see [`Simplex::steady`].
    shifts: Vec<f64>,
    above: Vec<bool>,
    is_basic: Vec<bool>,
    /// `-X'd` over the rows outside the basis, a likely error of that, and `X' preference`.
    target: Vec<f64>,
    errors: [Vec<f64>; 2],
    preferred: Vec<f64>,
    /// The most that `X'd` could change by, in each column.
    masses: Vec<f64>,
    /// 1 to seek the most preferred optimum, and -1 the least.
    lean: f64,
    /// What decides where the preference is indifferent; see [`Simplex::choose`].
    last_move: Option<LastMove<'a>>,
    /// Whether [`Simplex::slide`] is worth a try, and the rows of each sparse column for it.
    slides: bool,
    columns: Option<Lists>,
    /// For each slot: its dual, and how far that may be off.
    duals: Vec<f64>,
    slack: Vec<f64>,
    pub pivots: usize,
}

impl<'a> Simplex<'a> {
    /// Starts from the rows that these residuals nearly interpolate.
    pub fn new(
        problem: &'a Problem<'a>,
        near: Vec<f64>,
        band: Option<&[usize]>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let (design, mut order) = (problem.design, Vec::new());
        // The rows outside the band are put infinitely far away, which spares ordering them.
        let banded = band.map(|band| {
            let mut banded = Vec::from_iter(near.iter().map(|r| f64::INFINITY.copysign(*r)));
            band.iter().for_each(|&row| banded[row] = near[row]);
            banded
        });
        let banded = banded.as_ref().unwrap_or(&near);
        let key_of = |group| best_key(problem, group, 1.0, |row| (banded[row], 0.0), &mut order);
        let keys = Vec::from_iter((0..design.groups()).map(key_of));
        let distance =
            |row: usize| (near[row] - design.group_of(row).map_or(0.0, |g| near[keys[g]])).abs();
        let mut basis = Basis::of_keys(design, keys.clone());
        basis.begin(
            (0..design.rows()).filter(|&row| banded[row].is_finite()),
            distance,
            runtime,
        )?;
        complete(&mut basis, distance, runtime)?;

        let ends = problem.low.iter().zip(&problem.high).map(|(low, high)| high - low);
        let masses = design.transposed_times::<true>(&Vec::from_iter(ends));
        let errors = [1, 2].map(|seed: usize| {
            let sign = |column: usize| 2.0 * uniform((seed << 32 | column) as u64) - 1.0;
            masses.iter().enumerate().map(|(j, mass)| SUMMED * mass * sign(j)).collect()
        });
        let mut preferred = design.transposed_times::<false>(problem.preference);
        for (j, value) in preferred.iter_mut().rev().take(problem.slopes).enumerate() {
            *value += SMALL_SLOPES * (0.5 + uniform(j as u64));
        }
        let mut simplex = Self {
            problem,
            runtime,
            whole: None,
            basis,
            band: band.map(<[usize]>::to_vec),
            band_design: None,
            coef: Vec::new(),
            above: near.iter().map(|&residual| residual > 0.0).collect(),
            residuals: near,
            ties: Vec::new(),
            zeros: Vec::new(),
            is_basic: vec![false; design.rows()],
            target: Vec::new(),
            errors,
            preferred,
            masses,
            shifts: Vec::new(),
            lean: 1.0,
            last_move: None,
            slides: may_slide(design),
            columns: None,
            duals: Vec::new(),
            slack: Vec::new(),
            pivots: 0,
        };
        simplex.measure()?;
        Ok(simplex)
    }

    /// From now on, a residual that counts as zero is made zero, by moving its response.
    ///
    /// Where rows differ in size by many digits, true residuals can be that small. Interpolating
    /// such a row would move the vertex unseen, and the pivots could circle.
    fn steady(&mut self) -> Result<()> {
        self.shifts = vec![0.0; self.problem.design.rows()];
        self.refactor()
    }

    fn response(&self, row: usize) -> f64 {
        self.problem.response[row] - self.shifts.get(row).unwrap_or(&0.0)
    }

    /// Pivots until the vertex is optimal, or `budget` is spent. Returns whether it is.
    pub fn run(&mut self, budget: usize) -> Result<bool> {
        // Rounding can make the preference circle among optima, so it is given up in the end.
        let choosy = 1000 + 10 * self.problem.design.reduced_width();
        let (mut measured, mut rough) = (true, false);
        loop {
            self.runtime.check()?;
            if self.pivots == UNSTEADY && self.shifts.is_empty() {
                self.steady()?;
                (measured, rough) = (true, true);
            }
            let mut prices = self.price(self.pivots < choosy, measured && rough);
            if self.could_slide(&prices) {
                let is_stale = self.basis.age() > 0;
                if is_stale || self.slide(&mut prices)? {
                    self.pivots += usize::from(!is_stale);
                    // A slide keeps the residuals of all rows, which pivots in a band do not.
                    measured = !self.factor()? || is_stale;
                    if measured {
                        self.measure()?;
                    }
                    continue;
                }
            }
            let releases = self.releases(prices);
            let gain = |release: &&Release| {
                let row = self.basis.rows[release.slot];
                key(release.excess / (self.problem.high[row] - self.problem.low[row]))
            };
            let Some(&release) = releases.iter().max_by_key(gain) else {
                if !measured {
                    self.measure()?;
                    measured = true;
                } else if self.is_balanced(if rough { BALANCED } else { SUMMED }) {
                    return Ok(true);
                } else if std::mem::replace(&mut rough, true) {
                    return Err(Error::Unproved("rounding hides the duals"));
                }
                continue;
            };
            if self.pivots + releases.len() / 8 >= budget {
                return Ok(false);
            }
            self.pivots += 1;
            let rekeyed = self.rekey(&releases);
            let pivoted = !rekeyed && self.pivot(release)?;
            // An edge that does not end within the band is followed again on all the rows.
            let endless = !rekeyed && !pivoted && self.band.take().is_none();
            if endless && measured && self.basis.age() == 0 {
                return Err(Error::Unproved("rounding hides the end of an edge"));
            }
            measured = !pivoted || self.basis.age() >= EXCHANGES;
            if measured {
                self.slides = may_slide(self.problem.design);
                self.refactor()?;
            }
        }
    }

    pub fn vertex(&self) -> Vertex<'_> {
        let Self { coef, residuals, above, .. } = self;
        Vertex { coef, residuals, above, basis: self.feasible_duals().collect() }
    }

    /// The basis rows, with their duals cut back to their intervals.
    fn feasible_duals(&self) -> impl Iterator<Item = (usize, f64)> {
        let Problem { low, high, .. } = self.problem;
        let slots = self.basis.rows.iter().zip(&self.duals);
        slots.map(|(&row, dual)| (row, dual.clamp(low[row], high[row])))
    }

    /// `-X'd`, where the basis rows have these duals.
    fn imbalance(&self, duals: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut left = self.target.clone();
        for (row, dual) in duals {
            self.problem.design.all_entries(row).for_each(|(column, x)| left[column] -= dual * x);
        }
        left
    }

    /// Whether the duals balance each column to this `share` of its weighted size.
    fn is_balanced(&self, share: f64) -> bool {
        let left = self.imbalance(self.feasible_duals());
        left.iter().zip(&self.masses).all(|(left, mass)| left.abs() <= share * mass)
    }

    /// The coefficients that interpolate the basis rows, refined in twice the precision.
    fn interpolate(&self, response: impl Fn(usize) -> f64, refinements: usize) -> Vec<f64> {
        let (basis, design) = (&self.basis, self.problem.design);
        let mut coef = basis.solve(basis.rows.iter().map(|&row| response(row)).collect());
        for _ in 0..refinements {
            let residual = |&row: &usize| {
                let mut total = Total::default();
                total.add(response(row));
                design.all_entries(row).for_each(|(column, x)| {
                    let product = x * coef[column];
                    total.add(-product);
                    total.add(-x.mul_add(coef[column], -product));
                });
                total.value()
            };
            let correction = basis.solve(basis.rows.iter().map(residual).collect());
            coef.iter_mut().zip(correction).for_each(|(value, more)| *value += more);
        }
        coef
    }

    /// Computes all that follows from the basis afresh.
    fn measure(&mut self) -> Result<()> {
        let (Problem { design, response, .. }, runtime) = (self.problem, self.runtime);
        self.coef = self.interpolate(|row| self.response(row), 2);
        if !self.coef.iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        let whole = self.whole;
        let noise = |row: usize| whole.map_or_else(|| noise(row), |whole| whole.noise[row]);
        self.residuals = design.times(&self.coef, runtime)?;
        self.zeros = design.sizes(&self.coef, runtime)?;
        self.ties = design.times(&self.interpolate(noise, 0), runtime)?;
        let floor = typical(design.rows(), |row| self.zeros[row] + response[row].abs());
        let floor = if floor < VANISHING { floor.max(least_floor(response)) } else { floor };
        self.is_basic.fill(false);
        self.basis.rows.iter().for_each(|&row| self.is_basic[row] = true);
        let mut pulls = vec![0.0; design.rows()];
        for (row, pull) in pulls.iter_mut().enumerate() {
            self.zeros[row] = ZERO * (self.zeros[row] + response[row].abs() + floor);
            let was_above = self.above[row];
            self.place(row, self.response(row) - self.residuals[row], noise(row) - self.ties[row]);
            *pull = -self.outside_dual(row);
            if let Some(band) = &mut self.band
                && (self.is_basic[row] || self.above[row] != was_above)
            {
                band.push(row);
            }
        }
        self.band_design = None;
        self.target = design.transposed_times::<false>(&pulls);
        whole.inspect(|whole| {
            taufit_linalg::square::add_scaled(&mut self.target, -1.0, &whole.pull)
        });
        Ok(())
    }

    /// Records a row's residuals, and the side that they put it on.
    #[inline(always)]
    fn place(&mut self, row: usize, residual: f64, tie: f64) {
        let tied = residual.abs() <= self.zeros[row] || self.is_basic[row];
        if !self.shifts.is_empty() && tied && !self.is_basic[row] {
            self.shifts[row] += residual;
        }
        self.residuals[row] = if tied { 0.0 } else { residual };
        self.ties[row] = if self.is_basic[row] { 0.0 } else { tie };
        self.above[row] = (if tied { tie } else { residual }) > 0.0;
    }

    #[inline(always)]
    fn outside_dual(&self, row: usize) -> f64 {
        let ends = [self.problem.low[row], self.problem.high[row]];
        if self.is_basic[row] { 0.0 } else { ends[usize::from(self.above[row])] }
    }

    /// Finds the duals, and the rows to release. If `choosy`, flat edges count when preferred.
    /// Rough duals that may be final are to be `refined`.
    fn price(&mut self, choosy: bool, refined: bool) -> Prices {
        let Problem { low, high, preference, .. } = self.problem;
        self.duals = self.basis.combination(self.target.clone());
        if refined {
            let left = self.imbalance(self.basis.rows.iter().copied().zip(self.duals.clone()));
            add_scaled(&mut self.duals, 1.0, &self.basis.combination(left));
        }
        let [first, second] = self.errors.clone().map(|error| self.basis.combination(error));
        let drifts = self.basis.combination(self.preferred.clone());
        self.slack.clear();
        let (mut releases, mut level) = (Vec::new(), Vec::new());
        for (slot, &row) in self.basis.rows.iter().enumerate() {
            let (dual, drift) = (self.duals[slot], drifts[slot]);
            let slack = AT_BOUND * (high[row] - low[row]) + first[slot].abs() + second[slot].abs();
            let (side, excess) = if dual - high[row] > low[row] - dual {
                (1.0, dual - high[row])
            } else {
                (-1.0, low[row] - dual)
            };
            let indifferent = 1e-6 * preference[row] + 1e3 * slack;
            let is_flat = choosy && excess >= -slack;
            if excess > slack {
                releases.push(Release { slot, side, excess });
            } else if is_flat && drift.abs() <= indifferent {
                level.extend(self.last_move.map(|_| Release { slot, side, excess: 0.0 }));
            } else if is_flat && self.lean * side * drift > 0.0 {
                releases.push(Release { slot, side, excess: 0.0 });
            }
            self.slack.push(slack);
        }
        Prices { releases, level }
    }

    fn refactor(&mut self) -> Result<()> {
        self.factor()?;
        self.measure()
    }

    /// Factors the basis afresh. Returns whether it has kept all its rows.
    fn factor(&mut self) -> Result<bool> {
        let design = self.problem.design;
        let (mut keys, mut others) = (vec![usize::MAX; design.groups()], Vec::new());
        for &row in &self.basis.rows {
            match design.group_of(row) {
                Some(group) if keys[group] == usize::MAX => keys[group] = row,
                _ => others.push(row),
            }
        }
        // Rounding may have let the rows become dependent, and then others must replace some.
        keys.iter_mut().zip(&design.starts).for_each(|(key, &first)| {
            *key = if *key == usize::MAX { first } else { *key };
        });
        self.basis = Basis::of_keys(design, keys);
        self.basis.extend(&others, BARELY_NEW, self.runtime)?;
        complete(&mut self.basis, |row| self.residuals[row].abs(), self.runtime)?;
        Ok(self.basis.rows.iter().all(|&row| self.is_basic[row]))
    }
}

/// The typical size of the responses that are not zero, if nearly all are; otherwise 0.
///
/// The fit is then often zero, and the terms of a typical row are the rounding of the coefficients.
/// Measured against those alone, that rounding would give each tied row a side, anew at each basis.
fn least_floor(response: &[f64]) -> f64 {
    if typical(response.len(), |row| response[row]) > 0.0 {
        return 0.0;
    }
    let others = Vec::from_iter(response.iter().copied().filter(|&value| value != 0.0));
    if others.is_empty() { 0.0 } else { typical(others.len(), |at| others[at]) }
}

fn complete(
    basis: &mut Basis<'_>,
    distance: impl Fn(usize) -> f64,
    runtime: Runtime<'_>,
) -> Result<()> {
    basis.complete(&distance, 1e-9, runtime)?;
    basis.complete(&distance, BARELY_NEW, runtime)?;
    if basis.missing() > 0 {
        return Err(Error::Unproved("the columns are too nearly collinear"));
    }
    Ok(())
}

/// Whether a design has effects beside its groups. Those of groups alone move by their keys.
fn may_slide(design: &Design) -> bool {
    design.groups() > 0 && design.sparse_width > 0
}
