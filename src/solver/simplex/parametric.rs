//! The parametric step: the level rises until a basis dual meets its bound, and that row leaves.
//!
//! Raising the level by `t` shifts every dual interval by `t w`. That is the same as leaving the
//! intervals alone and adding `t X'w` to the linear term, so the rows stay at the level [`HELD`].

use taufit_linalg::kernels::add_transposed_product;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Strip};

use super::interpolate::{cleaned, interpolate};
use super::line_search::{HIGH, LOW, RESIDUAL, SIDE, advance};
use super::state::{Move, Release, Simplex, Slot};
use super::tuning::{MAX_PIVOTS_A_COLUMN, MAX_ROUNDS};
use crate::band::verify::{Sides, Verify};
use crate::data::field::{ID, RESPONSE};
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::data::whitening::Whitening;
use crate::problem::{Context, Linear};
use crate::tolerances::{LONG_EDGE, NEGLIGIBLE, NOISE, SHRINKAGE, ZERO};
use crate::{Error, Result};

/// The level of the rows. A dual is then `w (score - 1/2)`, with the rank score in [0, 1].
pub const HELD: f64 = 0.5;

/// How the linear term changes with the level.
pub struct Drift {
    /// `Z'w` over all the rows, globbed or not.
    pub sum: Vec<f64>,
    /// As in [`Linear`], for the duals of all those rows.
    pub mass: f64,
}

/// An optimal vertex at one level, with its dual. Rows go by their numbers in the caller's data.
pub struct Position {
    pub tau: f64,
    pub coef: Vec<f64>,
    /// The basis rows and their rank scores.
    pub basis: Vec<(usize, f64)>,
    /// The rows off the basis whose score is 1.
    pub above: Vec<bool>,
}

/// How a step ended.
#[derive(PartialEq)]
pub enum Step {
    Pivoted,
    /// The level asked for is reached.
    Arrived,
    /// None of these rows ends the edge.
    Endless,
    /// Residuals from an earlier vertex led it astray. It is to be taken again, by a new walker.
    Misled,
}

impl Simplex<'_> {
    /// Takes up the sides and the basis of `from`, with the linear term that makes them feasible.
    fn resume(&mut self, rows: &Rows, from: &Position) -> Result<()> {
        self.load_residuals(rows, &from.coef)?;
        let mut members: Vec<(usize, usize)> =
            from.basis.iter().enumerate().map(|(slot, &(id, _))| (id, slot)).collect();
        members.sort_unstable();
        for (index, (block, given)) in self.blocks.iter_mut().zip(&rows.blocks).enumerate() {
            let mut duals = Strip::default();
            for (row, &id) in given.field(ID)[..given.len()].iter().enumerate() {
                let (low, high) = (block.field(LOW)[row], block.field(HIGH)[row]);
                let (mut side, mut dual) =
                    if from.above[id as usize] { (1.0, high) } else { (-1.0, low) };
                if let Ok(found) = members.binary_search_by_key(&(id as usize), |pair| pair.0) {
                    let slot = members[found].1;
                    (side, dual) = (0.0, low + from.basis[slot].1 * (high - low));
                    self.slots[slot] =
                        Slot { row: Some(index * BLOCK_ROWS + row), dual, low, high };
                }
                (block.field_mut(SIDE)[row], duals[row]) = (side, -dual);
            }
            add_transposed_product(block, &duals, &mut self.linear.sum);
            advance(block, index, 0.0, Some(0.0));
        }
        self.refactor()
    }

    /// A pivot that rebuilds the inverse on leaving a nearly singular basis. Near ties lead through
    /// those, and their errors would stay in the duals and in every later breakpoint.
    fn careful_pivot(&mut self, release: Release) -> Result<Move> {
        let (before, moved) = (self.longest_edge(), self.pivot(release)?);
        if before > SHRINKAGE * self.longest_edge() {
            self.refactor()?;
        }
        Ok(moved)
    }

    /// The steepest edge, or `None` if there is none even on a fresh inverse.
    fn surely_steepest(&mut self) -> Result<Option<Release>> {
        if self.steepest().is_none() {
            self.refactor()?;
        }
        Ok(self.steepest())
    }

    /// Pivots to any optimum. Returns whether there is one.
    fn descend(&mut self) -> Result<bool> {
        self.refresh()?;
        for _ in 0..MAX_PIVOTS_A_COLUMN * self.slots.len() {
            let Some(release) = self.surely_steepest()? else { return Ok(true) };
            if self.careful_pivot(release)? == Move::Endless {
                return Ok(false);
            }
        }
        Err(Error::Unproved("the simplex reached its limit on pivots"))
    }

    /// Changes the level by `change`.
    fn shift(&mut self, drift: &Drift, change: f64) {
        add_scaled(&mut self.linear.sum, change, &drift.sum);
        add_scaled(&mut self.excess, change, &drift.sum);
        self.absorb_excess();
    }

    /// How far the level can rise before a basis dual meets its bound.
    fn headroom(&self, drift: &Drift) -> f64 {
        let each = self.slots.iter().enumerate().map(|(k, slot)| {
            let fall = dot(self.edges.edge(k), &drift.sum);
            let room = if fall > 0.0 { slot.dual - slot.low } else { slot.high - slot.dual };
            // A dual that is on its bound and was not released must go clearly past it.
            let flat = self.flat * self.edges.lengths[k];
            (if room > flat { room } else { room + 2.0 * flat }) / fall.abs()
        });
        each.fold(f64::INFINITY, f64::min)
    }

    /// Raises the level, by at most `most`, as far as the vertex stays optimal. Returns the rise.
    ///
    /// It goes the whole way and restores the duals by long steps over the tied rows alone. An edge
    /// that those cannot stop shows where the vertex ends at the latest, and the level falls to there.
    fn leap(&mut self, drift: &Drift, most: f64) -> Result<f64> {
        let mut rise = most;
        self.shift(drift, rise);
        for _ in 0..MAX_PIVOTS_A_COLUMN * self.slots.len() {
            let Some(release) = self.surely_steepest()? else { return Ok(rise) };
            self.recent_step = f64::INFINITY;
            let met = self.search(Release { descent: 0.0, ..release })?.unwrap_or_default();
            let tied = met.iter().filter(|met| self.get(met.index, RESIDUAL).abs() <= NEGLIGIBLE);
            let capacity: f64 = tied.map(|met| met.weight).sum();
            // The margin keeps rounding from carrying the step past the last tied row.
            let margin = 0.5 * self.flat * self.edges.lengths[release.slot];
            let descent = release.descent.min(capacity - margin);
            if descent < release.descent {
                let growth = release.sign * dot(self.edges.edge(release.slot), &drift.sum);
                let fall = (release.descent + 2.0 * margin - capacity) / growth;
                if !(fall > 0.0 && fall <= rise) {
                    self.shift(drift, -rise);
                    return Ok(0.0);
                }
                self.shift(drift, -fall);
                rise -= fall;
            }
            if descent > 0.0 {
                self.careful_pivot(Release { descent, ..release })?;
            }
        }
        Err(Error::Unproved("the simplex reached its limit on pivots"))
    }
}

/// A simplex that moves through the levels on some rows. The others keep their sides.
pub struct Walker<'a> {
    simplex: Simplex<'a>,
    rows: &'a Rows,
    whitening: &'a Whitening,
    drift: &'a Drift,
    pub tau: f64,
    /// The vertex, checked on the rows as given after every step.
    pub coef: Vec<f64>,
    /// Where the residuals were loaded.
    origin: Vec<f64>,
    /// A copy of the basis rows, and their positions.
    basis: Rows,
    places: Vec<usize>,
    /// The sides at `coef`, and those last written to a [`Position`].
    sides: Vec<Sides>,
    recorded: Vec<Sides>,
    /// Steps since the vertex last moved.
    stalled: usize,
}

impl<'a> Walker<'a> {
    /// `rows` hold the basis of `from`. The context prefers the highest mean fitted value.
    pub fn new(
        context: &Context<'a>,
        rows: &'a Rows,
        drift: &'a Drift,
        from: &Position,
    ) -> Result<Self> {
        let linear = Linear { mass: drift.mass, ..Linear::zero(rows.width) };
        let mut simplex = Simplex::new(context, rows, &linear)?;
        // Every dual passes its bound by the tolerance on its way out, so that must stay small.
        simplex.magnification = 1.0;
        simplex.resume(rows, from)?;
        let (places, sides): (Vec<usize>, _) = (simplex.basis().collect(), simplex.sides());
        Ok(Self {
            simplex,
            rows,
            whitening: context.whitening,
            drift,
            tau: from.tau,
            coef: from.coef.clone(),
            origin: from.coef.clone(),
            basis: rows.pick(places.iter().copied()),
            places,
            recorded: sides.clone(),
            sides,
            stalled: 0,
        })
    }

    /// Raises the level to the next pivot, and takes it; or to `until`, if that comes first.
    ///
    /// With `none_above`, only the basis has scores left. They fall in proportion, to zero at the
    /// level 1, and rounding must not be allowed to bring one there early.
    ///
    /// Without `follow_flat`, a dual must go clearly past its bound before its row leaves.
    pub fn step(&mut self, until: f64, none_above: bool, follow_flat: bool) -> Result<Step> {
        if self.stalled == 0 && self.drop_noise()? {
            return Ok(Step::Pivoted);
        }
        // A leap costs a few pivots a column, so single ones get as many tries first.
        if self.stalled > 2 * self.places.len() + 8 {
            // It may pass only rows that the vertex meets, not those that drift has made ties.
            self.reload()?;
            let most = until - self.tau;
            let rise = self.simplex.leap(self.drift, most)?;
            (self.tau, self.stalled) = (if rise < most { self.tau + rise } else { until }, 0);
            return self.settle();
        }
        while self.tau < until {
            let flat = || self.simplex.preferred(1.0).filter(|_| follow_flat);
            if let Some(release) = self.simplex.steepest().or_else(flat) {
                if self.simplex.careful_pivot(release)? == Move::Endless {
                    return Ok(Step::Endless);
                }
                return self.settle();
            }
            let next =
                if none_above { until } else { self.tau + self.simplex.headroom(self.drift) };
            let next = next.max(self.tau.next_up()).min(until);
            self.simplex.shift(self.drift, next - self.tau);
            self.tau = next;
            self.simplex.runtime.check()?;
        }
        Ok(Step::Arrived)
    }

    /// Writes the present state to `position`, and reports each row that has newly taken a side.
    pub fn record(
        &mut self,
        position: &mut Position,
        mut took_side: impl FnMut(usize, bool),
    ) -> Result<()> {
        // A walker that resumes from these scores takes them as exact, and would keep their error.
        if self.simplex.longest_edge() > LONG_EDGE {
            self.simplex.refresh()?;
        }
        for ((now, before), block) in self.sides.iter().zip(&self.recorded).zip(&self.rows.blocks) {
            let changed = now.above & !before.above
                | before.above & !now.above
                | now.below & !before.below
                | before.below & !now.below;
            for &row in changed.rows(&mut [0; BLOCK_ROWS]) {
                let row = usize::from(row);
                took_side(block.field(ID)[row] as usize, !now.below.contains(row));
            }
        }
        self.recorded.clone_from(&self.sides);
        position.tau = self.tau;
        position.coef.clone_from(&self.coef);
        let slots = self.simplex.balanced_slots();
        for ((to, slot), &place) in position.basis.iter_mut().zip(&*slots).zip(&self.places) {
            let (block, row) = locate(self.rows, place);
            *to = (block.field(ID)[row] as usize, (slot.dual - slot.low) / (slot.high - slot.low));
        }
        Ok(())
    }

    /// Forgets the rounding that earlier moves have left in the residuals.
    fn reload(&mut self) -> Result<()> {
        self.origin.clone_from(&self.coef);
        self.simplex.reload(self.rows, &self.coef)
    }

    /// Sets the coefficients that are mere rounding to zero, if the sides allow. Rows that lie on a
    /// plane in decimal are then all ties, even those with no other terms.
    fn drop_noise(&mut self) -> Result<bool> {
        let Some(cleaned) = cleaned(&self.coef, self.whitening, NOISE) else { return Ok(false) };
        if !self.agrees(&cleaned)? {
            return Ok(false);
        }
        self.coef = cleaned;
        self.reload().map(|()| true)
    }

    /// Finds coefficients that agree with the sides, pivoting on if rounding has misled those.
    fn settle(&mut self) -> Result<Step> {
        for round in 0..MAX_ROUNDS {
            self.sides = self.simplex.sides();
            if self.copy_basis() && self.agrees(&self.coef)? {
                self.stalled += 1;
                return Ok(Step::Pivoted);
            }
            self.stalled = 0;
            let coef = interpolate(&self.basis, &self.simplex.edges, self.whitening);
            if self.agrees(&coef)? {
                self.coef = coef;
                return Ok(Step::Pivoted);
            }
            // Pivoting on makes the scores jump, and those of a breakpoint must suit both its pieces.
            if round == 0 && self.origin != self.coef {
                return Ok(Step::Misled);
            }
            // As in a single fit, a short walk ends on the better point among near ties.
            let moved = self.whitening.transform.times(&self.simplex.displacement);
            add_scaled(&mut self.origin, 1.0, &moved);
            if self.agrees(&self.origin)? {
                self.coef.clone_from(&self.origin);
                return Ok(Step::Pivoted);
            }
            self.simplex.load_residuals(self.rows, &coef)?;
            self.origin = coef;
            if !self.simplex.descend()? {
                return Ok(Step::Endless);
            }
        }
        Err(Error::Unproved("the signs of the residuals did not settle"))
    }

    /// Copies the rows that have entered the basis. Returns whether the vertex passes through them.
    fn copy_basis(&mut self) -> bool {
        let mut tied = true;
        for (slot, place) in self.simplex.basis().enumerate() {
            if std::mem::replace(&mut self.places[slot], place) == place {
                continue;
            }
            let (block, row) = locate(self.rows, place);
            let (copy, to) = (&mut self.basis.blocks[slot / BLOCK_ROWS], slot % BLOCK_ROWS);
            let y = block.field(RESPONSE)[row];
            copy.field_mut(RESPONSE)[to] = y;
            let (mut residual, mut size) = (y, y.abs());
            for (column, (x, coef)) in block.row(row).zip(&self.coef).enumerate() {
                copy.column_mut(column)[to] = x;
                (residual, size) = (residual - x * coef, size + (x * coef).abs());
            }
            tied &= residual.abs() <= ZERO * size + NEGLIGIBLE;
        }
        tied
    }

    /// Whether every row's residual at `coef` is on its side.
    fn agrees(&self, coef: &[f64]) -> Result<bool> {
        let verify = Verify { coef, sides: &self.sides, zero: 0.5 * ZERO, limit: 0 };
        let verdict = self.rows.scan(&verify, self.simplex.runtime)?;
        if !verdict.loss.value().is_finite() {
            return Err(Error::Overflow);
        }
        Ok(verdict.wrong_count == 0)
    }
}

fn locate(rows: &Rows, place: usize) -> (&Block, usize) {
    (&rows.blocks[place / BLOCK_ROWS], place % BLOCK_ROWS)
}
