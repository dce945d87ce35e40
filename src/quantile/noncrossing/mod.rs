//! Several levels fitted together, so that they cannot cross on the bounding box of X.
//!
//! This is Bondell, Reich and Wang's estimator: the summed loss is least subject to
//! `x'(b[k + 1] - b[k]) >= 0` at every corner `x` of the box. Each such constraint is a row of the
//! one problem, and only the few that matter are ever made:
//!
//! 1. The levels are fitted apart. Those that cross, or nearly do, are linked into runs.
//! 2. An interior point locates each run's solution, on a band of rows for each level ([`locate`]).
//! 3. Its duals name the corners at which levels touch. The simplex solves each run of touching
//!    levels with those, and adds any corner or row that proves to be missing ([`exact`]).

mod banded;
mod bounding_box;
mod chain;
mod exact;
mod locate;

use std::cell::Cell;
use std::ops::Range;

use taufit_linalg::Runtime;

use crate::fit::{Viewed, finish, increasing, survey_rows};
use crate::frame::View;
use crate::levels::Solved;
use crate::pass::Scan;
use crate::preprocess::metric::Metric;
use crate::preprocess::screen::{Screen, Split};
use crate::problem::{Context, Effort, Vertex};
use crate::start::Start;
use crate::survey::Survey;
use crate::{Dense, Fit, Method, Result, RowSource, fit_from};
use bounding_box::{BoundingBox, Corner};

/// A first band reaches this many standard errors to each side, and has this many rows a column more.
const BAND: (f64, f64) = (3.0, 16.0);
/// The simplex starts with this many rows a column for each level, plus this many.
const WORKING: (usize, usize) = (2, 4);
/// A band or a working set that proves too small grows by this factor.
const GROWTH: usize = 3;
/// The sample that sets the bands' limits has this many times the root of the number of rows.
const SAMPLE: f64 = 40.0;

pub struct Joint {
    /// The duals of a level do not balance on their own; see `forces`.
    pub fit: Fit,
    /// With the levels in increasing order, `X'd[k] = forces[k] - forces[k - 1]`. Each is zero, or
    /// a positive multiple of a point of the box at which levels `k` and `k + 1` touch.
    pub forces: Vec<Vec<f64>>,
    /// Whether the separate fits had to be changed.
    pub binding: bool,
}

/// One level, in the frame of the separate fits.
struct Member {
    tau: f64,
    separate: Vec<f64>,
    coef: Vec<f64>,
    /// The separate fit, or a pilot if that proves far off.
    anchor: Vec<f64>,
    /// The rows near the anchor, and about how many were wanted.
    band: Option<Split>,
    band_size: usize,
    /// The same, near `coef`.
    working: Option<Split>,
    working_size: usize,
    /// The solution, once the simplex has replaced the separate fit.
    vertex: Option<Vertex>,
    effort: Effort,
}

/// The constraint at one corner, between a level and the next.
struct Cut {
    corner: Corner,
    /// Whether it is expected in the basis.
    likely: bool,
    dual: f64,
}

struct Levels<'a, 'd> {
    data: &'a Dense<'d>,
    survey: &'a Survey,
    context: Context<'a>,
    checksum: Cell<Option<u64>>,
    metric: Metric,
    bounding_box: BoundingBox<'a>,
    row_weight: f64,
    members: Vec<Member>,
    /// For each level but the last. Levels with cuts between them are solved together.
    cuts: Vec<Vec<Cut>>,
}

/// Minimises the loss summed over the distinct `taus`. The other arguments are for [`fit_from`].
pub fn fit_noncrossing(
    data: &Dense<'_>,
    taus: &[f64],
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Joint> {
    let mut fit = fit_from(data, taus, start, method, runtime)?;
    let (rows, order, frame) = (data.rows(), increasing(taus), fit.proof.frame.clone());
    let mut forces = vec![vec![0.0; data.width()]; taus.len() - 1];
    let bounding_box = BoundingBox::new(data, &frame, runtime)?;
    let separate = |level: usize| &fit.proof.levels[level].coef;
    if !order
        .windows(2)
        .any(|pair| bounding_box.crossing(separate(pair[0]), separate(pair[1])).is_some())
    {
        return Ok(Joint { fit, forces, binding: false });
    }

    let width = frame.kept.len();
    let size = survey_rows(width).max((SAMPLE * (rows as f64).sqrt()) as usize);
    let mut survey = fit.proof.survey(data, (0, 0.5), size, runtime)?;
    let metric = Metric::new(survey.whitening.transform.clone());
    metric.assign(&mut survey.sample, runtime)?;
    let member = |&level: &usize| Member {
        tau: taus[level],
        separate: separate(level).clone(),
        coef: separate(level).clone(),
        anchor: separate(level).clone(),
        band: None,
        band_size: band_size(rows, rows, width, taus[level]),
        working: None,
        working_size: WORKING.0 * width + WORKING.1,
        vertex: None,
        effort: fit.levels[level].effort,
    };
    let dither = Start::new(&survey, rows, 0.5, runtime)?.dither;
    let mut levels = Levels {
        data,
        survey: &survey,
        context: Context::new(runtime, &survey.whitening, dither),
        checksum: Cell::new(fit.proof.levels[0].checksum),
        metric,
        bounding_box,
        row_weight: survey.sample.weight() / rows as f64,
        members: order.iter().map(member).collect(),
        cuts: forces.iter().map(|_| Vec::new()).collect(),
    };
    levels.locate()?;
    levels.settle()?;

    for (force, cuts) in forces.iter_mut().zip(&levels.cuts) {
        for cut in cuts {
            let point = levels.bounding_box.point(&cut.corner);
            taufit_linalg::square::add_scaled(force, frame.dual(cut.dual), &point);
        }
    }
    for (level, Member { tau, vertex, effort, .. }) in order.into_iter().zip(levels.members) {
        if let Some(vertex) = vertex {
            let solved = Solved { vertex, effort, checksum: levels.checksum.get() };
            (fit.levels[level], fit.proof.levels[level]) = finish(&frame, tau, solved, Some(rows))?;
        }
    }
    Ok(Joint { fit, forces, binding: true })
}

/// The rows that a fit to `sample` of them may be off by.
fn band_size(rows: usize, sample: usize, width: usize, tau: f64) -> usize {
    let error = rows as f64 * (width as f64 * tau * (1.0 - tau) / sample as f64).sqrt();
    (2.0 * BAND.0 * error + BAND.1 * width as f64) as usize
}

/// The longest runs of levels that are linked each to the next, of those with one of these links.
fn runs(linked: &[bool], through: &[usize]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for &link in through {
        if runs.last().is_none_or(|run| !run.contains(&link)) {
            let first = linked[..link].iter().rposition(|&linked| !linked).map_or(0, |gap| gap + 1);
            runs.push(
                first..link + 1 + linked[link..].iter().take_while(|&&linked| linked).count(),
            );
        }
    }
    runs
}

impl<'d> Levels<'_, 'd> {
    fn crossing(&self, link: usize) -> Option<Corner> {
        self.bounding_box.crossing(&self.members[link].coef, &self.members[link + 1].coef)
    }

    fn cut_working_set(&mut self, level: usize) -> Result<()> {
        let member = &self.members[level];
        if member.working.is_none() {
            self.members[level].working =
                Some(self.screen(member, &member.coef, member.working_size)?);
            self.members[level].effort.passes += 1;
        }
        Ok(())
    }

    /// About `size` rows near `centre`, with the glob of the others.
    fn screen(&self, member: &Member, centre: &[f64], size: usize) -> Result<Split> {
        let mut screen = match &member.band {
            Some(band) if 2 * size <= band.near.len() => Screen::closest(
                &self.context,
                &band.near,
                centre,
                size as f64 / band.near.len() as f64,
            )?,
            _ => {
                let share = size as f64 / self.data.rows() as f64;
                Screen::balanced(&self.context, &self.survey.sample, centre, share)?
            }
        };
        if 3 * size >= 2 * self.data.rows() {
            screen.limits = [f64::INFINITY; 2];
        }
        let screen = Screen { metric: Some(&self.metric), ..screen };
        self.viewed(member.tau).scan(&screen, self.context.runtime)
    }

    fn viewed(&self, tau: f64) -> Viewed<'_, Dense<'d>> {
        let view = View { frame: &self.survey.frame, tau };
        Viewed { source: self.data, view, checksum: &self.checksum, passes: Cell::new(0) }
    }

    /// A multiplier that no constraint is expected to need.
    fn cap(&self) -> f64 {
        let weight = self.row_weight * (self.data.rows() * self.members.len()) as f64;
        weight * self.bounding_box.leverage(&self.survey.whitening)
    }
}
