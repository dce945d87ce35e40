//! The simplex against all vertices. The interior point and preprocessing against their duals.

use ndarray::{Array1, Array2, s};
use taufit_linalg::Runtime;
use taufit_solver::{Argument, Dense, Error, Fit, Method, Preprocessing, fit, fit_from};

use crate::definition::{Regression, assert_close, least_at_vertices, level};

fn methods() -> [Method; 4] {
    let preprocessing = Method::Preprocessing(Preprocessing::default());
    [Method::Auto, Method::Simplex, Method::InteriorPoint, preprocessing]
}

/// A feasible dual whose objective is the loss proves the fit optimal.
#[track_caller]
pub fn assert_proved(problem: &Regression, taus: &[f64], fit: &Fit) {
    let mut duals = Array2::zeros((taus.len(), problem.y.len()));
    fit.proof.dual(&problem.data(), duals.as_slice_mut().unwrap(), Runtime::SERIAL).unwrap();
    for ((dual, level), &tau) in duals.outer_iter().zip(&fit.levels).zip(taus) {
        let scores = &dual / &problem.weights + (1.0 - tau);
        assert!(scores.iter().all(|score| (-1e-15..=1.0 + 1e-15).contains(score)));
        assert!(problem.x.t().dot(&dual).iter().all(|sum| sum.abs() < 1e-7));
        assert_close(problem.y.dot(&dual), level.loss);
        assert_close(problem.loss(&level.coef, tau), level.loss);
    }
}

#[test]
fn every_method_finds_the_best_vertex() {
    for seed in 0..24 {
        let [rows, width] = [[14, 4], [30, 3], [300, 2]][seed as usize % 3];
        let (problem, tau) = (Regression::draw(seed, rows, width), level(seed));
        let least = problem.least_loss(tau);
        for method in methods() {
            let fit = fit(&problem.data(), &[tau], method, Runtime::SERIAL).unwrap();
            assert_close(problem.loss(&fit.levels[0].coef, tau), least);
        }
    }
}

#[test]
fn a_resumed_simplex_finds_the_lowest_optimum_and_knows_if_there_are_others() {
    let (taus, mut ambiguous) = (Vec::from_iter((0..9).map(level)), 0);
    for seed in 0..30 {
        let problem = Regression::draw(2 * seed + 1, 12, 2);
        let height = |coef: &[f64]| problem.fitted(coef).dot(&problem.weights);
        let fit = fit(&problem.data(), &taus, Method::Simplex, Runtime::SERIAL).unwrap();
        for (found, &tau) in fit.levels.iter().zip(&taus) {
            let (least, mut unique) = (problem.least_loss(tau), true);
            let lowest = least_at_vertices(&problem.planes(), |coef| {
                if problem.loss(coef, tau) > least + 1e-9 {
                    return f64::INFINITY;
                }
                unique &= coef.iter().zip(&found.coef).all(|(a, b)| (a - b).abs() < 1e-9);
                height(coef)
            });
            assert_close(found.loss, least);
            assert_close(height(&found.coef), lowest);
            assert_eq!(found.unique, unique);
            ambiguous += usize::from(!unique);
        }
    }
    assert!(ambiguous > 0);
}

#[test]
fn the_interior_point_ends_at_a_proved_vertex_in_few_steps() {
    for (seed, tau) in (0..).zip([0.5, 0.5, 0.002, 0.002, 0.9, 0.9]) {
        let problem = Regression::draw(seed, 5000, 6);
        let [interior, simplex] = [Method::InteriorPoint, Method::Simplex]
            .map(|method| fit(&problem.data(), &[tau], method, Runtime::SERIAL).unwrap());
        assert_proved(&problem, &[tau], &interior);
        assert_proved(&problem, &[tau], &simplex);
        assert!((1..40).contains(&interior.levels[0].effort.iterations));
        assert!(interior.levels[0].effort.pivots < 100);
    }
}

#[test]
fn preprocessing_proves_its_fit_from_a_band_of_any_size() {
    for (seed, mm_factor) in (0..).zip([0.8, 0.8, 0.05, 0.05, 3.0, 3.0]) {
        let (mut problem, taus) = (Regression::draw(seed, 60_000, 4), [level(seed)]);
        problem.weights.slice_mut(s![..;7]).fill(1e-3);
        let method = Method::Preprocessing(Preprocessing { mm_factor, ..Default::default() });
        let fit = fit(&problem.data(), &taus, method, Runtime::PARALLEL).unwrap();
        assert_proved(&problem, &taus, &fit);
        assert!(mm_factor < 0.8 || (1..30_000).contains(&fit.levels[0].effort.band));
    }
}

#[test]
fn neighbouring_levels_that_share_a_band_are_each_proved() {
    let taus = Vec::from_iter((30..42).map(|percent| f64::from(percent) / 100.0));
    for seed in 0..2 {
        let problem = Regression::draw(seed, 40_000, 3);
        let fit = fit(&problem.data(), &taus, Method::Auto, Runtime::PARALLEL).unwrap();
        assert_proved(&problem, &taus, &fit);
    }
}

#[test]
fn a_start_changes_no_optimum() {
    let problem = Regression::draw(0, 20_000, 3);
    for start in [[0.5, 0.5, 0.5], [1e6, -1e6, 0.0]] {
        for method in methods() {
            let fit = fit_from(&problem.data(), &[0.5], Some(&start), method, Runtime::SERIAL);
            assert_proved(&problem, &[0.5], &fit.unwrap());
        }
    }
}

#[test]
fn rows_without_weight_change_nothing() {
    let mut problem = Regression::draw(0, 30_000, 5);
    problem.weights.slice_mut(s![20_000..]).fill(0.0);
    let kept = Regression {
        x: problem.x.slice(s![..20_000, ..]).to_owned(),
        y: problem.y.slice(s![..20_000]).to_owned(),
        weights: problem.weights.slice(s![..20_000]).to_owned(),
    };
    for method in methods() {
        let [all, few] = [&problem, &kept]
            .map(|one| fit(&one.data(), &[0.8], method, Runtime::PARALLEL).unwrap());
        assert_proved(&kept, &[0.8], &few);
        assert_eq!(all.levels[0].basis, few.levels[0].basis);
    }
}

#[test]
fn the_first_bad_value_is_the_one_named() {
    let (mut x, y) = (Array2::<f64>::ones((100_000, 2)), Array1::<f64>::zeros(100_000));
    x.slice_mut(s![777.., 1]).fill(f64::INFINITY);
    let data = Dense::new(x.view().into(), y.view().into(), None, true).unwrap();
    let expected =
        Error::BadValue { argument: Argument::Column(1), row: 777, value: f64::INFINITY };
    for method in methods() {
        assert_eq!(fit(&data, &[0.5], method, Runtime::PARALLEL).err(), Some(expected.clone()));
    }
}
