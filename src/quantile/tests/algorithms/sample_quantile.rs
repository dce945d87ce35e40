//! Sample quantiles against sorting.

use taufit_linalg::Runtime;
use taufit_quantile::sample_quantiles;

use crate::definition::Regression;

/// For each level, the least value at which the cumulative weight reaches that share of the total.
pub fn by_sorting(values: &[f64], weights: &[f64], taus: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let total: f64 = weights.iter().sum();
    let quantile = |tau: &f64| {
        let mut reached = 0.0;
        let row = order.iter().find(|&&row| {
            reached += weights[row];
            reached >= (tau - 1e-13) * total
        });
        values[*row.unwrap()]
    };
    taus.iter().map(quantile).collect()
}

#[test]
fn selection_brackets_and_buckets_agree_with_sorting() {
    for (seed, rows) in (0..).zip([1, 2, 40, 40, 5000, 5000, 100_000, 100_000]) {
        let Regression { y, weights, .. } = Regression::draw(seed, rows, 3);
        for count in [1, 3, 39] {
            let taus =
                Vec::from_iter((1..=count).rev().map(|k| f64::from(k) / f64::from(count + 1)));
            for weights in [None, Some(&weights)] {
                let given = weights.map(|weights| weights.view().into());
                let found = sample_quantiles(y.view().into(), given, &taus, Runtime::PARALLEL);
                let weights = weights.map_or(vec![1.0; rows], |weights| weights.to_vec());
                assert_eq!(found.unwrap(), by_sorting(&y.to_vec(), &weights, &taus));
            }
        }
    }
}
