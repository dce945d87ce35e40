//! Fits with many columns, against their duals and against the simplex alone.

use taufit_linalg::Runtime;
use taufit_solver::{Method, fit};

use crate::definition::{Regression, assert_close};
use crate::methods::assert_proved;

#[test]
fn the_interior_point_leaves_few_pivots() {
    for (seed, (rows, tau)) in (0..).zip([(150, 0.5), (400, 0.3), (2000, 0.95), (2000, 0.5)]) {
        let problem = Regression::draw(seed, rows, 140);
        let [interior, simplex] = [Method::InteriorPoint, Method::Simplex]
            .map(|method| fit(&problem.data(), &[tau], method, Runtime::SERIAL).unwrap());
        assert_proved(&problem, &[tau], &interior);
        assert_close(interior.levels[0].loss, simplex.levels[0].loss);
        assert!(interior.levels[0].effort.pivots < 70);
    }
}

#[test]
fn threads_change_no_bit() {
    let problem = Regression::draw(0, 1200, 300);
    let [serial, parallel] = [Runtime::SERIAL, Runtime::PARALLEL]
        .map(|runtime| fit(&problem.data(), &[0.7], Method::Auto, runtime).unwrap());
    assert_eq!(serial.method, Method::InteriorPoint);
    assert_eq!(serial.levels, parallel.levels);
}
