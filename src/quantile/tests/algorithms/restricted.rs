//! Penalties, constraints and non-crossing levels against all feasible vertices.

use ndarray::{Array2, array, aview1};
use taufit_linalg::Runtime;
use taufit_quantile::Method;
use taufit_quantile::noncrossing::fit_noncrossing;
use taufit_quantile::restricted::{Refit, Stage, Step, Terms, fit_restricted, lasso_path};

use crate::definition::{Plane, Regression, assert_close, least_at_vertices, level};

const OPEN: f64 = f64::INFINITY;

/// The loss and `scale` times the penalty, or infinity if `coef` breaks a limit.
fn objective(problem: &Regression, terms: Terms<'_>, scale: f64, coef: &[f64], tau: f64) -> f64 {
    let within = |values: &[f64], [low, high]: [&[f64]; 2]| {
        values
            .iter()
            .enumerate()
            .all(|(j, value)| (low[j] - 1e-12..=high[j] + 1e-12).contains(value))
    };
    let constrained = terms.matrix.dot(&aview1(coef)).to_vec();
    if !(within(coef, terms.bounds) && within(&constrained, terms.limits)) {
        return OPEN;
    }
    problem.loss(coef, tau) + scale * aview1(coef).abs().dot(&aview1(terms.penalties))
}

fn least(problem: &Regression, terms: Terms<'_>, scale: f64, tau: f64) -> f64 {
    let mut planes = problem.planes();
    for (j, unit) in Array2::eye(problem.x.ncols()).outer_iter().enumerate() {
        let offsets = [0.0, terms.bounds[0][j], terms.bounds[1][j]];
        planes.extend(offsets.map(|offset| Plane { normal: unit.to_vec(), offset }));
    }
    for (k, row) in terms.matrix.outer_iter().enumerate() {
        planes.extend(terms.limits.map(|limits| Plane { normal: row.to_vec(), offset: limits[k] }));
    }
    planes.retain(|plane| plane.offset.is_finite());
    least_at_vertices(&planes, |coef| objective(problem, terms, scale, coef, tau))
}

#[test]
fn a_penalty_with_bounds_and_a_constraint_reaches_the_best_feasible_vertex() {
    let matrix = array![[0.0, 1.0, 2.0]];
    for seed in 0..18 {
        let (problem, tau) = (Regression::draw(seed, 25, 3), level(seed));
        let floor = [if seed % 3 == 0 { 1.0 } else { -OPEN }];
        let terms = Terms {
            penalties: &[0.0, 2.0, 0.5],
            bounds: [&[-OPEN, 0.2, -OPEN], &[0.5, OPEN, OPEN]],
            matrix: matrix.view(),
            limits: [&floor, &[1.0]],
        };
        let (data, least) = (problem.data(), least(&problem, terms, 1.0, tau));
        for method in [Method::Simplex, Method::InteriorPoint] {
            let fits = fit_restricted(&data, &[tau], terms, None, method, Runtime::SERIAL).unwrap();
            assert_close(objective(&problem, terms, 1.0, &fits[0].level.coef, tau), least);
        }
    }
}

#[test]
fn each_step_of_a_lasso_path_is_the_best_vertex() {
    let (matrix, scales) = (Array2::zeros((0, 4)), [40.0, 10.0, 3.0, 1.0, 0.1]);
    for seed in 0..6 {
        let (problem, tau, mut path) = (Regression::draw(seed, 14, 4), level(seed), Vec::new());
        let data = problem.data();
        let terms = Terms {
            penalties: &[0.0, 1.0, 1.0, 2.0],
            bounds: [&[-OPEN; 4], &[OPEN; 4]],
            matrix: matrix.view(),
            limits: [&[], &[]],
        };
        let next = |last: Option<Step>| {
            path.extend(last.map(|fit| fit.coef));
            scales.get(path.len()).map(|&scale| Stage { scale, shares: None })
        };
        lasso_path(&data, tau, terms, Runtime::SERIAL, next).unwrap();
        for (step, scale) in scales.into_iter().enumerate() {
            let found = objective(&problem, terms, scale, &path[step], tau);
            assert_close(found, least(&problem, terms, scale, tau));
        }
    }
}

#[test]
fn each_refit_under_other_penalties_is_the_best_feasible_vertex() {
    let matrix = array![[0.0, 1.0, -1.0, 0.0]];
    let penalties =
        [[0.0, 9.0, 2.0, 4.0], [0.0, 0.5, 6.0, 1.0], [0.0, 3.0, 0.0, 0.2], [0.0, 0.1, 0.0, 8.0]];
    for seed in 0..6 {
        let (problem, tau) = (Regression::draw(seed, 12, 4), level(seed));
        let terms = Terms {
            penalties: &[0.0; 4],
            bounds: [&[-OPEN, -OPEN, -OPEN, 0.0], &[OPEN; 4]],
            matrix: matrix.view(),
            limits: [&[0.0], &[OPEN]],
        };
        let data = problem.data();
        let mut refit = Refit::new(&data, tau, terms, Runtime::SERIAL).unwrap();
        for penalties in &penalties {
            let (coef, terms) =
                (refit.solve(penalties).unwrap().level.coef, Terms { penalties, ..terms });
            assert_close(
                objective(&problem, terms, 1.0, &coef, tau),
                least(&problem, terms, 1.0, tau),
            );
        }
    }
}

#[test]
fn two_levels_reach_the_best_vertex_at_which_they_do_not_cross() {
    let (taus, mut binding) = ([0.4, 0.55], 0);
    for seed in 0..24 {
        let problem = Regression::draw(seed, 8, 2);
        let mut planes = Vec::new();
        for Plane { normal: x, offset } in problem.planes() {
            planes.push(Plane { normal: vec![x[0], x[1], 0.0, 0.0], offset });
            planes.push(Plane { normal: vec![0.0, 0.0, x[0], x[1]], offset });
            planes.push(Plane { normal: vec![x[0], x[1], -x[0], -x[1]], offset: 0.0 });
        }
        let objective = |coef: &[f64]| {
            let (lower, upper) = coef.split_at(2);
            let cross =
                (problem.fitted(upper) - problem.fitted(lower)).iter().any(|&gap| gap < -1e-12);
            if cross { OPEN } else { problem.loss(lower, taus[0]) + problem.loss(upper, taus[1]) }
        };
        let joint =
            fit_noncrossing(&problem.data(), &taus, None, Method::Auto, Runtime::SERIAL).unwrap();
        let coef = Vec::from_iter(joint.fit.levels.iter().flat_map(|level| level.coef.clone()));
        assert_close(objective(&coef), least_at_vertices(&planes, objective));
        binding += usize::from(joint.binding);
    }
    assert!(binding > 0);
}
