//! Exact fits of windows that move along a series, each from the basis of the one before.
//!
//! The windows are cut into *stretches*. The first of a stretch is a single fit, and sets the units
//! and the aliased columns. Each level then follows the others with one simplex, on a band of rows.
//!
//! Nothing that is decided for a window depends on a later row, so not even its last bit does.

mod band;
mod follow;
mod series;
mod stretch;
mod watch;

use std::ops::Range;

use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis, aview1, s};
use taufit_linalg::{Runtime, require};
use taufit_solver::data::checks::{check_levels, check_size};

use crate::Result;
use follow::{Track, follow};
pub use series::Series;
use stretch::Stretch;

/// A task has at least this many windows that overlap, beside which its single fit costs little.
const TASK_WINDOWS: usize = 512;
/// With long windows it also moves on by this share of one, for the same reason.
const TASK_SHARE: f64 = 0.25;
/// Once this share of a window's rows has come or gone, a single fit is as quick as pivots.
const MOST_TURNOVER: f64 = 0.25;
/// About the multiply-adds of one window, for each of its coefficients at each level.
const COEFFICIENT_COST: usize = 2000;

/// Where the results go. The first axis of each is the windows.
pub struct Results<'a> {
    /// Then levels, then coefficients.
    pub coef: ArrayViewMut3<'a, f64>,
    /// Then levels.
    pub loss: ArrayViewMut2<'a, f64>,
    /// Then coefficients.
    pub aliased: ArrayViewMut2<'a, bool>,
}

impl Results<'_> {
    fn split_at(self, windows: usize) -> (Self, Self) {
        let (coef, later_coef) = self.coef.split_at(Axis(0), windows);
        let (loss, later_loss) = self.loss.split_at(Axis(0), windows);
        let (aliased, later_aliased) = self.aliased.split_at(Axis(0), windows);
        let later = Self { coef: later_coef, loss: later_loss, aliased: later_aliased };
        (Self { coef, loss, aliased }, later)
    }
}

/// Fits the rows of each of the `windows` exactly, at each level.
pub fn fit_windows(
    series: &Series<'_>,
    windows: &[Range<usize>],
    taus: &[f64],
    results: Results<'_>,
    runtime: Runtime<'_>,
) -> Result<()> {
    let (rows, width, count) = (series.y.len(), series.width(), windows.len());
    check_levels(taus)?;
    check_size(rows, width)?;
    series.validate(runtime)?;
    let inside = windows.iter().all(|window| window.start < window.end && window.end <= rows);
    require(inside, || "a window is empty, or reaches beyond the rows".into())?;
    let shaped = results.coef.dim() == (count, taus.len(), width)
        && results.loss.dim() == (count, taus.len())
        && results.aliased.dim() == (count, width);
    require(shaped, || "the results have the wrong size".into())?;

    let (mut tasks, mut windows, mut results) = (Vec::new(), windows, results);
    while !windows.is_empty() {
        let (own, own_results);
        (own, windows) = windows.split_at(task_length(windows));
        (own_results, results) = results.split_at(own.len());
        tasks.push((own, own_results));
    }
    let cost = COEFFICIENT_COST * taus.len() * width * count.div_ceil(tasks.len().max(1));
    let visit = |(): &mut (), _, (windows, results): &mut (&[Range<usize>], Results<'_>)| {
        let mut done = 0;
        while done < windows.len() {
            let later = Results {
                coef: results.coef.slice_mut(s![done.., .., ..]),
                loss: results.loss.slice_mut(s![done.., ..]),
                aliased: results.aliased.slice_mut(s![done.., ..]),
            };
            done += fit_stretch(series, &windows[done..], taus, later, runtime)?;
        }
        Ok(())
    };
    runtime.fold(&mut tasks, cost, || (), visit, |(), ()| ())
}

/// How many of the windows, from the first on, make one task. Each is close to the one before.
fn task_length(windows: &[Range<usize>]) -> usize {
    let far_enough = windows[0].end + (TASK_SHARE * windows[0].len() as f64) as usize;
    let belongs = |&place: &usize| {
        let (last, next) = (&windows[place - 1], &windows[place]);
        let is_close = last.start <= next.start
            && last.end <= next.end
            && (next.start - last.start + next.end - last.end) as f64
                <= (MOST_TURNOVER * last.len() as f64).max(2.0)
            && next.start < last.end;
        is_close && (place < TASK_WINDOWS || next.end < far_enough)
    };
    1 + (1..windows.len()).take_while(belongs).count()
}

/// Fits the first window, and as many more as can follow from it. Returns the number fitted.
fn fit_stretch(
    series: &Series<'_>,
    windows: &[Range<usize>],
    taus: &[f64],
    mut results: Results<'_>,
    runtime: Runtime<'_>,
) -> Result<usize> {
    runtime.check()?;
    let first = series.fit(&windows[0], taus, runtime)?;
    for (place, level) in first.levels.iter().enumerate() {
        results.coef.slice_mut(s![0, place, ..]).assign(&aview1(&level.coef));
        results.loss[(0, place)] = level.loss;
    }
    first.aliased.iter().for_each(|&column| results.aliased[(0, column)] = true);
    runtime.advance(taus.len());
    let Some(stretch) = Stretch::new(series, windows, runtime)? else { return Ok(1) };

    let count = stretch.windows.len();
    for column in stretch.frame.aliased() {
        results.aliased.slice_mut(s![1..count, column]).fill(true);
    }
    let tracks = results.coef.axis_iter_mut(Axis(1)).zip(results.loss.axis_iter_mut(Axis(1)));
    let mut tracks = Vec::from_iter(tracks.map(|(coef, loss)| Track { coef, loss }));
    let visit = |(): &mut (), level: usize, track: &mut Track<'_>| {
        follow(series, &stretch, taus[level], &first.levels[level], track, runtime)
    };
    runtime.fold(
        &mut tracks,
        COEFFICIENT_COST * series.width() * count,
        || (),
        visit,
        |(), ()| (),
    )?;
    Ok(count)
}
