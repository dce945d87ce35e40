//! Quantiles of scores that are shifted by another amount in each fold, as CV+ intervals need.
//!
//! Each fold's scores are sorted once. A quantile is then a selection among a few sorted runs, in
//! time that grows with the logarithm of their length.

use std::ops::{Range, RangeInclusive};

use ndarray::{Array1, ArrayView1, ArrayView2};
use taufit_linalg::{BLOCK_ROWS, Runtime, require};

use crate::Result;

/// The scores of each group's folds, one run after another.
pub struct Runs<'a> {
    /// They rise within a run.
    pub scores: &'a [f64],
    /// The weight of the run up to and including each score.
    pub cumulative: &'a [f64],
    /// Where each run starts, by group and then by fold, and where the last one ends.
    pub starts: &'a [usize],
    /// For each group, the weight that its quantile must reach.
    pub targets: &'a [f64],
}

/// The scores of one run that may still be the quantile.
struct Open {
    first: usize,
    places: Range<usize>,
    shift: f64,
    /// The end of those that are below the pivot, and of those that are not above it.
    below: usize,
    reached: usize,
}

impl Runs<'_> {
    fn weight_before(&self, run: &Open, place: usize) -> f64 {
        if place == run.first { 0.0 } else { self.cumulative[place - 1] }
    }

    /// The least of a group's shifted scores that has its target weight at or below it.
    ///
    /// It is known to lie within `bounds`, and is infinite if the weight falls short.
    fn quantile(
        &self,
        group: usize,
        shifts: ArrayView1<'_, f64>,
        bounds: RangeInclusive<f64>,
        open: &mut Vec<Open>,
    ) -> f64 {
        let ends = self.starts[group * shifts.len()..][..=shifts.len()].windows(2);
        open.extend(ends.zip(shifts).map(|(ends, &shift)| {
            let (first, scores) = (ends[0], &self.scores[ends[0]..ends[1]]);
            let start = scores.partition_point(|score| score + shift < *bounds.start());
            let end = scores.partition_point(|score| score + shift <= *bounds.end());
            Open { first, places: first + start..first + end, shift, below: 0, reached: 0 }
        }));
        // The weight of the scores that are known to be too low, in runs that have been closed.
        let (mut closed, mut best, mut turn) = (0.0, *bounds.end(), 0_usize);
        loop {
            open.retain(|run| {
                if run.places.is_empty() {
                    closed += self.weight_before(run, run.places.start);
                }
                !run.places.is_empty()
            });
            if open.is_empty() {
                return best;
            }
            // A stride through the runs keeps their order from making every pivot a poor one.
            turn = (turn + open.len() * 5 / 8 + 1) % open.len();
            let run = &open[turn];
            let pivot = self.scores[run.places.start.midpoint(run.places.end)] + run.shift;
            let mut weight = closed;
            for run in open.iter_mut() {
                let scores = &self.scores[run.places.clone()];
                let below = scores.partition_point(|score| score + run.shift < pivot);
                let tied = match scores.get(below) {
                    Some(score) if score + run.shift == pivot => {
                        scores[below..].partition_point(|score| score + run.shift <= pivot)
                    }
                    _ => 0,
                };
                run.below = run.places.start + below;
                run.reached = run.below + tied;
                weight += self.weight_before(run, run.reached);
            }
            if weight >= self.targets[group] {
                best = pivot;
                open.iter_mut().for_each(|run| run.places.end = run.below);
            } else {
                open.iter_mut().for_each(|run| run.places.start = run.reached);
            }
        }
    }
}

/// For each row of `shifts`, which has a column a fold, the quantile of its group's shifted scores.
pub fn shifted_quantiles(
    runs: &Runs<'_>,
    shifts: ArrayView2<'_, f64>,
    groups: &[i64],
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (rows, folds) = shifts.dim();
    let valid = runs.starts.len() == runs.targets.len() * folds + 1
        && runs.starts.is_sorted()
        && [runs.scores.len(), runs.cumulative.len()] == [runs.starts[runs.starts.len() - 1]; 2]
        && [groups.len(), out.len()] == [rows; 2]
        && groups.iter().all(|&group| (0..runs.targets.len() as i64).contains(&group));
    require(valid, || "the scores do not match the folds and the groups".into())?;
    let finite = runs.scores.iter().chain(shifts).all(|value| value.is_finite());
    require(finite, || "the conformal scores overflow float64: rescale y".into())?;
    let (zeros, anywhere) = (Array1::zeros(folds), f64::NEG_INFINITY..=f64::INFINITY);
    let unshifted = Vec::from_iter(
        (0..runs.targets.len())
            .map(|group| runs.quantile(group, zeros.view(), anywhere.clone(), &mut Vec::new())),
    );
    let visit = |open: &mut Vec<Open>, index: usize, out: &mut &mut [f64]| {
        for (row, out) in (index * BLOCK_ROWS..).zip(out.iter_mut()) {
            runtime.check()?;
            let (group, shifts) = (groups[row] as usize, shifts.row(row));
            // A quantile moves by no less than the least shift, and by no more than the largest.
            let least = unshifted[group] + shifts.fold(f64::INFINITY, |a, &b| a.min(b));
            let most = unshifted[group] + shifts.fold(f64::NEG_INFINITY, |a, &b| a.max(b));
            *out = runs.quantile(group, shifts, least..=most, open);
        }
        Ok(())
    };
    let mut blocks = Vec::from_iter(out.chunks_mut(BLOCK_ROWS));
    runtime.fold(&mut blocks, 500 * folds * BLOCK_ROWS, Vec::new, visit, |_, _| ()).map(drop)
}
