//! The centered curve for data of any kind.

use taufit_linalg::{Result, Runtime, require};

use super::nodes::Level;
use crate::{Knots, Means};

/// Means this close, relative to the size of their terms, are a tie that rounding has broken.
/// Each was rounded a few times; without this, a change of units would move the knots.
const TIE: f64 = 4.0 * f64::EPSILON;

/// The knots of the centered fit, whose values are clipped to `bounds`.
///
/// Ties are pooled like violators, except at or beyond the bounds, where a flat run is no
/// accident of sampling. For `binomial` data, 0 and 1 are bounds too.
pub fn centered_knots(
    mut means: Means,
    increasing: bool,
    bounds: (f64, f64),
    binomial: bool,
    runtime: Runtime<'_>,
) -> Result<Knots> {
    means.check()?;
    let (low, high) = bounds;
    require(low <= high, || "y_min must not exceed y_max".into())?;
    let (floor, ceiling) = if binomial { (low.max(0.0), high.min(1.0)) } else { bounds };
    let violate = |left: Level, right: Level| {
        let rise = right.value - left.value;
        let tied = rise <= TIE * left.magnitude.max(right.magnitude);
        rise < 0.0 || (tied && right.value > floor && left.value < ceiling)
    };

    if !increasing {
        means.reflect();
    }
    let (first, last) = (means.x[0], means.x[means.len() - 1]);
    means.pool(violate, runtime)?;
    means.pad(first, last);
    means.y.iter_mut().for_each(|y| *y = y.clamp(low, high));
    if !increasing {
        means.reflect();
    }
    Ok(corners(means))
}

/// The nodes, less those in the middle of a flat run.
fn corners(Means { mut x, mut y, .. }: Means) -> Knots {
    let mut kept = 1;
    for node in 1..x.len() {
        if y[node] != y[kept - 1] || y.get(node + 1) != Some(&y[node]) {
            (x[kept], y[kept]) = (x[node], y[node]);
            kept += 1;
        }
    }
    for values in [&mut x, &mut y] {
        values.truncate(kept);
        values.shrink_to_fit();
    }
    Knots { x, y }
}
