//! Rows with equal `x` and `y`, merged into one that has the sum of their weights.
//!
//! The loss is the same function of the coefficients, so the optima and the choice among them are too.

mod catalogue;
mod forecast;

use ndarray::{ArrayView2, Axis, aview1};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Total};

use super::dense::Dense;
use super::field::{self, HIGH};
use super::pass::block_cost;
use super::source::{RowSource, Stored};
use crate::{Error, Result};
pub use catalogue::Catalogue;
use forecast::{Forecast, forecast, key};

/// The pass is cut into runs with a table each. A run is this many times as long as its table is
/// expected to be, so that joining the tables costs little.
const RUN_LENGTH: usize = 48;
const MOST_RUNS: usize = 32;

/// The distinct rows of some data, in the order in which they first appear.
pub struct Distinct {
    catalogue: Catalogue,
    intercept: bool,
    pub weights: Vec<f64>,
    /// The caller's row that stands for each: the first of its heaviest copies.
    pub leaders: Vec<usize>,
    /// That of a scan of the caller's rows.
    pub checksum: u64,
    /// What [`Distinct::find`] was told, which finds the same rows again.
    pub solves: usize,
}

/// One of the caller's rows.
#[derive(Clone, Copy, Default)]
pub struct Member {
    /// The distinct row that it is a copy of.
    pub place: u32,
    pub weight: f64,
}

impl Distinct {
    /// Merges the rows if that pays for this many solves, such as levels or draws.
    ///
    /// Rows that are far away are not merged. Nor are any with a bad value, which the next pass names.
    pub fn find(
        source: &impl RowSource,
        solves: usize,
        runtime: Runtime<'_>,
    ) -> Result<Option<Self>> {
        let (rows, width) = (source.rows(), source.width());
        let Some(stored) = source.stored() else { return Ok(None) };
        let tally = forecast(source, stored, solves, runtime).and_then(|forecast| {
            let Some(Forecast { expected, limit }) = forecast else { return Ok(None) };
            let runs = (rows / (RUN_LENGTH * expected)).clamp(2, MOST_RUNS);
            Merge { stored, rows, width, limit, runtime }.all(1 << runs.ilog2())
        });
        let tally = if let Err(Error::BadValue { .. }) = tally { None } else { tally? };
        let Some(Tally { catalogue, groups, checksum }) = tally else { return Ok(None) };
        let weights = Vec::from_iter(groups.iter().map(|group| group.weight.value()));
        let leaders = groups.iter().map(|group| group.leader).collect();
        let (intercept, finite) = (stored.has_intercept(), weights.iter().all(|w| w.is_finite()));
        Ok(finite.then_some(Self { catalogue, intercept, weights, leaders, checksum, solves }))
    }

    /// The distinct rows as data of their own.
    pub fn source(&self) -> Dense<'_> {
        let (values, count) = (self.catalogue.values(), self.weights.len());
        let keys = ArrayView2::from_shape((count, values.len() / count), values);
        let keys = keys.expect("the values are whole rows");
        let (x, y) = keys.split_at(Axis(1), keys.ncols() - 1);
        let (y, weights) = (y.index_axis_move(Axis(1), 0), aview1(&self.weights));
        Dense::new(x.into(), y.into(), Some(weights.into()), self.intercept)
            .expect("each distinct row has a weight")
    }

    /// The distinct row that each of these rows of `source` is a copy of.
    pub fn places(
        &self,
        source: &impl RowSource,
        ids: &[usize],
        runtime: Runtime<'_>,
    ) -> Result<Vec<usize>> {
        let mut all = Vec::with_capacity(ids.len());
        for block in &source.gather(ids, runtime).map_err(as_change)?.blocks {
            all.extend(self.members_of(block)?.map(|member| member.place as usize));
        }
        Ok(all)
    }

    /// Every row of `source`, from one more pass.
    pub fn members(&self, source: &impl RowSource, runtime: Runtime<'_>) -> Result<Vec<Member>> {
        let stored = source.stored().ok_or(Error::DataChanged)?;
        ensure_room(2.0 * source.rows() as f64)?;
        let mut members = vec![Member::default(); source.rows()];
        let visit = |(checksum, block): &mut (u64, Block), index, out: &mut &mut [Member]| {
            *checksum = checksum.wrapping_add(stored.read(index, block).map_err(as_change)?);
            out.iter_mut().zip(self.members_of(block)?).for_each(|(out, member)| *out = member);
            Ok::<_, Error>(())
        };
        let (checksum, _) = runtime.fold(
            &mut Vec::from_iter(members.chunks_mut(BLOCK_ROWS)),
            block_cost(source.width(), 4 * source.width()),
            || (0, Block::empty(source.width(), field::COUNT)),
            visit,
            |(checksum, _), (later, _)| *checksum = checksum.wrapping_add(later),
        )?;
        if checksum == self.checksum { Ok(members) } else { Err(Error::DataChanged) }
    }

    fn members_of(&self, block: &Block) -> Result<impl Iterator<Item = Member>> {
        let places = self.catalogue.find(&key(block, usize::from(self.intercept)));
        let rows = places.ok_or(Error::DataChanged)?.into_iter().zip(block.field(HIGH));
        Ok(rows.take(block.len()).map(|(place, &weight)| Member { place, weight }))
    }
}

/// A bad value in rows that were read before shows that they have changed.
fn as_change(error: Error) -> Error {
    if let Error::BadValue { .. } = error { Error::DataChanged } else { error }
}

/// The copies of one distinct row.
#[derive(Clone, Copy, Default)]
struct Group {
    weight: Total,
    leader: usize,
    heaviest: f64,
}

/// The distinct rows of a run of blocks.
struct Tally {
    catalogue: Catalogue,
    groups: Vec<Group>,
    checksum: u64,
}

impl Tally {
    /// Takes in later copies of the row at `place`.
    #[inline]
    fn add(&mut self, place: u32, copies: Group) {
        let Some(group) = self.groups.get_mut(place as usize) else {
            return self.groups.push(copies);
        };
        // Several optima are told by weights that balance, so their sums must keep every digit.
        group.weight.merge(copies.weight);
        if copies.heaviest > group.heaviest {
            (group.leader, group.heaviest) = (copies.leader, copies.heaviest);
        }
    }
}

/// The pass that merges rows. Its results are `None` if it gives up.
struct Merge<'a> {
    stored: &'a dyn Stored,
    rows: usize,
    width: usize,
    /// The most distinct rows in a run.
    limit: usize,
    runtime: Runtime<'a>,
}

impl Merge<'_> {
    fn all(&self, runs: usize) -> Result<Option<Tally>> {
        let blocks = self.rows.div_ceil(BLOCK_ROWS);
        let join = |tally: &mut Result<Option<Tally>>, later| {
            *tally = self.join(std::mem::replace(tally, Ok(None)), later);
        };
        let visit = |tally: &mut Result<Option<Tally>>, run: usize, (): &mut ()| {
            join(tally, self.run(run * blocks / runs..(run + 1) * blocks / runs));
            Ok::<_, Error>(())
        };
        self.runtime.fold(
            &mut vec![(); runs],
            usize::MAX,
            || Ok(Some(self.empty())),
            visit,
            join,
        )?
    }

    fn empty(&self) -> Tally {
        let width = self.width + usize::from(!self.stored.has_intercept());
        Tally { catalogue: Catalogue::new(width), groups: Vec::new(), checksum: 0 }
    }

    fn run(&self, blocks: std::ops::Range<usize>) -> Result<Option<Tally>> {
        let (mut tally, first) = (self.empty(), usize::from(self.stored.has_intercept()));
        let mut block = Block::empty(self.width, field::COUNT);
        for index in blocks {
            self.runtime.check()?;
            tally.checksum = tally.checksum.wrapping_add(self.stored.read(index, &mut block)?);
            let places = tally.catalogue.enter(&key(&block, first))?;
            let Some(places) = places.filter(|_| tally.catalogue.count() <= self.limit) else {
                return Ok(None);
            };
            for (row, &heaviest) in block.field(HIGH)[..block.len()].iter().enumerate() {
                let weight = Total { sum: heaviest, error: 0.0 };
                tally
                    .add(places[row], Group { weight, leader: index * BLOCK_ROWS + row, heaviest });
            }
        }
        Ok(Some(tally))
    }

    fn join(
        &self,
        earlier: Result<Option<Tally>>,
        later: Result<Option<Tally>>,
    ) -> Result<Option<Tally>> {
        let (Some(mut tally), Some(later)) = (earlier?, later?) else { return Ok(None) };
        if tally.groups.is_empty() {
            return Ok(Some(later));
        }
        self.runtime.check()?;
        let Some(places) = tally.catalogue.absorb(&later.catalogue)? else { return Ok(None) };
        places.into_iter().zip(later.groups).for_each(|(place, group)| tally.add(place, group));
        tally.checksum = tally.checksum.wrapping_add(later.checksum);
        Ok(Some(tally))
    }
}
