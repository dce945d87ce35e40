//! Every method against the definition: the best of all fits that interpolate `p` rows.

use ndarray::{Array1, Array2, Axis};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::Runtime;
use taufit_solver::{Argument, Dense, Error, Method, Preprocessing, fit};

fn methods() -> [Method; 4] {
    let preprocessing = Method::Preprocessing(Preprocessing::default());
    [Method::Auto, Method::Simplex, Method::InteriorPoint, preprocessing]
}

fn check_loss(residual: f64, tau: f64) -> f64 {
    residual * if residual > 0.0 { tau } else { tau - 1.0 }
}

/// The least loss of any line through two of the points.
fn best_line(x: &Array1<f64>, y: &Array1<f64>, tau: f64) -> f64 {
    let pairs =
        (0..x.len()).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|&(i, j)| x[i] != x[j]);
    let loss = |(i, j): (usize, usize)| {
        let slope = (y[i] - y[j]) / (x[i] - x[j]);
        x.iter().zip(y).map(|(u, v)| check_loss(v - y[i] - slope * (u - x[i]), tau)).sum::<f64>()
    };
    pairs.map(loss).fold(f64::INFINITY, f64::min)
}

#[test]
fn lines_through_tied_points_are_the_best_of_all() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for rows in [10, 40, 300].repeat(8) {
        let x = Array1::from_shape_fn(rows, |row| {
            f64::from(rng.random_range(0..6)) + (row % 2) as f64 / 2.0
        });
        let y = x.mapv(|x| (x * rng.random::<f64>() * 3.0).round());
        let tau = f64::from(rng.random_range(1..10)) / 10.0;
        let data =
            Dense::new(x.view().insert_axis(Axis(1)).into(), y.view().into(), None, true).unwrap();
        let best = best_line(&x, &y, tau);
        for method in methods() {
            let loss = fit(&data, &[tau], method, Runtime::SERIAL).unwrap().levels[0].loss;
            assert!((loss - best).abs() <= 1e-12 * best, "{method:?}: {loss} against {best}");
        }
    }
}

#[test]
fn the_dual_proves_a_large_weighted_fit_optimal() {
    let (mut rng, rows, tau) = (Xoshiro256PlusPlus::seed_from_u64(1), 30_000, 0.8);
    let x = Array2::from_shape_simple_fn((rows, 5), || rng.random::<f64>());
    let y = x.sum_axis(Axis(1)).mapv(|mean| mean * rng.random::<f64>());
    let weights = Array1::from_shape_simple_fn(rows, || f64::from(rng.random_range(0..4)));
    let data =
        Dense::new(x.view().into(), y.view().into(), Some(weights.view().into()), false).unwrap();
    for method in methods() {
        let fit = fit(&data, &[tau], method, Runtime::PARALLEL).unwrap();
        let mut dual = Array1::zeros(rows);
        fit.proof.dual(&data, dual.as_slice_mut().unwrap(), Runtime::PARALLEL).unwrap();
        let residuals = &y - &x.dot(&Array1::from(fit.levels[0].coef.clone()));
        let loss = residuals.mapv(|residual| check_loss(residual, tau)).dot(&weights);
        assert!(dual.iter().zip(&weights).all(|(d, w)| (w * (tau - 1.0)..=w * tau).contains(d)));
        assert!(x.t().dot(&dual).iter().all(|sum| sum.abs() < 1e-9));
        assert!((y.dot(&dual) - loss).abs() < 1e-12 * loss);
        assert!((fit.levels[0].loss - loss).abs() < 1e-12 * loss);
    }
}

#[test]
fn the_first_bad_value_is_the_one_named() {
    let (mut x, y) = (Array2::<f64>::ones((100_000, 2)), Array1::<f64>::zeros(100_000));
    x.slice_mut(ndarray::s![777.., 1]).fill(f64::INFINITY);
    let data = Dense::new(x.view().into(), y.view().into(), None, true).unwrap();
    let expected =
        Error::BadValue { argument: Argument::Column(1), row: 777, value: f64::INFINITY };
    for method in methods() {
        assert_eq!(fit(&data, &[0.5], method, Runtime::PARALLEL).err(), Some(expected.clone()));
    }
}
