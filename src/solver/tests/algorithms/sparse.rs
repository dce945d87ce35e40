//! Fixed effects and a sparse X against the same design written out in full.

use ndarray::{Array2, Axis, concatenate, s};
use taufit_linalg::Runtime;
use taufit_solver::sparse::{self, Columns, Csr, Level, Model};
use taufit_solver::{Method, fit};

use crate::definition::{Regression, assert_close, level};
use crate::methods::assert_proved;

/// A regression on two slopes, and then on a dummy for each of `groups`, with the rows' labels.
fn panel(seed: u64, rows: usize, groups: usize) -> (Regression, Vec<i64>) {
    let plain = Regression::draw(seed, rows, 3);
    let dummies = Array2::from_shape_fn((rows, groups), |(row, j)| f64::from(row % groups == j));
    let x = concatenate![Axis(1), plain.x.slice(s![.., 1..]), dummies];
    (Regression { x, ..plain }, (0..rows).map(|row| (row % groups) as i64).collect())
}

fn solve<'a>(problem: &'a Regression, x: Columns<'a>, sets: Vec<&'a [i64]>, tau: f64) -> Level {
    let (y, weights) = (problem.y.view().into(), Some(problem.weights.view().into()));
    let model = Model { x, sets, y, weights, penalty: &[] };
    model.check(Runtime::SERIAL).unwrap();
    sparse::fit(&model, &[tau], Runtime::SERIAL).unwrap().levels.remove(0)
}

/// Fits the panel with absorbed effects, and as a sparse X.
fn assert_both_reach(problem: &Regression, labels: &[i64], tau: f64, least: f64) {
    let slopes = Columns::Dense(problem.x.slice(s![.., ..2]).into());
    let Level { mut coef, effects, intercept, loss, .. } =
        solve(problem, slopes, vec![labels], tau);
    coef.extend(effects[0].iter().map(|effect| intercept + effect));
    assert_close(problem.loss(&coef, tau), least);
    assert_close(loss, least);

    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in problem.x.outer_iter() {
        for (column, &value) in (0..).zip(row).filter(|&(_, &value)| value != 0.0) {
            columns.push(column);
            values.push(value);
        }
        starts.push(values.len() as i64);
    }
    let x = Csr { starts: &starts, columns: &columns, values: &values, width: coef.len() };
    assert_close(
        problem.loss(&solve(problem, Columns::Sparse(x), Vec::new(), tau).coef, tau),
        least,
    );
}

#[test]
fn small_panels_reach_the_best_vertex() {
    for seed in 0..18 {
        let (problem, labels) = panel(seed, 15, 3);
        assert_both_reach(&problem, &labels, level(seed), problem.least_loss(level(seed)));
    }
}

#[test]
fn large_panels_reach_the_proved_dense_fit() {
    for seed in 0..4 {
        let ((problem, labels), tau) = (panel(seed, 20_000, 20), level(2 * seed));
        let dense = fit(&problem.data(), &[tau], Method::Auto, Runtime::SERIAL).unwrap();
        assert_proved(&problem, &[tau], &dense);
        assert_both_reach(&problem, &labels, tau, dense.levels[0].loss);
    }
}
