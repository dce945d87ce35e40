//! One round of pooling: every non-increasing run of blocks becomes one block, without a branch.

use taufit_linalg::simd::{Simd, SimdExt};

/// Entries past the last block that every array has, so that a vector never needs a mask.
pub(super) const SPARE: usize = 72;

/// The blocks of one chunk, side by side.
pub(super) struct Blocks<'a> {
    pub means: &'a mut [f64],
    pub sums: &'a mut [f64],
    pub weights: &'a mut [f64],
    /// The row after each block's last, within the chunk.
    pub ends: &'a mut [u32],
    /// The last and the first mean of each run.
    pub lows: &'a mut [f64],
    pub highs: &'a mut [f64],
}

/// Keeps a rounded mean within what it is the mean of, so that equal values come back unchanged.
#[inline(always)]
pub(super) fn between(mean: f64, low: f64, high: f64) -> f64 {
    let mean = if mean > low { mean } else { low };
    if mean < high { mean } else { high }
}

/// Pools the first `len` blocks and returns how many are left. To be inlined into a kernel.
#[inline(always)]
pub(super) fn round<S: Simd>(simd: S, blocks: &mut Blocks<'_>, len: usize) -> usize {
    (blocks.means[len], blocks.highs[0]) = (f64::INFINITY, blocks.means[0]);
    let mut progress = Progress { done: 0, open: false, carry: [0.0; 2] };
    for at in (0..len).step_by(64) {
        let (means, mut closes) = (&blocks.means[at..at + 65], 0);
        for lane in simd.steps(64) {
            closes |= simd.load(means, lane + 1).above(simd.load(means, lane)).bits() << lane;
        }
        let count = (len - at).min(64);
        closes &= u64::MAX >> (64 - count);
        match S::F64_LANES {
            #[cfg(target_arch = "x86_64")]
            8 => sum_runs_avx512(blocks, at, count, closes, &mut progress),
            _ => sum_runs(blocks, at, count, closes, &mut progress),
        }
        progress.open = closes >> 63 == 0;
    }
    divide(simd, blocks, progress.done);
    progress.done
}

/// Sets the means of the first `len` blocks, each between its low and its high.
#[inline(always)]
pub(super) fn divide<S: Simd>(simd: S, blocks: &mut Blocks<'_>, len: usize) {
    for at in simd.steps(len) {
        let mean = simd.load(blocks.sums, at) / simd.load(blocks.weights, at);
        mean.max(simd.load(blocks.lows, at))
            .min(simd.load(blocks.highs, at))
            .store(blocks.means, at);
    }
}

/// The runs that are complete, and whether one is open, with its sum and weight so far.
struct Progress {
    done: usize,
    open: bool,
    carry: [f64; 2],
}

/// Sums the runs of `count` blocks from `at`. `closes` has a bit for each block that ends a run.
#[inline(always)]
fn sum_runs(
    blocks: &mut Blocks<'_>,
    at: usize,
    count: usize,
    mut closes: u64,
    progress: &mut Progress,
) {
    let Progress { done, carry: [sum, weight], .. } = progress;
    for block in at..at + count {
        (*sum, *weight) = (*sum + blocks.sums[block], *weight + blocks.weights[block]);
        (blocks.sums[*done], blocks.weights[*done]) = (*sum, *weight);
        blocks.ends[*done] = blocks.ends[block];
        (blocks.lows[*done], blocks.highs[*done + 1]) =
            (blocks.means[block], blocks.means[block + 1]);
        let kept = (closes & 1).wrapping_sub(1);
        (*sum, *weight) =
            (f64::from_bits(sum.to_bits() & kept), f64::from_bits(weight.to_bits() & kept));
        *done += (closes & 1) as usize;
        closes >>= 1;
    }
}

/// [`sum_runs`] by a segmented sum and a compression of eight blocks at once: three times as fast.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn sum_runs_avx512(
    blocks: &mut Blocks<'_>,
    at: usize,
    count: usize,
    closes: u64,
    progress: &mut Progress,
) {
    use std::arch::x86_64::*;

    let Blocks { means, sums, weights, ends, lows, highs } = blocks;
    let lens = [means.len(), sums.len(), weights.len(), ends.len(), lows.len(), highs.len()];
    assert!(progress.done <= at && lens.into_iter().all(|room| room > at + 64));
    // Whether a block's run reaches back 1, 2 and 4 lanes of its vector, and to before the vector.
    let wider =
        |reach: u64, by: u32| reach & (reach << by | (0x0101_0101_0101_0101 * ((1 << by) - 1)));
    let one = !(closes << 1 | u64::from(!progress.open));
    let (two, mut done) = (wider(one, 1), progress.done);
    let (four, before) = (wider(two, 2), wider(wider(two, 2), 4));
    // Each compression merges into its own input: the form that zeroes waits on a stale register.
    // SAFETY: vectors of eight numbers mean AVX-512. No more runs are written than blocks have been
    // read, so no access goes past `at + 64`.
    unsafe {
        let mut carries = [_mm512_set1_pd(progress.carry[0]), _mm512_set1_pd(progress.carry[1])];
        for lane in (0..count).step_by(8) {
            let (at, closes) = (at + lane, (closes >> lane) as u8);
            for (values, carry) in
                [sums.as_mut_ptr(), weights.as_mut_ptr()].into_iter().zip(&mut carries)
            {
                let mut total = _mm512_loadu_pd(values.add(at));
                let earlier = _mm512_alignr_epi64::<7>(
                    _mm512_castpd_si512(total),
                    _mm512_castpd_si512(total),
                );
                total = _mm512_mask_add_pd(
                    total,
                    (one >> lane) as u8 & 0xfe,
                    total,
                    _mm512_castsi512_pd(earlier),
                );
                let earlier = _mm512_alignr_epi64::<6>(
                    _mm512_castpd_si512(total),
                    _mm512_castpd_si512(total),
                );
                total = _mm512_mask_add_pd(
                    total,
                    (two >> lane) as u8 & 0xfc,
                    total,
                    _mm512_castsi512_pd(earlier),
                );
                let earlier = _mm512_alignr_epi64::<4>(
                    _mm512_castpd_si512(total),
                    _mm512_castpd_si512(total),
                );
                total = _mm512_mask_add_pd(
                    total,
                    (four >> lane) as u8 & 0xf0,
                    total,
                    _mm512_castsi512_pd(earlier),
                );
                total = _mm512_mask_add_pd(total, (before >> lane) as u8, total, *carry);
                *carry = _mm512_permutexvar_pd(_mm512_set1_epi64(7), total);
                _mm512_storeu_pd(values.add(done), _mm512_mask_compress_pd(total, closes, total));
            }
            let closing = _mm256_loadu_si256(ends.as_ptr().add(at).cast());
            let (last, next) = (
                _mm512_loadu_pd(means.as_ptr().add(at)),
                _mm512_loadu_pd(means.as_ptr().add(at + 1)),
            );
            _mm256_storeu_si256(
                ends.as_mut_ptr().add(done).cast(),
                _mm256_mask_compress_epi32(closing, closes, closing),
            );
            _mm512_storeu_pd(
                lows.as_mut_ptr().add(done),
                _mm512_mask_compress_pd(last, closes, last),
            );
            _mm512_storeu_pd(
                highs.as_mut_ptr().add(done + 1),
                _mm512_mask_compress_pd(next, closes, next),
            );
            done += closes.count_ones() as usize;
        }
        progress.carry = [_mm512_cvtsd_f64(carries[0]), _mm512_cvtsd_f64(carries[1])];
    }
    progress.done = done;
}
