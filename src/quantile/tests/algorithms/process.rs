//! The quantile process against all vertices, and against single fits.

use taufit_linalg::Runtime;
use taufit_quantile::process::process;
use taufit_quantile::{Method, fit};

use crate::definition::{Regression, assert_close};

/// The least loss is concave in the level, so a piece that attains it at both ends does throughout.
fn assert_pieces_attain(problem: &Regression, every: usize, least_loss: impl Fn(f64) -> f64) {
    let found = process(&problem.data(), Runtime::PARALLEL).unwrap();
    assert!(found.tau.is_sorted() && found.tau[0] == 0.0 && found.tau.last() == Some(&1.0));
    for (piece, coef) in found.coef.chunks(problem.x.ncols()).enumerate().step_by(every) {
        for end in [piece, piece + 1] {
            let least = least_loss(found.tau[end]);
            assert_close(problem.loss(coef, found.tau[end]), least);
            assert_close(found.loss[end], least);
        }
    }
}

#[test]
fn each_piece_is_the_best_vertex_at_both_its_ends() {
    for seed in 0..12 {
        let problem = Regression::draw(seed, 16, 3);
        assert_pieces_attain(&problem, 1, |tau| problem.least_loss(tau));
    }
}

#[test]
fn a_walk_through_nested_bands_agrees_with_single_fits() {
    for (seed, every) in [(0, 101), (1, 3)] {
        let problem = Regression::draw(seed, 6000, 3);
        let single = |tau| fit(&problem.data(), &[tau], Method::Auto, Runtime::SERIAL).unwrap();
        let is_end = |tau: f64| tau == 0.0 || tau == 1.0;
        assert_pieces_attain(&problem, every, |tau| {
            if is_end(tau) { 0.0 } else { single(tau).levels[0].loss }
        });
    }
}
