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
        ensure_room(4.0 * pools.len() as f64)?; // A pool makes up to two knots.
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

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::{Random, assert_close, hull_slopes, mean, responses_and_weights};
    use crate::observation::Observation;

    fn centered(x: &[f64], rows: &[Observation]) -> Knots {
        let [y, weights] = responses_and_weights(rows);
        let [y, x, weights] = [&y[..], x, &weights].map(|values| aview1(values).into());
        let series = Series::new(y, Some(x), Some(weights)).unwrap();
        centered_knots(&series, Model::default(), None, Runtime::SERIAL).unwrap()
    }

    #[test]
    fn each_level_of_the_isotonic_fit_becomes_a_knot_at_its_centre() {
        let mut random = Random::default();
        for case in 0..300 {
            let mut rows = random.rows(1 + case % 25);
            // The shift keeps the data from being binomial.
            (0..).zip(&mut rows).for_each(|(index, row)| row.y += f64::from(10 + index / 2));
            let x = Vec::from_iter((0..rows.len()).map(|row| row as f64 + 0.9 * random.uniform()));
            let (fitted, order) = (hull_slopes(&rows), Vec::from_iter(0..rows.len()));
            let mut expected = Knots { x: vec![x[0]], y: vec![fitted[0]] };
            for level in order.chunk_by(|&i, &j| fitted[i] == fitted[j]) {
                let centre = mean(level.iter().map(|&i| Observation { y: x[i], ..rows[i] }));
                expected.push(if let [i] = *level { x[i] } else { centre }, fitted[level[0]]);
            }
            expected.push(x[x.len() - 1], fitted[x.len() - 1]);
            if expected.y[0] == expected.y[expected.y.len() - 1] && expected.y.len() == 3 {
                expected.x.remove(1);
                expected.y.remove(1);
            }
            let found = centered(&x, &rows);
            assert_close(&found.x, &expected.x);
            assert_close(&found.y, &expected.y);
        }
    }

    #[test]
    fn runs_of_0_and_1_in_binary_data_stay_flat() {
        let rows = [0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0].map(|y| Observation { y, weight: 1.0 });
        let expected = Knots { x: vec![1.0, 3.0, 4.5, 6.0, 7.0], y: vec![0.0, 0.0, 0.5, 1.0, 1.0] };
        assert_eq!(centered(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], &rows), expected);
    }
}
