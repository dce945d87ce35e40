//! Putting rows in the order of x, which costs more than the fit does.
//!
//! Quantiles of a sample cut x into buckets that fit the cache, however skewed it is. One pass
//! counts the rows of each, a second moves them there, and then each bucket is sorted on its own.

mod bucket;
mod record;

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice::IterMut;

use taufit_linalg::hash::stratified;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Error, Result, Runtime, Strip};

use crate::Series;
use crate::chain::Chain;
use crate::series::Units;
use bucket::{Scratch, arrange_ties};
pub(crate) use bucket::{Ties, mean};
pub(crate) use record::{Narrow, Plain, Record, Weighted};
use taufit_linalg::search::{BATCH, ranks};
pub(crate) use taufit_linalg::select::{from_key, key};

/// Rows in a bucket, so that it and its copy stay in the second-level cache.
const BUCKET_ROWS: usize = 1 << 13;
/// With more buckets than this, moving rows to them misses the cache on every write.
const MAX_BUCKETS: usize = 1 << 12;
/// Rows sampled for each bucket, which keeps the largest within about twice the mean.
const OVERSAMPLING: usize = 16;
/// The rows are moved by this many tasks at most, each with its own place in every bucket.
const TASKS: usize = 32;

/// The rows of positive weight, in order.
pub(crate) struct Sorted<R>(pub Vec<R>);

impl<R: Record> Chain for Sorted<R> {
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn get(&self, row: usize) -> (f64, f64) {
        (self.0[row].y(), self.0[row].weight())
    }

    fn is_weighted(&self) -> bool {
        R::WEIGHTED
    }

    fn tied(&self, row: usize) -> bool {
        self.0[row].x() == self.0[row - 1].x()
    }
}

/// Evaluates `$body` with `$sorted` bound to the sorted rows of a series, in their smallest form.
macro_rules! with_sorted {
    ($series:expr, $units:expr, $ties:expr, $narrow:expr, $runtime:expr, $sorted:ident => $body:expr) => {{
        use $crate::sort::{Narrow, Plain, Weighted, is_narrow, sort};
        if $series.weights.is_some() {
            let $sorted = sort::<Weighted>($series, $units, $ties, $runtime)?;
            $body
        } else if $narrow && is_narrow($series, $units) {
            let $sorted = sort::<Narrow>($series, $units, $ties, $runtime)?;
            $body
        } else {
            let $sorted = sort::<Plain>($series, $units, $ties, $runtime)?;
            $body
        }
    }};
}
pub(crate) use with_sorted;

pub(crate) fn is_narrow(series: &Series<'_>, units: Units) -> bool {
    series.x.as_ref().is_some_and(|x| x.fits_f32())
        && series.y.fits_f32()
        && units.response.abs() == 1.0
}

/// Reads blocks of a series. Where it has no x, a row's number serves.
struct Reader<'a, 'b> {
    series: &'a Series<'b>,
    x: Strip,
    y: Strip,
    weights: Strip,
}

impl<'a, 'b> Reader<'a, 'b> {
    fn new(series: &'a Series<'b>) -> Self {
        let mut weights = Strip::default();
        weights.fill(1.0);
        Self { series, x: Strip::default(), y: Strip::default(), weights }
    }

    /// Reads `rows`, and visits each block with the number of its first row and its length.
    fn each(
        &mut self,
        rows: Range<usize>,
        with_y: bool,
        runtime: Runtime<'_>,
        mut visit: impl FnMut(&Self, usize, usize),
    ) -> Result<()> {
        for first in rows.clone().step_by(BLOCK_ROWS) {
            runtime.check()?;
            let block = first..rows.end.min(first + BLOCK_ROWS);
            match &self.series.x {
                Some(x) => x.read(block.clone(), &mut self.x),
                None => self.x.iter_mut().zip(block.clone()).for_each(|(x, row)| *x = row as f64),
            }
            if let Some(weights) = &self.series.weights {
                weights.read(block.clone(), &mut self.weights);
            }
            if with_y {
                self.series.y.read(block.clone(), &mut self.y);
            }
            visit(self, first - rows.start, block.len());
        }
        Ok(())
    }

    #[inline(always)]
    fn record<R: Record>(&self, row: usize, units: Units) -> R {
        R::new(self.x[row], self.y[row] * units.response, units.scaled_weight(self.weights[row]))
    }
}

/// The least x of each bucket but the first.
fn splitters(series: &Series<'_>) -> Vec<f64> {
    let count = (series.len() / BUCKET_ROWS).min(MAX_BUCKETS) * OVERSAMPLING;
    let x = |row: usize| series.x.as_ref().map_or(row as f64, |x| x.get(row));
    let mut sample: Vec<f64> =
        (0..count).map(|k| x(stratified(k, count, series.len(), 0))).collect();
    sample.sort_unstable_by(f64::total_cmp);
    sample.into_iter().step_by(OVERSAMPLING).skip(1).collect()
}

/// Moves the rows of positive weight into buckets. Returns them, and the size of each bucket.
fn distribute<R: Record>(
    series: &Series<'_>,
    units: Units,
    runtime: Runtime<'_>,
) -> Result<(Vec<R>, Vec<usize>)> {
    let (len, splitters) = (series.len(), splitters(series));
    if splitters.is_empty() {
        let mut rows = Vec::with_capacity(len);
        Reader::new(series).each(0..len, true, runtime, |reader, _, len| {
            rows.extend(
                (0..len)
                    .filter(|&row| reader.weights[row] > 0.0)
                    .map(|row| reader.record::<R>(row, units)),
            );
        })?;
        let sizes = vec![rows.len()];
        return Ok((rows, sizes));
    }

    // Rows of no weight are counted in a last bucket, which is given no room.
    let (buckets, share) = (splitters.len() + 1, len.div_ceil(TASKS));
    let mut labels = vec![0u16; len];
    let mut tasks: Vec<_> =
        labels.chunks_mut(share).map(|labels| (labels, vec![0; buckets + 1])).collect();
    let count = |(): &mut (), task: usize, (labels, counts): &mut (&mut [u16], Vec<usize>)| {
        Reader::new(series).each(
            task * share..task * share + labels.len(),
            false,
            runtime,
            |reader, first, len| {
                let batches =
                    reader.x.as_chunks().0.iter().zip(reader.weights.as_chunks::<BATCH>().0);
                for (labels, (x, weights)) in
                    labels[first..first + len].chunks_mut(BATCH).zip(batches)
                {
                    let ranks = ranks(&splitters, x, |splitter, x| splitter <= x);
                    for (label, (rank, &weight)) in
                        labels.iter_mut().zip(ranks.into_iter().zip(weights))
                    {
                        *label = if weight > 0.0 { rank } else { buckets } as u16;
                        counts[usize::from(*label)] += 1;
                    }
                }
            },
        )
    };
    runtime.fold(&mut tasks, 40 * share, || (), count, |(), ()| ())?;

    let sizes: Vec<usize> =
        (0..buckets).map(|bucket| tasks.iter().map(|(_, counts)| counts[bucket]).sum()).collect();
    let total = sizes.iter().sum();
    let mut rows = Vec::<R>::with_capacity(total);
    let mut rest = &mut rows.spare_capacity_mut()[..total];
    let mut moves: Vec<_> =
        tasks.iter().map(|(labels, _)| (&**labels, Vec::with_capacity(buckets))).collect();
    for bucket in 0..buckets {
        for ((_, places), (_, counts)) in moves.iter_mut().zip(&tasks) {
            places
                .push(rest.split_off_mut(..counts[bucket]).expect("the counts add up").iter_mut());
        }
    }
    let scatter =
        |(): &mut (),
         task: usize,
         (labels, places): &mut (&[u16], Vec<IterMut<'_, MaybeUninit<R>>>)| {
            Reader::new(series).each(
                task * share..task * share + labels.len(),
                true,
                runtime,
                |reader, first, len| {
                    for (row, &label) in labels[first..first + len].iter().enumerate() {
                        if let Some(place) =
                            places.get_mut(usize::from(label)).and_then(Iterator::next)
                        {
                            place.write(reader.record(row, units));
                        }
                    }
                },
            )
        };
    runtime.fold(&mut moves, 40 * share, || (), scatter, |(), ()| ())?;
    drop(moves);
    // SAFETY: each task wrote one row for each label it counted, which is all the room it was
    // given. Zeroing the room first would be a pass on one thread that Ctrl-C could not stop.
    unsafe { rows.set_len(total) };
    Ok((rows, sizes))
}

/// Whether copied rows still have values like those that were checked.
fn is_sound<R: Record>(rows: &[R], units: Units) -> bool {
    rows.iter().fold(true, |sound, row| {
        let weighs = !R::WEIGHTED || row.weight() <= units.heaviest;
        sound & row.x().is_finite() & (row.y().abs() <= units.largest) & weighs
    })
}

/// The rows of a series whose values have been checked. Another thread may have changed them since.
pub(crate) fn sort<R: Record>(
    series: &Series<'_>,
    units: Units,
    ties: Ties,
    runtime: Runtime<'_>,
) -> Result<Sorted<R>> {
    ensure_room(series.len() as f64 * (size_of::<R>() + 2) as f64 / 8.0)?;
    let (mut rows, sizes) = distribute::<R>(series, units, runtime)?;
    let mut rest = &mut rows[..];
    let mut buckets: Vec<_> =
        sizes.iter().map(|&size| rest.split_off_mut(..size).expect("the sizes add up")).collect();
    let visit = |scratch: &mut Scratch<R>, _, bucket: &mut &mut [R]| -> Result<()> {
        scratch.sort(bucket);
        if !is_sound(bucket, units) {
            return Err(Error::DataChanged);
        }
        arrange_ties(bucket, ties);
        Ok(())
    };
    runtime.fold(&mut buckets, 40 * BUCKET_ROWS, Scratch::new, visit, |_, _| ())?;
    // A row whose x changed after it was counted is in the wrong bucket.
    let ends = buckets.iter().flat_map(|bucket| bucket.first().into_iter().chain(bucket.last()));
    if !ends.map(R::x).is_sorted() || rows.is_empty() {
        return Err(Error::DataChanged);
    }
    Ok(Sorted(rows))
}
