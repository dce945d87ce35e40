//! The distribution function and the quantiles at new x.
//!
//! The queries are taken in order of x. Each then mostly lies in the tiles of the one before.

use taufit_linalg::interrupt::sort_by;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, require};

use super::Distribution;
use super::tiling::Tile;
use crate::curve::on_line;
use crate::interval::between;

/// A probability this share below a level reaches it but for rounding.
const EQUAL: f64 = 1e-13;
/// Queries that one thread takes at a time. It starts each run with a search for every column.
const RUN: usize = 1 << 12;
/// Multiply-adds that take as long as finding a tile, and as using the last one again.
pub(super) const SEARCH_COST: usize = 1000;
const VALUE_COST: usize = 10;

/// An x as a mixture: it has the distribution of the next place with this `share`.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub place: u32,
    pub share: f64,
}

impl Position {
    /// Mixes `value(place)` with that of the next place, which is asked for only if it counts.
    #[inline(always)]
    pub fn mix(self, mut value: impl FnMut(u32) -> f64) -> f64 {
        let own = value(self.place);
        if self.share == 0.0 {
            return own;
        }
        let next = value(self.place + 1);
        between((1.0 - self.share) * own + self.share * next, own.min(next), own.max(next))
    }
}

/// A row of the result, and its x.
struct Query<'a, T> {
    x: f64,
    row: usize,
    out: &'a mut [T],
}

/// The quantile of one level at the last x, from which that of the next x is sought.
#[derive(Clone, Copy, Default)]
struct Search {
    time: u32,
    recent: Tile,
}

impl Distribution {
    /// `place` is a guess that is not too high.
    fn position(&self, x: f64, mut place: usize) -> Position {
        let mut step = 1;
        while self.x.get(place + step).is_some_and(|&known| known <= x) {
            (place, step) = (place + step, 2 * step);
        }
        place +=
            self.x[place + 1..self.x.len().min(place + step)].partition_point(|&known| known <= x);
        let share = match self.x.get(place + 1) {
            Some(&next) if x > self.x[place] => on_line(x, (self.x[place], 0.0), (next, 1.0)),
            _ => 0.0,
        };
        Position { place: place as u32, share }
    }

    /// Fills the row of `out` for each x. Each column has a state, which lasts for a run of rising x.
    pub(super) fn for_each_x<T: Send, State: Clone + Default>(
        &self,
        x: &[f64],
        out: &mut [T],
        runtime: Runtime<'_>,
        value: impl Fn(Position, usize, usize, &mut State) -> T + Sync,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        require(out.len().is_multiple_of(x.len()), || "out has the wrong size".into())?;
        ensure_room(4.0 * x.len() as f64)?;
        let width = out.len() / x.len();
        let rows = x.iter().zip(out.chunks_mut(width)).enumerate();
        let mut queries = Vec::from_iter(rows.map(|(row, (&x, out))| Query { x, row, out }));
        sort_by(&mut queries, |a, b| a.x.total_cmp(&b.x));
        let cost = RUN.min(x.len()) * (SEARCH_COST + VALUE_COST * width);
        runtime.for_each(&mut Vec::from_iter(queries.chunks_mut(RUN)), cost, |_, run| {
            let (mut states, mut at) = (vec![State::default(); width], Position::default());
            for Query { x, row, out } in run.iter_mut() {
                at = self.position(*x, at.place as usize);
                for (column, (out, state)) in out.iter_mut().zip(&mut states).enumerate() {
                    *out = value(at, *row, column, state);
                }
                if width >= RUN / 64 {
                    taufit_linalg::interrupt::checkpoint();
                }
            }
        })?;
        Ok(())
    }

    #[inline(always)]
    fn probability(&self, at: Position, time: u32, recent: &mut Tile) -> f64 {
        at.mix(|place| self.tiling.value(place, time, recent))
    }

    /// Writes `F(z | x)`, with a row for each x and a column for each threshold z.
    pub fn cdf(
        &self,
        x: &[f64],
        thresholds: &[f64],
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        require(out.len() == x.len() * thresholds.len(), || "out has the wrong size".into())?;
        let times = Vec::from_iter(thresholds.iter().map(|&z| self.time_of(z)));
        self.for_each_x(x, out, runtime, |at, _, column, recent| {
            self.probability(at, times[column], recent)
        })
    }

    /// Writes `P(Y < y | x)` and `P(Y <= y | x)` for each pair.
    pub fn jumps(
        &self,
        x: &[f64],
        y: &[f64],
        out: &mut [[f64; 2]],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        require(out.len() == x.len() && y.len() == x.len(), || "x and y differ in length".into())?;
        self.for_each_x(x, out, runtime, |at, row, _, recent| {
            let time = self.time_of(y[row]);
            let is_atom = time > 0 && self.y[time as usize - 1] == y[row];
            [time - u32::from(is_atom), time].map(|time| self.probability(at, time, recent))
        })
    }

    /// Writes the least z with `F(z | x) >= tau`, with a row for each x and a column for each level.
    pub fn quantiles(
        &self,
        x: &[f64],
        levels: &[f64],
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        require(out.len() == x.len() * levels.len(), || "out has the wrong size".into())?;
        require(levels.iter().all(|&tau| 0.0 < tau && tau < 1.0), || {
            "tau must be strictly between 0 and 1".into()
        })?;
        self.for_each_x(x, out, runtime, |at, _, column, Search { time, recent }| {
            let level = levels[column] * (1.0 - EQUAL);
            // A quantile never falls as x rises.
            if self.probability(at, *time, recent) < level {
                let (mut low, mut high) = (*time, self.y.len() as u32);
                while high - low > 1 {
                    let middle = low.midpoint(high);
                    if self.probability(at, middle, recent) < level {
                        low = middle;
                    } else {
                        high = middle;
                    }
                }
                *time = high;
            }
            self.y[*time as usize - 1]
        })
    }
}
