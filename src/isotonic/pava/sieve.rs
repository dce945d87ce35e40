//! Pooling most of a chunk in one step, by ruling out the places where its fit could rise.
//!
//! The fit rises between two rows only if every window of rows that ends there has a lower mean
//! than every window that starts there. Windows of up to 64 rows leave few such *cuts* in noise,
//! and their means take no branch and no shuffle. The rows between two cuts are then summed.

use std::ops::Range;

use taufit_linalg::simd::{Lanes, Simd, SimdExt};

use super::round::{Blocks, SPARE, divide};

/// Places at which a chunk is sampled: enough to tell noise from a trend, at little cost.
const SAMPLES: usize = 32;
/// A weighted window's mean is off by less than this share, and by this much where the products of
/// the lightest weights underflow.
const ROUNDING: f64 = 64.0 * f64::EPSILON;
const UNDERFLOW: f64 = 1e-32;
/// The place of each lane in a run of vectors.
const PLACES: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// How many passes of ever wider windows these responses are worth, judged by a sample: a pass
/// pays if one row in four is no higher than the row that lies a window's width before it.
#[inline(always)]
pub(super) fn passes(responses: &[f64]) -> usize {
    let step = (responses.len() / SAMPLES).saturating_sub(1) | 1;
    let (mut samples, mut turns, mut falls) = (0, 0, [0; 3]);
    for y in responses.windows(17).step_by(step) {
        let fell = [y[1] <= y[0], y[4] <= y[0], y[16] <= y[0]];
        falls = std::array::from_fn(|pass| falls[pass] + usize::from(fell[pass]));
        (samples, turns) = (samples + 1, turns + usize::from(fell[0] != (y[2] <= y[1])));
    }
    match turns {
        // Long runs up and down make branches predictable, but a plain fall is still summed faster.
        0 | 1 => usize::from(8 * falls[0] > 7 * samples),
        _ => falls.iter().rposition(|&falls| 4 * falls > samples).map_or(0, |pass| pass + 1),
    }
}

/// Pools the first `rows` blocks, of one row each, and returns how many are left. `spans` is room
/// for the weights of windows. To be inlined into a kernel.
#[inline(always)]
pub(super) fn sieve<S: Simd, const WEIGHTED: bool>(
    simd: S,
    blocks: &mut Blocks<'_>,
    spans: &mut [f64],
    rows: usize,
    passes: usize,
) -> usize {
    let Blocks { means, sums, weights, ends, lows, highs } = blocks;
    // A window that passes the last row rules out nothing.
    let beyond = rows..rows + SPARE;
    means[beyond.clone()].fill(f64::INFINITY);
    sums[beyond.clone()].fill(f64::INFINITY);
    if WEIGHTED {
        weights[beyond.clone()].fill(1.0);
        spans[beyond].fill(1.0);
    }
    highs[1..4].copy_from_slice(&means[..3]);
    let mut windows = Windows { sums, weights: spans, lows, highs };
    windows.widen::<S, WEIGHTED, 1>(simd, Some((means, weights)), rows);
    if passes > 1 {
        windows.widen::<S, WEIGHTED, 4>(simd, None, rows);
    }
    if passes > 2 {
        windows.widen::<S, WEIGHTED, 16>(simd, None, rows);
    }

    let mut len = 0;
    for at in (1..rows).step_by(64) {
        let wanted = u64::MAX >> (64 - (rows - at).min(64));
        let mut cuts = windows.cuts::<S, WEIGHTED>(simd, means, at) & wanted;
        // Eight at a time, whether they are there or not, so that the count is easy to predict.
        let count = cuts.count_ones() as usize;
        for ends in ends[len..len + 64].as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8)) {
            for end in ends {
                (*end, cuts) = (at as u32 + cuts.trailing_zeros(), cuts & cuts.wrapping_sub(1));
            }
        }
        len += count;
    }
    (ends[len], len) = (rows as u32, len + 1);

    let (means, weights, mut start) = (&means[..rows + 8], &mut weights[..rows + 8], 0);
    let (sums, lows, highs) = (&mut sums[..len], &mut lows[..len], &mut highs[..len]);
    for (block, &end) in ends[..len].iter().enumerate() {
        [sums[block], weights[block], lows[block], highs[block]] =
            pool_rows::<S, WEIGHTED>(simd, means, weights, start..end);
        start = end;
    }
    divide(simd, blocks, len);
    len
}

/// The widest windows so far, by first row, and what all the windows say of the place before a row.
struct Windows<'a> {
    /// The weighted sums. Without weights they are divided by the width, which is exact.
    sums: &'a mut [f64],
    weights: &'a mut [f64],
    /// The lowest mean of a window that starts there.
    lows: &'a mut [f64],
    /// The highest mean of a window that ends there.
    highs: &'a mut [f64],
}

impl Windows<'_> {
    /// Joins the windows of `WIDTH` rows in fours. Those of one row are `given`, with their weights.
    #[inline(always)]
    fn widen<S: Simd, const WEIGHTED: bool, const WIDTH: usize>(
        &mut self,
        simd: S,
        given: Option<(&[f64], &[f64])>,
        rows: usize,
    ) {
        let reach = 4 * WIDTH + S::F64_LANES;
        let room = rows + reach;
        let (sums, weights) = (&mut self.sums[..room], &mut self.weights[..room]);
        let (lows, highs) = (&mut self.lows[..room], &mut self.highs[..room]);
        let given = given.map(|(responses, weights)| (&responses[..room], &weights[..room]));
        for at in simd.steps(rows) {
            let (from_sums, from_weights) = given.unwrap_or((sums, weights));
            let [a, b, c, d] = four::<S, WIDTH>(simd, &from_sums[at..][..reach]);
            let (sum, low, high);
            if WEIGHTED {
                let [p, q, r, s] = four::<S, WIDTH>(simd, &from_weights[at..][..reach]);
                let weight = (p + q) + (r + s);
                sum = match given {
                    Some(_) => a.mul_add(p, b * q) + c.mul_add(r, d * s),
                    None => (a + b) + (c + d),
                };
                weight.store(&mut weights[at..][..reach], 0);
                low = sum / weight;
                high = low;
            } else {
                let half = simd.splat(0.5);
                let (early, late) = ((a + b) * half, (c + d) * half);
                sum = (early + late) * half;
                (low, high) = (sum.min(early), sum.max(late));
            }
            let (lows, highs) = (&mut lows[at..][..reach], &mut highs[at..][..reach]);
            let (lowest, highest) = match given {
                Some(_) => (a, d),
                None => (simd.load(lows, 0), simd.load(highs, 4 * WIDTH)),
            };
            sum.store(&mut sums[at..][..reach], 0);
            low.min(lowest).store(lows, 0);
            high.max(highest).store(highs, 4 * WIDTH);
        }
    }

    /// A bit for each of the 64 rows from `first` on, set if the fit may rise just before it.
    #[inline(always)]
    fn cuts<S: Simd, const WEIGHTED: bool>(&self, simd: S, responses: &[f64], first: usize) -> u64 {
        let (lows, highs) = (&self.lows[first..first + 64], &self.highs[first..first + 64]);
        let (responses, mut cuts) = (&responses[first - 1..first + 64], 0);
        for vector in 0..64 / S::F64_LANES {
            let lane = vector * S::F64_LANES;
            let (low, high) = (simd.load(lows, lane), simd.load(highs, lane));
            // Rows that are in order must never pool. Halving keeps their order, but weights may not.
            let rises = if WEIGHTED {
                let (before, after) = (simd.load(responses, lane), simd.load(responses, lane + 1));
                let error = after.abs().mul_add(simd.splat(ROUNDING), simd.splat(UNDERFLOW));
                after.above(before).and(error.above(high - low))
            } else {
                low.above(high)
            };
            cuts |= rises.bits() << lane;
        }
        cuts
    }
}

#[inline(always)]
fn four<S: Simd, const APART: usize>(simd: S, values: &[f64]) -> [Lanes<S>; 4] {
    [
        simd.load(values, 0),
        simd.load(values, APART),
        simd.load(values, 2 * APART),
        simd.load(values, 3 * APART),
    ]
}

/// The weighted sum of some rows, their weight, and their lowest and highest response.
#[inline(always)]
fn pool_rows<S: Simd, const WEIGHTED: bool>(
    simd: S,
    responses: &[f64],
    weights: &[f64],
    rows: Range<u32>,
) -> [f64; 4] {
    let (mut at, count) = (rows.start as usize, f64::from(rows.end - rows.start));
    let (zero, first, mut left) = (simd.splat(0.0), simd.splat(responses[at]), simd.splat(count));
    let (mut sum, mut weight, mut low, mut high) = (zero, zero, first, first);
    loop {
        let (responses, weights) = (&responses[at..at + 8], &weights[at..at + 8]);
        // Adding to minus zero costs nothing.
        let (mut more, mut heavier) = (-zero, -zero);
        for lane in simd.steps(8) {
            let inside = left.above(simd.load(&PLACES, lane));
            let value = inside.select(simd.load(responses, lane), first);
            (low, high) = (low.min(value), high.max(value));
            if WEIGHTED {
                let weight = inside.select(simd.load(weights, lane), zero);
                (more, heavier) = (more + value * weight, heavier + weight);
            } else {
                more += inside.select(value, zero);
            }
        }
        (sum, weight, at, left) = (sum + more, weight + heavier, at + 8, left - simd.splat(8.0));
        if at >= rows.end as usize {
            let weight = if WEIGHTED { weight.sum() } else { count };
            return [sum.sum(), weight, low.smallest(), high.largest()];
        }
    }
}
