//! Powell's estimator against all vertices, and the walks against the Kaplan-Meier estimator.

use ndarray::Array2;
use rand::Rng;
use taufit_linalg::Runtime;
use taufit_quantile::censored::{Censoring, Rule, fit};

use crate::definition::{Regression, assert_close, least_at_vertices, random};

#[test]
fn powell_finds_the_lowest_valley_of_a_small_problem() {
    let (limit, tau) = (3.0, 0.4);
    for seed in 0..10 {
        let mut problem = Regression::draw(seed, 40, 2);
        problem.y.mapv_inplace(|y| y.min(limit));
        let above = problem.y.mapv(|y| limit - y).to_vec();
        let limits = Censoring::Limits { below: &[f64::INFINITY], above: &above, powell: true };
        let found = fit(&problem.data(), limits, &[tau], Runtime::SERIAL).unwrap();
        let objective =
            |coef: &[f64]| problem.loss_of(problem.fitted(coef).mapv(|y| y.min(limit)).view(), tau);
        assert_close(objective(&found.coef), least_at_vertices(&problem.planes(), objective));
        assert_close(objective(&found.coef), found.loss[0]);
    }
}

/// The Kaplan-Meier estimate of the chance of an event by `time`, from rows with distinct responses.
fn kaplan_meier(problem: &Regression, events: &[bool], rows: &[usize], time: f64) -> f64 {
    let Regression { y, weights, .. } = problem;
    let at_risk = |time| rows.iter().filter(|&&i| y[i] >= time).map(|&i| weights[i]).sum::<f64>();
    let passed = rows.iter().filter(|&&i| events[i] && y[i] <= time);
    1.0 - passed.map(|&i| 1.0 - weights[i] / at_risk(y[i])).product::<f64>()
}

#[test]
fn with_two_groups_each_estimator_inverts_their_kaplan_meier_curves() {
    let taus = [0.2, 0.4, 0.6];
    // A walk keeps one simplex on the smaller sample, and cuts bands from the larger.
    for rows in [500, 3000] {
        let (mut problem, mut rng) = (Regression::draw(0, rows, 2), random(1));
        problem.x = Array2::from_shape_fn((rows, 2), |(row, j)| f64::from(j == 0 || row % 2 == 1));
        let mut events = Vec::new();
        for (row, y) in problem.y.iter_mut().enumerate() {
            let (time, end) = (*y * (1 + row % 2) as f64, 10.0 * rng.random::<f64>());
            *y = time.min(end);
            events.push(time <= end);
        }
        let walk = |rule| Censoring::Path { events: &events, rule, steps: 400 };
        let local = Censoring::Local { events: &events, bandwidth: Some(0.1) };
        for censoring in [walk(Rule::Portnoy), walk(Rule::PengHuang), local] {
            let found = fit(&problem.data(), censoring, &taus, Runtime::SERIAL).unwrap();
            for (coef, tau) in found.coef.chunks(2).zip(taus) {
                for (group, time) in [coef[0], coef[0] + coef[1]].into_iter().enumerate() {
                    let members = Vec::from_iter((group..rows).step_by(2));
                    let reached = kaplan_meier(&problem, &events, &members, time);
                    // The curve rises by up to 4 / rows at an event, and the walk by 1 / 400 a step.
                    assert!(
                        (reached - tau).abs() < 8.0 / rows as f64 + 0.0025,
                        "{reached} at {tau}"
                    );
                }
            }
        }
    }
}
