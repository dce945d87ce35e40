//! Long simplex steps on the tableau, to the preferred optimum of the band.

use taufit_linalg::Runtime;
use taufit_linalg::hash::coarse_uniform;
use taufit_linalg::select::{self, Weighted};
use taufit_linalg::simd::vectorised;

use super::basis::{Basis, Member};
use crate::{Error, Result};

/// A solve takes a few pivots a column. One that takes this many is going round in circles.
const MAX_PIVOTS_A_COLUMN: usize = 200;
/// A row is parallel to an edge if its rate is below this share of the edge's length.
const PARALLEL: f64 = 1e-9;
/// Breakpoints are sought within these multiples of recent steps, so that few need ordering.
const WINDOWS: [f64; 3] = [3.0, 48.0, f64::INFINITY];
/// The share of a step that the next one's window remembers.
const MEMORY: f64 = 0.5;
/// After a step of more than `REAL_STEP` nudges, a row counts as tied within this share of one.
/// Shorter steps are among the tied rows, whose order must then stand.
const TIED: f64 = 1e-3;
const REAL_STEP: f64 = 1e4;
/// Lines are tested for a breakpoint this many at a time, into the bits of a word.
const WORD: usize = 64;

/// Releasing `slot` so that its fitted value goes up (`sign` 1) or down (-1).
#[derive(Clone, Copy)]
struct Release {
    slot: usize,
    sign: f64,
    /// The slope that crossed rows must add before the objective stops falling.
    descent: f64,
}

/// What the pivots take for rounding, and which optimum they prefer.
pub(super) struct Rules<'a> {
    /// The slope along an edge of length 1 that counts as zero.
    pub flat: f64,
    /// A tied row is given a random residual of about this size, so that no step has length zero.
    pub nudge: f64,
    /// The weighted mean of each column. The lowest mean fitted value is preferred, and then the
    /// smallest coefficients from the last to the first.
    pub means: &'a [f64],
    /// The pivots may stop when the slope is down to this share of the steepest so far.
    pub enough: f64,
}

pub(super) struct Pivots<'a> {
    basis: &'a mut Basis,
    rules: Rules<'a>,
    runtime: Runtime<'a>,
    /// The tableau's column for the edge in hand, and room for one of its rows.
    down: Vec<f64>,
    across: Vec<f64>,
    found: Vec<Weighted>,
    recent_step: f64,
    steepest_slope: f64,
    pub count: usize,
}

impl<'a> Pivots<'a> {
    pub fn new(basis: &'a mut Basis, rules: Rules<'a>, runtime: Runtime<'a>) -> Self {
        basis.tableau.prepare();
        let (down, across) = (vec![0.0; basis.lines.len()], vec![0.0; basis.slots.len()]);
        let (found, recent_step) = (Vec::new(), f64::INFINITY);
        let mut pivots = Self {
            basis,
            rules,
            runtime,
            down,
            across,
            found,
            recent_step,
            steepest_slope: 0.0,
            count: 0,
        };
        pivots.advance(0.0, true);
        pivots
    }

    /// Returns whether the band has an optimum. If not, the basis is at an edge without end.
    pub fn optimise(&mut self) -> Result<bool> {
        let (mut bounded, mut next_flat, is_exact) = (true, 0, self.rules.enough == 0.0);
        while bounded {
            if self.count > MAX_PIVOTS_A_COLUMN * (self.basis.slots.len() + 5) {
                return Err(Error::Unproved("the pivots along the path did not end"));
            }
            self.runtime.check()?;
            let Some(release) =
                self.steepest().or_else(|| is_exact.then(|| self.preferred(&mut next_flat))?)
            else {
                break;
            };
            bounded = self.pivot(release)?;
        }
        self.basis.tableau.flush(self.runtime)?;
        Ok(bounded)
    }

    /// The edge along which the objective falls fastest.
    fn steepest(&mut self) -> Option<Release> {
        let (mut best, mut release) = (self.rules.enough * self.steepest_slope, None);
        for (slot, member) in self.basis.slots.iter().enumerate() {
            let (under, over) = (member.low - member.dual, member.dual - member.high);
            if under > 0.0 || over > 0.0 {
                let length = self.basis.length(slot);
                let descent = under.max(over) - self.rules.flat * length.max(1.0);
                if descent > best * length {
                    let sign = if under > over { 1.0 } else { -1.0 };
                    (best, release) = (descent / length, Some(Release { slot, sign, descent }));
                }
            }
        }
        self.steepest_slope = self.steepest_slope.max(best.min(f64::MAX));
        self.basis.tableau.read_column(release?.slot, &mut self.down);
        release
    }

    /// A flat edge that leads to a more preferred optimum. The slots take turns, from `next`.
    fn preferred(&mut self, next: &mut usize) -> Option<Release> {
        let slots = self.basis.slots.len();
        for slot in (*next..slots).chain(0..*next) {
            let (member, length) = (self.basis.slots[slot], self.basis.length(slot).max(1.0));
            let slope = |sign: f64| sign * (member.dual - member.end(-sign));
            if slope(1.0).min(slope(-1.0)) > self.rules.flat * length {
                continue;
            }
            self.basis.tableau.read_column(slot, &mut self.down);
            let own = member.row.penalty().map(|column| (column, 1.0));
            let edge =
                || self.basis.used().map(|(line, column)| (column, self.down[line])).chain(own);
            let moves = |amount: f64| amount.abs() > PARALLEL * length;
            let mean: f64 = edge().map(|(column, entry)| self.rules.means[column] * entry).sum();
            let last =
                || edge().filter(|&(_, entry)| moves(entry)).max_by_key(|&(column, _)| column);
            let amount = if moves(mean) { Some(mean) } else { last().map(|(_, entry)| entry) };
            if let Some(sign) = amount.map(|amount| -amount.signum())
                && slope(sign) <= self.rules.flat * length
            {
                *next = slot + 1;
                return Some(Release { slot, sign, descent: 0.0 });
            }
        }
        None
    }

    /// Lists the breakpoints along the edge, far enough out to use up its descent, if any are.
    fn search(&mut self, release: Release, length: f64) -> bool {
        let Basis { lines, sides, gaps, .. } = &*self.basis;
        let (down, found, least) = (&self.down, &mut self.found, PARALLEL * length);
        for window in WINDOWS {
            let limit = window * self.recent_step / length;
            found.clear();
            vectorised(
                #[inline(always)]
                || {
                    for first in (0..down.len()).step_by(WORD) {
                        let run = first..down.len().min(first + WORD);
                        let rows =
                            down[run.clone()].iter().zip(&sides[run.clone()]).zip(&gaps[run]);
                        let mut met = 0u64;
                        for (bit, ((entry, side), &gap)) in rows.enumerate() {
                            let rate = release.sign * side * entry;
                            met |= u64::from((rate > least) & (rate * limit > gap)) << bit;
                        }
                        while met != 0 {
                            let index = first + met.trailing_zeros() as usize;
                            met &= met - 1;
                            let rate = down[index].abs();
                            let weight = (lines[index].high - lines[index].low) * rate;
                            if weight > 0.0 {
                                found.push(Weighted {
                                    key: (gaps[index] / rate).to_bits(),
                                    weight,
                                    index,
                                });
                            }
                        }
                    }
                },
            );
            if !found.is_empty()
                && found.iter().map(|one| one.weight).sum::<f64>() >= release.descent
            {
                return true;
            }
        }
        false
    }

    /// Takes one long step, past every breakpoint that still lowers the objective, if there is an end.
    fn pivot(&mut self, release: Release) -> Result<bool> {
        let Release { slot, sign, descent } = release;
        let length = self.basis.length(slot).max(1.0);
        if !self.search(release, length) {
            return Ok(false);
        }
        let last = select::weighted(&mut self.found, descent);
        let (line, step) = (self.found[last].index, f64::from_bits(self.found[last].key));
        let memory = if self.recent_step.is_finite() { MEMORY * self.recent_step } else { 0.0 };
        self.recent_step = memory.max(step * length);
        self.cross(last);
        self.count += 1;
        self.advance(sign * step, step * length > REAL_STEP * self.rules.nudge);

        // The entering row's dual changes by what brings the leaving row's to the end of its interval.
        let Basis { tableau, slots, probes, lines, sides, gaps } = &mut *self.basis;
        tableau.combine_rows(&[(line, 1.0)], &mut self.across);
        let (leaving, pivot) = (slots[slot], self.down[line]);
        let change = (leaving.dual - leaving.end(-sign)) / pivot;
        let edge = probes[slot].map(|entry| entry / pivot);
        vectorised(
            #[inline(always)]
            || {
                for ((member, probe), &rate) in
                    slots.iter_mut().zip(probes.iter_mut()).zip(&self.across)
                {
                    member.dual -= change * rate;
                    *probe = std::array::from_fn(|k| probe[k] - rate * edge[k]);
                }
            },
        );
        (slots[slot], probes[slot]) =
            (Member { dual: lines[line].dual + change, ..lines[line] }, edge);
        lines[line] = Member { dual: leaving.end(-sign), ..leaving };
        (sides[line], gaps[line]) = (-sign, step);
        tableau.exchange((line, &self.across), (slot, &self.down), self.runtime)?;
        Ok(true)
    }

    /// Puts the first `count` rows found on their other side, and lets the basis duals make up for it.
    fn cross(&mut self, count: usize) {
        if count == 0 {
            return;
        }
        let Basis { tableau, slots, lines, sides, gaps, .. } = &mut *self.basis;
        let flip = |&Weighted { index: line, .. }: &Weighted| {
            (sides[line], gaps[line]) = (-sides[line], -gaps[line]);
            let dual = lines[line].end(sides[line]);
            (line, dual - std::mem::replace(&mut lines[line].dual, dual))
        };
        let changes = Vec::from_iter(self.found[..count].iter().map(flip));
        tableau.combine_rows(&changes, &mut self.across);
        slots.iter_mut().zip(&self.across).for_each(|(slot, change)| slot.dual -= change);
    }

    /// Moves along the edge in hand, and nudges the rows that this leaves tied.
    fn advance(&mut self, step: f64, is_real: bool) {
        let (Basis { sides, gaps, .. }, nudge) = (&mut *self.basis, self.rules.nudge);
        let (down, seed, least) =
            (&self.down, self.count * gaps.len(), nudge * TIED * f64::from(is_real));
        vectorised(
            #[inline(always)]
            || {
                for (line, (gap, (side, entry))) in
                    gaps.iter_mut().zip(sides.iter().zip(down)).enumerate()
                {
                    let moved = *gap - step * side * entry;
                    let nudged = nudge * (1.0 + coarse_uniform((seed + line) as u64));
                    *gap = if moved > least { moved } else { nudged };
                }
            },
        );
    }
}
