//! One level without weights, from a single vectorised pass. It counts the values below a bracket
//! taken from a subsample, and collects those inside it.

use taufit_linalg::hash::stratified;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::{from_key, key};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::{Bits, Runtime, Total};

use super::buckets::{BRACKET, CHUNK_ROWS, MAX_SAMPLE};
use super::select::{reached, select, targets};
use crate::Result;

/// With fewer values the bracket would hold too many of them.
const LEAST_VALUES: usize = 1 << 11;
/// Ties can fill a bracket. It is given up at this many times the share that it should hold.
const CROWDED: f64 = 3.0;

/// The key at `tau` among finite `values`. `None` if the bracket misses it, or would not pay.
pub(super) fn bracketed(values: &[f64], tau: f64, runtime: Runtime<'_>) -> Result<Option<u64>> {
    if values.len() < LEAST_VALUES {
        return Ok(None);
    }
    let size = ((values.len() as f64).powf(2.0 / 3.0) as usize).min(MAX_SAMPLE);
    let draw = |stratum| key(values[stratified(stratum, size, values.len(), 0)]);
    let mut drawn: Vec<u64> = (0..size).map(draw).collect();
    let margin = BRACKET * (tau * (1.0 - tau) / size as f64).sqrt() + 2.0 / size as f64;
    let ends = [tau - margin, tau + margin].map(|share| match share {
        0.0..1.0 => from_key(*drawn.select_nth_unstable((share * (size - 1) as f64) as usize).1),
        _ => f64::INFINITY.copysign(share),
    });
    let inside = drawn.iter().filter(|drawn| (key(ends[0])..=key(ends[1])).contains(drawn));
    let share = inside.count() as f64 / size as f64;
    if share > CROWDED * 2.0 * margin {
        return Ok(None);
    }
    ensure_room(4.0 * share * values.len() as f64)?;

    let visit = |(below, items): &mut (usize, Vec<u64>), _, run: &mut &[f64]| -> Result<()> {
        *below += collect_between(run, ends, items);
        Ok(())
    };
    let merge = |all: &mut (usize, Vec<u64>), later: (usize, Vec<u64>)| {
        all.0 += later.0;
        all.1.extend(later.1);
    };
    let runs = &mut values.chunks(CHUNK_ROWS).collect::<Vec<_>>();
    let (below, mut items) = runtime.fold(runs, 4 * CHUNK_ROWS, Default::default, visit, merge)?;
    let count = |sum: usize| Total { sum: sum as f64, error: 0.0 };
    let mut targets = targets(&[tau], count(values.len()));
    let mut is_reached = |sum| !reached(&mut &mut targets[..], count(sum)).is_empty();
    if is_reached(below) || !is_reached(below + items.len()) {
        return Ok(None);
    }
    select(&mut items, count(below), &mut targets, runtime)?;
    Ok(Some(targets[0].key))
}

/// Appends the keys of the values within `ends`, and returns how many values lie below them.
#[with_simd(collect_between = arch())]
#[inline(always)]
fn collect_between_with<S: Simd>(
    simd: S,
    values: &[f64],
    ends: [f64; 2],
    items: &mut Vec<u64>,
) -> usize {
    let (low, high, mut below) = (simd.splat(ends[0]), simd.splat(ends[1]), 0);
    let (words, tail) = values.as_chunks::<64>();
    for word in words {
        let (mut under, mut over) = (0u64, 0u64);
        for vector in 0..64 / S::F64_LANES {
            let at = vector * S::F64_LANES;
            under |= low.above(simd.load(word, at)).bits() << at;
            over |= simd.load(word, at).above(high).bits() << at;
        }
        below += under.count_ones() as usize;
        items.extend(Bits(!(under | over)).map(|row| key(word[row])));
    }
    let inside = tail.iter().filter(|value| (ends[0]..=ends[1]).contains(value));
    items.extend(inside.map(|&value| key(value)));
    below + tail.iter().filter(|&&value| value < ends[0]).count()
}
