//! One long step of the simplex: free a block, move it while that gains, and hold it again.

use taufit_linalg::select::{self, Weighted};
use taufit_linalg::{Error, Result};

use super::chain::{Chain, NONE, SINGULAR};
use super::pricing::Release;
use super::problem::{Knot, Reader};
use crate::tolerances::UNUSED_GAIN;

/// How a segment moves: by `level + slope * (x - fulcrum)`, which is exactly zero at its pin.
#[derive(Clone, Copy)]
struct Motion {
    id: usize,
    level: f64,
    slope: f64,
    fulcrum: f64,
}

impl Motion {
    #[inline(always)]
    fn at(&self, x: f64) -> f64 {
        self.level + self.slope * (x - self.fulcrum)
    }
}

impl Chain<'_> {
    pub fn pivot(&mut self, release: Release) -> Result<()> {
        let (Release::Pin { id, .. } | Release::Bend { id, .. } | Release::Ramp { id, .. }) =
            release;
        let after = self.nodes[id].next;
        let opened = self.open(release)?;
        let mut free = id;
        loop {
            self.find_block(free);
            if self.anchor().is_none() {
                break;
            }
            if free == after || self.nodes[free].next == NONE {
                return Err(SINGULAR);
            }
            free = self.nodes[free].next;
        }
        let mut motions = self.motions();
        let of = |id| motions.iter().find(|motion| motion.id == id);
        let slope = |id| of(id).map_or(0.0, |motion| motion.slope);
        let sense = match release {
            Release::Pin { row, side, .. } => {
                -f64::from(side) * of(id).ok_or(SINGULAR)?.at(self.rows[row].x)
            }
            Release::Bend { side, .. } => f64::from(side) * (slope(opened) - slope(id)),
            Release::Ramp { .. } => slope(opened),
        };
        if sense < 0.0 {
            motions.iter_mut().for_each(|m| (m.level, m.slope) = (-m.level, -m.slope));
            self.numbers.iter_mut().for_each(|rate| *rate = -*rate);
        }
        let gain = self.block.iter().zip(&self.numbers).map(|(&id, rate)| rate * self.force(id)[0]);
        let stop = self.line_search(&motions, gain.sum())?;

        // The outer knots may turn or vanish, which changes the forces one knot further out.
        let x = |id: usize| self.nodes[id].knot.x;
        let (first, last) = (motions[0].id, motions[motions.len() - 1].id);
        let moved = self.span(first).start..self.span(last).end;
        let first = if x(id) < x(first) { id } else { first };
        let last = self.onward(if x(opened) > x(last) { opened } else { last });
        let (first, last) = (self.backward(first), self.onward(last));
        self.close(&motions, stop)?;
        self.renew(first, last, moved)
    }

    fn onward(&self, id: usize) -> usize {
        if self.nodes[id].next == NONE { id } else { self.nodes[id].next }
    }

    fn backward(&self, id: usize) -> usize {
        if self.nodes[id].previous == NONE { id } else { self.nodes[id].previous }
    }

    /// Drops a condition. Returns the node at which the new bend or ramp starts.
    fn open(&mut self, release: Release) -> Result<usize> {
        match release {
            Release::Pin { id, row, side } => {
                for pin in self.detach(id, self.nodes[id].knot.flat).filter(|&pin| pin != row) {
                    self.attach(id, pin)?;
                }
                self.sides[row] = side;
                let (dual, (a, b)) = (self.rows[row].dual(side), self.ends(id));
                let share = if b.x > a.x { (self.rows[row].x - a.x) / (b.x - a.x) } else { 0.0 };
                self.nodes[id].loads[0] += dual * (1.0 - share);
                self.nodes[id].loads[1] += dual * share;
                Ok(id)
            }
            Release::Bend { id, row, side } => self.split(id, row, side, [false; 2]),
            Release::Ramp { mut id, from, to } => {
                let span = self.span(id);
                if from > span.start {
                    id = self.split(id, from, 1, [true; 2])?;
                }
                if to < span.end {
                    self.split(id, to, -1, [false, true])?;
                } else {
                    self.detach(id, false).try_for_each(|pin| self.attach(id, pin))?;
                }
                Ok(id)
            }
        }
    }

    /// Cuts a segment in two at a row, and returns the new node.
    fn split(&mut self, id: usize, row: usize, side: i8, flat: [bool; 2]) -> Result<usize> {
        let (x, (a, b)) = (self.rows[row].x, self.ends(id));
        let knot = Knot { x, value: Reader { knots: &[a, b] }.at(x).value, side, flat: flat[1] };
        let new = self.insert(id, knot, row);
        for pin in self.detach(id, flat[0]) {
            self.attach(if pin < row { id } else { new }, pin)?;
        }
        self.weigh(id);
        self.weigh(new);
        Ok(new)
    }

    /// Removes a knot, and returns the node whose segment now covers it.
    fn merge(&mut self, id: usize) -> Result<usize> {
        let node = self.nodes[id];
        for pin in node.pins() {
            self.attach(node.previous, pin)?;
        }
        self.nodes[node.previous].next = node.next;
        self.nodes[node.next].previous = node.previous;
        self.nodes[id].stale = false;
        self.spare_nodes.push(id);
        Ok(node.previous)
    }

    /// How the segments move with the free `self.block`. Leaves its knots' rates in `self.numbers`.
    fn motions(&mut self) -> Vec<Motion> {
        let mut motions = Vec::with_capacity(self.block.len() + 1);
        let (first, mut rate) = (&self.nodes[self.block[0]], 1.0);
        if let Some(before) = self.nodes.get(first.previous) {
            let slope = rate / (first.knot.x - before.knot.x);
            motions.push(Motion { id: first.previous, level: 0.0, slope, fulcrum: before.knot.x });
        }
        self.numbers.clear();
        for &id in &self.block {
            self.numbers.push(rate);
            let (node, (a, b)) = (&self.nodes[id], self.ends(id));
            let motion = if a.flat || node.next == NONE {
                Motion { id, level: rate, slope: 0.0, fulcrum: a.x }
            } else {
                let fulcrum = self.rows.get(node.links[0]).map_or(b.x, |pin| pin.x);
                Motion { id, level: 0.0, slope: rate / (a.x - fulcrum), fulcrum }
            };
            rate = motion.at(b.x);
            motions.push(motion);
        }
        motions
    }

    /// Turns the rows and bends that the step passes, and returns the breakpoint at which it ends.
    ///
    /// A breakpoint is a row; or, counting on from the rows, twice a node for its bend reaching
    /// zero, and one more for its slope reaching zero.
    fn line_search(&mut self, motions: &[Motion], gain: f64) -> Result<usize> {
        let (mut found, events) = (std::mem::take(&mut self.breakpoints), self.rows.len());
        found.clear();
        let limit = self.shape_breakpoints(motions, gain, &mut found);
        let mut count = found.len();
        for motion in motions {
            let (span, (a, b)) = (self.span(motion.id), self.ends(motion.id));
            let slope = self.slope(motion.id);
            found.resize(count + span.len(), Weighted { key: 0, weight: 0.0, index: 0 });
            let rows = self.rows[span.clone()].iter().zip(&self.sides[span.clone()]);
            // Measuring from the smaller end keeps the digits of rows near it.
            let origin = if a.value.abs() <= b.value.abs() { a } else { b };
            for (index, (row, &side)) in span.zip(rows) {
                let rate = motion.at(row.x);
                let step = ((row.y - origin.value - slope * (row.x - origin.x)) / rate).max(0.0);
                found[count] = Weighted {
                    key: step.abs().to_bits(),
                    weight: (row.high - row.low) * rate.abs(),
                    index,
                };
                count += usize::from((rate * f64::from(side) > 0.0) & (step < limit));
            }
        }
        let (found_all, target) = (&mut found[..count], gain * (1.0 - UNUSED_GAIN));
        if count == 0 || found_all.iter().map(|one| one.weight).sum::<f64>() < target {
            return Err(Error::Unproved("the spline's objective has no lower bound"));
        }
        let stop = select::weighted(found_all, target);
        for passed in &found_all[..stop] {
            match passed.index.checked_sub(events) {
                None => self.sides[passed.index] *= -1,
                Some(event) if event % 2 == 0 && passed.weight.is_finite() => {
                    self.nodes[event / 2].knot.side *= -1;
                }
                Some(_) => (),
            }
        }
        let stop = found_all[stop].index;
        self.breakpoints = found;
        Ok(stop)
    }

    fn slope(&self, id: usize) -> f64 {
        let (a, b) = self.ends(id);
        if b.x > a.x { (b.value - a.value) / (b.x - a.x) } else { 0.0 }
    }

    /// Lists the bends and slopes that approach zero. Returns a step that is sure to use the gain.
    fn shape_breakpoints(&self, motions: &[Motion], gain: f64, found: &mut Vec<Weighted>) -> f64 {
        let mut limit = f64::INFINITY;
        let mut add = |step: f64, weight: f64, event: usize| {
            let step = step.max(0.0).abs();
            found.push(Weighted { key: step.to_bits(), weight, index: self.rows.len() + event });
            limit = if weight >= gain { limit.min(step) } else { limit };
        };
        let beyond = self.nodes[motions[motions.len() - 1].id].next;
        let still = (beyond != NONE).then_some((beyond, 0.0));
        let mut rate_before = 0.0;
        for (id, rate) in motions.iter().map(|motion| (motion.id, motion.slope)).chain(still) {
            let (node, turn) = (&self.nodes[id], rate - rate_before);
            // Beside a flat, a bend vanishes just when the other slope does.
            if turn * f64::from(node.knot.side) < 0.0
                && !(node.knot.flat || self.nodes[node.previous].knot.flat)
            {
                let bend = self.slope(id) - self.slope(node.previous);
                add(-bend / turn, (self.costs.up + self.costs.down) * turn.abs(), 2 * id);
            }
            if self.costs.rising && rate < 0.0 {
                add(-self.slope(id) / rate, f64::INFINITY, 2 * id + 1);
            }
            rate_before = rate;
        }
        limit
    }

    /// Adds the condition at which the step ended.
    fn close(&mut self, motions: &[Motion], stop: usize) -> Result<()> {
        let Some(event) = stop.checked_sub(self.rows.len()) else {
            let holder = motions.iter().find(|motion| self.span(motion.id).contains(&stop));
            return self.attach(holder.ok_or(SINGULAR)?.id, stop);
        };
        let mut id = event / 2;
        if event % 2 == 0 {
            return self.merge(id).map(drop);
        }
        // Flats that meet become one, so no vertex is degenerate by its shape alone.
        self.detach(id, true).try_for_each(|pin| self.attach(id, pin))?;
        if self.nodes.get(self.nodes[id].previous).is_some_and(|node| node.knot.flat) {
            id = self.merge(id)?;
        }
        if self.nodes[self.nodes[id].next].knot.flat {
            self.merge(self.nodes[id].next)?;
        }
        Ok(())
    }
}
