//! A group's best effect while the other coefficients stay: its weighted quantile.

use taufit_linalg::select::key;

use crate::sparse::problem::Problem;

/// The row at the group's lowest weighted quantile (`lean` 1) or its highest (-1), where each row
/// lies at `place`. Rows at an infinite place count by their weight alone.
pub(super) fn best_key(
    problem: &Problem<'_>,
    group: usize,
    lean: f64,
    place: impl Fn(usize) -> (f64, f64),
    order: &mut Vec<(u64, u64, usize)>,
) -> usize {
    let members = problem.design.members(group);
    let mut slope = problem.high[members.clone()].iter().sum::<f64>() * (1.0 - lean * AT_BOUND);
    order.clear();
    for row in members {
        let (first, second) = place(row);
        if first.is_finite() {
            order.push((key(first), key(second), row));
        }
        slope -= f64::from(first == f64::NEG_INFINITY) * (problem.high[row] - problem.low[row]);
    }
    let mut left = &mut order[..];
    while left.len() > 1 {
        let middle = left.len() / 2;
        left.select_nth_unstable(middle);
        let (lower, upper) = left.split_at_mut(middle);
        let weight: f64 = lower.iter().map(|&(.., row)| problem.high[row] - problem.low[row]).sum();
        (left, slope) = if weight >= slope { (lower, slope) } else { (upper, slope - weight) };
    }
    left.first().map_or(problem.design.starts[group], |&(.., row)| row)
}

/// A dual is at a bound within this share of its interval, beside the rounding of the sums.
pub(super) const AT_BOUND: f64 = 1e-11;
