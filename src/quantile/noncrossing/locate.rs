//! Which levels to join into runs, and the bands of rows on which each run is located.

use std::ops::Range;

use taufit_linalg::memory::ensure_room;
use taufit_solver::band::screen::Screen;
use taufit_solver::data::checks::working_numbers;
use taufit_solver::data::pass::Scan;
use taufit_solver::data::units::set_level;
use taufit_solver::{PerColumn, RowSource};

use super::cuts::Closest;
use super::levels::Levels;
use crate::Result;

/// The fewest rows in a band.
const LEAST_BAND: PerColumn = PerColumn { each: 6, plus: 16 };
/// A band holds the rows that its level could pass on moving `DEPTHS * depth of the crossing`.
const DEPTHS: f64 = 2.0;
/// A band around a pilot reaches this many standard errors to each side.
const PILOT_ERRORS: f64 = 2.0;
/// This many missing rows and cuts cost the simplex about as much as another interior point run.
pub(super) const FEW_MISSING: usize = 8;
/// A missing cut can cost several pivots for each unknown, so larger runs are located with them all.
const FEW_UNKNOWNS: usize = 200;
/// The dither can make levels cross by this many times itself.
pub(super) const DITHERED_CROSSING: f64 = 100.0;

impl Levels<'_, '_> {
    /// Comes close to the solution. Returns whether the separate fits cross at all.
    pub(super) fn locate(&mut self) -> Result<bool> {
        let all = Vec::from_iter(0..self.links.len());
        let found = self.closest(&all, 0.0)?;
        let crossed = self.join(found) > 0;
        let mut may_pilot = true;
        while let runs = self.stale_runs()
            && !runs.is_empty()
        {
            for run in &runs {
                if may_pilot && self.pilot_pays(run) {
                    may_pilot = false;
                    self.pilot(run)?;
                }
                self.screen(run)?;
                self.solve_chain(run)?;
                let setting = self.setting;
                let wrong = self.for_each(run, |_, member| member.verify(setting))?;
                let widened = self.members[run.clone()].iter().any(|one| one.band.is_none());
                let stale = widened || wrong > FEW_MISSING;
                self.links_of(run).iter_mut().for_each(|link| link.stale = stale);
            }
            let found = self.closest(&all, DITHERED_CROSSING * self.setting.context.dither)?;
            self.join(found);
        }
        Ok(crossed)
    }

    /// Joins the levels that cross, with their neighbours that nearly do, and gives them cuts and
    /// the sizes of their bands. Returns the number of crossings.
    fn join(&mut self, found: Vec<Closest>) -> usize {
        let (setting, mut total) = (self.setting, 0);
        let joins = Vec::from_iter(
            self.links
                .iter()
                .zip(&found)
                .map(|(link, found)| link.joined || found.crossed > 0 || found.nearly_crossed),
        );
        let (mut found, mut first) = (found.into_iter(), 0);
        for run in joins.split(|joins| !joins) {
            let within = Vec::from_iter(found.by_ref().take(run.len()));
            found.next();
            let links = &mut self.links[first..first + run.len()];
            first += run.len() + 1;
            let crossed: usize = within.iter().map(|one| one.crossed).sum();
            total += crossed;
            let grows =
                links.iter().zip(&within).any(|(link, one)| !link.joined && one.crossed > 0);
            let small = (run.len() + 1) * setting.context.width() <= FEW_UNKNOWNS;
            let tolerated = if small { FEW_MISSING } else { 0 };
            if !grows && crossed <= tolerated && !links.iter().any(|link| link.stale) {
                continue;
            }
            for (link, Closest { link: lower, cuts, depth, .. }) in links.iter_mut().zip(within) {
                for member in &mut self.members[lower..lower + 2] {
                    if !link.joined && member.band.is_none() {
                        let least = LEAST_BAND.at(setting.context.width());
                        let distance = DEPTHS * depth + setting.context.dither;
                        let passed = setting.rows_within(&member.anchor, distance);
                        member.band_size = member.band_size.max(least + passed);
                    }
                }
                link.cuts.extend(cuts);
                (link.joined, link.stale) = (true, true);
            }
        }
        total
    }

    /// Gives each level of `run` a band, if it has none.
    pub(super) fn screen(&mut self, run: &Range<usize>) -> Result<()> {
        let (setting, width) = (self.setting, self.setting.context.width());
        let squares = (8 * run.len() * width * width) as f64;
        ensure_room(2.0 * working_numbers(self.wanted(run) as f64, width) + squares)?;
        self.for_each(run, |_, member| member.screen(setting).map(|()| 0)).map(drop)
    }

    /// The rows that the bands of `run` are meant to hold in all.
    fn wanted(&self, run: &Range<usize>) -> usize {
        let rows = self.setting.data.rows();
        self.members[run.clone()].iter().map(|member| member.band_size.min(rows)).sum()
    }

    /// The rows that a fit to the sample may be off by.
    fn pilot_band(&self, tau: f64) -> usize {
        let (width, sample) = (self.setting.context.width(), self.setting.survey.sample.len());
        let error = (width as f64 * tau * (1.0 - tau) / sample as f64).sqrt();
        (2.0 * PILOT_ERRORS * error * self.setting.data.rows() as f64) as usize
            + LEAST_BAND.each * width
    }

    /// Whether the separate fits are so far off that a fit to the sample is a better anchor.
    fn pilot_pays(&self, run: &Range<usize>) -> bool {
        let sample = self.setting.survey.sample.len();
        let cost = self.members[run.clone()].iter().map(|one| sample + self.pilot_band(one.tau));
        cost.sum::<usize>() < self.wanted(run)
    }

    /// Anchors the bands at the joint fit of the sample, under the cuts of all the rows.
    fn pilot(&mut self, run: &Range<usize>) -> Result<()> {
        let (setting, links) = (self.setting, Vec::from_iter(run.start..run.end - 1));
        let (sample, runtime) = (&setting.survey.sample, setting.context.runtime);
        ensure_room(working_numbers((run.len() * sample.len()) as f64, sample.width))?;
        self.for_each(run, |_, member| {
            let mut sample = sample.clone();
            set_level(&mut sample, member.tau);
            let all = Screen { limits: [f64::INFINITY; 2], ..Screen::nothing(&member.anchor, 0.0) };
            member.band = Some(sample.scan(&all, runtime)?);
            Ok(0)
        })?;
        let mut crossed = usize::MAX;
        while crossed > FEW_MISSING * links.len() {
            self.solve_chain(run)?;
            let found = self.closest(&links, DITHERED_CROSSING * setting.context.dither)?;
            crossed = found.iter().map(|one| one.crossed).sum();
            found.into_iter().for_each(|one| self.links[one.link].cuts.extend(one.cuts));
        }
        for level in run.clone() {
            let size = self.pilot_band(self.members[level].tau);
            let member = &mut self.members[level];
            member.anchor.clone_from(&member.coef);
            (member.band, member.band_size) = (None, size);
        }
        Ok(())
    }
}
