//! The centered curve for data of any kind.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, require};

use super::counts::is_binomial;
use super::pools::{Level, pools};
use crate::knots::centre;
use crate::sort::{Record, with_sorted};
use crate::{Interval, Knots, Model, Series};

/// Means this close, relative to the size of their terms, are a tie that rounding has broken.
/// Each was rounded a few times; without this, a change of units would move the knots.
const TIE: f64 = 4.0 * f64::EPSILON;

/// The knots of the centered fit.
///
/// Ties are pooled like violators, except at or beyond the model's bounds, where a flat run is no
/// accident of sampling. For binomial data, 0 and 1 are bounds too. If the series is a summary
/// of other rows, `binomial` says whether those rows are binomial.
pub fn centered_knots(
    series: &Series<'_>,
    model: Model,
    binomial: Option<bool>,
    runtime: Runtime<'_>,
) -> Result<Knots> {
    require(model.is_pava(), || "a centered fit is monotone, with squared loss".into())?;
    let units = series.units(model, runtime)?;
    let Interval { low: mut floor, high: mut ceiling } = units.scaled_bounds();
    if binomial.map_or_else(|| is_binomial(&series.y, series.weights.as_ref(), runtime), Ok)? {
        floor = floor.max(units.response.min(0.0));
        ceiling = ceiling.min(units.response.max(0.0));
    }
    let violate = |left: Level, right: Level| {
        let rise = right.value - left.value;
        let tied = rise <= TIE * left.magnitude.max(right.magnitude);
        rise < 0.0 || (tied && right.value > floor && left.value < ceiling)
    };

    let (mut knots, restore) = (Knots::default(), units.restore());
    with_sorted!(series, units, Ties::Either, runtime, sorted => {
        let pools = pools(&sorted.rows, violate, runtime)?;
        ensure_room(4.0 * pools.len() as f64)?;
        for pool in &pools {
            let (rows, y) = (&sorted.rows[pool.rows.clone()], restore(pool.level.value));
            if pool.flat || pool.rows.start == 0 {
                extend(&mut knots, rows[0].x(), y);
            }
            if !pool.flat {
                extend(&mut knots, centre(rows), y);
            }
            if pool.flat || pool.rows.end == sorted.rows.len() {
                extend(&mut knots, rows[rows.len() - 1].x(), y);
            }
        }
    });
    Ok(knots)
}

/// Continues the curve to a point. A flat stretch keeps only its ends.
fn extend(knots: &mut Knots, x: f64, y: f64) {
    if knots.y.ends_with(&[y, y]) {
        knots.x.pop();
        knots.y.pop();
    }
    knots.push(x, y);
}
