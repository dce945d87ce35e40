//! For the tests: seeded data, and slow fits that are written from the definitions.
//!
//! An order is given as `below(i, j)`, which says whether `fitted[i] <= fitted[j]` is required.

use taufit_linalg::hash::uniform;

use crate::observation::Observation;

pub type Below<'a> = &'a dyn Fn(usize, usize) -> bool;

#[derive(Default)]
pub struct Random {
    draws: u64,
}

impl Random {
    pub fn uniform(&mut self) -> f64 {
        self.draws += 1;
        uniform(self.draws)
    }

    /// One of `0..count`.
    pub fn index(&mut self, count: usize) -> usize {
        (self.uniform() * count as f64) as usize
    }

    /// `len` draws from `0..count`.
    pub fn whole_numbers(&mut self, len: usize, count: usize) -> Vec<f64> {
        (0..len).map(|_| self.index(count) as f64).collect()
    }

    /// Small whole responses and weights, so that ties are common and sums are exact.
    pub fn rows(&mut self, len: usize) -> Vec<Observation> {
        let row =
            |_| Observation { y: self.index(7) as f64 - 3.0, weight: self.index(3) as f64 + 1.0 };
        (0..len).map(row).collect()
    }
}

pub fn responses_and_weights(rows: &[Observation]) -> [Vec<f64>; 2] {
    [rows.iter().map(|row| row.y).collect(), rows.iter().map(|row| row.weight).collect()]
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len(), "{found:?} is not {expected:?}");
    for (row, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= 1e-11 * b.abs().max(1.0), "row {row} is {a}, not {b}");
    }
}

pub fn mean(rows: impl Iterator<Item = Observation> + Clone) -> f64 {
    rows.clone().map(|row| row.y * row.weight).sum::<f64>()
        / rows.map(|row| row.weight).sum::<f64>()
}

/// Least squares on a line, as the slopes of the lower convex hull of the cumulative sums: each
/// level is the prefix of the remaining rows whose mean is least.
pub fn hull_slopes(rows: &[Observation]) -> Vec<f64> {
    let mut fitted = Vec::new();
    while fitted.len() < rows.len() {
        let (mut sum, mut weight, mut least, mut end) = (0.0, 0.0, f64::INFINITY, 0);
        for (index, row) in rows.iter().enumerate().skip(fitted.len()) {
            (sum, weight) = (sum + row.y * row.weight, weight + row.weight);
            if sum / weight <= least {
                (least, end) = (sum / weight, index + 1);
            }
        }
        fitted.resize(end, least);
    }
    fitted
}

pub fn contains(set: u32, node: usize) -> bool {
    set >> node & 1 == 1
}

fn pairs(count: usize, below: Below<'_>) -> Vec<[usize; 2]> {
    let all = (0..count).flat_map(|i| (0..count).map(move |j| [i, j]));
    all.filter(|&[i, j]| below(i, j)).collect()
}

/// Every set of nodes that holds all that is above each of its members, as bits.
pub fn upper_sets(count: usize, below: Below<'_>) -> Vec<u32> {
    let pairs = pairs(count, below);
    let is_upper = |&set: &u32| pairs.iter().all(|&[i, j]| !contains(set, i) || contains(set, j));
    (0..1 << count).filter(is_upper).collect()
}

/// `fitted[i] = max over upper sets U, min over lower sets L, of mean(U and L)`, where both hold `i`.
pub fn least_squares(rows: &[Observation], below: Below<'_>) -> Vec<f64> {
    let sets = upper_sets(rows.len(), below);
    let mean_of = |set| mean((0..rows.len()).filter(move |&i| contains(set, i)).map(|i| rows[i]));
    let value = |i| {
        let lower_sets = sets.iter().map(|set| !set).filter(|&set| contains(set, i));
        let least =
            |upper| lower_sets.clone().map(|lower| mean_of(upper & lower)).fold(f64::MAX, f64::min);
        sets.iter().copied().filter(|&set| contains(set, i)).map(least).fold(f64::MIN, f64::max)
    };
    (0..rows.len()).map(value).collect()
}

/// The pointwise smallest optimum of the check loss, by trying every fit that takes its values
/// among the responses. The losses must be exact, as for whole numbers and a `tau` in eighths.
pub fn smallest_quantile_fit(rows: &[Observation], tau: f64, below: Below<'_>) -> Vec<f64> {
    let mut values: Vec<f64> = rows.iter().map(|row| row.y).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    let mut fits = vec![Vec::new()];
    for node in 0..rows.len() {
        let longer = fits
            .iter()
            .flat_map(|fit| values.iter().map(move |&value| [&fit[..], &[value]].concat()));
        let holds = |fit: &[f64], i: usize, j: usize| !below(i, j) || fit[i] <= fit[j];
        fits = longer
            .filter(|fit| (0..node).all(|i| holds(fit, i, node) && holds(fit, node, i)))
            .collect();
    }
    let check = |residual: f64| (tau * residual).max((tau - 1.0) * residual);
    let loss = |fit: &Vec<f64>| {
        rows.iter().zip(fit).map(|(row, value)| row.weight * check(row.y - value)).sum::<f64>()
    };
    let least = fits.iter().map(loss).fold(f64::MAX, f64::min);
    fits.retain(|fit| loss(fit) == least);
    (0..rows.len()).map(|node| fits.iter().map(|fit| fit[node]).fold(f64::MAX, f64::min)).collect()
}

/// The fit under the maximum loss: the mean of the smallest and the largest optimum, kept between
/// the least response above and the greatest below. `below` must be reflexive and transitive.
pub fn middle_maximum_fit(rows: &[Observation], below: Below<'_>) -> Vec<f64> {
    let needed = |&[i, j]: &[usize; 2]| {
        let (a, b) = (rows[i], rows[j]);
        (a.y - b.y) * a.weight * b.weight / (a.weight + b.weight)
    };
    let error = pairs(rows.len(), below).iter().map(needed).fold(0.0, f64::max);
    let value = |node| {
        let under = (0..rows.len()).filter(|&i| below(i, node)).map(|i| rows[i]);
        let over = (0..rows.len()).filter(|&j| below(node, j)).map(|j| rows[j]);
        let floor = |error: f64| {
            under.clone().map(|row| row.y - error / row.weight).fold(f64::MIN, f64::max)
        };
        let ceiling = |error: f64| {
            over.clone().map(|row| row.y + error / row.weight).fold(f64::MAX, f64::min)
        };
        floor(error).midpoint(ceiling(error)).clamp(ceiling(0.0), floor(0.0))
    };
    (0..rows.len()).map(value).collect()
}
