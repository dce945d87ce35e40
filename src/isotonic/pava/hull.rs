//! Finding most of a chunk's pools without a branch, on the graph of its cumulative sums.
//!
//! The fit is the slope of the graph's lower convex hull. A *round* drops every point that lies
//! above the chord between its two neighbours, which pools each falling run of blocks. The points
//! are in single precision, eight to a vector, and one is dropped only if rounding cannot be the
//! reason. So the rounds may miss a pool, but never make a wrong one, and they yield no value.
//!
//! A point above any chord can be dropped. The *outline* is the hull of a sample of the points, and
//! on noisy data its chords drop nine points in ten at once.

use std::array::from_fn;

use taufit_linalg::simd::Simd;

use super::group::{GROUP, Group};
use super::points::{Errors, Point, Points, first_bits};
use super::rows::{GLANCE, Marks, Rows};

/// Rounds are skipped if `turns < rows / WORTH_ROUNDS < rises`: long rising runs branch predictably.
const WORTH_ROUNDS: usize = 8;
/// Rows look noisy if `min(falls, turns) > glances / NOISY`. Pure noise has about twice that.
const NOISY: usize = 4;
/// The outline is the hull of one point in this many. In noise, few of the others lie below it.
const STRIDE: usize = 2 * GROUP;
/// For each row that it spans, a step between two points is off by less than
/// `TOTAL_ROUNDING * largest total + TERM_ROUNDING * largest term`.
const TOTAL_ROUNDING: f32 = 1.5 * f32::EPSILON;
const TERM_ROUNDING: f32 = 50.0 * f32::EPSILON;
/// Terms below this may have lost their digits to underflow.
const UNDERFLOW: f32 = 1e-20;

/// Room for the points of a chunk, and for those of its outline.
pub(super) struct Hull {
    room: Vec<f32>,
    outline: usize,
}

impl Hull {
    pub fn new(rows: usize, weighted: bool) -> Self {
        let room = |points: usize| (2 + usize::from(weighted)) * (points / GROUP + 4) * GROUP;
        Self { room: vec![0.0; room(rows) + room(rows / STRIDE)], outline: room(rows) }
    }

    /// The points that end the blocks, unless the rows' branches are too predictable for that to pay.
    /// To be inlined into a kernel.
    #[inline(always)]
    pub fn corners<S: Simd, const WEIGHTED: bool>(
        &mut self,
        simd: S,
        rows: Rows<'_>,
        fall: f64,
    ) -> Option<Points<'_, S, WEIGHTED>> {
        let (room, outline) = self.room.split_at_mut(self.outline);
        let mut points = Points::new(simd, room);
        let mut rises = None;
        if !looks_noisy(&rows.responses[..rows.len]) {
            let marks = Marks::above(simd, &rows.responses[1..], rows.responses, rows.len - 1);
            let (rising, turns) = rises.insert(marks).count();
            if WORTH_ROUNDS * turns < rows.len && WORTH_ROUNDS * rising > rows.len {
                return None;
            }
        }
        let errors = graph(rows, fall, &mut points);
        if let Some(rises) = &mut rises {
            // A first round on the responses themselves also pools equal ones.
            let mut numbers = first_rows(simd);
            for to in &mut points.rows.as_chunks_mut().0[1..=rows.len.div_ceil(GROUP)] {
                (*to, numbers) = (numbers.lanes, numbers + Group::splat(simd, GROUP as f32));
            }
            points.keep(rises);
        } else {
            keep_below_outline(&mut points, Points::new(simd, outline), errors);
        }
        points.rounds(errors);
        Some(points)
    }
}

/// Whether the responses are rough, and often fall over a long way. A few rows are too few to tell.
#[inline(always)]
fn looks_noisy(responses: &[f64]) -> bool {
    let (mut glances, mut falls, mut turns) = (0, 0, 0);
    for y in responses.windows(GLANCE + 1).step_by(GLANCE / 2 - 1) {
        glances += 1;
        falls += usize::from(y[0] > y[GLANCE]);
        turns += usize::from((y[0] < y[1]) != (y[1] < y[2]));
    }
    glances > 2 * NOISY && NOISY * falls.min(turns) > glances
}

/// The numbers of rows at the first group of points.
#[inline(always)]
fn first_rows<S: Simd>(simd: S) -> Group<S> {
    Group { simd, lanes: from_fn(|k| k as f32 + 1.0) }
}

/// Gives `points` the sum and the weight up to each of the `rows`.
///
/// The unit is `fall`, the size of any fall between two rows. If a sum overflows in that unit, the
/// comparisons fail and its point is kept, which is safe.
#[inline(always)]
fn graph<S: Simd, const WEIGHTED: bool>(
    rows: Rows<'_>,
    fall: f64,
    points: &mut Points<'_, S, WEIGHTED>,
) -> Errors<S> {
    // Taking a level off every row tilts the graph, and leaves more digits for its corners.
    let (simd, level, unit) = (points.simd, rows.responses[rows.len / 2], 1.0 / fall);
    let responses = rows.responses.as_chunks::<GROUP>().0[..rows.len.div_ceil(GROUP)].iter();
    points.len = rows.len;
    if !WEIGHTED {
        let terms = responses.map(|y| from_fn(|k| (y[k] - level) * unit));
        let error = accumulate(simd, terms, points.sums);
        return Errors { sum: error, weight: error };
    }
    let weight_unit = 1.0 / rows.weights[rows.len / 2];
    let weights = rows.weights.as_chunks::<GROUP>().0[..responses.len()].iter();
    let weights = weights.map(|w| from_fn(|k| w[k] * weight_unit));
    let terms =
        responses.zip(weights.clone()).map(|(y, w)| from_fn(|k| (y[k] - level) * unit * w[k]));
    let sum = accumulate(simd, terms, points.sums);
    Errors { sum, weight: accumulate(simd, weights, points.weights) }
}

/// Writes the running totals of `terms` after the first group, and returns their error for each row.
#[inline(always)]
fn accumulate<S: Simd>(
    simd: S,
    terms: impl ExactSizeIterator<Item = [f64; GROUP]>,
    totals: &mut [f32],
) -> Group<S> {
    let totals = &mut totals.as_chunks_mut::<GROUP>().0[1..=terms.len()];
    let mut carry = Group::splat(simd, 0.0);
    let [mut largest_total, mut largest_term] = [Group::splat(simd, UNDERFLOW); 2];
    // Here and in the rounds, two short loops overlap their steps better than one long one.
    for (terms, to) in terms.zip(&mut *totals) {
        let terms = Group { simd, lanes: from_fn(|k| terms[k] as f32) };
        (*to, largest_term) = (terms.lanes, terms.abs().max(largest_term));
    }
    for to in totals {
        let within = Group::load(simd, to, 0).running_totals();
        let total = carry + within;
        (*to, carry) = (total.lanes, carry + within.last());
        largest_total = total.abs().max(largest_total);
    }
    let [total, term] =
        [largest_total, largest_term].map(|sizes| sizes.lanes.into_iter().fold(0.0, f32::max));
    Group::splat(simd, TOTAL_ROUNDING * total + TERM_ROUNDING * term)
}

/// Drops the points above the outline, in place of the first few rounds. It takes one point for each
/// row, and fills in their `rows`.
#[inline(always)]
fn keep_below_outline<S: Simd, const WEIGHTED: bool>(
    points: &mut Points<'_, S, WEIGHTED>,
    mut outline: Points<'_, S, WEIGHTED>,
    errors: Errors<S>,
) {
    let (simd, len) = (points.simd, std::mem::take(&mut points.len));
    outline.len = len.div_ceil(STRIDE);
    for index in 0..outline.len {
        let rows = len.min((index + 1) * STRIDE);
        let (to, from) = (GROUP + index, GROUP + rows - 1);
        (outline.rows[to], outline.sums[to]) = (rows as i32 as f32, points.sums[from]);
        if WEIGHTED {
            outline.weights[to] = points.weights[from];
        }
    }
    outline.rounds(errors);
    let mut rows = first_rows(simd);
    for (index, run) in outline.runs().enumerate() {
        let (before, after) = (outline.splat(GROUP + index - 1), outline.splat(GROUP + index));
        for at in run.step_by(GROUP) {
            let point = Point { rows, ..points.get(GROUP + at) };
            let kept = Points::<S, WEIGHTED>::may_be_corners([before, point, after], errors);
            if kept != 0 {
                points.push(point, kept & first_bits(len - at));
            }
            rows = rows + Group::splat(simd, GROUP as f32);
        }
    }
}

#[cfg(test)]
mod tests {
    use taufit_linalg::simd::{arch, with_simd};

    use super::*;
    use crate::by_definition::{Random, hull_slopes, responses_and_weights};
    use crate::chain::Chain;
    use crate::observation::Observation;
    use crate::pava::rows::CHUNK;
    use crate::pava::samples::samples;

    /// The rows after which the rounds leave a point, if they are made.
    #[with_simd(ends = arch())]
    #[inline(always)]
    fn ends_with<S: Simd>(simd: S, rows: &[Observation], weighted: bool) -> Option<Vec<usize>> {
        let fall = rows.windows(2).map(|pair| pair[0].y - pair[1].y).find(|&fall| fall > 0.0)?;
        let padded = |values: Vec<f64>| [values, vec![0.0; 2 * GROUP]].concat();
        let [responses, weights] = responses_and_weights(rows).map(padded);
        let rows = Rows { len: rows.len(), responses: &responses, weights: &weights };
        let mut hull = Hull::new(rows.len, weighted);
        Some(match weighted {
            true => hull.corners::<S, true>(simd, rows, fall)?.runs().map(|run| run.end).collect(),
            false => {
                hull.corners::<S, false>(simd, rows, fall)?.runs().map(|run| run.end).collect()
            }
        })
    }

    #[test]
    fn the_rounds_keep_every_corner_and_drop_most_noise_with_and_without_vectors() {
        let mut random = Random::default();
        for len in [2, 9, 100, 700, CHUNK - 3, CHUNK] {
            for (index, rows) in samples(len, &mut random).iter().enumerate() {
                let (fitted, weighted) = (hull_slopes(rows), rows.is_weighted());
                let is_corner = |&end: &usize| end == len || fitted[end] - fitted[end - 1] > 1e-9;
                for ends in [ends(rows, weighted), ends_with(pulp::Scalar::new(), rows, weighted)] {
                    // The first two samples are plain noise.
                    let is_long_noise = index < 2 && len >= 700;
                    assert!(!is_long_noise || ends.as_ref().unwrap().len() < len / 10);
                    let Some(ends) = ends else { continue };
                    assert!((1..=len).filter(is_corner).all(|end| ends.contains(&end)));
                }
            }
        }
    }
}
