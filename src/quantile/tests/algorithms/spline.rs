//! The spline against all vertices of the problem in its values at the distinct x.

use ndarray::{Array1, Array2, aview1, s};
use taufit_linalg::Runtime;
use taufit_quantile::spline::{Shape, Spline, fit};

use crate::definition::{Plane, Regression, assert_close, least_at_vertices, level};

const PLACES: [f64; 5] = [0.0, 1.0, 1.5, 4.0, 5.0];

fn value_at(Spline { knots, values, .. }: &Spline, x: f64) -> f64 {
    let k = knots.partition_point(|&knot| knot <= x).min(knots.len() - 1) - 1;
    values[k] + (values[k + 1] - values[k]) * (x - knots[k]) / (knots[k + 1] - knots[k])
}

#[test]
fn every_shape_reaches_the_best_feasible_vertex() {
    let identity = Array2::<f64>::eye(PLACES.len());
    let gaps = Array2::from_shape_fn((4, 1), |(k, _)| PLACES[k + 1] - PLACES[k]);
    let slopes = (&identity.slice(s![1.., ..]) - &identity.slice(s![..-1, ..])) / gaps;
    let bends = &slopes.slice(s![1.., ..]) - &slopes.slice(s![..-1, ..]);
    for seed in 0..36 {
        let shape = Shape { monotone: seed as i8 % 3 - 1, curvature: seed as i8 / 3 % 3 - 1 };
        let (tau, penalty) = (level(seed / 2), [0.1, 1.5][seed as usize / 18]);
        let x = Array1::from_shape_fn(10, |row| PLACES[row % 5]);
        let dummies = Array2::from_shape_fn((10, 5), |(row, j)| f64::from(row % 5 == j));
        let problem = Regression { x: dummies, ..Regression::draw(seed, 10, 3) };
        let mut planes = problem.planes();
        let kinks = slopes.outer_iter().chain(bends.outer_iter());
        planes.extend(kinks.map(|row| Plane { normal: row.to_vec(), offset: 0.0 }));
        let objective = |values: &[f64]| {
            let (slopes, bends) = (slopes.dot(&aview1(values)), bends.dot(&aview1(values)));
            let obeys =
                |all: &Array1<f64>, sign| all.iter().all(|one| f64::from(sign) * one > -1e-12);
            if !(obeys(&slopes, shape.monotone) && obeys(&bends, shape.curvature)) {
                return f64::INFINITY;
            }
            problem.loss(values, tau) + penalty / 2.0 * bends.abs().sum()
        };

        let [x, y, weights] = [&x, &problem.y, &problem.weights].map(|all| all.as_slice().unwrap());
        let fits =
            fit(x, y, Some(weights), &[(tau, Some(penalty))], shape, Runtime::SERIAL).unwrap();
        let values = PLACES.map(|x| value_at(&fits[0], x));
        assert_close(objective(&values), least_at_vertices(&planes, objective));
        assert_close(fits[0].loss, problem.loss(&values, tau));
    }
}
