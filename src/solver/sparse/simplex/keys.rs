//! Moving the effects of many groups at once, each to its best key.

use super::best_key::best_key;
use super::{Release, Simplex};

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
