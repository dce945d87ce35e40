//! Which levels to link into runs, and the bands of rows on which each run is located.

use std::ops::Range;

use taufit_linalg::memory::ensure_room;

use super::{GROWTH, Levels, band_size, runs};
use crate::fit::working_numbers;
use crate::frame::set_level;
use crate::pass::Scan;
use crate::preprocess::screen::Screen;
use crate::{Result, RowSource};

/// Levels join a run if they would cross on a box this many times as large.
const NEARLY: f64 = 1.5;
/// With this many times as many rows, a fit to the sample pays when the separate fits are far off.
const PILOT: usize = 3;

impl Levels<'_, '_> {
    /// Comes close to the solution, and lists the cuts that hold there.
    pub(super) fn locate(&mut self) -> Result<()> {
        let links = 0..self.cuts.len();
        let mut linked = vec![false; links.len()];
        loop {
            let crossed =
                links.clone().filter(|&link| !linked[link] && self.crossing(link).is_some());
            let crossed: Vec<usize> = crossed.collect();
            if crossed.is_empty() {
                return Ok(());
            }
            let near = |link: usize| {
                let [lower, upper] = [link, link + 1].map(|level| &self.members[level].coef);
                linked[link]
                    || crossed.contains(&link)
                    || self.bounding_box.crosses_enlarged(lower, upper, NEARLY)
            };
            for run in runs(&Vec::from_iter(links.clone().map(near)), &crossed) {
                linked[run.start..run.end - 1].fill(true);
                self.locate_run(run)?;
            }
        }
    }

    /// Widens the bands until hardly a row outside them has changed side.
    fn locate_run(&mut self, run: Range<usize>) -> Result<()> {
        let (rows, width) = (self.data.rows(), self.context.width());
        let mut may_pilot = PILOT * self.survey.sample.len() <= rows;
        loop {
            let held: usize =
                self.members[run.clone()].iter().map(|one| one.band_size.min(rows)).sum();
            ensure_room(
                working_numbers(held as f64, width) + (8 * run.len() * width * width) as f64,
            )?;
            for level in run.clone() {
                let member = &self.members[level];
                if member.band.is_none() {
                    self.members[level].band =
                        Some(self.screen(member, &member.anchor, member.band_size)?);
                    self.members[level].effort.passes += 1;
                }
            }
            self.solve_chain(run.clone())?;
            let mut far_off = false;
            for level in run.clone() {
                self.members[level].working = None;
                self.cut_working_set(level)?;
                let member = &mut self.members[level];
                if let (Some(band), Some(working)) = (&member.band, &member.working)
                    && let opposed = band.opposed(working)
                    && opposed > width / 2
                {
                    far_off |= opposed > band.near.len();
                    (member.band, member.band_size) = (None, GROWTH * member.band_size);
                }
            }
            if self.members[run.clone()].iter().all(|member| member.band.is_some()) {
                return Ok(());
            }
            if far_off && std::mem::take(&mut may_pilot) {
                self.pilot(run.clone())?;
            }
        }
    }

    /// Anchors the bands at the joint fit of the sample.
    fn pilot(&mut self, run: Range<usize>) -> Result<()> {
        let (mut sample, width) = (self.survey.sample.clone(), self.context.width());
        ensure_room(working_numbers((run.len() * sample.len()) as f64, width))?;
        for member in &mut self.members[run.clone()] {
            set_level(&mut sample, member.tau);
            let (centre, limits) = (&member.anchor[..], [f64::INFINITY; 2]);
            let all = Screen { centre, dither: 0.0, limits, metric: None, half_gap: None };
            member.band = Some(sample.scan(&all, self.context.runtime)?);
        }
        self.solve_chain(run.clone())?;
        for member in &mut self.members[run] {
            member.anchor.clone_from(&member.coef);
            member.band_size = band_size(self.data.rows(), sample.len(), width, member.tau);
            member.band = None;
        }
        Ok(())
    }
}
