//! The continuous ranked probability score of many pairs (x, y), in two sweeps over the tiles.
//!
//! ```text
//! CRPS = integral below y of F(z)^2 dz + integral above y of (1 - F(z))^2 dz
//! ```
//!
//! For the mixture of two places with the shares `1 - s` and `s`, it is the same mixture of their
//! scores, less `s (1 - s)` times the integral of `(F - F_next)^2`. Each integral is a sum of terms
//! that are not negative, so one huge response does not cost the others their digits.

use std::ops::Range;

use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, require};

use super::Distribution;
use super::read::{Position, SEARCH_COST};
use super::tiling::{Groups, Tile};
use crate::chain::CHECK_EVERY;

#[derive(Clone, Copy, Default)]
struct Pair {
    at: Position,
    time: u32,
    /// The score from the tiles that hold y itself.
    straddled: f64,
}

/// A sum for each place that some pair needs. A run of places is added to in `log n` steps.
struct Sums<'a> {
    /// For each place, how many of those before it are needed.
    slots: &'a [u32],
    /// A binary tree whose leaves are the slots. A slot's sum is that of the nodes above it.
    nodes: Vec<f64>,
}

impl<'a> Sums<'a> {
    fn new(slots: &'a [u32]) -> Self {
        Self { slots, nodes: vec![0.0; 2 * slots[slots.len() - 1] as usize + 2] }
    }

    fn leaf(&self, place: u32) -> usize {
        self.nodes.len() / 2 + self.slots[place as usize] as usize
    }

    fn add(&mut self, places: Range<u32>, amount: f64) {
        let (mut left, mut right) = (self.leaf(places.start), self.leaf(places.end));
        let either = [0.0, amount];
        while left < right {
            self.nodes[left] += either[left & 1];
            self.nodes[right - 1] += either[right & 1];
            (left, right) = (left.div_ceil(2), right / 2);
        }
    }

    fn get(&self, place: u32) -> f64 {
        let leaf = self.leaf(place);
        (0..=leaf.ilog2()).map(|up| self.nodes[leaf >> up]).sum()
    }
}

/// The integral of `height^2` from `low` to `high`, which may be infinite if the height is zero.
fn area(height: f64, low: f64, high: f64) -> f64 {
    // Halves cannot overflow.
    if height == 0.0 { 0.0 } else { 2.0 * (height * height * (0.5 * high - 0.5 * low)) }
}

impl Distribution {
    /// The z at which a time begins.
    fn edge(&self, time: u32) -> f64 {
        match time {
            0 => f64::NEG_INFINITY,
            _ => self.y.get(time as usize - 1).copied().unwrap_or(f64::INFINITY),
        }
    }

    /// For each place, the integral of the squared difference from the distribution at the next.
    fn distances(&self, slots: &[u32]) -> Vec<f64> {
        // The latest tile on each side of the cut after each needed place.
        let mut sides = vec![[0u32; 2]; slots[slots.len() - 1] as usize];
        let (tiles, mut distances) = (&self.tiling.tiles, vec![0.0; sides.len()]);
        for (number, tile) in tiles.iter().enumerate().skip(1) {
            for (side, cut) in [tile.end as usize, tile.start as usize].into_iter().enumerate() {
                if cut == 0 || slots[cut] == slots[cut - 1] {
                    continue;
                }
                let slot = slots[cut - 1] as usize;
                let other = tiles[sides[slot][1 - side] as usize];
                let until = tile.until.min(other.until);
                if until > tile.from {
                    let (low, high) = (self.edge(tile.from), self.edge(until));
                    distances[slot] += area(tile.value - other.value, low, high);
                }
                sides[slot][side] = number as u32;
            }
        }
        distances
    }

    /// For each pair, the score from the tiles that lie wholly below its y, or wholly `above`.
    fn sweep(&self, above: bool, pairs: &[Pair], slots: &[u32]) -> Vec<f64> {
        let (tiles, last) = (&self.tiling.tiles, self.y.len());
        // Times are counted in the direction of the sweep. Tiles that no pair needs are put last.
        let step = |time: u32| if above { last - time as usize } else { time as usize };
        let passed_at = |tile: &Tile| match slots[tile.start as usize] < slots[tile.end as usize] {
            true if above => last + 1 - tile.from as usize,
            true => (last + 1).min(tile.until as usize),
            false => last + 1,
        };
        let passed = Groups::new(tiles.iter().map(passed_at), last + 2);
        let due = Groups::new(pairs.iter().map(|pair| step(pair.time)), last + 1);
        let (mut sums, mut scores) = (Sums::new(slots), vec![0.0; pairs.len()]);
        for now in 0..=last {
            if now % CHECK_EVERY == 0 {
                checkpoint();
            }
            for tile in passed.get(now).iter().map(|&tile| &tiles[tile as usize]) {
                let height = if above { 1.0 - tile.value } else { tile.value };
                sums.add(
                    tile.start..tile.end,
                    area(height, self.edge(tile.from), self.edge(tile.until)),
                );
            }
            for &pair in due.get(now) {
                scores[pair as usize] = pairs[pair as usize].at.mix(|place| sums.get(place));
            }
        }
        scores
    }

    /// Writes the score of the distribution at each x against its y.
    pub fn crps(&self, x: &[f64], y: &[f64], out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        require(out.len() == x.len() && y.len() == x.len(), || "x and y differ in length".into())?;
        ensure_room((12 * x.len() + self.tiling.tiles.len() + 2 * self.y.len()) as f64)?;
        let mut pairs = vec![Pair::default(); x.len()];
        self.for_each_x(x, &mut pairs, runtime, |at, row, _, recent: &mut Tile| {
            let time = self.time_of(y[row]);
            let straddled = at.mix(|place| {
                let value = self.tiling.value(place, time, recent);
                area(value, self.edge(recent.from), y[row])
                    + area(1.0 - value, y[row], self.edge(recent.until))
            });
            Pair { at, time, straddled }
        })?;

        let mut slots = vec![0; self.x.len() + 1];
        for Pair { at, .. } in &pairs {
            slots[at.place as usize + 1..][..1 + usize::from(at.share > 0.0)].fill(1);
        }
        (1..slots.len()).for_each(|place| slots[place] += slots[place - 1]);
        let mut halves = [Vec::new(), Vec::new()];
        let cost = SEARCH_COST / 10 * (self.tiling.tiles.len() + pairs.len());
        runtime.for_each(&mut halves, cost, |half, scores| {
            *scores = self.sweep(half == 1, &pairs, &slots)
        })?;
        let distances = self.distances(&slots);
        for (row, Pair { at, straddled, .. }) in pairs.into_iter().enumerate() {
            let distance =
                if at.share > 0.0 { distances[slots[at.place as usize] as usize] } else { 0.0 };
            let mixed = halves[0][row] + straddled + halves[1][row];
            out[row] = mixed - at.share * (1.0 - at.share) * distance.min(f64::MAX);
        }
        Ok(())
    }
}
