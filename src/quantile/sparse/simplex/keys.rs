//! Each group's best effect while the other coefficients stay: its weighted quantile.

use taufit_linalg::select::key;

use super::{AT_BOUND, Release, Simplex};
use crate::sparse::layout::Problem;

/// From this many groups with the wrong key, changing them all beats a pivot for each.
const MANY_KEYS: usize = 4;

impl Simplex<'_> {
    /// Moves the effect of each group whose only basis row is to be released, if they are many.
    /// Returns whether they are.
    pub(super) fn rekey(&mut self, releases: &[Release]) -> bool {
        let design = self.problem.design;
        if releases.len() < MANY_KEYS {
            return false;
        }
        let lone = |release: &Release| {
            let group = design.group_of(self.basis.rows[release.slot])?;
            let basic = self.is_basic[design.members(group)].iter().filter(|&&basic| basic);
            (basic.count() == 1).then_some((release.slot, group))
        };
        let (mut order, place) = (Vec::new(), |row| (self.residuals[row], self.ties[row]));
        let best =
            |(slot, group)| (slot, best_key(self.problem, group, self.lean, place, &mut order));
        let mut changes = Vec::from_iter(releases.iter().filter_map(lone).map(best));
        changes.retain(|&(slot, row)| self.basis.rows[slot] != row);
        let many = changes.len() >= MANY_KEYS;
        changes.iter().filter(|_| many).for_each(|&(slot, row)| self.basis.rows[slot] = row);
        many
    }
}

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
