//! A long sample is first cut into buckets at splitters taken from a subsample. One pass finds the
//! weight of each bucket, and a second collects the buckets in which a level falls. The splitters
//! decide how much is collected, and never the answer.

use std::ops::Range;

use taufit_linalg::hash::stratified;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::search::{BATCH, ranks};
use taufit_linalg::{BLOCK_ROWS, Runtime, Total};

use super::sample::Sample;
use super::select::{Item, Target, reached, select, targets};
use crate::Result;

/// Rows that one task sorts into buckets; many times the most buckets, whose totals it keeps.
pub(super) const CHUNK_ROWS: usize = 1 << 15;
/// The subsample takes one row in this many, so that sorting it costs little beside a pass.
const SAMPLE_STEP: usize = 64;
/// With this many rows in the subsample, a level's bucket is already only 2% of the data.
pub(super) const MAX_SAMPLE: usize = 1 << 15;
/// Up to this many levels each get a bucket of their own; more would cover most of the rows.
const BRACKETED_LEVELS: usize = 7;
/// Half the width of such a bucket, in standard errors of the subsample's rank.
pub(super) const BRACKET: f64 = 3.5;
/// Otherwise there are at most this many even buckets, whose totals fit the first-level cache.
const EVEN_BUCKETS: usize = 1024;
/// About the multiply-adds that one row takes as long as, in any of the steps.
const ROW_COST: usize = 30;

/// A run of rows on its way into buckets.
#[derive(Default)]
struct Chunk<I> {
    rows: Range<usize>,
    /// The bucket of each row.
    buckets: Vec<u16>,
    /// First the number of rows in each bucket, and then where it ends in `collected`.
    ends: Vec<u32>,
    collected: Vec<I>,
}

impl Sample<'_> {
    pub(super) fn through_buckets<I: Item>(
        &self,
        taus: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<Target>> {
        ensure_room(self.rows() as f64 / 4.0)?;
        let splitters = self.splitters::<I>(taus);
        let chunk = |start: usize| Chunk::<I> {
            rows: start..self.rows().min(start + CHUNK_ROWS),
            ..Chunk::default()
        };
        let mut chunks: Vec<_> = (0..self.rows()).step_by(CHUNK_ROWS).map(chunk).collect();
        let weights = self.weigh(&mut chunks, &splitters, runtime)?;

        let mut total = Total::default();
        weights.iter().for_each(|&weight| total.merge(weight));
        let mut targets = targets(taus, total);
        let (mut below, mut left) = (Total::default(), &mut targets[..]);
        let (mut needed, mut jobs) = (vec![false; weights.len()], Vec::new());
        for (bucket, &weight) in weights.iter().enumerate() {
            let before = below;
            below.merge(weight);
            let inside = reached(&mut left, below);
            match splitters.get(bucket.wrapping_sub(1)..=bucket) {
                Some(&[low, high]) if high == low + 1 => {
                    inside.iter_mut().for_each(|target| target.key = low);
                }
                _ if inside.is_empty() => {}
                _ => {
                    needed[bucket] = true;
                    jobs.push((bucket, before, inside));
                }
            }
        }
        if jobs.is_empty() {
            return Ok(targets);
        }

        let size = |bucket: usize| chunks.iter().map(move |chunk| chunk.ends[bucket] as usize);
        let collected: usize = jobs.iter().flat_map(|job| size(job.0)).sum();
        ensure_room((collected * size_of::<I>() / 4) as f64)?;
        let collect = |_, chunk: &mut Chunk<I>| self.collect(chunk, &needed);
        runtime.for_each(&mut chunks, CHUNK_ROWS * ROW_COST, collect)?;
        let finish = |items: &mut Vec<I>, _, job: &mut (usize, Total, &mut [Target])| {
            items.clear();
            for Chunk { ends, collected, .. } in &chunks {
                let start = job.0.checked_sub(1).map_or(0, |earlier| ends[earlier]);
                items.extend_from_slice(&collected[start as usize..ends[job.0] as usize]);
            }
            items.retain(|item| item.weight() > 0.0);
            select(items, job.1, job.2, runtime)
        };
        let cost = collected / jobs.len() * ROW_COST;
        runtime.fold(&mut jobs, cost, Vec::new, finish, |_, _| ())?;
        Ok(targets)
    }

    /// Rising keys, at least one. Bucket `j` holds the keys from splitter `j - 1` up to splitter `j`.
    fn splitters<I: Item>(&self, taus: &[f64]) -> Vec<u64> {
        let size = (self.rows() / SAMPLE_STEP).min(MAX_SAMPLE);
        let draw = |stratum| {
            let row = stratified(stratum, size, self.rows(), 0);
            I::new(self.y.get(row), self.weights.as_ref().map_or(1.0, |w| w.get(row) * self.scale))
        };
        let mut drawn: Vec<I> = (0..size).map(draw).collect();
        drawn.sort_unstable_by_key(I::key);
        let places: Vec<usize> = if taus.len() <= BRACKETED_LEVELS {
            let (mut total, mut squares) = (0.0, 0.0);
            let accumulate = |item: &I| {
                squares += item.weight() * item.weight();
                total += item.weight();
                total
            };
            let cumulative: Vec<f64> = drawn.iter().map(accumulate).collect();
            let bracket = |&tau: &f64| {
                let margin = BRACKET * (tau * (1.0 - tau) * squares).sqrt();
                let place = |weight: f64| cumulative.partition_point(|&sum| sum < weight);
                [place(tau * total - margin).saturating_sub(1), place(tau * total + margin) + 1]
            };
            taus.iter().flat_map(bracket).map(|place| place.min(size - 1)).collect()
        } else {
            let count = EVEN_BUCKETS.min(size / 4);
            (1..count).map(|bucket| bucket * size / count).collect()
        };
        let mut splitters = Vec::new();
        for place in places {
            let key = drawn[place].key();
            splitters.push(key);
            // A common value gets a bucket to itself, which never needs collecting.
            if drawn.get(place + 1).is_some_and(|next| next.key() == key) {
                splitters.push(key.saturating_add(1));
            }
        }
        splitters.sort_unstable();
        splitters.dedup();
        splitters
    }

    /// Notes the bucket of each row, and returns the weight of each bucket.
    fn weigh<I: Item>(
        &self,
        chunks: &mut [Chunk<I>],
        splitters: &[u64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<Total>> {
        let visit = |weights: &mut Vec<Total>, _, chunk: &mut Chunk<I>| {
            let Chunk { rows, buckets, ends: counts, .. } = chunk;
            (*buckets, *counts) = (Vec::with_capacity(rows.len()), vec![0; weights.len()]);
            let (mut keys, mut found) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
            self.read::<I>(rows.clone(), |items| {
                keys.iter_mut().zip(items).for_each(|(key, item)| *key = item.key());
                let batches = keys.as_chunks::<BATCH>().0.iter();
                for (found, keys) in found.as_chunks_mut::<BATCH>().0.iter_mut().zip(batches) {
                    *found = ranks(splitters, keys, |splitter, key| splitter <= key);
                }
                buckets.extend(found[..items.len()].iter().map(|&bucket| bucket as u16));
                for (item, &bucket) in items.iter().zip(&found) {
                    counts[bucket] += 1;
                    if I::WEIGHTED {
                        weights[bucket].add(item.weight());
                    }
                }
            });
            if !I::WEIGHTED {
                weights.iter_mut().zip(counts).for_each(|(sum, count)| sum.add(f64::from(*count)));
            }
            Ok(())
        };
        let start = || vec![Total::default(); splitters.len() + 1];
        let merge = |weights: &mut Vec<Total>, later: Vec<Total>| {
            weights.iter_mut().zip(later).for_each(|(weight, later)| weight.merge(later));
        };
        runtime.fold(chunks, CHUNK_ROWS * ROW_COST, start, visit, merge)
    }

    /// Copies the chunk's rows in the `needed` buckets, bucket by bucket.
    fn collect<I: Item>(&self, chunk: &mut Chunk<I>, needed: &[bool]) {
        let Chunk { rows, buckets, ends, collected } = chunk;
        let mut size = 0;
        for (end, &needed) in ends.iter_mut().zip(needed) {
            size += std::mem::replace(end, size) * u32::from(needed);
        }
        *collected = vec![I::default(); size as usize];
        let buckets = std::mem::take(buckets);
        let (mut strips, mut kept) = (buckets.chunks(BLOCK_ROWS), [0u8; BLOCK_ROWS]);
        self.read::<I>(rows.clone(), |items| {
            // Listing the rows first leaves no branch to mispredict.
            let (buckets, mut count) = (strips.next().unwrap_or_default(), 0);
            for (row, &bucket) in buckets.iter().enumerate() {
                kept[count % BLOCK_ROWS] = row as u8;
                count += usize::from(needed[usize::from(bucket)]);
            }
            for row in kept[..count].iter().map(|&row| usize::from(row)) {
                let end = &mut ends[usize::from(buckets[row])];
                collected[*end as usize] = items[row];
                *end += 1;
            }
        });
    }
}
