//! The simplex's state: the basis with its duals, and the side of every other row.

use std::borrow::Cow;

use taufit_linalg::kernels::{add_transposed_product, sum};
use taufit_linalg::square::{dot, norm};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip};

use super::edges::Edges;
use super::line_search::{FIELDS, HIGH, LENGTH, LOW, RESIDUAL, SIDE, SLACK, advance};
use super::tuning::PROJECTIONS;
use crate::Result;
use crate::band::verify::Sides;
use crate::data::field;
use crate::data::pass::block_cost;
use crate::data::residuals::{Judged, judge};
use crate::data::rows::Rows;
use crate::problem::{Context, Linear};
use crate::tolerances::{BLIND, DRIFTED, FLAT, FORGIVEN, OVERSHOOT, TIE};

/// A place in the basis.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// `None` for an artificial row: a coordinate held still, whose dual interval is [0, 0].
    pub row: Option<usize>,
    pub dual: f64,
    pub low: f64,
    pub high: f64,
}

impl Slot {
    pub const ARTIFICIAL: Slot = Slot { row: None, dual: 0.0, low: 0.0, high: 0.0 };

    /// The point of the interval that is nearest to the dual.
    pub fn clamped(&self) -> f64 {
        self.dual.max(self.low).min(self.high)
    }
}

/// Releasing `slot` so that its fitted value goes up (`sign` 1) or down (-1).
#[derive(Clone, Copy)]
pub(super) struct Release {
    pub slot: usize,
    pub sign: f64,
    /// The slope that crossed rows must add before the objective stops falling.
    pub descent: f64,
}

/// How far a pivot went.
#[derive(PartialEq)]
pub(super) enum Move {
    Infinitesimal,
    Real,
    Endless,
}

pub(super) struct Simplex<'a> {
    pub runtime: Runtime<'a>,
    pub blocks: Vec<Block>,
    pub linear: Linear,
    pub preference: Vec<f64>,
    pub noise: f64,
    /// How many roundings a whitened row can be off by.
    pub magnification: f64,
    pub slots: Vec<Slot>,
    pub edges: Edges,
    /// `Z'd + c`, which the basis duals have yet to absorb.
    pub excess: Vec<f64>,
    /// The slope along a unit edge that counts as zero.
    pub flat: f64,
    /// The move since the residuals were loaded, and the length of its path.
    pub displacement: Vec<f64>,
    pub travel: f64,
    pub recent_step: f64,
    pub updates: usize,
    /// Whether the intervals were set since the last refresh, so that an excess is no sign of drift.
    pub new_intervals: bool,
    /// Whether some rows are limits, which can leave the optima without end.
    pub open: bool,
    /// Whether rows whose interval is a point have no side, and so never enter the basis.
    pub idling: bool,
    /// What [`Simplex::forgives`] has multiplied `flat` by.
    leniency: f64,
}

impl<'a> Simplex<'a> {
    pub fn new(context: &Context<'a>, rows: &Rows, linear: &Linear) -> Result<Self> {
        Self::outliving(context, context.runtime, rows, linear)
    }

    /// A simplex that may be kept for longer than `context`.
    pub fn outliving(
        context: &Context<'_>,
        runtime: Runtime<'a>,
        rows: &Rows,
        linear: &Linear,
    ) -> Result<Self> {
        let (whitening, width) = (context.whitening, context.width());
        let mut blocks = whitening.rows(rows, FIELDS, context.runtime)?;
        for (block, given) in blocks.iter_mut().zip(&rows.blocks) {
            let mut lengths = Strip::default();
            taufit_linalg::kernels::plain_row_lengths(block, &mut lengths);
            block.field_mut(LENGTH).copy_from_slice(&lengths[..given.padded()]);
        }
        let mut preference = whitening.sum(&context.preference);
        let scale = 1.0 / norm(&preference).max(f64::MIN_POSITIVE);
        preference.iter_mut().for_each(|value| *value *= scale);
        let mut simplex = Self {
            runtime,
            blocks,
            linear: Linear::zero(0),
            preference,
            noise: 4.0 * f64::EPSILON * whitening.condition,
            magnification: whitening.magnification(),
            slots: vec![Slot::ARTIFICIAL; width],
            edges: Edges::identity(width),
            excess: vec![0.0; width],
            flat: 0.0,
            displacement: vec![0.0; width],
            travel: 0.0,
            recent_step: f64::INFINITY,
            updates: 0,
            new_intervals: true,
            open: false,
            idling: false,
            leniency: 1.0,
        };
        simplex.set_linear(context, linear);
        simplex.set_intervals(rows);
        Ok(simplex)
    }

    pub fn set_linear(&mut self, context: &Context<'_>, linear: &Linear) {
        let sum = context.whitening.sum(&linear.sum);
        // A far-out row in the glob adds to its rounding error, and shows in its size.
        self.linear = Linear { mass: linear.mass + norm(&sum), sum };
    }

    /// Takes the dual intervals from `rows`, and keeps the basis.
    pub fn set_intervals(&mut self, rows: &Rows) {
        self.new_intervals = true;
        for (block, given) in self.blocks.iter_mut().zip(&rows.blocks) {
            block.field_mut(LOW).copy_from_slice(given.field(field::LOW));
            block.field_mut(HIGH).copy_from_slice(given.field(field::HIGH));
        }
        for slot in 0..self.slots.len() {
            if let Some(row) = self.slots[slot].row {
                (self.slots[slot].low, self.slots[slot].high) =
                    (self.get(row, LOW), self.get(row, HIGH));
            }
        }
    }

    /// Returns to the artificial basis, as if new.
    pub fn forget_basis(&mut self) {
        self.slots.fill(Slot::ARTIFICIAL);
        self.edges.reset();
        self.blocks.iter_mut().for_each(|block| block.field_mut(SIDE).fill(0.0));
        self.updates = 0;
    }

    pub fn longest_edge(&self) -> f64 {
        self.edges.lengths.iter().copied().fold(0.0, f64::max)
    }

    /// Whether rounding hides the slope of even the heaviest row, so that nothing can be proved.
    pub fn is_blind(&self) -> bool {
        let hidden = self.flat * self.longest_edge();
        let sees = |block: &Block| {
            block
                .field(HIGH)
                .iter()
                .zip(block.field(LOW))
                .any(|(high, low)| BLIND * (high - low) >= hidden)
        };
        !self.blocks.iter().any(sees)
    }

    /// Whether an edge without end falls by no more than the rounding of the whitened rows, as one
    /// along which X vanishes can. If so, such a slope counts as flat from now on.
    pub fn forgives(&mut self, release: Release) -> bool {
        let factor = 2.0 + 2.0 * release.descent / (self.flat * self.edges.lengths[release.slot]);
        let forgiven =
            release.descent > 0.0 && self.leniency * factor * FLAT < FORGIVEN * self.noise;
        if forgiven {
            (self.leniency, self.flat) = (self.leniency * factor, self.flat * factor);
        }
        forgiven
    }

    /// Takes the residuals at `coef`, which passes through the basis. Tied rows keep their sides.
    pub fn load_residuals(&mut self, rows: &Rows, coef: &[f64]) -> Result<()> {
        let idling = self.idling;
        let in_basis: Vec<usize> = self.slots.iter().filter_map(|slot| slot.row).collect();
        self.runtime.for_each(&mut self.blocks, block_cost(coef.len(), 0), |index, block| {
            let (mut judged, len, padded) = (Judged::default(), block.len(), block.padded());
            judge(&rows.blocks[index], coef, TIE, &mut judged);
            block.field_mut(RESIDUAL).copy_from_slice(&judged.residuals[..padded]);
            block.field_mut(SLACK).copy_from_slice(&judged.slack[..padded]);
            for (side, &residual) in
                block.field_mut(SIDE)[..len].iter_mut().zip(judged.residuals.iter())
            {
                *side =
                    if residual == 0.0 && *side != 0.0 { *side } else { 1f64.copysign(residual) };
            }
            if idling {
                rest_idle_rows(block);
            }
            advance(block, index, 0.0, Some(0.0));
        })?;
        in_basis.into_iter().for_each(|row| self.set(row, SIDE, 0.0));
        self.displacement.fill(0.0);
        (self.travel, self.recent_step) = (0.0, f64::INFINITY);
        Ok(())
    }

    /// Takes the residuals at `coef` afresh, and keeps the sides, which must agree with it.
    pub fn reload(&mut self, rows: &Rows, coef: &[f64]) -> Result<()> {
        let sides = Vec::from_iter(self.blocks.iter().map(|block| block.field(SIDE).to_vec()));
        self.load_residuals(rows, coef)?;
        for (index, (block, sides)) in self.blocks.iter_mut().zip(sides).enumerate() {
            block.field_mut(SIDE).copy_from_slice(&sides);
            advance(block, index, 0.0, Some(0.0));
        }
        Ok(())
    }

    /// The positions of the basis rows, slot by slot.
    pub fn basis(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().map(|slot| slot.row.expect("an optimum has no artificial row"))
    }

    /// The basis slots, with no dual outside its interval by more than the rounding of the sums.
    ///
    /// Where basis rows are nearly dependent, an edge is long, and a slope that counts as flat can
    /// put a dual far outside. Cutting it back alone would unbalance `Z'd` by as much. So all the
    /// duals move, by the least change in `Z'd` that brings it in, which is that flat slope.
    pub fn balanced_slots(&self) -> Cow<'_, [Slot]> {
        let mut slots = Cow::from(&self.slots);
        for _ in 0..PROJECTIONS {
            let is_far = |slot: &Slot| (slot.dual - slot.clamped()).abs() > OVERSHOOT * self.flat;
            let Some(far) = slots.iter().position(is_far) else { break };
            let factor = (slots[far].dual - slots[far].clamped()) / self.edges.lengths[far].powi(2);
            for (k, slot) in slots.to_mut().iter_mut().enumerate() {
                slot.dual -= factor * dot(self.edges.edge(k), self.edges.edge(far));
            }
        }
        slots
    }

    /// The side of each row. A basis row is on both, since its residual must be zero.
    pub fn sides(&self) -> Vec<Sides> {
        let mut all: Vec<Sides> =
            self.blocks.iter().map(|block| Sides::from_signs(block.field(SIDE))).collect();
        for row in self.basis() {
            let sides = &mut all[row / BLOCK_ROWS];
            sides.above.insert(row % BLOCK_ROWS, 1);
            sides.below.insert(row % BLOCK_ROWS, 1);
        }
        all
    }

    pub fn get(&self, row: usize, field: usize) -> f64 {
        self.blocks[row / BLOCK_ROWS].field(field)[row % BLOCK_ROWS]
    }

    pub fn set(&mut self, row: usize, field: usize, value: f64) {
        self.blocks[row / BLOCK_ROWS].field_mut(field)[row % BLOCK_ROWS] = value;
    }

    /// Records that the dual of `row` has changed by `change`.
    pub fn add_excess(&mut self, row: usize, change: f64) {
        let entries = self.blocks[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
        self.excess.iter_mut().zip(entries).for_each(|(excess, z)| *excess += change * z);
    }

    /// Restores `Z'd + c = 0` through the basis duals.
    pub fn absorb_excess(&mut self) {
        let overlaps = self.edges.overlaps(self.excess.iter().copied());
        self.slots.iter_mut().zip(overlaps).for_each(|(slot, overlap)| slot.dual -= overlap);
        self.excess.fill(0.0);
    }

    /// Sums `Z'd + c` afresh and absorbs it, which refines the basis duals.
    pub fn refresh(&mut self) -> Result<()> {
        let (width, slots) = (self.slots.len(), &self.slots);
        let visit = |total: &mut Linear, index, block: &mut Block| -> Result<()> {
            let (mut duals, mut masses) = (Strip::default(), Strip::default());
            let bounds = block.field(LOW).iter().zip(block.field(HIGH));
            let rows = block.field(SIDE).iter().zip(block.field(LENGTH)).zip(bounds);
            for ((dual, mass), ((side, length), (low, high))) in
                duals.iter_mut().zip(masses.iter_mut()).zip(rows)
            {
                *dual = side.max(0.0) * high - side.min(0.0) * low;
                *mass = dual.abs() * length;
            }
            for slot in slots {
                if let Some(row) = slot.row.filter(|row| row / BLOCK_ROWS == index) {
                    duals[row % BLOCK_ROWS] = slot.dual;
                }
            }
            add_transposed_product(block, &duals, &mut total.sum);
            total.mass += sum(&masses[..block.padded()]);
            Ok(())
        };
        let cost = block_cost(width, 0);
        let mut total = self.runtime.fold(
            &mut self.blocks,
            cost,
            || Linear::zero(width),
            visit,
            |a, b| a.add(&b),
        )?;
        let a_row = total.mass / self.blocks.iter().map(Block::len).sum::<usize>().max(1) as f64;
        total.add(&self.linear);
        self.excess = total.sum;
        for slot in 0..width {
            match self.slots[slot] {
                Slot { row: Some(row), dual, .. } => {
                    total.mass += dual.abs() * self.get(row, LENGTH);
                }
                Slot { dual, .. } => self.excess[slot] += dual,
            }
        }
        // The errors of the rows are independent, so they add up as the root of their number.
        let of_rows = self.magnification * (total.mass * a_row).sqrt();
        self.flat = self.leniency * FLAT * total.mass.max(of_rows);
        let expected = std::mem::take(&mut self.new_intervals);
        if !expected && self.updates > 0 && norm(&self.excess) > DRIFTED * self.flat {
            return self.refactor();
        }
        self.absorb_excess();
        Ok(())
    }

    pub fn refactor(&mut self) -> Result<()> {
        let mut transposed = Square::zeros(self.slots.len());
        for (k, slot) in self.slots.iter().enumerate() {
            let column = transposed.column_mut(k);
            match slot.row {
                Some(row) => column
                    .iter_mut()
                    .zip(self.blocks[row / BLOCK_ROWS].row(row % BLOCK_ROWS))
                    .for_each(|(to, z)| *to = z),
                None => column[k] = 1.0,
            }
        }
        self.edges.refactor(&transposed);
        self.updates = 0;
        self.refresh()
    }
}

fn rest_idle_rows(block: &mut Block) {
    let [_, sides, _, _, _, lows, highs] = block.fields_mut();
    for (side, (low, high)) in sides.iter_mut().zip(lows.iter().zip(&*highs)) {
        *side = if low < high { *side } else { 0.0 };
    }
}
