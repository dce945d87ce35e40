//! The sparse simplex on a run of levels: their bands side by side, and the cuts between them.

use std::ops::Range;

use taufit_linalg::square::dot;
use taufit_linalg::{Strip, Triangle};
use taufit_solver::data::collinearity::terms;
use taufit_solver::data::field::{HIGH, ID, LOW, RESPONSE};
use taufit_solver::data::residuals::{Judged, dither_residuals, dithered, judge};
use taufit_solver::problem::Vertex;
use taufit_solver::sparse::part::{Optimum, Part, Row, Standing};
use taufit_solver::sparse::problem::Whole;
use taufit_solver::tolerances::ZERO;
use taufit_solver::{PerColumn, RowSource};

use super::cuts::entries;
use super::levels::Levels;
use super::link::Cut;
use super::locate::FEW_MISSING;
use super::member::{Member, Setting};
use crate::tolerances::{LEAST_FORCE, LEFT_OF_ZERO};
use crate::{Error, Result};

/// The multipliers are capped at this many times the largest expected. A much higher cap would
/// loosen the simplex's tolerances, which are relative to it.
const HEADROOM: f64 = 4.0;
/// No multiplier is believed beyond this many times the weight of all the rows.
const MOST_FORCE: f64 = 1e12;
/// Beyond this condition number the simplex needs whitened columns, though they round some ties.
const COLLINEAR: f64 = 1e5;
/// The pivots keep to this many rows for each coefficient.
const PIVOT_BAND: usize = 4;
/// The most pivots that a run may take, where the columns are the coefficients of all its levels.
const PIVOTS: PerColumn = PerColumn { each: 20, plus: 2000 };

impl Levels<'_, '_> {
    /// Solves the runs of touching levels exactly, and joins any others that then cross.
    pub(super) fn settle(&mut self) -> Result<()> {
        for link in &mut self.links {
            link.joined &= link.force > LEAST_FORCE * self.setting.row_weight;
            link.stale = link.joined;
        }
        for (level, member) in self.members.iter_mut().enumerate() {
            let beside = level.saturating_sub(1)..self.links.len().min(level + 1);
            if !self.links[beside].iter().any(|link| link.joined) {
                member.coef.clone_from(&member.separate);
            }
        }
        if self.setting.points.is_some() {
            self.drop_slack_cuts();
        }
        let mut unchecked = vec![true; self.links.len()];
        loop {
            for run in self.stale_runs() {
                self.solve_run(&run)?;
                let beside = run.start.saturating_sub(1)..run.end.min(self.links.len());
                unchecked[beside].fill(true);
            }
            let links = (0..unchecked.len()).filter(|&link| std::mem::take(&mut unchecked[link]));
            for found in self.closest(&Vec::from_iter(links), 0.0)? {
                let (step, link) = (self.step(found.link), &mut self.links[found.link]);
                // The cuts of levels that were solved apart have not been imposed.
                let broken = !link.joined && link.cuts.iter().any(|cut| dot(&cut.row, &step) < 0.0);
                if found.crossed > 0 || broken {
                    link.cuts.extend(found.cuts);
                    (link.joined, link.stale) = (true, true);
                }
            }
            if !self.links.iter().any(|link| link.stale) {
                return Ok(());
            }
        }
    }

    /// A fine grid of points leaves the interior point with many cuts that it passed on its way, and
    /// each would slow every pivot. Any that is needed after all is found again.
    fn drop_slack_cuts(&mut self) {
        let (width, dither) = (self.setting.context.width(), self.setting.context.dither);
        for link in 0..self.links.len() {
            let step = self.step(link);
            let slack = |cut: &Cut| dot(&cut.row, &step) - dither * cut.noise(link);
            self.links[link].cuts.sort_by(|a, b| slack(a).total_cmp(&slack(b)));
            self.links[link].cuts.truncate(PIVOT_BAND * width);
        }
    }

    /// Solves `run` on its bands and cuts. It is left stale unless that holds for all the rows.
    fn solve_run(&mut self, run: &Range<usize>) -> Result<()> {
        let (setting, width) = (self.setting, self.setting.context.width());
        let (rows, unknowns) = (setting.data.rows(), run.len() * width);
        for member in &mut self.members[run.clone()] {
            member.band_size = member.band_size.max(FEW_MISSING * width);
        }
        self.screen(run)?;
        let whitening = &setting.survey.whitening;
        let sizes = &whitening.sizes;
        // Powers of two, so that ties stay ties.
        let scales = Vec::from_iter(sizes.iter().map(|size| (-size.log2().round()).exp2()));
        let scaling = Triangle::diagonal(&scales);
        let transform =
            if whitening.condition > COLLINEAR { &whitening.transform } else { &scaling };
        let (budget, runtime) = (PIVOTS.at(unknowns), setting.context.runtime);
        let outcome = self.stack(run, transform)?.solve(PIVOT_BAND * unknowns, budget, runtime);
        let Optimum { coef, rows: standings, unique, pivots } = match outcome {
            Ok(Some(optimum)) => optimum,
            // Narrow bands can leave the objective without a minimum, or the rows short of rank.
            Ok(None) | Err(Error::Unproved(_))
                if self.members[run.clone()].iter().any(|member| member.band_size < rows) =>
            {
                self.members[run.clone()].iter_mut().for_each(Member::widen);
                self.screen(run)?;
                return self.solve_chain(run);
            }
            Ok(None) => return Err(Error::Unproved("the pivots on the joint levels did not end")),
            Err(error) => return Err(error),
        };
        self.members[run.start].effort.pivots += pivots;

        let mut standings = standings.into_iter();
        let (mut capped, most) = (false, MOST_FORCE * setting.row_weight * rows as f64);
        for (member, coef) in self.members[run.clone()].iter_mut().zip(coef.chunks(width)) {
            member.coef = transform.times(coef);
            let least = LEFT_OF_ZERO * (terms(&member.coef, sizes) + setting.survey.frame.spread);
            for (coef, size) in member.coef.iter_mut().zip(sizes) {
                *coef = if coef.abs() * size < least { 0.0 } else { *coef };
            }
            member.vertex = Some(vertex_of(member, &mut standings, unique));
            member.pinned = standings.by_ref().take(setting.pinned.len()).collect();
            if strains_cap(member, setting) {
                (capped, member.force) = (true, cap(member.force, setting));
            }
            if member.force > most {
                return Err(Error::Unproved(
                    "the limits could not be kept with the levels in order",
                ));
            }
        }
        for link in self.links_of(run) {
            for (cut, Standing { residual, dual, basic }) in
                link.cuts.iter_mut().zip(&mut standings)
            {
                (cut.dual, cut.basic) = (dual, basic);
                if residual > 0.0 {
                    (capped, link.force) = (true, link.force.max(HEADROOM * dual));
                }
            }
            if link.force > most {
                return Err(Error::Unproved("the levels could not be kept from crossing"));
            }
        }
        let wrong = self.for_each(run, |_, member| member.verify(setting))?;
        self.links_of(run).iter_mut().for_each(|link| link.stale = capped || wrong > 0);
        Ok(())
    }

    /// The problem of a run, in the coordinates `z = transform' x`: the bands, and then the cuts.
    fn stack(&self, run: &Range<usize>, transform: &Triangle) -> Result<Part> {
        let (setting, members) = (self.setting, &self.members[run.clone()]);
        let (width, dither) = (transform.side(), setting.context.dither);
        let runtime = setting.context.runtime;
        let mut whole = Whole::default();
        // Where the fit is perfect all duals vanish, and a limit's would be taken to be out of range.
        let floor = if setting.pinned.is_empty() { 0.0 } else { setting.row_weight * width as f64 };
        for band in members.iter().map(Member::band) {
            whole.pull.extend(transform.transposed_times(&band.glob.sum));
            whole.mass.extend(std::iter::repeat_n(band.glob.mass + floor, width));
            whole.preference.extend(transform.transposed_times(&band.column_sums));
        }

        // The last basis comes first, and no other row may pass for one of it.
        let apart = |residual: f64| residual.abs().max(f64::MIN_POSITIVE).copysign(residual);
        let mut part = Part::new(whole);
        for (place, member) in members.iter().enumerate() {
            let basis = member.vertex.as_ref().map_or(&[][..], |vertex| &vertex.basis);
            let near = setting.held(member, cap(member.force, setting));
            let was_basic = |id: usize| match id.checked_sub(setting.data.rows()) {
                Some(term) => !basis.is_empty() && member.pinned[term].basic,
                None => basis.iter().any(|&(basic, _)| basic == id),
            };
            for (block, entries) in near.blocks.iter().zip(near.transformed(transform, 0, runtime)?)
            {
                runtime.check()?;
                let [mut residuals, mut noises] = [(); 2].map(|()| Strip::default());
                dithered(block, &member.coef, dither, &mut residuals);
                dither_residuals(block, 1.0, block.field(RESPONSE), &mut noises);
                for at in 0..block.len() {
                    let basic = was_basic(block.field(ID)[at] as usize);
                    let row = Row {
                        response: block.field(RESPONSE)[at],
                        interval: [LOW, HIGH].map(|end| block.field(end)[at]),
                        noise: noises[at],
                        residual: if basic { 0.0 } else { apart(residuals[at]) },
                    };
                    part.push(row, place * width, entries.row(at));
                }
            }
        }
        for (place, link) in (run.start..run.end - 1).enumerate() {
            let cap = cap(self.links[link].force, setting);
            let step = self.step(link);
            let blocks = self.links[link].transformed(transform, runtime)?;
            for (cut, entries) in self.links[link].cuts.iter().zip(entries(&blocks)) {
                let noise = cut.noise(link);
                let residual =
                    if cut.basic { 0.0 } else { apart(dither * noise - dot(&cut.row, &step)) };
                let response = self.links[link].least(cut);
                let row = Row { response, interval: [0.0, cap], noise, residual };
                part.push(row, place * width, entries.iter().map(|x| -x).chain(entries.clone()));
            }
        }
        Ok(part)
    }
}

/// Where an infinite interval is cut off, if duals of about `force` are expected.
fn cap(force: f64, setting: &Setting<'_, '_>) -> f64 {
    HEADROOM * (force + setting.row_weight)
}

/// Whether one of a level's pinned rows lies beyond an end that was cut off.
fn strains_cap(member: &Member, setting: &Setting<'_, '_>) -> bool {
    let [lows, highs] = [LOW, HIGH].map(|end| setting.pinned.field(end));
    member.pinned.iter().zip(lows.iter().zip(highs)).any(|(row, (low, high))| {
        let end = if row.residual > 0.0 { high } else { -low };
        row.residual != 0.0 && end > cap(member.force, setting)
    })
}

/// A level's vertex, from the standings of its band. It lacks the loss and the glob's exceptions.
fn vertex_of(
    member: &Member,
    standings: &mut impl Iterator<Item = Standing>,
    unique: bool,
) -> Vertex {
    let (mut basis, mut exceptions, mut judged) = (Vec::new(), Vec::new(), Judged::default());
    for block in &member.band().near.blocks {
        judge(block, &member.coef, ZERO, &mut judged);
        for (at, Standing { dual, basic, .. }) in (0..block.len()).zip(&mut *standings) {
            let id = block.field(ID)[at] as usize;
            if basic {
                basis.push((id, dual));
            } else if (dual > 0.0) != judged.positive.contains(at) {
                exceptions.push(id);
            }
        }
    }
    Vertex { coef: member.coef.clone(), loss: 0.0, basis, exceptions, unique }
}
