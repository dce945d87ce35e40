//! Quick descents on Powell's objective, from vertex to vertex, for finding its lowest valley.
//! Where the vertices are few, all are tried instead.
//!
//! Each pivot is the simplex's, on the convex problem that the tangents at the current point give, so
//! the objective falls. The responses are dithered, which leaves no ties to handle, and nothing is
//! proved: the caller solves exactly from the best point.
//!
//! The tableau holds how fast each fitted value rises along each edge, so a pivot is one pass over it.
//! The rows of the identity come first, without weight: their fitted values are the point itself.

use std::hint::select_unpredictable;
use std::mem::take;

use taufit_linalg::block::PADDING;
use taufit_linalg::kernels::{UNROLL, product};
use taufit_linalg::select::{self, Weighted, key};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::{BLOCK_ROWS, Bits, Block, Runtime};

use super::limits::Limited;
use super::room::Room;
use crate::Result;
use crate::tolerances::{DEEPER, FLAT_EDGE, INDEPENDENT};

/// The fields of a row. First its dual interval within the limits, or [0, 0] while it is in the basis.
const HIGH: usize = 0;
const LOW: usize = 1;
/// Its response and limits, less its fitted value at the origin, in typical residuals.
const RESPONSE: usize = 2;
const FLOOR: usize = 3;
const CEILING: usize = 4;
const FIELDS: usize = 5;
/// The tableau's first columns: the rates along the last edge, the fitted values and the duals.
const FITTED: usize = 1;
const MOVING: usize = 3;

/// The dither: far above rounding, and far below what tells two valleys apart.
const DITHER: f64 = 1e-7;
/// Kinks are sought within `WINDOW_SLOPES * slope + WINDOW_ROWS / rows` along a unit edge. That
/// nearly always holds the lowest point, and few kinks more.
const WINDOW_SLOPES: f64 = 12.0;
const WINDOW_ROWS: f64 = 25.0;
/// A descent takes two to five pivots a column, and is cut off at this many.
const MAX_PIVOTS_A_COLUMN: usize = 100;
/// Trying every vertex takes about as long as restarts do, when it reads this many numbers.
const EXHAUSTIVE: f64 = 1e6;
/// Pivots between two checks for an interrupt.
const CHECK_EVERY: usize = 64;

/// A row in the basis, with its dual interval. Without a row, a coordinate is held still.
#[derive(Clone, Copy, Default)]
struct Slot {
    row: Option<usize>,
    low: f64,
    high: f64,
}

/// The line that frees one slot and holds the others.
#[derive(Clone, Copy, Default)]
struct Edge {
    /// How fast the loss of the rows outside the basis falls along it.
    pull: f64,
    /// The root mean square of its rates.
    length: f64,
}

pub(super) struct Descent {
    /// The identity and the distinct rows, whitened, with weights that add up to 1.
    rows: Block,
    tableau: Block,
    /// The weighted median size of the residuals at the origin, which is the unit here.
    pub spread: f64,
    slots: Vec<Slot>,
    edges: Vec<Edge>,
    kinks: Vec<Weighted>,
}

impl Descent {
    /// `None` if the objective is zero at `origin`.
    ///
    /// A row's dither is a smooth function of its values, and equal rows are merged. So the descents
    /// do not depend on the order of the rows, on their units, or on whether weights are repeats.
    pub fn new(problem: &Limited<'_, '_>, origin: &[f64]) -> Result<Option<Self>> {
        let Limited { ref solver, rooms, tau, .. } = *problem;
        let (sample, weights, width) = (solver.sample, solver.weights, origin.len());
        let residuals = solver.values(origin, |_, residual, _| residual)?;
        let sizes = solver.values(origin, |row, residual, slack| {
            let size = rooms[row].clamp(residual).abs();
            if size > slack { size } else { 0.0 }
        })?;
        let Some(spread) = median_size(&sizes, weights) else { return Ok(None) };
        let whitened = sample.rows.transformed(&sample.whitening.transform, 0, solver.runtime())?;
        let entries = |row: usize| whitened[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
        let mixture = Vec::from_iter((0..width + 3).map(|j| 2.0 + (j as f64).sin()));
        let signature = |row: usize| {
            let values = [residuals[row], rooms[row].below, rooms[row].above];
            let bounded = values.map(|size| (1.0 - spread / (spread + size.abs())).copysign(size));
            entries(row).chain(bounded).zip(&mixture).map(|(a, b)| a * b).sum::<f64>()
        };
        let mut order = Vec::from_iter((0..rooms.len()).map(|row| (signature(row), row)));
        order.sort_unstable_by_key(|&(signature, _)| key(signature));
        let equal = |a: &(f64, usize), b: &(f64, usize)| {
            a.0 == b.0 && residuals[a.1] == residuals[b.1] && entries(a.1).eq(entries(b.1))
        };
        let total: f64 = weights.iter().sum();
        let mut rows = Block::zeros(width + order.chunk_by(equal).count(), width, FIELDS);
        (0..width).for_each(|j| rows.column_mut(j)[j] = 1.0);
        for (place, copies) in (width..).zip(order.chunk_by(equal)) {
            let weight = copies.iter().map(|&(_, row)| weights[row]).sum::<f64>() / total;
            let (signature, row) = copies[0];
            let (Room { below, above }, y) = (rooms[row], residuals[row]);
            entries(row).enumerate().for_each(|(j, z)| rows.column_mut(j)[place] = z);
            let [highs, lows, responses, floors, ceilings] = rows.fields_mut();
            highs[place] = weight * tau * f64::from(below > 0.0);
            lows[place] = weight * (tau - 1.0) * f64::from(above > 0.0);
            let dither = DITHER * (1e3 * signature).sin();
            [responses[place], floors[place], ceilings[place]] =
                [y, y - below, y + above].map(|value| value / spread + dither);
        }
        Ok(Some(Self {
            tableau: Block::zeros(rows.len(), MOVING + width, 0),
            rows,
            spread,
            slots: vec![Slot::default(); width],
            edges: vec![Edge::default(); width],
            kinks: Vec::new(),
        }))
    }

    pub fn distinct_rows(&self) -> usize {
        self.rows.len() - self.slots.len()
    }

    /// Moves `point` down to a local minimum, and returns the objective there, less a constant.
    pub fn run(&mut self, point: &mut [f64], runtime: Runtime<'_>) -> Result<f64> {
        self.start(point);
        for count in 0..MAX_PIVOTS_A_COLUMN * point.len() {
            if count % CHECK_EVERY == 0 {
                runtime.check()?;
            }
            let Some((slot, slope)) = self.steepest() else { break };
            let Some(entering) = self.line_search(slot, slope) else { break };
            self.release(slot);
            let [high, low] = self.rows.fields_mut().map(|ends| take(&mut ends[entering]));
            self.slots[slot] = Slot { row: Some(entering), low, high };
            pivot(&self.rows, &mut self.tableau, Some((slot, entering)), &mut self.edges);
        }
        (0..point.len()).for_each(|slot| self.release(slot));
        point.copy_from_slice(&self.tableau.column(FITTED)[..self.slots.len()]);
        // Afresh, so that rounding in the pivots cannot pass for a gain.
        product(&self.rows, point, self.tableau.column_mut(FITTED));
        let fitted = self.tableau.column(FITTED);
        Ok(loss(&self.rows, fitted, fitted, 0.0))
    }

    /// The global minimum, if there are few enough vertices to try them all.
    pub fn lowest_vertex(&mut self) -> Option<Vec<f64>> {
        let (count, width) = (self.distinct_rows() as f64, self.slots.len());
        let subsets =
            |size| (0..size).map(|k| (count - k as f64) / (k + 1) as f64).product::<f64>();
        if count * (subsets(width) + (4 * width) as f64 * subsets(width - 1)) > EXHAUSTIVE {
            return None;
        }
        let mut lowest = (f64::INFINITY, vec![0.0; width]);
        self.start(&lowest.1);
        self.try_vertices(&self.tableau.clone(), &Vec::from_iter(0..width), width, &mut lowest);
        Some(lowest.1)
    }

    /// Fills the `free` slots with rows from `first` on in every way, and keeps the lowest point.
    fn try_vertices(
        &mut self,
        tableau: &Block,
        free: &[usize],
        first: usize,
        lowest: &mut (f64, Vec<f64>),
    ) {
        for row in first..=self.rows.len() - free.len() {
            let size = |slot: &usize| tableau.column(MOVING + slot)[row].abs();
            let slot = free.iter().copied().max_by_key(|slot| size(slot).to_bits());
            let Some(slot) = slot.filter(|slot| size(slot) > INDEPENDENT) else { continue };
            if free.len() > 1 {
                let rest = Vec::from_iter(free.iter().copied().filter(|&other| other != slot));
                let mut next = tableau.clone();
                pivot(&self.rows, &mut next, Some((slot, row)), &mut self.edges);
                self.try_vertices(&next, &rest, row + 1, lowest);
                continue;
            }
            let (fitted, rates) = (tableau.column(FITTED), tableau.column(MOVING + slot));
            let step = (self.rows.field(RESPONSE)[row] - fitted[row]) / rates[row];
            let found = loss(&self.rows, fitted, rates, step);
            if found < lowest.0 - DEEPER {
                let point = (0..self.slots.len()).map(|j| fitted[j] + step * rates[j]);
                *lowest = (found, point.collect());
            }
        }
    }

    /// Goes to `point`, with every coordinate held still.
    fn start(&mut self, point: &[f64]) {
        for j in 0..point.len() {
            self.tableau.column_mut(MOVING + j).copy_from_slice(self.rows.column(j));
        }
        product(&self.rows, point, self.tableau.column_mut(FITTED));
        pivot(&self.rows, &mut self.tableau, None, &mut self.edges);
    }

    fn release(&mut self, slot: usize) {
        if let Slot { row: Some(row), low, high } = take(&mut self.slots[slot]) {
            (self.rows.field_mut(LOW)[row], self.rows.field_mut(HIGH)[row]) = (low, high);
        }
    }

    /// The slot whose edge falls fastest, and how fast: negative if it falls backwards. Coordinates
    /// that are held still go first, even if nothing is gained.
    fn steepest(&self) -> Option<(usize, f64)> {
        let (mut best, mut found) = (FLAT_EDGE, (usize::MAX, 0.0));
        for (k, (slot, &Edge { pull, length })) in self.slots.iter().zip(&self.edges).enumerate() {
            let (forwards, backwards) = (pull + slot.low, -pull - slot.high);
            let fall = forwards.max(backwards);
            let merit = (fall / length).max(0.0) + f64::from(slot.row.is_none());
            let slope = select_unpredictable(backwards > FLAT_EDGE * length, -fall, fall.abs());
            // Of edges that are equally steep but for rounding, the first is taken.
            (best, found) =
                select_unpredictable(merit > best, (merit + FLAT_EDGE, (k, slope)), (best, found));
        }
        (found.0 != usize::MAX).then_some(found)
    }

    /// The row at whose kink the edge stops falling, or the last in the window if none does.
    fn line_search(&mut self, slot: usize, slope: f64) -> Option<usize> {
        let (fitted, rates) = (self.tableau.column(FITTED), self.tableau.column(MOVING + slot));
        let (length, sign) = (self.edges[slot].length, slope.signum());
        let window =
            (WINDOW_SLOPES * slope.abs() / length + WINDOW_ROWS / self.rows.len() as f64) / length;
        // Only a flat edge can have no kink ahead.
        for limit in [sign * window, sign * f64::MAX, -sign * f64::MAX] {
            self.kinks.clear();
            kinks(&self.rows, fitted, rates, limit, FLAT_EDGE * length, &mut self.kinks);
            if !self.kinks.is_empty() {
                let last = select::weighted(&mut self.kinks, slope.abs() - FLAT_EDGE * length);
                return Some(self.kinks[last].index);
            }
        }
        None
    }
}

/// The weighted median of the `sizes` that are not zero.
fn median_size(sizes: &[f64], weights: &[f64]) -> Option<f64> {
    let item = |index: usize| Weighted { key: key(sizes[index]), weight: weights[index], index };
    let mut items = Vec::from_iter((0..sizes.len()).filter(|&row| sizes[row] > 0.0).map(item));
    let half = (0.5 - FLAT_EDGE) * items.iter().map(|item| item.weight).sum::<f64>();
    let place = (!items.is_empty()).then(|| select::weighted(&mut items, half))?;
    Some(sizes[items[place].index])
}

/// Moves along the edge of a slot until a row takes that slot, if these are given. Then sets the
/// duals, which are zero beyond the limits, and measures the edges.
#[with_simd(pivot = arch())]
#[inline(always)]
fn pivot_with<S: Simd>(
    simd: S,
    rows: &Block,
    tableau: &mut Block,
    exchange: Option<(usize, usize)>,
    edges: &mut [Edge],
) {
    let (run, share) = (UNROLL * S::F64_LANES, 1.0 / rows.len() as f64);
    let (len, zero) = (rows.len().next_multiple_of(run), simd.splat(0.0));
    let (slot, entering) = exchange.unwrap_or((0, 0));
    let (values, stride) = tableau.columns_mut(0);
    let (moving, columns) = values.split_at_mut(MOVING * stride);
    let (rates, moving) = moving.split_at_mut(stride);
    let (fitted, duals) = moving.split_at_mut(stride);
    let (rates, fitted, duals) = (&mut rates[..len], &mut fitted[..len], &mut duals[..len]);
    let old = &columns[slot * stride..][..len];
    let scale = if exchange.is_some() { 1.0 / old[entering] } else { 0.0 };
    let (highs, lows) = (&rows.field(HIGH)[..len], &rows.field(LOW)[..len]);
    let (floors, ceilings) = (&rows.field(FLOOR)[..len], &rows.field(CEILING)[..len]);
    let ys = &rows.field(RESPONSE)[..len];
    let step = simd.splat(ys[entering] - fitted[entering]);
    for vector in 0..len / S::F64_LANES {
        let at = vector * S::F64_LANES;
        let rate = simd.load(old, at) * simd.splat(scale);
        let value = rate.mul_add(step, simd.load(fitted, at));
        let within = value.above(simd.load(floors, at)).and(simd.load(ceilings, at).above(value));
        let dual = simd.load(ys, at).above(value).select(simd.load(highs, at), simd.load(lows, at));
        rate.store(rates, at);
        value.store(fitted, at);
        within.select(dual, zero).store(duals, at);
    }
    for (j, (edge, column)) in edges.iter_mut().zip(columns.chunks_mut(stride)).enumerate() {
        let factor = simd.splat(f64::from(j == slot) - column[entering]);
        let (mut pulls, mut squares) = ([zero; UNROLL], [zero; UNROLL]);
        let given = rates.chunks_exact(run).zip(duals.chunks_exact(run));
        for (column, (rates, duals)) in column.chunks_exact_mut(run).zip(given) {
            for k in 0..UNROLL {
                let at = k * S::F64_LANES;
                let entry = simd.load(rates, at).mul_add(factor, simd.load(column, at));
                entry.store(column, at);
                pulls[k] = entry.mul_add(simd.load(duals, at), pulls[k]);
                squares[k] = entry.mul_add(entry, squares[k]);
            }
        }
        let pull = ((pulls[0] + pulls[1]) + (pulls[2] + pulls[3])).sum();
        let square = ((squares[0] + squares[1]) + (squares[2] + squares[3])).sum();
        *edge = Edge { pull, length: (square * share).sqrt() };
    }
}

/// Lists the kinks between the steps 0 and `limit`: how far each is, and the slope that it adds.
#[with_simd(kinks = arch())]
#[inline(always)]
fn kinks_with<S: Simd>(
    simd: S,
    rows: &Block,
    fitted: &[f64],
    rates: &[f64],
    limit: f64,
    least_rate: f64,
    found: &mut Vec<Weighted>,
) {
    let (highs, lows, ys) = (rows.field(HIGH), rows.field(LOW), rows.field(RESPONSE));
    for first in (0..rows.padded()).step_by(PADDING) {
        let run = first..first + PADDING;
        let (highs, lows, ys) = (&highs[run.clone()], &lows[run.clone()], &ys[run.clone()]);
        let (fitted, rates, mut met) = (&fitted[run.clone()], &rates[run], 0);
        for vector in 0..PADDING / S::F64_LANES {
            let at = vector * S::F64_LANES;
            let rate = simd.load(rates, at) * simd.splat(limit.signum());
            let ahead = (simd.load(ys, at) - simd.load(fitted, at)) * rate;
            let near = (rate * rate * simd.splat(limit.abs())).above(ahead);
            let bends = simd.load(highs, at).above(simd.load(lows, at));
            let moves = rate.abs().above(simd.splat(least_rate));
            met |= ahead.above(simd.splat(0.0)).and(near).and(bends).and(moves).bits() << at;
        }
        for row in Bits(met).map(|row| row % PADDING) {
            found.push(Weighted {
                key: ((ys[row] - fitted[row]) / rates[row]).abs().to_bits(),
                weight: (highs[row] - lows[row]) * rates[row].abs(),
                index: first + row,
            });
        }
    }
}

/// The objective a `step` along these `rates`, less the rows' losses at a fitted value of zero: a wild
/// response would drown the rest.
#[with_simd(loss = arch())]
#[inline(always)]
fn loss_with<S: Simd>(simd: S, rows: &Block, fitted: &[f64], rates: &[f64], step: f64) -> f64 {
    let (zero, mut total) = (simd.splat(0.0), simd.splat(0.0));
    let count = rows.len().div_ceil(S::F64_LANES);
    let (highs, lows) =
        (simd.vectors(rows.field(HIGH), count), simd.vectors(rows.field(LOW), count));
    let (ys, rates) = (simd.vectors(rows.field(RESPONSE), count), simd.vectors(rates, count));
    let (floors, fitted) = (simd.vectors(rows.field(FLOOR), count), simd.vectors(fitted, count));
    let ceilings = simd.vectors(rows.field(CEILING), count);
    for k in 0..count {
        let (high, low) = (simd.wrap(highs[k]), simd.wrap(lows[k]));
        let value = simd.wrap(rates[k]).mul_add(simd.splat(step), simd.wrap(fitted[k]));
        let value = value.max(simd.wrap(floors[k])).min(simd.wrap(ceilings[k]));
        let bend = (high - low) * simd.wrap(ys[k]);
        total += (bend.min(zero) - high * value).max(-bend.max(zero) - low * value);
    }
    total.sum()
}
