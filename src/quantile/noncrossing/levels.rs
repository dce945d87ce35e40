//! All the levels, and the links between neighbours.

use std::ops::Range;

use super::link::Link;
use super::member::{Member, Setting};
use crate::Result;

pub(super) struct Levels<'a, 'd> {
    pub setting: &'a Setting<'a, 'd>,
    pub members: Vec<Member>,
    /// For each level but the last.
    pub links: Vec<Link>,
}

impl Levels<'_, '_> {
    /// The longest runs of levels that are joined each to the next, of those with a `stale` link.
    pub fn stale_runs(&self) -> Vec<Range<usize>> {
        let (mut runs, mut first) = (Vec::new(), 0);
        for links in self.links.split(|link| !link.joined) {
            if links.iter().any(|link| link.stale) {
                runs.push(first..first + links.len() + 1);
            }
            first += links.len() + 1;
        }
        runs
    }

    /// The links within a run of levels.
    pub fn links_of(&mut self, run: &Range<usize>) -> &mut [Link] {
        &mut self.links[run.start..run.end - 1]
    }

    /// Does `work` for the levels of `run` side by side, and adds up what it counts.
    pub fn for_each(
        &mut self,
        run: &Range<usize>,
        work: impl Fn(usize, &mut Member) -> Result<usize> + Sync,
    ) -> Result<usize> {
        let visit = |total: &mut usize, place, member: &mut Member| {
            work(place, member).map(|count| *total += count)
        };
        let (members, cost) = (&mut self.members[run.clone()], self.setting.pass_cost());
        self.setting.context.runtime.fold(members, cost, || 0, visit, |all, more| *all += more)
    }
}
