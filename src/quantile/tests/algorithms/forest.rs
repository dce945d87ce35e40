//! A tree's split against all splits, and a forest's quantiles against Meinshausen's weights.

use ndarray::{Array1, Array2};
use taufit_linalg::Runtime;
use taufit_quantile::forest::{Grown, Sample, Settings};

use crate::definition::{Regression, assert_close};
use crate::sample_quantile::by_sorting;

const STUMP: Settings =
    Settings { draws: None, min_leaf: 1, features: 4, max_depth: Some(1), max_leaves: None };
const TAUS: [f64; 3] = [0.05, 0.5, 0.81];

/// What a forest says of its training rows, with a row for each.
struct Answers {
    leaves: Array2<isize>,
    quantiles: Array2<f64>,
}

fn grow(problem: &Regression, settings: Settings, seeds: &[u64]) -> Answers {
    let (x, rows, runtime) = (problem.x.view(), problem.y.len(), Runtime::PARALLEL);
    let weights = (&problem.weights / 4.0).to_vec();
    let sample = Sample::new(x.into(), &problem.y.to_vec(), &weights, runtime).unwrap();
    let grown = Grown::new(&sample, settings, seeds, 1e9, runtime).unwrap();
    let forest = grown.view(&sample);
    let mut leaves = Array2::zeros((rows, seeds.len()));
    let mut quantiles = Array2::zeros((rows, TAUS.len()));
    forest.apply(x.into(), leaves.as_slice_mut().unwrap(), runtime).unwrap();
    forest.predict(x.into(), &TAUS, quantiles.as_slice_mut().unwrap(), runtime).unwrap();
    Answers { leaves, quantiles }
}

/// The weighted squared error about the means of the rows that go left and of the others.
fn squared_error(problem: &Regression, left: Array1<bool>) -> f64 {
    let side = |side: bool| {
        let weights = left.mapv(|left| f64::from(left == side)) * &problem.weights;
        let mean = problem.y.dot(&weights) / weights.sum().max(1.0);
        (&problem.y - mean).pow2().dot(&weights)
    };
    side(true) + side(false)
}

#[test]
fn a_stump_takes_the_split_with_the_least_squared_error() {
    for (seed, rows) in (0..).zip([20, 20, 300, 300]) {
        let problem = Regression::draw(seed, rows, 4);
        let errors = problem.x.indexed_iter().map(|((_, column), &threshold)| {
            squared_error(&problem, problem.x.column(column).mapv(|x| x <= threshold))
        });
        let leaves = grow(&problem, STUMP, &[seed]).leaves;
        let found = squared_error(&problem, leaves.column(0).mapv(|leaf| leaf == leaves[[0, 0]]));
        assert_close(found, errors.fold(f64::INFINITY, f64::min));
    }
}

#[test]
fn quantiles_are_those_of_the_rows_that_share_a_leaf() {
    for (seed, min_leaf) in (0..).zip([1, 1, 8, 8, 150, 150]) {
        let problem = Regression::draw(seed, 600, 4);
        let settings =
            Settings { draws: Some(600), min_leaf, features: 2, max_depth: None, ..STUMP };
        let Answers { leaves, quantiles } = grow(&problem, settings, &[1, 2, 3, 4, 5]);
        for row in (0..600).step_by(7) {
            let mut masses = Array1::<f64>::zeros(600);
            for tree in leaves.columns() {
                let shared = tree.mapv(|leaf| f64::from(leaf == tree[row])) * &problem.weights;
                masses.scaled_add(1.0 / shared.sum(), &shared);
            }
            let expected = by_sorting(&problem.y.to_vec(), &masses.to_vec(), &TAUS);
            assert_eq!(quantiles.row(row).to_vec(), expected);
        }
    }
}
