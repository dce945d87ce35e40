//! One level along a stretch: when a new band is cut, how large, and what is done if none serves.

use ndarray::{ArrayViewMut1, ArrayViewMut2, aview1};
use taufit_linalg::Runtime;
use taufit_solver::problem::Context;
use taufit_solver::{Level, PerColumn};

use super::band::{Band, Ending, Point};
use super::series::Series;
use super::stretch::{Stretch, Window};
use crate::Result;

/// The results of one level, window by window.
pub(super) struct Track<'a> {
    pub coef: ArrayViewMut2<'a, f64>,
    pub loss: ArrayViewMut1<'a, f64>,
}

/// The rows of the smallest band. The fit moves among about this many from one window to the next.
const LEAST_BAND: PerColumn = PerColumn { each: 10, plus: 12 };
/// Cutting a band costs as much as solving bands of `window + CUT_ROWS` rows in all.
const CUT_ROWS: usize = 1000;
/// The next band is larger if the last was used for less than `SHORT_LIFE` times that cost, and
/// smaller if for more than `LONG_LIFE` times.
const SHORT_LIFE: usize = 1;
const LONG_LIFE: usize = 6;
/// The cap on the dual of a limit, in total weights. The data cannot push a bound harder than with
/// one. Constraints that are nearly parallel need more, so it may grow by a factor, up to a limit.
const CAP: f64 = 4.0;
const CAP_GROWTH: f64 = 64.0;
const HIGHEST_CAP: f64 = 1e7;

struct Follower<'a> {
    stretch: &'a Stretch,
    tau: f64,
    context: Context<'a>,
    /// The optimum of the last window.
    point: Point,
    band: Option<Band<'a>>,
    /// The rows of the next band, and the windows that the last has solved.
    size: usize,
    life: usize,
    cap: f64,
}

/// Fits all windows of a stretch but the first, whose solution is `first`.
pub(super) fn follow(
    series: &Series<'_>,
    stretch: &Stretch,
    tau: f64,
    first: &Level,
    track: &mut Track<'_>,
    runtime: Runtime<'_>,
) -> Result<()> {
    let point_of = |level: &Level, window: &Window| Point {
        coef: stretch.frame.coordinates(&level.coef),
        basis: level.basis.iter().map(|row| window.rows.start + row).collect(),
        loss: level.loss,
    };
    let mut follower = Follower {
        stretch,
        tau,
        context: Context::new(runtime.serial(), &stretch.whitening, 0.0),
        point: point_of(first, &stretch.windows[0]),
        band: None,
        size: first_size(stretch),
        life: 0,
        cap: CAP,
    };
    follower.context.preference = vec![0.0; stretch.rows.width];
    for (place, window) in stretch.windows.iter().enumerate().skip(1) {
        runtime.check()?;
        let (mut coef, loss) = if follower.advance(window)? {
            stretch.frame.restore(&follower.point.coef, follower.point.loss)?
        } else {
            let rows = stretch.origin + window.rows.start..stretch.origin + window.rows.end;
            let level = series.fit(&rows, &[tau], runtime)?.levels.remove(0);
            follower.point = point_of(&level, window);
            (level.coef, level.loss)
        };
        // The change of units can leave a coefficient a rounding error beyond its bound.
        if let Some([lower, upper]) = series.terms.map(|terms| terms.bounds) {
            (0..coef.len()).for_each(|j| coef[j] = coef[j].max(lower[j]).min(upper[j]) + 0.0);
        }
        track.coef.row_mut(place).assign(&aview1(&coef));
        track.loss[place] = loss;
        runtime.advance(1);
    }
    Ok(())
}

/// A fit wanders among `columns * sqrt(rows that came)` rows, so a longer step needs a larger band.
fn first_size(stretch: &Stretch) -> usize {
    let step = stretch.windows[1].rows.end - stretch.windows[0].rows.end;
    LEAST_BAND.at(stretch.rows.width) + 4 * stretch.rows.width * step.isqrt()
}

impl Follower<'_> {
    /// Takes `point` to the optimum of the next window. False if no band proves one.
    fn advance(&mut self, window: &Window) -> Result<bool> {
        if let Some(mut band) = self.band.take() {
            if band.slide(window, self.context.runtime)? && self.solve(&mut band, window)? {
                (self.band, self.life) = (Some(band), self.life + 1);
                return Ok(true);
            }
            self.resize(window);
        }
        loop {
            let mut band =
                Band::new(self.stretch, (window, self.tau), &self.point, self.size, &self.context)?;
            if self.solve(&mut band, window)? {
                (self.band, self.life) = (Some(band), 1);
                return Ok(true);
            }
            if band.is_whole() || self.size > window.rows.len() {
                return Ok(false);
            }
            self.size *= 2;
        }
    }

    fn solve(&mut self, band: &mut Band<'_>, window: &Window) -> Result<bool> {
        loop {
            match band.solve(&mut self.context, window, self.cap * window.weight)? {
                Ending::Optimum(point) => {
                    self.point = point;
                    return Ok(true);
                }
                Ending::Capped if self.cap < HIGHEST_CAP => self.cap *= CAP_GROWTH,
                Ending::Capped | Ending::Unproved => return Ok(false),
            }
        }
    }

    /// Balances the cost of cutting bands against that of solving them.
    fn resize(&mut self, window: &Window) {
        let (used, cut) = (self.life * self.size, window.rows.len() + CUT_ROWS);
        if used < SHORT_LIFE * cut {
            self.size = (self.size * 3 / 2).min(window.rows.len());
        } else if used > LONG_LIFE * cut {
            self.size = self.size * 2 / 3;
        }
        self.size = self.size.max(LEAST_BAND.at(self.stretch.rows.width));
    }
}
