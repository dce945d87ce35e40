//! The interior point on a run of levels, in time linear in their number.
//!
//! A row of data touches one level and a cut touches two neighbours, so the normal equations are
//! block tridiagonal. The run takes in the cuts that its path crosses as it goes. Found only at
//! its end, each batch of them would cost another run, and more levels need more batches.

use std::ops::Range;

use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square};
use taufit_solver::RowSource;
use taufit_solver::data::field::{HIGH, LOW};
use taufit_solver::data::residuals::dithered;
use taufit_solver::data::units::typical_size;
use taufit_solver::interior_point::mehrotra::{
    self, Iterate, System, add_grams, add_sums, fill_fitted,
};

use super::banded::Banded;
use super::levels::Levels;
use super::locate::DITHERED_CROSSING;
use crate::Result;

/// The run ends at a mean product of `ACCURACY * row weight * dither`.
const ACCURACY: f64 = 1e-3;
/// The cuts of a link start with multipliers that add up to this share of a band's weight.
const FIRST_FORCE: f64 = 0.05;
/// The levels are pulled down by this share of a row's weight, which leads to the optimum that the
/// simplex prefers if there are several.
const TILT: f64 = 1e-3;
/// The run pauses to search for cuts whenever the mean product has fallen by this factor.
const PAUSE: f64 = 4.0;
/// After a search that finds none, it goes on by this factor.
const QUIET_PAUSE: f64 = 100.0;
/// For each row that has crossed, a link takes this many of the closest, since those are next.
const TAKEN: usize = 2;
/// A search reads every row for every link. It pays from this many levels,
const LONG_RUN: usize = 32;
/// if they are so close together that the mean row is in this many bands.
const OVERLAP: usize = 4;

/// The whitened rows of a level's band, or those of the cuts between it and the next.
struct Group {
    blocks: Vec<Block>,
    rows: Range<usize>,
    /// The first unknown of the level.
    first: usize,
    is_link: bool,
    gram: Square,
}

impl Group {
    fn new(blocks: Vec<Block>, rows: Range<usize>, first: usize, is_link: bool) -> Self {
        Self { blocks, rows, first, is_link, gram: Square::zeros(0) }
    }
}

/// The slack that a new cut is taken to have, and its multiplier.
struct Pressure {
    slack: f64,
    force: f64,
}

struct Chain<'a> {
    width: usize,
    groups: Vec<Group>,
    linear: Vec<f64>,
    normal: Banded,
    runtime: Runtime<'a>,
}

impl System for Chain<'_> {
    const CURVED: bool = false;

    fn fitted(&self, x: &[f64], out: &mut [f64]) {
        for Group { blocks, rows, first, is_link, .. } in &self.groups {
            let mut own = x[*first..][..self.width].to_vec();
            if *is_link {
                own.iter_mut().zip(&x[first + self.width..]).for_each(|(x, next)| *x = next - *x);
            }
            fill_fitted(blocks, &own, &mut out[rows.clone()]);
        }
    }

    fn imbalance(&self, _: &[f64], duals: &[f64]) -> Vec<f64> {
        let (mut sums, mut own) = (self.linear.clone(), vec![0.0; self.width]);
        for Group { blocks, rows, first, is_link, .. } in &self.groups {
            own.fill(0.0);
            add_sums(blocks, &duals[rows.clone()], &mut own);
            let (lower, upper) = sums[*first..].split_at_mut(self.width);
            add_scaled(lower, if *is_link { -1.0 } else { 1.0 }, &own);
            if *is_link {
                add_scaled(&mut upper[..self.width], 1.0, &own);
            }
        }
        sums
    }

    fn factor(&mut self, curvatures: &[f64]) -> bool {
        let (width, runtime) = (self.width, self.runtime);
        let form = |_, group: &mut Group| {
            group.gram = Square::zeros(width);
            let curvatures = curvatures[group.rows.clone()].chunks(BLOCK_ROWS);
            for (block, curvatures) in group.blocks.chunks(1).zip(curvatures) {
                if runtime.check().is_ok() {
                    add_grams(block, curvatures, &mut group.gram);
                }
            }
            group.gram.mirror();
        };
        let cost = curvatures.len() / self.groups.len() * width * width / 2;
        let formed = runtime.for_each(&mut self.groups, cost, form).is_ok();
        self.normal.clear();
        for Group { first, is_link, gram, .. } in &self.groups {
            match is_link {
                true => self.normal.add_difference(*first, gram),
                false => self.normal.add(*first, gram),
            }
        }
        formed && self.normal.factor(runtime)
    }

    fn solve(&self, vector: &mut [f64]) {
        self.normal.solve(vector);
    }
}

impl Levels<'_, '_> {
    /// Moves the levels of `run` close to the optimum of their bands and cuts.
    pub(super) fn solve_chain(&mut self, run: &Range<usize>) -> Result<()> {
        let (setting, width) = (self.setting, self.setting.context.width());
        let (runtime, dither) = (setting.context.runtime, setting.context.dither);
        let (transform, unknowns) = (&setting.survey.whitening.transform, run.len() * width);
        let normal = Banded::zeros(unknowns, 2 * width);
        let mut chain = Chain { width, groups: Vec::new(), linear: Vec::new(), normal, runtime };

        let cap = setting.ample_force(self.members.len());
        let (mut iterates, mut spreads) = (Vec::new(), Vec::new());
        for (place, member) in self.members[run.clone()].iter().enumerate() {
            let (band, first) = (member.band(), iterates.len());
            let held = setting.held(member, cap);
            let residuals = held.values(|block, out| dithered(block, &member.anchor, dither, out));
            spreads
                .push(typical_size(&mut residuals[..band.near.len()].to_vec()).unwrap_or(dither));
            let intervals = held.field(LOW).into_iter().zip(held.field(HIGH));
            iterates.extend(residuals.into_iter().zip(intervals).map(|(residual, interval)| {
                Iterate::central(residual, interval.into(), spreads[place])
            }));
            let mut linear = band.glob.sum.clone();
            add_scaled(&mut linear, -TILT * setting.row_weight, &setting.centre);
            chain.linear.extend(transform.transposed_times(&linear));
            let blocks = held.transformed(transform, 0, runtime)?;
            chain.groups.push(Group::new(blocks, first..iterates.len(), place * width, false));
        }

        for member in &mut self.members[run.clone()] {
            (member.coef, member.vertex) = (member.anchor.clone(), None);
        }

        let searches = run.len() >= LONG_RUN && iterates.len() >= OVERLAP * setting.data.rows();
        let last = ACCURACY * setting.row_weight * dither;
        let typical = spreads.iter().sum::<f64>() / spreads.len() as f64;
        let mut target = if searches { setting.row_weight * typical / PAUSE } else { last };
        let sizes = Vec::from_iter(chain.groups.iter().map(|group| group.rows.len() as f64));
        self.add_cuts(run, &mut chain, &mut iterates, |place, slack, count| {
            let force = FIRST_FORCE * setting.row_weight * sizes[place] / count as f64;
            Pressure { slack: slack.abs() + spreads[place] + spreads[place + 1], force }
        })?;
        loop {
            let (x, iterations) =
                mehrotra::minimise(&mut chain, &mut iterates, unknowns, target.max(last), runtime)?;
            runtime.check()?;
            for (member, step) in self.members[run.clone()].iter_mut().zip(x.chunks(width)) {
                add_scaled(&mut member.coef, 1.0, &transform.times(step));
                member.effort.iterations += iterations;
            }
            if target <= last {
                break;
            }
            let (links, mut crossed) = (Vec::from_iter(run.start..run.end - 1), false);
            for found in self.closest(&links, DITHERED_CROSSING * dither)? {
                crossed |= found.crossed > 0;
                let taken = found.cuts.into_iter().take(TAKEN * found.crossed);
                self.links[found.link].cuts.extend(taken);
            }
            // A late cut starts with the mean product, so that the path stays central.
            self.add_cuts(run, &mut chain, &mut iterates, |_, slack, _| {
                let slack = slack.abs() + target / setting.row_weight;
                Pressure { slack, force: target / slack }
            })?;
            target /= if crossed { PAUSE } else { QUIET_PAUSE };
        }
        for (member, group) in self.members[run.clone()].iter_mut().zip(&chain.groups) {
            let pinned = &iterates[group.rows.end - setting.pinned.len()..group.rows.end];
            member.force = pinned.iter().fold(0.0, |all, row| row.dual.abs().max(all));
        }
        for (link, group) in self.links_of(run).iter_mut().zip(&chain.groups[run.len()..]) {
            link.force =
                iterates[group.rows.clone()].iter().fold(0.0, |all, row| row.dual.max(all));
            link.cuts.iter_mut().for_each(|cut| cut.basic = false);
        }
        Ok(())
    }

    /// Gives the chain the cuts that it lacks. `start` gives each one's first iterate, from its
    /// link's place in the run, its true slack and the number of the link's cuts.
    fn add_cuts(
        &self,
        run: &Range<usize>,
        chain: &mut Chain<'_>,
        iterates: &mut Vec<Iterate>,
        start: impl Fn(usize, f64, usize) -> Pressure,
    ) -> Result<()> {
        let (setting, context) = (self.setting, &self.setting.context);
        let cap = setting.ample_force(self.members.len());
        let mut groups = chain.groups.split_off(run.len()).into_iter();
        let mut earlier = iterates.split_off(chain.groups[run.len() - 1].rows.end).into_iter();
        for (place, link) in (run.start..run.end - 1).enumerate() {
            context.runtime.check()?;
            let (cuts, first, step) = (&self.links[link].cuts, iterates.len(), self.step(link));
            let group = groups.next();
            let held = group.as_ref().map_or(0, |group| group.rows.len());
            iterates.extend(earlier.by_ref().take(held));
            iterates.extend(cuts[held..].iter().map(|cut| {
                let actual = dot(&cut.row, &step) - context.dither * cut.noise(link);
                let Pressure { slack, force } = start(place, actual, cuts.len());
                let mut row = Iterate::central(-slack, [0.0, cap], 2.0 * slack * force / cap);
                row.residual = -actual;
                row
            }));
            let transform = &setting.survey.whitening.transform;
            let blocks = match group.filter(|_| held == cuts.len()) {
                Some(group) => group.blocks,
                None => self.links[link].transformed(transform, context.runtime)?,
            };
            chain.groups.push(Group::new(blocks, first..iterates.len(), place * chain.width, true));
        }
        Ok(())
    }
}
