//! Venn-Abers calibration (Vovk, Petej and Fedorova 2015).
//!
//! `p0` and `p1` are the isotonic fits at a new score, once it has joined the rows with the label
//! 0 or 1. With the new row before row `g`, and `mean(a..b)` counting it among the rows `a..b`,
//!
//! ```text
//! p1(g) = max over a <= g of (min over b >= g of mean(a..b))
//! ```
//!
//! The best `b` ends a level of the fit without the new row, and never moves back as `p1` rises.
//! So one sweep over `a` gives every `p1`. `1 - p0` is the same from the other end, with the labels
//! swapped. No sum is ever subtracted from another, so light rows keep their digits among heavy ones.

use std::ops::{Add, Range};

use taufit_linalg::{Result, Runtime};

use crate::chain::{Chain, Stretch};
use crate::knots::for_each_level;
use crate::series::Units;
use crate::sort::{Record, Sorted, with_sorted};
use crate::{Model, Series};

/// Rows that are ruled out together. Nearly all lie too far above the hull to start a step.
const RUN: usize = 32;
/// Multiply-adds that take as long as sweeping a row.
const SWEEP_COST: usize = 10;

/// `p0` and `p1` as step functions. A step holds from its start up to the next, and the first also
/// holds below its start.
#[derive(Debug, Default, PartialEq)]
pub struct VennAbers {
    pub starts: Vec<f64>,
    pub p0: Vec<f64>,
    pub p1: Vec<f64>,
}

/// The weight of the rows that have the new row's label, and that of the others.
#[derive(Clone, Copy, Default)]
struct Tally {
    same: f64,
    other: f64,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { same: self.same + more.same, other: self.other + more.other }
    }
}

impl Tally {
    /// Odds are in the order of the means, and keep their digits near 1 as well as near 0.
    fn odds(self) -> f64 {
        self.same / self.other
    }

    fn total(self) -> f64 {
        self.same + self.other
    }
}

/// Some rows from `start` on. As a step, they are those that a new row before `start` is pooled with.
#[derive(Clone, Copy)]
struct Pool {
    start: usize,
    tally: Tally,
}

/// The levels after the current one that the new row is pooled with. Both ends only move on.
struct Window<'a> {
    levels: &'a [Pool],
    end: usize,
    /// The sums from each of the earlier levels to the last of those, with the longest on top.
    earlier: Vec<Tally>,
    /// The sum of the rest.
    later: Tally,
}

impl Window<'_> {
    /// Drops the window's first level, which is `level`.
    fn leave(&mut self, level: usize) {
        self.end = self.end.max(level + 1);
        if self.earlier.pop().is_none() {
            let mut sum = Tally::default();
            self.earlier.extend(self.levels[level + 1..self.end].iter().rev().map(|level| {
                sum = sum + level.tally;
                sum
            }));
            self.later = Tally::default();
        }
    }

    /// Pools `rows` with the window, and then with each further level whose mean is lower.
    fn pool(&mut self, rows: Tally) -> Tally {
        let rows = rows + self.earlier.last().copied().unwrap_or_default();
        while let Some(next) = self.levels.get(self.end)
            && next.tally.odds() < (rows + self.later).odds()
        {
            (self.later, self.end) = (self.later + next.tally, self.end + 1);
        }
        rows + self.later
    }
}

/// The rows in the order in which a new row with this label raises the share of that label.
struct Sweep<C> {
    chain: C,
    label: bool,
    new_row: Tally,
}

impl<C: Chain> Sweep<C> {
    #[inline]
    fn tally(&self, rows: Range<usize>) -> Tally {
        rows.map(|row| self.chain.get(row)).fold(Tally::default(), |sum, row| {
            let same = row.weight * f64::from((row.y > 0.0) == self.label);
            sum + Tally { same, other: row.weight - same }
        })
    }

    /// Adds the tails of a level that may start a step, from the shortest to the whole level.
    /// They are those whose mean the new row lifts above the level's.
    fn tails(&self, rows: Range<usize>, level: Tally, found: &mut Vec<Pool>) {
        let (least, mut tally) = (level.odds(), self.new_row);
        for first in rows.clone().step_by(RUN).rev() {
            let run = first..rows.end.min(first + RUN);
            let whole = tally + self.tally(run.clone());
            if whole.same > least * tally.other {
                for start in run.rev() {
                    tally = tally + self.tally(start..start + 1);
                    if tally.odds() > least && start > rows.start && !self.chain.tied(start) {
                        found.push(Pool { start, tally });
                    }
                }
            }
            tally = whole;
        }
        found.push(Pool { start: rows.start, tally });
    }

    /// The steps of the fit at the new row, given the `bounds` of the levels without it.
    fn steps(&self, bounds: &[usize], runtime: Runtime<'_>) -> Result<Vec<Pool>> {
        let mut levels = Vec::with_capacity(bounds.len());
        for pair in bounds.windows(2) {
            runtime.check()?;
            let runs = (pair[0]..pair[1]).step_by(RUN);
            let tallies = runs.map(|first| self.tally(first..pair[1].min(first + RUN)));
            levels.push(Pool { start: pair[0], tally: tallies.fold(Tally::default(), Add::add) });
        }
        let mut window =
            Window { levels: &levels, end: 0, earlier: Vec::new(), later: Tally::default() };
        let (mut steps, mut tails) = (Vec::<Pool>::new(), Vec::new());
        for (index, level) in levels.iter().enumerate() {
            runtime.check()?;
            window.leave(index);
            self.tails(level.start..bounds[index + 1], level.tally, &mut tails);
            while let Some(Pool { start, tally }) = tails.pop() {
                let tally = window.pool(tally);
                if steps.last().is_none_or(|last| tally.odds() > last.tally.odds()) {
                    steps.push(Pool { start, tally });
                }
            }
        }
        // Beyond the last row, the new one is pooled with nothing.
        steps.push(Pool { start: self.chain.len(), tally: self.new_row });
        Ok(steps)
    }
}

/// From the score `start` on, the two fits are at least these.
#[derive(Clone, Copy)]
struct Rise {
    start: f64,
    p0: f64,
    p1: f64,
}

impl VennAbers {
    /// Merges the steps of the two sweeps. A new score that equals a fitted one counts as just
    /// after it for `p0`, and as just before it for `p1`, since it is then pooled with it.
    fn of_steps<R: Record>(rows: &[R], backward: &[Pool], forward: &[Pool]) -> Self {
        let p0 = |step: &Pool| step.tally.other / step.tally.total();
        let p1 = |step: &Pool| step.tally.same / step.tally.total();
        let first = Rise { start: rows[0].x().next_down(), p0: 0.0, p1: p1(&forward[0]) };
        let lower = backward.windows(2).rev().map(|pair| Rise {
            start: rows[rows.len() - pair[1].start].x(),
            p0: p0(&pair[0]),
            ..first
        });
        let upper = forward[1..].iter().map(|step| Rise {
            start: rows[step.start - 1].x().next_up(),
            p1: p1(step),
            ..first
        });
        let mut rises = Vec::from_iter([first].into_iter().chain(lower).chain(upper));
        // A stable sort merges two runs in one pass.
        rises.sort_by(|a, b| a.start.total_cmp(&b.start));

        let (mut merged, mut p0, mut p1) = (Self::default(), 0.0, 0.0);
        for together in rises.chunk_by(|a, b| a.start == b.start) {
            let before = (p0, p1);
            // Rounding may neither make a bound fall, nor put the two out of order.
            p1 = together.iter().fold(p1, |p1, rise| rise.p1.max(p1));
            p0 = together.iter().fold(p0, |p0, rise| rise.p0.max(p0)).min(p1);
            if merged.starts.is_empty() || (p0, p1) != before {
                merged.starts.push(together[0].start);
                merged.p0.push(p0);
                merged.p1.push(p1);
            }
        }
        merged
    }
}

fn of_sorted<R: Record>(
    sorted: &Sorted<R>,
    units: Units,
    runtime: Runtime<'_>,
) -> Result<VennAbers> {
    let (len, mut bounds, mut end) = (sorted.len(), vec![0], 0);
    for_each_level(sorted, Model::default(), units, runtime, |rows, _| {
        end += rows.len();
        bounds.push(end);
    })?;
    let mirrored = Vec::from_iter(bounds.iter().rev().map(|bound| len - bound));
    let new_row = Tally { same: units.scaled_weight(1.0), other: 0.0 };
    let mut steps = [Vec::new(), Vec::new()];
    let sweep = |(): &mut (), index: usize, steps: &mut Vec<Pool>| -> Result<()> {
        let label = index == 1;
        let chain = Stretch { chain: sorted, rows: 0..len, backward: !label };
        let bounds = if label { &bounds } else { &mirrored };
        *steps = Sweep { chain, label, new_row }.steps(bounds, runtime)?;
        Ok(())
    };
    runtime.fold(&mut steps, SWEEP_COST * len, || (), sweep, |(), ()| ())?;
    Ok(VennAbers::of_steps(&sorted.rows, &steps[0], &steps[1]))
}

/// Calibrates the scores `x` of a series whose responses are 0 or 1. A new row has the weight 1.
pub fn venn_abers(series: &Series<'_>, runtime: Runtime<'_>) -> Result<VennAbers> {
    let units = series.units(Model::default(), runtime)?;
    with_sorted!(series, units, Ties::Falling, runtime, sorted => of_sorted(&sorted, units, runtime))
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::{Random, assert_close, hull_slopes, mean};
    use crate::observation::Observation;

    /// The fit at `new`, once it has joined the rows with `label`.
    fn refitted(x: &[f64], y: &[f64], weights: &[f64], new: f64, label: f64) -> f64 {
        let row = |row: usize| (x[row], Observation { y: y[row], weight: weights[row] });
        let mut rows = Vec::from_iter((0..x.len()).filter(|&row| weights[row] > 0.0).map(row));
        rows.push((new, Observation { y: label, weight: 1.0 }));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ties = rows.chunk_by(|a, b| a.0 == b.0);
        let merged = Vec::from_iter(ties.clone().map(|tied| Observation {
            y: mean(tied.iter().map(|row| row.1)),
            weight: tied.iter().map(|row| row.1.weight).sum(),
        }));
        hull_slopes(&merged)[ties.take_while(|tied| tied[0].0 < new).count()]
    }

    #[test]
    fn the_steps_are_the_refits_with_either_label() {
        let mut random = Random::default();
        for case in 0..240 {
            let len = [1, 2, 5, 12, 40, 5 * RUN][case % 6];
            let (distinct, scale) = ([3, 25, 90][case / 6 % 3], [1.0, 0.01, 1e9, 0.3][case / 60]);
            let x = random.whole_numbers(len, distinct);
            let (level, slope) = (random.uniform(), 2.0 * random.uniform() - 0.5);
            let chance = |x: f64| level + slope * (x / distinct as f64 - 0.5);
            let y = Vec::from_iter(x.iter().map(|&x| f64::from(random.uniform() < chance(x))));
            let mut weights = Vec::from_iter((0..len).map(|_| scale * random.index(4) as f64));
            weights[0] = scale;
            let (scores, given) = (Some(aview1(&x).into()), Some(aview1(&weights).into()));
            let series = Series::new(aview1(&y).into(), scores, given).unwrap();
            let found = venn_abers(&series, Runtime::SERIAL).unwrap();
            assert!(found.starts.is_sorted_by(|a, b| a < b));
            for new in (-1..=2 * distinct as i32).map(|half| f64::from(half) / 2.0) {
                let step = found.starts.partition_point(|&start| start <= new).saturating_sub(1);
                let expected = [0.0, 1.0].map(|label| refitted(&x, &y, &weights, new, label));
                assert_close(&[found.p0[step], found.p1[step]], &expected);
            }
        }
    }
}
