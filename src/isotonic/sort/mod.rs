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
use taufit_linalg::search::{BATCH, ranks};
use taufit_linalg::{BLOCK_ROWS, Error, Result, Runtime, Strip};

use crate::Series;
use crate::chain::Chain;
use crate::observation::Observation;
use crate::series::Units;
use bucket::{Scratch, arrange_ties};
pub(crate) use bucket::{Ties, mean};
pub(crate) use record::{Narrow, Plain, Record, Weighted};

/// Rows in a bucket, so that it and its copy stay in the second-level cache.
const BUCKET_ROWS: usize = 1 << 13;
/// With more buckets than this, moving rows to them misses the cache on every write.
const MAX_BUCKETS: usize = 1 << 12;
/// Rows sampled for each bucket, which keeps the largest within about twice the mean.
const OVERSAMPLING: usize = 16;
/// The rows are moved by this many tasks at most, each with its own place in every bucket.
const TASKS: usize = 32;
/// Multiply-adds that take as long as one row in any of the three passes.
const ROW_COST: usize = 40;
/// Bytes in the largest page that the system maps, and zeroes, on one write.
const HUGE_PAGE: usize = 2 << 20;

/// The rows of positive weight, in order.
pub(crate) struct Sorted<R> {
    pub rows: Vec<R>,
}

impl<R: Record> Chain for Sorted<R> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    fn get(&self, row: usize) -> Observation {
        Observation { y: self.rows[row].y(), weight: self.rows[row].weight() }
    }

    fn is_weighted(&self) -> bool {
        R::WEIGHTED
    }

    fn tied(&self, row: usize) -> bool {
        self.rows[row].x() == self.rows[row - 1].x()
    }
}

/// Evaluates `$body` with `$sorted` bound to the sorted rows of a series, in their smallest form.
macro_rules! with_sorted {
    ($series:expr, $units:expr, $ties:expr, $runtime:expr, $sorted:ident => $body:expr) => {{
        use $crate::sort::{Narrow, Plain, Ties, Weighted, is_narrow, sort};
        if $series.weights.is_some() {
            let $sorted = sort::<Weighted>($series, $units, $ties, $runtime)?;
            $body
        } else if $ties != Ties::Averaged && is_narrow($series, $units) {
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

/// Some consecutive rows of a series. Where it has no x, a row's number serves.
#[derive(Default)]
struct Block {
    x: Strip,
    y: Strip,
    weights: Strip,
}

impl Block {
    #[inline(always)]
    fn record<R: Record>(&self, row: usize, units: Units) -> R {
        R::new(self.x[row], self.y[row] * units.response, units.scaled_weight(self.weights[row]))
    }
}

/// Reads `rows`, and visits each block with its places among them.
fn for_each_block(
    series: &Series<'_>,
    rows: Range<usize>,
    with_y: bool,
    runtime: Runtime<'_>,
    mut visit: impl FnMut(&Block, Range<usize>),
) -> Result<()> {
    let mut block = Block::default();
    block.weights.fill(1.0);
    for start in rows.clone().step_by(BLOCK_ROWS) {
        runtime.check()?;
        let end = rows.end.min(start + BLOCK_ROWS);
        match &series.x {
            Some(x) => x.read(start..end, &mut block.x),
            None => block.x.iter_mut().zip(start..end).for_each(|(x, row)| *x = row as f64),
        }
        if let Some(weights) = &series.weights {
            weights.read(start..end, &mut block.weights);
        }
        if with_y {
            series.y.read(start..end, &mut block.y);
        }
        visit(&block, start - rows.start..end - rows.start);
    }
    Ok(())
}

/// The rows that one task moves to their buckets.
struct Task<'a, R> {
    rows: Range<usize>,
    /// The bucket of each row. Rows of no weight get one past the last, which is given no room.
    labels: &'a mut [u16],
    /// For each bucket, how many of these rows it gets, and where they go.
    counts: Vec<usize>,
    places: Vec<IterMut<'a, MaybeUninit<R>>>,
}

impl<R: Record> Task<'_, R> {
    fn count(
        &mut self,
        series: &Series<'_>,
        splitters: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (labels, counts) = (&mut *self.labels, &mut self.counts[..]);
        for_each_block(series, self.rows.clone(), false, runtime, |block, rows| {
            let batches = block.x.as_chunks().0.iter().zip(block.weights.as_chunks::<BATCH>().0);
            for (labels, (x, weights)) in labels[rows].chunks_mut(BATCH).zip(batches) {
                let ranks = ranks(splitters, x, |splitter, x| splitter <= x);
                for (label, (rank, &weight)) in
                    labels.iter_mut().zip(ranks.into_iter().zip(weights))
                {
                    *label = if weight > 0.0 { rank } else { splitters.len() + 1 } as u16;
                    counts[usize::from(*label)] += 1;
                }
            }
        })
    }

    fn scatter(&mut self, series: &Series<'_>, units: Units, runtime: Runtime<'_>) -> Result<()> {
        let (labels, places) = (&*self.labels, &mut self.places[..]);
        for_each_block(series, self.rows.clone(), true, runtime, |block, rows| {
            for (row, &label) in labels[rows].iter().enumerate() {
                if let Some(place) = places.get_mut(usize::from(label)).and_then(Iterator::next) {
                    place.write(block.record(row, units));
                }
            }
        })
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

/// Has the system map `room` a page at a time. Otherwise the first few rows that are scattered
/// would touch every page, and Ctrl-C would wait while all of them are zeroed.
fn map_pages<R: Send>(room: &mut [MaybeUninit<R>], runtime: Runtime<'_>) -> Result<()> {
    let mut pages = Vec::from_iter(room.chunks_mut(HUGE_PAGE / size_of::<R>()));
    Ok(runtime.for_each(&mut pages, HUGE_PAGE, |_, page| page[0] = MaybeUninit::zeroed())?)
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
        for_each_block(series, 0..len, true, runtime, |block, places| {
            let kept = (0..places.len()).filter(|&row| block.weights[row] > 0.0);
            rows.extend(kept.map(|row| block.record::<R>(row, units)));
        })?;
        let sizes = vec![rows.len()];
        return Ok((rows, sizes));
    }

    let (buckets, share) = (splitters.len() + 1, len.div_ceil(TASKS));
    let (mut labels, mut tasks) = (vec![0; len], Vec::new());
    for (first, labels) in (0..).step_by(share).zip(labels.chunks_mut(share)) {
        let (rows, counts) = (first..first + labels.len(), vec![0; buckets + 1]);
        tasks.push(Task { rows, labels, counts, places: Vec::with_capacity(buckets) });
    }
    let count = |(): &mut (), _, task: &mut Task<'_, R>| task.count(series, &splitters, runtime);
    runtime.fold(&mut tasks, ROW_COST * share, || (), count, |(), ()| ())?;

    let size = |bucket| tasks.iter().map(|task| task.counts[bucket]).sum();
    let sizes: Vec<usize> = (0..buckets).map(size).collect();
    let total = sizes.iter().sum();
    let mut rows = Vec::<R>::with_capacity(total);
    let mut rest = &mut rows.spare_capacity_mut()[..total];
    map_pages(rest, runtime)?;
    for bucket in 0..buckets {
        for Task { counts, places, .. } in &mut tasks {
            let room = rest.split_off_mut(..counts[bucket]).expect("the counts add up");
            places.push(room.iter_mut());
        }
    }
    let scatter = |(): &mut (), _, task: &mut Task<'_, R>| task.scatter(series, units, runtime);
    runtime.fold(&mut tasks, ROW_COST * share, || (), scatter, |(), ()| ())?;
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
    ensure_room(series.len() as f64 * (size_of::<R>() + size_of::<u16>()) as f64 / 8.0)?;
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
    runtime.fold(&mut buckets, ROW_COST * BUCKET_ROWS, Scratch::default, visit, |_, _| ())?;
    // A row whose x changed after it was counted is in the wrong bucket.
    let ends = buckets.iter().flat_map(|bucket| bucket.first().into_iter().chain(bucket.last()));
    if !ends.map(R::x).is_sorted() || rows.is_empty() {
        return Err(Error::DataChanged);
    }
    Ok(Sorted { rows })
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::Model;
    use crate::by_definition::Random;

    /// `[x, y, weight]` of each row, as `sort` leaves them.
    fn sorted<R: Record>(series: &Series<'_>, ties: Ties) -> Vec<[f64; 3]> {
        let units = series.units(Model::default(), Runtime::SERIAL).unwrap();
        let rows = sort::<R>(series, units, ties, Runtime::PARALLEL).unwrap().rows;
        rows.iter().map(|row| [row.x(), row.y(), row.weight()]).collect()
    }

    #[test]
    fn rows_come_in_the_order_of_a_comparison_sort() {
        let mut random = Random::default();
        let spreads: [fn(f64) -> f64; 4] =
            [|u| u - 0.5, |u| u.powi(12), |u| (5.0 * u).floor(), |u| u.round() + 1e-5 * u];
        for (len, spread) in [1, 23, 24, 700, 5 * BUCKET_ROWS + 1]
            .into_iter()
            .flat_map(|len| spreads.map(|spread| (len, spread)))
        {
            let x = Vec::from_iter((0..len).map(|_| f64::from(spread(random.uniform()) as f32)));
            let y = random.whole_numbers(len, 4);
            // The last response has no weight, and rows that tie in x and y are equal.
            let weights = Vec::from_iter(y.iter().map(|y| if len > 1 { 3.0 - y } else { 2.0 }));
            let mut expected = Vec::from_iter((0..len).map(|row| [x[row], y[row], weights[row]]));
            expected.sort_by(|a, b| a[0].total_cmp(&b[0]).then(b[1].total_cmp(&a[1])));

            let mut series = Series::new(aview1(&y).into(), Some(aview1(&x).into()), None).unwrap();
            let unweighted = Vec::from_iter(expected.iter().map(|&[x, y, _]| [x, y, 1.0]));
            assert!(sorted::<Plain>(&series, Ties::Falling) == unweighted);
            assert!(sorted::<Narrow>(&series, Ties::Either) == unweighted);

            let mut averaged = unweighted;
            for tied in averaged.chunk_by_mut(|a, b| a[0] == b[0]) {
                let mean = tied.iter().map(|row| row[1]).sum::<f64>() / tied.len() as f64;
                tied.iter_mut().for_each(|row| row[1] = mean);
            }
            assert!(sorted::<Plain>(&series, Ties::Averaged) == averaged);

            series.weights = Some(aview1(&weights).into());
            expected.retain(|&[.., weight]| weight > 0.0);
            assert!(sorted::<Weighted>(&series, Ties::Falling) == expected);
        }
    }

    #[test]
    fn values_unlike_those_that_were_checked_are_refused() {
        let series = |y: &'static [f64]| Series::new(aview1(y).into(), None, None).unwrap();
        let units = series(&[1.0, 2.0]).units(Model::default(), Runtime::SERIAL).unwrap();
        let found = sort::<Plain>(&series(&[1.0, f64::NAN]), units, Ties::Falling, Runtime::SERIAL);
        assert_eq!(found.err(), Some(Error::DataChanged));
    }
}
