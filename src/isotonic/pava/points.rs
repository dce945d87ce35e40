//! Points on the graph of a chunk's cumulative sums, and the rounds that thin them out.

use std::ops::{Range, Sub};

use taufit_linalg::simd::Simd;

use super::group::{GROUP, Group};
use super::rows::Marks;

/// The rounds end once `dropped < points / WORTH_A_ROUND`.
const WORTH_A_ROUND: usize = 16;

/// The most that rounding has done to the sum and the weight of a step, for each row that it spans.
#[derive(Clone, Copy)]
pub(super) struct Errors<S> {
    pub sum: Group<S>,
    pub weight: Group<S>,
}

/// A group of points, or of steps between points.
#[derive(Clone, Copy)]
pub(super) struct Point<S> {
    pub rows: Group<S>,
    pub sum: Group<S>,
    pub weight: Group<S>,
}

impl<S: Simd> Sub for Point<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            rows: self.rows - other.rows,
            sum: self.sum - other.sum,
            weight: self.weight - other.weight,
        }
    }
}

/// Each array has a group of zeros before the first point, and room after the last.
pub(super) struct Points<'a, S, const WEIGHTED: bool> {
    pub simd: S,
    /// The rows up to each point, their weighted sum, and their weight if it is not their number.
    pub rows: &'a mut [f32],
    pub sums: &'a mut [f32],
    pub weights: &'a mut [f32],
    pub len: usize,
}

impl<'a, S: Simd, const WEIGHTED: bool> Points<'a, S, WEIGHTED> {
    /// No points, in `room` for the two or three arrays.
    #[inline(always)]
    pub fn new(simd: S, room: &'a mut [f32]) -> Self {
        let len = room.len() / (2 + usize::from(WEIGHTED));
        let (rows, rest) = room.split_at_mut(len);
        let (sums, weights) = rest.split_at_mut(len);
        let weights = &mut weights[..if WEIGHTED { len } else { 0 }];
        Self { simd, rows, sums: &mut sums[..len], weights, len: 0 }
    }

    /// The group from place `at` of the arrays on.
    #[inline(always)]
    pub fn get(&self, at: usize) -> Point<S> {
        let (rows, sum) =
            (Group::load(self.simd, self.rows, at), Group::load(self.simd, self.sums, at));
        let weight = if WEIGHTED { Group::load(self.simd, self.weights, at) } else { rows };
        Point { rows, sum, weight }
    }

    /// The one point at that place, in every lane.
    #[inline(always)]
    pub fn splat(&self, at: usize) -> Point<S> {
        let (rows, sum) =
            (Group::splat(self.simd, self.rows[at]), Group::splat(self.simd, self.sums[at]));
        let weight = if WEIGHTED { Group::splat(self.simd, self.weights[at]) } else { rows };
        Point { rows, sum, weight }
    }

    /// Appends those of a group that are `kept`.
    #[inline(always)]
    pub fn push(&mut self, group: Point<S>, kept: u8) {
        let at = GROUP + self.len;
        group.rows.compress(kept).store(self.rows, at);
        group.sum.compress(kept).store(self.sums, at);
        if WEIGHTED {
            group.weight.compress(kept).store(self.weights, at);
        }
        self.len += kept.count_ones() as usize;
    }

    /// A bit for each point that is not clearly above the chord between the two on either side.
    #[inline(always)]
    pub fn may_be_corners([before, point, after]: [Point<S>; 3], errors: Errors<S>) -> u8 {
        let (to, from) = (point - before, after - point);
        if !WEIGHTED {
            return !((to.sum - (errors.sum + errors.sum) * to.rows) * from.rows)
                .above(from.sum * to.rows);
        }
        let (least, most) = (to.sum - errors.sum * to.rows, from.sum + errors.sum * from.rows);
        let doubt = errors.weight * (least.abs() * from.rows + most.abs() * to.rows);
        !(least * from.weight).above(most * to.weight + doubt)
    }

    /// Drops the points that are not `kept`, but for the last.
    #[inline(always)]
    pub fn keep(&mut self, kept: &mut Marks) {
        for (group, &kept) in kept.ending(std::mem::take(&mut self.len)).iter().enumerate() {
            self.push(self.get((group + 1) * GROUP), kept);
        }
    }

    /// Makes rounds for as long as they pay.
    #[inline(always)]
    pub fn rounds(&mut self, errors: Errors<S>) {
        let mut kept = Marks::NONE;
        loop {
            let len = self.len;
            for (group, kept) in kept.groups(len).iter_mut().enumerate() {
                let at = (group + 1) * GROUP;
                let after = self.get(at + 1);
                *kept = Self::may_be_corners([self.get(at - 1), self.get(at), after], errors);
            }
            self.keep(&mut kept);
            if WORTH_A_ROUND * (len - self.len) < len {
                return;
            }
        }
    }

    /// The rows between each point and the one before.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.rows[GROUP - 1..GROUP + self.len].windows(2).map(|run| whole(run[0])..whole(run[1]))
    }

    /// The runs of more than one row.
    #[inline(always)]
    pub fn into_long_runs(mut self) -> impl Iterator<Item = Range<usize>> + use<'a, S, WEIGHTED> {
        let (len, mut starts) = (std::mem::take(&mut self.len), self.get(GROUP - 1).rows);
        for at in (0..len).step_by(GROUP) {
            let (ends, next) = (self.get(GROUP + at), self.get(2 * GROUP + at - 1).rows);
            let long = (ends.rows - starts).above(Group::splat(self.simd, 1.0));
            // The sums are no longer needed, so their array takes the starts.
            self.push(Point { sum: starts, ..ends }, long & first_bits(len - at));
            starts = next;
        }
        let runs = self.sums[GROUP..].iter().zip(&self.rows[GROUP..GROUP + self.len]);
        runs.map(|(&start, &end)| whole(start)..whole(end))
    }
}

/// The first `count` bits of a byte, or all of them. `count` is not 0.
#[inline(always)]
pub(super) fn first_bits(count: usize) -> u8 {
    u8::MAX >> GROUP.saturating_sub(count)
}

/// Adding 2^23 moves a whole number to the low bits, which is quicker than a checked conversion.
#[inline(always)]
fn whole(rows: f32) -> usize {
    usize::from((rows + (1 << 23) as f32).to_bits() as u16)
}
