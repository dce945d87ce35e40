//! The duals of one block, and the condition whose release lowers the objective.
//!
//! The dual is a beam: each row loads it with its dual, and the dual of a bend is the bending
//! moment there, a double cumulative sum of the loads. The moments at the knots in use are known,
//! so every segment is priced from its own rows.

use taufit_linalg::Result;

use super::chain::{Chain, FLAT, NONE, SINGULAR};
use crate::tolerances::DUAL_OUTSIDE;

/// A way off the vertex, in the segment of node `id`.
#[derive(Clone, Copy)]
pub(super) enum Release {
    /// A pin leaves the curve for this side.
    Pin { id: usize, row: usize, side: i8 },
    /// The curve bends at this row.
    Bend { id: usize, row: usize, side: i8 },
    /// A flat segment rises between two rows, each the first at its x.
    Ramp { id: usize, from: usize, to: usize },
}

/// A release, and the rate at which it gains for the weight that it moves.
type Offer = Option<(f64, Release)>;

fn better(one: Offer, other: Offer) -> Offer {
    match (one, other) {
        (Some((gain, _)), Some((rival, _))) if rival > gain => other,
        _ => one.or(other),
    }
}

impl Chain<'_> {
    /// The best release in `self.block`, if it is not optimal. Pins come first: they cost no scan.
    pub fn price(&mut self) -> Result<Option<Release>> {
        let mut best = self.balance()?;
        if best.is_none() {
            for place in 0..self.block.len() {
                let id = self.block[place];
                let flat = self.nodes[id].knot.flat;
                best = better(best, if flat { self.best_ramp(id) } else { self.best_bend(id) });
            }
        }
        Ok(best.map(|(_, release)| release))
    }

    /// The force that the moments at a segment's ends put on the left one, and minus on the right.
    fn shear(&self, id: usize) -> f64 {
        let (a, b) = self.ends(id);
        let change = self.costs.moment(a.side) - self.costs.moment(b.side);
        if change == 0.0 { 0.0 } else { change / (b.x - a.x) }
    }

    /// How fast the objective falls as a knot's value rises, and the size of the terms of that.
    pub fn force(&self, id: usize) -> [f64; 2] {
        let (node, shear) = (&self.nodes[id], self.shear(id));
        let mut force = [node.loads[0] + shear, node.weight + shear.abs()];
        if let Some(before) = self.nodes.get(node.previous) {
            let shear = self.shear(node.previous);
            force[0] += before.loads[1] - shear;
            force[1] += before.weight + shear.abs();
        }
        force
    }

    /// A link's coefficients on the values at the two ends of its segment.
    fn shares(&self, id: usize, link: usize) -> [f64; 2] {
        let (a, b) = self.ends(id);
        let shares = |x: f64| [(b.x - x) / (b.x - a.x), (x - a.x) / (b.x - a.x)];
        self.rows.get(link).map_or([-1.0, 1.0], |row| shares(row.x))
    }

    /// Finds the duals of the block's pins and flats, from its ends inward, and the worst pin.
    fn balance(&mut self) -> Result<Offer> {
        let anchor = self.anchor().ok_or(SINGULAR)?;
        let mut forces = std::mem::take(&mut self.pairs);
        forces.clear();
        forces.extend(self.block.iter().map(|&id| self.force(id)));
        self.block.iter().for_each(|&id| self.nodes[id].dual_scale = 0.0);
        let (id, mut best) = (self.block[anchor], None);
        let node = self.nodes[id];
        let from_left = (0..anchor).map(|place| (place, 0));
        let from_right = (anchor + usize::from(node.pin == NONE)..self.block.len() - 1).rev();
        for (place, outer) in from_left.chain(from_right.map(|place| (place, 1))) {
            let (id, inner) = (self.block[place], 1 - outer);
            let link = self.nodes[id].links[0];
            let (shares, [force, size]) = (self.shares(id, link), forces[place + outer]);
            let (dual, size) = (-force / shares[outer], size / shares[outer].abs());
            forces[place + inner][0] += dual * shares[inner];
            forces[place + inner][1] += size * shares[inner].abs();
            best = better(best, self.record(id, link, dual, size));
        }
        let left = forces[anchor];
        if node.pin != NONE {
            best = better(best, self.record(id, node.pin, -left[0], left[1]));
        } else {
            let ([one, other], right) = (node.links, forces[anchor + 1]);
            let (a, b) = self.ends(id);
            let determinant = match one {
                FLAT => -1.0,
                _ => (self.rows[other].x - self.rows[one].x) / (b.x - a.x),
            };
            for (link, partner, divisor) in [(one, other, determinant), (other, one, -determinant)]
            {
                let shares = self.shares(id, partner);
                let dual = (right[0] * shares[0] - left[0] * shares[1]) / divisor;
                let size = (right[1] * shares[0].abs() + left[1] * shares[1]) / divisor.abs();
                best = better(best, self.record(id, link, dual, size));
            }
        }
        self.pairs = forces;
        Ok(best)
    }

    /// Stores the dual of a pin or a flat, and offers to release a pin that cannot bear it.
    fn record(&mut self, id: usize, link: usize, dual: f64, size: f64) -> Offer {
        self.nodes[id].dual_scale += size;
        let Some(row) = self.rows.get(link) else {
            self.nodes[id].flat_dual = dual;
            return None;
        };
        self.duals[link] = dual;
        let gain = (row.low - dual).max(dual - row.high) / size;
        let side = if dual < row.low { -1 } else { 1 };
        (gain > DUAL_OUTSIDE).then_some((gain, Release::Pin { id, row: link, side }))
    }

    /// The unused knot of a segment at which the moment is furthest beyond the cost of bending.
    fn best_bend(&mut self, id: usize) -> Offer {
        let ((a, b), span) = (self.ends(id), self.span(id));
        let (rows, duals) = (&self.rows[span.clone()], &self.duals[span.clone()]);
        // Summing from each end keeps the digits of a knot that is very close to it.
        let mut right = 0.0;
        self.numbers.clear();
        self.numbers.extend(rows.iter().zip(duals).rev().map(|(row, dual)| {
            right += dual * (b.x - row.x);
            right
        }));
        let size = self.nodes[id].weight + self.nodes[id].dual_scale;
        let moments = [a.side, b.side].map(|side| self.costs.moment(side));
        let room_up = moments.map(|moment| self.costs.up - moment);
        let room_down = moments.map(|moment| self.costs.down + moment);
        let (mut left, mut last, mut most, mut best) = (0.0, a.x, 0.0, None);
        for (at, ((row, dual), right)) in
            rows.iter().zip(duals).zip(self.numbers.iter().rev()).enumerate()
        {
            let (before, after) = (row.x - a.x, b.x - row.x);
            let up = -(left + room_up[0]) * after - (right + room_up[1]) * before;
            let down = (left - room_down[0]) * after + (right - room_down[1]) * before;
            let (excess, side) = if up > down { (up, 1) } else { (down, -1) };
            if excess > most && row.x > last && excess > DUAL_OUTSIDE * size * before * after {
                let gain = excess / (size * before * after);
                (most, best) =
                    (excess, Some((gain, Release::Bend { id, row: span.start + at, side })));
            }
            left += dual * before;
            last = row.x;
        }
        best
    }

    /// The stretch of a flat segment whose rise gains most: a run of least sum, by Kadane's scan.
    fn best_ramp(&self, id: usize) -> Offer {
        let ((a, b), span, node) = (self.ends(id), self.span(id), &self.nodes[id]);
        let size = node.weight + node.dual_scale;
        let pinned: f64 = node.pins().map(|row| self.duals[row] * self.shares(id, row)[0]).sum();
        // The cost of raising everything to the right of a gap is the sum of the duals to its left.
        let mut cost =
            node.flat_dual - node.loads[0] - pinned - self.shear(id) + DUAL_OUTSIDE * size;
        let (mut from, mut opening, mut sum) = (span.start, self.costs.moment(a.side), 0.0);
        let (mut least, mut best) = (0.0, None);
        for to in span.start + 1..=span.end {
            cost += self.duals[to - 1];
            let gap = self.rows[to].x - self.rows[to - 1].x;
            if gap == 0.0 {
                continue;
            }
            sum += gap * cost;
            let closing = if to == span.end { -self.costs.moment(b.side) } else { self.costs.down };
            let total = opening + closing + sum;
            if total < least {
                let gain = -total / (size * (self.rows[to].x - self.rows[from].x));
                (least, best) = (total, Some((gain, Release::Ramp { id, from, to })));
            }
            if sum > self.costs.up - opening {
                (from, opening, sum) = (to, self.costs.up, 0.0);
            }
        }
        best
    }
}
