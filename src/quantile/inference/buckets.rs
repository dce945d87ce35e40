//! Order statistics of the residuals of rows that are far away, by counting them in buckets.
//!
//! A sample suggests a range for each. A pass counts the residuals below the range and in each of its
//! buckets, and brings back those inside if they are few. If not, one bucket is the next range.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use taufit_linalg::select::{from_key, key, quantile};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime};
use taufit_solver::data::pass::{Pass, Scan};
use taufit_solver::data::residuals::residuals;
use taufit_solver::data::rows::Rows;
use taufit_solver::data::wire::{Portable, Wire};

use super::sample::{Spread, variance_of};
use super::weighting::Weigh;
use crate::{Error, Result};

const BUCKET_BITS: u32 = 10;
/// The first range reaches this many standard errors of the sample's rank to either side.
const BRACKET: f64 = 4.5;
/// One pass may miss, and the others each settle [`BUCKET_BITS`] of 64. Twice that is never needed.
const MAX_PASSES: usize = 16;

/// The first and the last of some keys.
type Range = [u64; 2];

/// The pass that counts scaled residuals, or their distances from `around`, in some ranges.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Buckets {
    centre: Vec<f64>,
    weigh: Weigh,
    around: Option<f64>,
    ranges: Vec<Range>,
    /// The most values of a range that are kept.
    most: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Counted {
    below: f64,
    counts: Vec<f64>,
    extent: Range,
    /// Each key in the range with its count, unless they are too many.
    values: Option<Vec<(u64, f64)>>,
}

/// The bits of a key that do not tell its bucket.
fn shift([low, high]: Range) -> u32 {
    (u64::BITS - (high - low).leading_zeros()).saturating_sub(BUCKET_BITS)
}

impl Buckets {
    /// Calls `visit` with the value and the count of each row that counts.
    fn each(&self, block: &Block, mut visit: impl FnMut(f64, f64)) {
        let ((counts, scales), residuals) =
            (self.weigh.split(block), residuals(block, &self.centre));
        for row in (0..block.len()).filter(|&row| counts[row] > 0.0) {
            let value = scales[row] * residuals[row];
            visit(self.around.map_or(value, |middle| (value - middle).abs()), counts[row]);
        }
    }
}

impl Portable for Buckets {
    const NAME: &str = "buckets";
}

impl Pass for Buckets {
    /// Also the sums of the counts, the values and their squares.
    type Summary = (Vec<Counted>, [f64; 3]);

    fn start(&self, _: usize) -> Self::Summary {
        let empty = |_| Counted {
            below: 0.0,
            counts: vec![0.0; 1 << BUCKET_BITS],
            extent: [u64::MAX, 0],
            values: Some(Vec::new()),
        };
        (self.ranges.iter().map(empty).collect(), [0.0; 3])
    }

    fn visit(&self, (all, sums): &mut Self::Summary, _: usize, block: &Block) {
        self.each(block, |value, count| {
            *sums = [sums[0] + count, sums[1] + count * value, sums[2] + count * value * value];
            let key = key(value);
            for (&range @ [low, high], own) in self.ranges.iter().zip(&mut *all) {
                own.below += count * f64::from(key < low);
                if key.wrapping_sub(low) <= high - low {
                    own.counts[((key - low) >> shift(range)) as usize] += count;
                    own.extent = [own.extent[0].min(key), own.extent[1].max(key)];
                    own.values.iter_mut().for_each(|values| values.push((key, count)));
                    own.values.take_if(|values| values.len() > self.most);
                }
            }
        });
    }

    fn merge(&self, (all, sums): &mut Self::Summary, later: Self::Summary) {
        add_scaled(sums, 1.0, &later.1);
        for (own, later) in all.iter_mut().zip(later.0) {
            own.below += later.below;
            add_scaled(&mut own.counts, 1.0, &later.counts);
            own.extent = [own.extent[0].min(later.extent[0]), own.extent[1].max(later.extent[1])];
            let both = own.values.take().zip(later.values);
            own.values = both.filter(|(a, b)| a.len() + b.len() <= self.most).map(|(mut a, b)| {
                a.extend(b);
                a
            });
        }
    }

    fn wire(&self) -> Option<Wire<Self::Summary>> {
        Wire::of(self)
    }
}

impl Counted {
    /// The part of `range`, or of the keys beside it, in which the counts reach `needed`.
    fn narrowed(&mut self, range @ [low, high]: Range, needed: f64) -> Range {
        let mut total = self.below;
        if total >= needed {
            return [0, low - 1];
        }
        let mut reaches = |count: f64| {
            total += count;
            total >= needed
        };
        let found = match &mut self.values {
            Some(values) => {
                values.sort_unstable_by_key(|&(key, _)| key);
                values.iter().find(|(_, count)| reaches(*count)).map(|&(key, _)| [key; 2])
            }
            None => self.counts.iter().position(|&count| reaches(count)).map(|bucket| {
                let first = low + ((bucket as u64) << shift(range));
                let last = first.saturating_add((1 << shift(range)) - 1);
                [first.max(self.extent[0]), last.min(self.extent[1])]
            }),
        };
        found.unwrap_or([high.saturating_add(1), u64::MAX])
    }
}

/// The residuals of `data` at a fit.
pub(super) struct Distant<'a, D> {
    data: &'a D,
    /// Some of the rows. It guides the search, and never changes what is found.
    sample: &'a Rows,
    pass: Buckets,
    total: f64,
    sums: Cell<[f64; 3]>,
}

impl<'a, D> Distant<'a, D> {
    /// There are `total` observations, of which `most` may be brought back for an order statistic.
    pub fn new(
        (data, sample): (&'a D, &'a Rows),
        centre: &[f64],
        weigh: Weigh,
        (total, most): (f64, usize),
    ) -> Self {
        let pass = Buckets { centre: centre.to_vec(), weigh, around: None, ranges: vec![], most };
        Self { data, sample, pass, total, sums: Cell::default() }
    }
}

impl<D: Scan> Spread for Distant<'_, D> {
    fn total(&self) -> f64 {
        self.total
    }

    fn ranked(
        &self,
        around: Option<f64>,
        places: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let (mut pass, mut probe) = (Buckets { around, ..self.pass.clone() }, Vec::new());
        self.sample.blocks.iter().for_each(|block| pass.each(block, |value, _| probe.push(value)));
        let margin = BRACKET * 0.5 / (probe.len() as f64).sqrt();
        let bracket = |place: &f64| {
            // Neighbouring places get the same range.
            let share = (place / self.total / margin * 4.0).round() * margin / 4.0;
            let [low, high] = [share - margin, share + margin].map(|share| {
                (0.0 < share && share < 1.0).then(|| key(quantile(&mut probe, share)))
            });
            [low.unwrap_or(0), high.unwrap_or(u64::MAX).max(low.unwrap_or(0))]
        };
        let mut ranges: Vec<(Range, bool)> =
            places.iter().map(bracket).map(|range| (range, false)).collect();
        for _ in 0..MAX_PASSES {
            pass.ranges = ranges.iter().filter(|own| !own.1).map(|own| own.0).collect();
            pass.ranges.dedup();
            if pass.ranges.is_empty() {
                return Ok(ranges.iter().map(|&([key, _], _)| from_key(key)).collect());
            }
            let (mut counted, sums) = self.data.scan(&pass, runtime)?;
            self.sums.set(sums);
            for ((range, found), place) in ranges.iter_mut().zip(places).filter(|(own, _)| !own.1) {
                let own = pass.ranges.iter().position(|own| own == range).expect("it was counted");
                *range = counted[own].narrowed(*range, place.min(self.total - 1.0) + 0.5);
                *found = range[0] == range[1];
            }
        }
        Err(Error::Overflow)
    }

    fn variance(&self) -> f64 {
        variance_of(self.sums.get())
    }
}
