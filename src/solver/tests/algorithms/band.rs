//! The screen against residuals, and a growing band against the simplex on all the rows.

use std::cell::Cell;

use ndarray::Array1;
use taufit_linalg::Runtime;
use taufit_solver::band::grow::Growing;
use taufit_solver::band::screen::Screen;
use taufit_solver::data::field::{ID, REACH};
use taufit_solver::data::pass::Scan;
use taufit_solver::data::rows::{Collect, Rows};
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::Survey;
use taufit_solver::data::units::View;
use taufit_solver::problem::{Context, Linear, Outcome};
use taufit_solver::simplex;

use crate::definition::{Regression, assert_close};

const TAU: f64 = 0.3;
const ROWS: usize = 4000;
/// It misses the optimum, 0.3 in each coefficient, by some 80 rows.
const CENTRE: [f64; 3] = [0.4, 0.3, 0.3];

/// Calls `test` with the problem as the solvers see it. Its units are ordinary, so they are kept.
fn with_rows(problem: &Regression, test: impl FnOnce(&mut Context<'_>, &Rows)) {
    let (source, runtime) = (&problem.data(), Runtime::SERIAL);
    let survey = Survey::new(source, ROWS, runtime).unwrap();
    let view = View { frame: &survey.frame, tau: TAU };
    let viewed = Viewed { source, view, checksum: &Cell::new(None), passes: Cell::new(0) };
    let mut rows = viewed.scan(&Collect, runtime).unwrap();
    (0..ROWS).for_each(|row| rows.set(row, REACH, 1.0));
    let preference = problem.x.t().dot(&problem.weights).to_vec();
    test(&mut Context { preference, ..Context::new(runtime, &survey.whitening, 0.0) }, &rows);
}

fn grow(context: &mut Context<'_>, rows: &Rows, linear: &Linear) -> Outcome {
    let mut band = Growing { share: 0.004, growth: 2.0, widest: 0.5, repairs: 2 };
    let cut = |context: &Context<'_>, share| {
        rows.scan(&Screen::closest(context, rows, &CENTRE, share)?, context.runtime)
    };
    let outcome = band.solve(context, rows, linear, None, cut, |context, near, linear| {
        simplex::solve(context, near, linear, &CENTRE)
    });
    outcome.unwrap().expect("a band of under half the rows settles it")
}

#[test]
fn the_screen_keeps_the_near_rows_and_sums_the_duals_of_the_others() {
    let problem = Regression::draw(0, ROWS, 3);
    with_rows(&problem, |context, rows| {
        let screen = Screen { limits: [0.1, 0.3], ..Screen::nothing(&CENTRE, 0.0) };
        let split = rows.scan(&screen, context.runtime).unwrap();
        let residuals = &problem.y - problem.fitted(&CENTRE);
        let is_near = |row: usize| (-0.1..=0.3).contains(&residuals[row]);
        let near = (0..ROWS).filter(|&row| is_near(row)).map(|row| row as f64);
        assert_eq!(split.near.field(ID), Vec::from_iter(near));
        let duals = Array1::from_shape_fn(ROWS, |row| {
            f64::from(!is_near(row))
                * problem.weights[row]
                * (TAU - f64::from(residuals[row] < 0.0))
        });
        for (&found, expected) in split.glob.sum.iter().zip(problem.x.t().dot(&duals)) {
            assert_close(found, expected);
        }
    });
}

#[test]
fn a_band_that_is_too_narrow_grows_to_the_optimum_of_all_rows() {
    for seed in 0..6 {
        let problem = Regression::draw(seed, ROWS, 3);
        with_rows(&problem, |context, rows| {
            let none = Linear::zero(3);
            let banded = grow(context, rows, &none).ok().unwrap();
            let whole = simplex::solve(context, rows, &none, &CENTRE).unwrap().ok().unwrap();
            assert_close(banded.loss, whole.loss);
            assert_close(problem.loss(&banded.coef, TAU), whole.loss);
        });
    }
}

#[test]
fn a_linear_term_that_outweighs_the_rows_gives_a_ray_of_descent() {
    let problem = Regression::draw(0, ROWS, 3);
    with_rows(&problem, |context, rows| {
        let pull = 100.0 * problem.weights.sum();
        let linear = Linear { sum: vec![pull, 0.0, 0.0], mass: pull };
        let ray = grow(context, rows, &linear).err().unwrap().ray.unwrap();
        let objective = |length: f64| {
            let coef = Vec::from_iter(ray.iter().map(|entry| length * entry));
            problem.loss(&coef, TAU) - pull * coef[0]
        };
        assert!(objective(2e9) < objective(1e9));
    });
}
