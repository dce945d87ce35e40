//! Solving the levels of one data set, with as much shared between them as pays.

use std::cell::Cell;

use taufit_linalg::Runtime;
use taufit_linalg::memory::ensure_room;

use super::method::{Method, SWEEP_LEVELS};
use crate::data::checks::working_numbers;
use crate::data::field::HIGH;
use crate::data::pass::{ColumnSums, Scan, weights};
use crate::data::rows::{Collect, Rows};
use crate::data::source::{RowSource, Viewed};
use crate::data::survey::Survey;
use crate::data::units::{View, set_level};
use crate::interior_point::crossover;
use crate::preprocess::{self, Plan, grid};
use crate::problem::{Context, Effort, Linear, Outcome, Pinned, Start, Vertex};
use crate::simplex::{self, Resumed};
use crate::{Error, Result};

/// The interior point starts this much harder from the caller's coefficients, to stay near them.
const WARM_SOFTNESS: f64 = 0.1;
/// From this many numbers in X, one run of levels keeps all threads busy and holds much memory.
const LARGE: usize = 1 << 22;

/// One level's solution, with the checksum of the data that it was found on.
pub struct Solved {
    pub vertex: Vertex,
    pub effort: Effort,
    pub checksum: Option<u64>,
}

/// One data set, ready to be solved.
pub struct Job<'a, S> {
    pub source: &'a S,
    pub survey: &'a Survey,
    pub method: Method,
    pub plan: Option<Plan>,
    pub runtime: Runtime<'a>,
}

pub fn whole(outcome: Outcome) -> Result<Vertex> {
    outcome.map_err(|_| {
        Error::Unproved(
            "X is nearly singular, or has values some 1e15 times the rest of their column",
        )
    })
}

impl<'a, S: RowSource> Job<'a, S> {
    fn viewed(&self, tau: f64, checksum: &'a Cell<Option<u64>>) -> Viewed<'a, S> {
        let view = View { frame: &self.survey.frame, tau };
        Viewed { source: self.source, view, checksum, passes: Cell::new(self.survey.passes) }
    }

    /// Every row of positive weight, in memory.
    fn collect(&self, context: &mut Context<'_>, data: &Viewed<'_, S>) -> Result<Rows> {
        self.source.require_room(self.source.rows())?;
        ensure_room(working_numbers(self.source.rows() as f64, context.width()))?;
        let rows = data.scan(&Collect, self.runtime)?;
        context.preference = rows.scan(&ColumnSums(weights), self.runtime)?;
        if let Method::Preprocessing(_) = self.method {
            context.effort.band = rows.len();
        }
        Ok(rows)
    }

    /// Solves one level on its own. `sample` is the survey's, for preprocessing to work on.
    pub fn single(&self, sample: &mut Rows, tau: f64, start: &Start) -> Result<Solved> {
        self.single_with(None, sample, tau, start)
    }

    /// The same with the rows of a penalty or of constraints.
    pub fn single_with(
        &self,
        pinned: Option<&Pinned>,
        sample: &mut Rows,
        tau: f64,
        start: &Start,
    ) -> Result<Solved> {
        let checksum = Cell::new(None);
        let data = self.viewed(tau, &checksum);
        let mut context = Context::new(self.runtime, &self.survey.whitening, start.dither);
        (context.pinned, context.reports_uniqueness) = (pinned, true);
        let mut vertex = None;
        if let Some(plan) = self.plan {
            set_level(sample, tau);
            vertex = preprocess::solve(&mut context, &data, plan, sample, start)?;
        }
        let vertex = match vertex {
            Some(vertex) => vertex,
            None => {
                let mut rows = self.collect(&mut context, &data)?;
                let none = Linear::zero(rows.width);
                whole(if self.method == Method::Simplex || rows.width == 0 {
                    simplex::solve(&mut context, &rows, &none, &start.coef)?
                } else {
                    let softness =
                        tau.min(1.0 - tau) * if start.is_warm { WARM_SOFTNESS } else { 1.0 };
                    crossover::solve(&mut context, &mut rows, &none, &start.coef, softness)?
                })?
            }
        };
        Ok(Solved {
            vertex,
            effort: Effort { passes: data.passes.get(), ..context.effort },
            checksum: checksum.get(),
        })
    }

    /// Solves neighbouring levels by one simplex, each from the basis of the one before.
    fn sweep(&self, taus: &[f64], start: &Start, mut keep: impl FnMut(Solved)) -> Result<()> {
        let checksum = Cell::new(None);
        let data = self.viewed(0.5, &checksum);
        let mut context = Context::new(self.runtime, &self.survey.whitening, start.dither);
        let mut rows = self.collect(&mut context, &data)?;
        let halves = rows.field(HIGH);
        let mut simplex = Resumed::new(&context, &rows, start.coef.clone())?;
        for &tau in taus {
            rows.set_intervals(&halves, tau);
            let vertex = whole(simplex.solve(&mut context, &rows)?)?;
            let effort =
                Effort { passes: data.passes.get(), ..std::mem::take(&mut context.effort) };
            keep(Solved { vertex, effort, checksum: checksum.get() });
        }
        Ok(())
    }

    /// Solves a run of levels. `start` gives the start of the level at a place in the run.
    fn run(
        &self,
        taus: &[f64],
        start: impl Fn(usize) -> Result<Start>,
        mut keep: impl FnMut(Solved),
    ) -> Result<()> {
        if self.method == Method::Simplex {
            return self.sweep(taus, &start(0)?, keep);
        }
        let mut sample = self.plan.map_or(Rows::new(0), |_| self.survey.sample.clone());
        let checksum = Cell::new(None);
        let data = self.viewed(0.5, &checksum);
        let mut shared = Vec::new();
        if let Some(plan) = self.plan.filter(|_| taus.len() > 1) {
            let ends = [start(0)?, start(taus.len() - 1)?];
            let mut context = Context::new(self.runtime, &self.survey.whitening, ends[0].dither);
            shared = grid::solve(&mut context, &data, plan, &mut sample, taus, &ends)?;
        }
        let mut shared = shared.into_iter();
        for (place, &tau) in taus.iter().enumerate() {
            keep(match shared.next().flatten() {
                Some((vertex, effort)) => Solved {
                    vertex,
                    effort: Effort { passes: data.passes.get(), ..effort },
                    checksum: checksum.get(),
                },
                None => self.single(&mut sample, tau, &start(place)?)?,
            });
        }
        Ok(())
    }

    /// How many of the increasing `taus`, from the first on, are solved together.
    fn run_length(&self, taus: &[f64]) -> usize {
        match self.plan {
            _ if self.method == Method::Simplex => taus.len().min(SWEEP_LEVELS),
            Some(Plan { room: None, .. }) => grid::run_length(taus),
            _ => 1,
        }
    }

    /// Solves increasing levels, and returns what `keep` makes of each. `starts` has one a level.
    pub fn all<T: Send>(
        &self,
        taus: &[f64],
        starts: &[Option<&[f64]>],
        keep: impl Fn(f64, Solved) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (mut runs, mut first) = (Vec::new(), 0);
        while first < taus.len() {
            runs.push(first..first + self.run_length(&taus[first..]));
            first += runs[runs.len() - 1].len();
        }
        let visit =
            |kept: &mut Vec<T>, _, run: &mut std::ops::Range<usize>| {
                let (taus, starts) = (&taus[run.clone()], &starts[run.clone()]);
                let start =
                    |place: usize| {
                        Start::new(self.survey, self.source.rows(), taus[place], self.runtime)?
                            .or_warm(starts[place], self.survey, taus[place], self.runtime)
                    };
                let mut levels = taus.iter();
                self.run(taus, start, |solved| {
                    kept.extend(levels.next().map(|&tau| keep(tau, solved)));
                    self.runtime.advance(1);
                })
            };
        if self.source.room().is_some() {
            let held = self.plan.map_or(self.source.rows(), |plan| plan.held() as usize);
            let kept = self.source.abreast((runs.len(), held), |place| {
                let mut kept = Vec::new();
                visit(&mut kept, place, &mut runs[place].clone()).map(|()| kept)
            })?;
            return Ok(kept.into_iter().flatten().collect());
        }
        let numbers = self.source.rows() * (self.source.width() + 4);
        let cost = if numbers < LARGE { 40 * numbers } else { 0 };
        self.runtime.fold(&mut runs, cost, Vec::new, visit, Vec::extend)
    }
}
