//! The aliased columns against elimination in exact integers.

use ndarray::{Array1, Array2};
use rand::Rng;
use taufit_linalg::Runtime;
use taufit_solver::sparse::{self, Columns, Model};
use taufit_solver::{Dense, Method, fit};

use crate::definition::random;

/// The columns that earlier ones span, by Bareiss's elimination, whose divisions are exact.
fn spanned(mut x: Array2<i128>) -> Vec<usize> {
    let (mut aliased, mut divisor) = (Vec::new(), 1);
    for j in 0..x.ncols() {
        let Some(pivot) = x.outer_iter().find(|row| row[j] != 0).map(|row| row.to_owned()) else {
            aliased.push(j);
            continue;
        };
        for mut row in x.outer_iter_mut() {
            let reduced = (&row * pivot[j] - &pivot * row[j]) / divisor;
            row.assign(&reduced);
        }
        divisor = pivot[j];
    }
    aliased
}

#[test]
fn the_aliased_columns_are_those_that_earlier_ones_span_in_any_units() {
    for seed in 0..40 {
        let (mut rng, rows, width) = (random(seed), [5, 40, 3000][seed as usize % 3], 7);
        let mut integers = |shape| Array2::from_shape_simple_fn(shape, || rng.random_range(-1..=1));
        let mut exact: Array2<i128> = integers((rows, 5)).dot(&integers((5, width)));
        // A single row can be all that sets a column apart.
        exact[[rows / 2, 5]] += 1;
        let units = Array1::from_shape_simple_fn(width, || 10f64.powi(rng.random_range(-6..=6)));
        let x = exact.mapv(|entry| entry as f64) * units;
        let y = Array1::from_shape_simple_fn(rows, || rng.random::<f64>());
        let expected = spanned(exact);

        let data = Dense::new(x.view().into(), y.view().into(), None, false).unwrap();
        assert_eq!(fit(&data, &[0.5], Method::Auto, Runtime::SERIAL).unwrap().aliased, expected);
        let (x, y) = (Columns::Dense(x.view().into()), y.view().into());
        let model = Model { x, sets: Vec::new(), y, weights: None, penalty: &[] };
        assert_eq!(sparse::fit(&model, &[0.5], Runtime::SERIAL).unwrap().aliased, expected);
    }
}
