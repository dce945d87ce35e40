//! Fitted values for one series.

use ndarray::Array1;
use taufit_linalg::{Result, Runtime, require};

use crate::chain::InPlace;
use crate::knots::knots_in;
use crate::solve::solve;
use crate::{Curve, Model, Series};

/// Writes the fitted values, in the order of the rows.
///
/// Rows with equal x get one value. A row of no weight gets the level before it, or else the first.
pub fn fit(series: &Series<'_>, model: Model, out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
    require(out.len() == series.len(), || "out has the wrong size".into())?;
    let units = series.units(model, runtime)?;
    if series.x.is_none() && !units.has_zero_weights {
        return solve(&InPlace { series, units }, model, units, out, runtime);
    }
    // Looking each row up among the knots is cheaper than carrying its number through the sort.
    let knots = knots_in(series, model, units, runtime)?;
    let curve = Curve::new(&knots.x, &knots.y, true)?;
    if let Some(x) = &series.x {
        return curve.evaluate(x, out, runtime);
    }
    let row_numbers = Array1::from_shape_fn(out.len(), |row| row as f64);
    curve.evaluate(&row_numbers.view().into(), out, runtime)
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::*;
    use crate::{Interval, Loss, Shape};

    fn fitted(y: &[f64], x: Option<&[f64]>, weights: &[f64], model: Model) -> Vec<f64> {
        let weights = weights.iter().any(|&weight| weight != 1.0).then(|| aview1(weights).into());
        let series = Series::new(aview1(y).into(), x.map(|x| aview1(x).into()), weights).unwrap();
        let mut out = vec![0.0; y.len()];
        fit(&series, model, &mut out, Runtime::SERIAL).unwrap();
        out
    }

    #[test]
    fn unsorted_rows_with_ties_match_the_definition_of_each_loss() {
        let mut random = Random::default();
        for case in 0..280 {
            let (mut rows, x) = (random.rows(1 + case % 7), random.whole_numbers(1 + case % 7, 5));
            rows.iter_mut().filter(|_| case % 5 == 0).for_each(|row| row.weight = 1.0);
            let [y, weights] = responses_and_weights(&rows);
            let shape = [Shape::Increasing, Shape::Decreasing][case % 2];
            let below =
                |i: usize, j: usize| if case % 2 == 0 { x[i] <= x[j] } else { x[i] >= x[j] };
            for (loss, expected) in [
                (Loss::Squared, least_squares(&rows, &below)),
                (Loss::Quantile(0.25), smallest_quantile_fit(&rows, 0.25, &below)),
                (Loss::Maximum, middle_maximum_fit(&rows, &below)),
            ] {
                let model = Model { shape, loss, bounds: Interval { low: -2.0, high: 2.5 } };
                let clipped = Vec::from_iter(expected.iter().map(|value| value.clamp(-2.0, 2.5)));
                assert_close(&fitted(&y, Some(&x), &weights, model), &clipped);
            }
        }
    }

    #[test]
    fn extreme_units_change_no_digit() {
        let [y, weights] = responses_and_weights(&Random::default().rows(50));
        let scaled = |values: &[f64], power| {
            Vec::from_iter(values.iter().map(|value| value * 2f64.powi(power)))
        };
        let expected = fitted(&y, None, &weights, Model::default());
        for (y_power, weight_power) in [(1021, 0), (-1000, -900), (900, 900)] {
            let found = fitted(
                &scaled(&y, y_power),
                None,
                &scaled(&weights, weight_power),
                Model::default(),
            );
            assert_eq!(found, scaled(&expected, y_power));
        }
    }

    #[test]
    fn a_row_of_no_weight_gets_the_level_before_it_or_the_first() {
        let found = fitted(&[9.0, 1.0, -9.0, 2.0], None, &[0.0, 1.0, 0.0, 1.0], Model::default());
        assert_eq!(found, [1.0, 1.0, 1.0, 2.0]);
    }
}
