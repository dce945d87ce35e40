//! The simplex's state: a linked list of the knots in use, and the side of each row.
//!
//! The unknowns are the values at the knots. A pin on a knot fixes one of them. A pin inside a
//! segment, or a flat segment, is a *link* between two. Linked knots form a *block*, which has one
//! *anchor*: a pinned knot, or a segment with two links. Values spread outward from the anchor and
//! duals gather inward, so a pivot touches only a few segments, however many there are.

use std::collections::VecDeque;
use std::hint::select_unpredictable;
use std::ops::Range;

use taufit_linalg::select::Weighted;
use taufit_linalg::{Error, Result, Runtime};

use super::problem::{Costs, Knot, Row, Vertex, sag};
use crate::tolerances::SPLINE_TIE;

/// No node, or no row.
pub(super) const NONE: usize = usize::MAX;
/// The link that is a flat segment. Any other link is the number of a row.
pub(super) const FLAT: usize = usize::MAX - 1;
pub(super) const SINGULAR: Error = Error::Unproved("the spline's basis is singular");
/// Solves take a few pivots for each row at most. Far more than that is a cycle.
const PIVOTS_PER_ROW: usize = 200;

/// A knot, with the segment to its right. The last knot's segment is the rows at its own x.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub knot: Knot,
    pub first_row: usize,
    pub previous: usize,
    pub next: usize,
    /// The pin on the knot itself.
    pub pin: usize,
    /// Filled from the front, with a flat first.
    pub links: [usize; 2],
    /// The duals of the segment's other rows, shared out between its two ends.
    pub loads: [f64; 2],
    /// The sum of the sizes of those duals.
    pub weight: f64,
    pub flat_dual: f64,
    /// The size of the terms that make the duals of the segment's pins and flat.
    pub dual_scale: f64,
    /// Its block may not be optimal.
    pub stale: bool,
}

impl Node {
    pub fn link_count(&self) -> usize {
        self.links.iter().filter(|&&link| link != NONE).count()
    }

    pub fn pins(&self) -> impl Iterator<Item = usize> + use<> {
        [self.pin, self.links[0], self.links[1]].into_iter().filter(|&row| row < FLAT)
    }
}

pub(super) struct Chain<'a> {
    pub rows: &'a [Row],
    pub costs: Costs,
    /// The first is the left end.
    pub nodes: Vec<Node>,
    pub sides: Vec<i8>,
    /// Each row's dual. That of a pin is current only after its block is balanced.
    pub duals: Vec<f64>,
    pub spare_nodes: Vec<usize>,
    pub queue: VecDeque<usize>,
    pub block: Vec<usize>,
    pub numbers: Vec<f64>,
    pub pairs: Vec<[f64; 2]>,
    pub breakpoints: Vec<Weighted>,
}

impl<'a> Chain<'a> {
    pub fn new(rows: &'a [Row], costs: Costs, vertex: &Vertex) -> Result<Self> {
        let mut chain = Self {
            rows,
            costs,
            nodes: Vec::new(),
            sides: vec![1; rows.len()],
            duals: vec![0.0; rows.len()],
            spare_nodes: Vec::new(),
            queue: VecDeque::new(),
            block: Vec::new(),
            numbers: Vec::new(),
            pairs: Vec::new(),
            breakpoints: Vec::new(),
        };
        let (mut last, mut pins) = (NONE, vertex.pins.iter().peekable());
        for (place, &knot) in vertex.knots.iter().enumerate() {
            last = chain.insert(last, knot, rows.partition_point(|row| row.x < knot.x));
            let end = vertex.knots.get(place + 1).map_or(f64::INFINITY, |next| next.x);
            while let Some(&row) = pins.next_if(|&&row| rows[row].x < end) {
                chain.attach(last, row)?;
            }
        }
        chain.renew(0, last, 0..rows.len())?;
        Ok(chain)
    }

    /// Pivots to the optimum.
    pub fn solve(&mut self, runtime: Runtime<'_>) -> Result<()> {
        let mut pivots_left = PIVOTS_PER_ROW * (self.rows.len() + 100);
        while let Some(id) = self.queue.pop_front() {
            if !self.nodes[id].stale {
                continue;
            }
            runtime.check()?;
            self.find_block(id);
            let Some(release) = self.price()? else {
                self.block.iter().for_each(|&id| self.nodes[id].stale = false);
                continue;
            };
            self.queue.push_back(id);
            self.pivot(release)?;
            pivots_left -= 1;
            if pivots_left == 0 {
                return Err(Error::Unproved("the spline's pivots do not end"));
            }
        }
        Ok(())
    }

    pub fn vertex(&self) -> Vertex {
        let (mut knots, mut pins, mut id) = (Vec::new(), Vec::new(), 0);
        while let Some(node) = self.nodes.get(id) {
            knots.push(node.knot);
            pins.extend(node.pins());
            id = node.next;
        }
        pins.sort_unstable();
        Vertex { knots, pins }
    }

    pub fn span(&self, id: usize) -> Range<usize> {
        let node = &self.nodes[id];
        node.first_row..self.nodes.get(node.next).map_or(self.rows.len(), |next| next.first_row)
    }

    /// The knots at the two ends of a segment; the same one twice for the last.
    pub fn ends(&self, id: usize) -> (Knot, Knot) {
        let node = &self.nodes[id];
        (node.knot, self.nodes.get(node.next).unwrap_or(node).knot)
    }

    /// Adds a knot, without pins, after the node `previous`.
    pub fn insert(&mut self, previous: usize, knot: Knot, first_row: usize) -> usize {
        let next = self.nodes.get(previous).map_or(NONE, |node| node.next);
        let node = Node {
            knot,
            first_row,
            previous,
            next,
            pin: NONE,
            links: [if knot.flat { FLAT } else { NONE }, NONE],
            loads: [0.0; 2],
            weight: 0.0,
            flat_dual: 0.0,
            dual_scale: 0.0,
            stale: false,
        };
        let id = self.spare_nodes.pop().unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        });
        self.nodes[id] = node;
        self.nodes.get_mut(previous).into_iter().for_each(|node| node.next = id);
        self.nodes.get_mut(next).into_iter().for_each(|node| node.previous = id);
        id
    }

    /// Pins a row of the segment.
    pub fn attach(&mut self, id: usize, row: usize) -> Result<()> {
        let node = &mut self.nodes[id];
        let slot = match node.link_count() {
            _ if self.rows[row].x == node.knot.x => Some(&mut node.pin),
            count => node.links.get_mut(count),
        };
        *slot.filter(|slot| **slot == NONE).ok_or(SINGULAR)? = row;
        self.sides[row] = 0;
        Ok(())
    }

    /// Takes the pins off a segment, and sets whether it is flat.
    pub fn detach(&mut self, id: usize, flat: bool) -> impl Iterator<Item = usize> + use<> {
        let node = &mut self.nodes[id];
        let pins = node.pins();
        (node.knot.flat, node.pin, node.links) =
            (flat, NONE, [if flat { FLAT } else { NONE }, NONE]);
        pins
    }

    /// Lists the nodes that are linked with this one in `self.block`.
    pub fn find_block(&mut self, mut id: usize) {
        while self.nodes.get(self.nodes[id].previous).is_some_and(|node| node.links[0] != NONE) {
            id = self.nodes[id].previous;
        }
        self.block.clear();
        self.block.push(id);
        while self.nodes[id].links[0] != NONE {
            id = self.nodes[id].next;
            self.block.push(id);
        }
    }

    /// The place of the anchor in `self.block`, unless the block is free to move.
    pub fn anchor(&self) -> Option<usize> {
        self.block
            .iter()
            .position(|&id| self.nodes[id].pin != NONE || self.nodes[id].links[1] != NONE)
    }

    /// Recomputes the knots from node `first` to `last` and the `moved` rows, and queues their blocks.
    pub fn renew(&mut self, first: usize, last: usize, moved: Range<usize>) -> Result<()> {
        let end = self.nodes[last].knot.x;
        let within = |chain: &Self, id| chain.nodes.get(id).is_some_and(|n: &Node| n.knot.x <= end);
        let mut id = first;
        while within(self, id) {
            self.find_block(id);
            self.interpolate()?;
            id = self.nodes[self.block[self.block.len() - 1]].next;
        }
        id = first;
        while within(self, id) {
            let span = self.span(id);
            if span.start < moved.end && moved.start < span.end {
                self.weigh(id);
            }
            self.correct_bend(id);
            if !std::mem::replace(&mut self.nodes[id].stale, true) {
                self.queue.push_back(id);
            }
            id = self.nodes[id].next;
        }
        Ok(())
    }

    /// Sets the values of `self.block` from its pins.
    fn interpolate(&mut self) -> Result<()> {
        let (anchor, rows) = (self.anchor().ok_or(SINGULAR)?, self.rows);
        let node = self.nodes[self.block[anchor]];
        self.nodes[self.block[anchor]].knot.value = match node.links {
            _ if node.pin != NONE => rows[node.pin].y,
            [FLAT, pin] => rows[pin].y,
            [one, other] => {
                let (one, other) = (&rows[one.min(other)], &rows[one.max(other)]);
                one.y + (one.y - other.y) * ((one.x - node.knot.x) / (other.x - one.x))
            }
        };
        let across = |link: usize, from: Knot, to: Knot| match rows.get(link) {
            Some(pin) => pin.y + (pin.y - from.value) * ((to.x - pin.x) / (pin.x - from.x)),
            None => from.value,
        };
        for pair in self.block[anchor..].windows(2) {
            let (from, to) = (&self.nodes[pair[0]], &self.nodes[pair[1]]);
            // Of two pins, the one further from the known value gives the better lever.
            let link = if from.links[1] == NONE {
                from.links[0]
            } else {
                from.links[0].max(from.links[1])
            };
            self.nodes[pair[1]].knot.value = across(link, from.knot, to.knot);
        }
        for pair in self.block[..=anchor].windows(2).rev() {
            let (to, from) = (&self.nodes[pair[0]], &self.nodes[pair[1]]);
            self.nodes[pair[0]].knot.value = across(to.links[0], from.knot, to.knot);
        }
        Ok(())
    }

    /// Puts the segment's rows on the sides of their residuals, and sums their duals.
    pub fn weigh(&mut self, id: usize) {
        let ((a, b), span) = (self.ends(id), self.span(id));
        let inverse = if b.x > a.x { 1.0 / (b.x - a.x) } else { 0.0 };
        let (rise, tie) = (b.value - a.value, SPLINE_TIE * a.value.abs());
        let (mut left, mut right, mut weight) = (0.0, 0.0, 0.0);
        let states = self.sides[span.clone()].iter_mut().zip(&mut self.duals[span.clone()]);
        for (row, (side, dual)) in self.rows[span].iter().zip(states) {
            let share = (row.x - a.x) * inverse;
            let residual = row.y - a.value - rise * share;
            let wrong = residual * f64::from(*side) < -(tie + SPLINE_TIE * rise.abs() * share);
            *side = select_unpredictable(wrong, -*side, *side);
            *dual = row.dual(*side);
            left += *dual * if inverse > 0.0 { (b.x - row.x) * inverse } else { 1.0 };
            right += *dual * share;
            weight += dual.abs();
        }
        (self.nodes[id].loads, self.nodes[id].weight) = ([left, right], weight);
    }

    /// Turns a bend that is recorded on the wrong side, if the shape allows.
    fn correct_bend(&mut self, id: usize) {
        let node = self.nodes[id];
        if node.knot.side != 0 && self.costs.moment(-node.knot.side).is_finite() {
            let (before, after) = (self.nodes[node.previous].knot, self.nodes[node.next].knot);
            let (sag, size) = sag(&before, &node.knot, &after);
            if before.flat || node.knot.flat {
                self.nodes[id].knot.side = if before.flat { 1 } else { -1 };
                if !self.costs.moment(self.nodes[id].knot.side).is_finite() {
                    self.nodes[id].knot.side = node.knot.side;
                }
            } else if sag * f64::from(node.knot.side) < -SPLINE_TIE * size {
                self.nodes[id].knot.side = -node.knot.side;
            }
        }
    }
}
