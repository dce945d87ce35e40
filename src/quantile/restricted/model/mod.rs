//! Some of the columns with their terms, solved by the same methods as a plain fit.
//!
//! No solver holds an infinite interval, so each is cut off at a *cap*. That relaxes the problem,
//! and an optimum that leaves no row beyond a capped end is optimal without the caps.

mod report;

use std::cell::Cell;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};
use taufit_solver::data::checks::working_numbers;
use taufit_solver::data::collinearity::Rank;
use taufit_solver::data::field::{HIGH, ID, LOW};
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::residuals::residuals;
use taufit_solver::data::rows::{Collect, Rows};
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::{Span, Survey, survey_rows};
use taufit_solver::data::units::View;
use taufit_solver::fit::levels::{Job, Solved, whole};
use taufit_solver::fit::method::choose;
use taufit_solver::interior_point::crossover;
use taufit_solver::preprocess::Plan;
use taufit_solver::problem::{Context, Linear, Pinned, Start};
use taufit_solver::simplex::Resumed;
use taufit_solver::{Dense, Effort, MAX_COLUMNS, Method, RowSource};

use super::solution::Restricted;
use super::terms::{Term, Terms};
use super::units::{column_sizes, convert};
use crate::{Error, Result};

/// The first cap, in total weights. The data cannot push a bound harder than with one.
const FIRST_CAP: f64 = 4.0;
/// A cap that proves too low rises by this factor, until the data would be lost in its rounding.
const CAP_GROWTH: f64 = 256.0;
const LAST_CAP: f64 = 1e13;
/// Up to this many rows a column, plus this many, pivots from a near basis beat a new fit.
const RESUMED_ROWS: (usize, usize) = (40, 4000);

/// One problem, apart from the columns that it is solved on and the scale of its penalty.
#[derive(Clone, Copy)]
pub(super) struct Task<'a, 'd> {
    pub data: &'a Dense<'d>,
    pub terms: Terms<'a>,
    pub tau: f64,
    pub method: Method,
    pub runtime: Runtime<'a>,
}

/// What is known of the solution, in the caller's columns and rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Hint<'a> {
    pub coef: Option<&'a [f64]>,
    /// The rows that `coef` interpolates, if few pivots are likely to be left.
    pub basis: Option<&'a [usize]>,
}

pub(super) struct Model<'a, 'd> {
    task: Task<'a, 'd>,
    pub columns: Vec<usize>,
    source: Dense<'d>,
    survey: Survey,
    method: Method,
    plan: Option<Plan>,
    /// Whether the survey saw every row.
    complete: bool,
    terms: Vec<Term>,
    pinned: Pinned,
    /// A term's dual in the caller's units, over that of its pinned row.
    dual_units: Vec<f64>,
    cap: f64,
    resumed: Option<Resumption<'a>>,
}

/// A simplex on all the rows, followed by the pinned ones.
struct Resumption<'a> {
    simplex: Resumed<'a>,
    checksum: Option<u64>,
}

impl<'a, 'd> Model<'a, 'd> {
    pub fn new(task: Task<'a, 'd>, columns: Vec<usize>) -> Result<Self> {
        Self::surveyed(task, columns, false)
    }

    fn surveyed(task: Task<'a, 'd>, columns: Vec<usize>, fully: bool) -> Result<Self> {
        let (source, runtime) = (task.data.select(&columns), task.runtime);
        let (rows, width) = (source.rows(), columns.len());
        require(width <= MAX_COLUMNS, || {
            format!("the fit needs {width} coefficients at once, and the limit is {MAX_COLUMNS}")
        })?;
        let (method, plan) = choose(task.method, rows, width, &[task.tau])?;
        let wide = task.method == Method::Auto && width >= crossover::WIDE;
        let method = if wide && method == Method::Simplex { Method::InteriorPoint } else { method };
        let plan = plan.filter(|_| !fully);
        let size = if fully { rows } else { plan.map_or(survey_rows(width), |plan| plan.sample) };
        let terms = task.terms.listed(&columns);
        ensure_room(2.0 * working_numbers((size.min(rows) + terms.len()) as f64, width))?;

        let (mut frame, mut sample, passes) = if size < rows {
            let Span { frame, sample, passes, .. } = Span::new(&source, size, runtime)?;
            (frame, sample, passes)
        } else {
            let (frame, sample) = Span::framed(&source, rows, &[], runtime)?;
            (frame, sample, 0)
        };
        let mut pinned = Pinned {
            rows: task.terms.rows(&terms, &columns, rows),
            first: rows,
            row_weight: sample.weight() / rows as f64,
        };
        let sizes = column_sizes(&sample, &frame);
        let factors = convert(&mut pinned.rows, &frame, &sizes, runtime)?;

        // A term can identify a column that the data does not.
        let offsets =
            frame.shifts().zip(&sizes).map(|(shift, &size)| shift * f64::from(size > 0.0));
        let rank = Rank::of_data(&pinned.after(&sample), &Vec::from_iter(offsets), runtime)?;
        frame.kept = rank.kept();
        sample.retain_columns(&frame.kept);
        pinned.rows.retain_columns(&frame.kept);
        Ok(Self {
            task,
            columns,
            source,
            method,
            plan: plan.filter(|_| sample.width > 0),
            complete: size >= rows,
            terms,
            dual_units: factors.iter().map(|&factor| frame.dual(factor)).collect(),
            pinned,
            survey: Survey { whitening: rank.whitening(&frame.kept), frame, sample, passes },
            cap: FIRST_CAP,
            resumed: None,
        })
    }

    /// Solves with the penalties multiplied by `scale`.
    pub fn solve(&mut self, scale: f64, hint: Hint<'_>) -> Result<Restricted> {
        match self.solve_within_caps(scale, hint) {
            // As in a plain fit, rows far beyond any in the sample can be the cause.
            Err(Error::Unproved(_)) if !self.complete || self.resumed.is_some() => {
                *self = Self::surveyed(self.task, std::mem::take(&mut self.columns), true)?;
                self.solve_within_caps(scale, Hint::default())
            }
            outcome => outcome,
        }
    }

    /// Gives up the basis that the next solve would pivot from.
    pub fn forget_basis(&mut self) {
        self.resumed = None;
    }

    fn solve_within_caps(&mut self, scale: f64, hint: Hint<'_>) -> Result<Restricted> {
        while self.cap < LAST_CAP {
            let capped = self.set_intervals(scale);
            let solved = self.solve_capped(hint);
            if let Err(Error::Unproved(_)) = solved {
                self.task.terms.require_feasible(self.task.runtime)?;
            }
            let solved = solved?;
            let mut gaps = self.pinned_residuals(&solved.vertex.coef);
            for &(id, _) in &solved.vertex.basis {
                id.checked_sub(self.source.rows()).into_iter().for_each(|term| gaps[term] = 0.0);
            }
            let within =
                |(&gap, capped): (&f64, &[bool; 2])| gap == 0.0 || !capped[usize::from(gap > 0.0)];
            if gaps.iter().zip(&capped).all(within) {
                return self.report(solved, &gaps, scale);
            }
            if self.cap == FIRST_CAP {
                self.task.terms.require_feasible(self.task.runtime)?;
            }
            self.cap *= CAP_GROWTH;
        }
        Err(Error::Unproved("the constraints are all but infeasible, or all but parallel"))
    }

    /// Returns which ends of each interval were cut off.
    fn set_intervals(&mut self, scale: f64) -> Vec<[bool; 2]> {
        let cap = self.cap * self.pinned.row_weight * self.source.rows() as f64;
        let set = |(row, (term, unit)): (usize, (&Term, &f64))| {
            let ends = term.interval(scale).map(|end| end / unit);
            for (field, end) in [LOW, HIGH].into_iter().zip(ends) {
                self.pinned.rows.set(row, field, end.max(-cap).min(cap));
                if let Some(Resumption { simplex: Resumed { rows, .. }, .. }) = &mut self.resumed {
                    rows.set(rows.len() - self.terms.len() + row, field, end.max(-cap).min(cap));
                }
            }
            ends.map(|end| end.abs() > cap)
        };
        self.terms.iter().zip(&self.dual_units).enumerate().map(set).collect()
    }

    fn pinned_residuals(&self, coef: &[f64]) -> Vec<f64> {
        self.pinned.rows.values(|block, out| out.copy_from_slice(&residuals(block, coef)))
    }

    fn solve_capped(&mut self, hint: Hint<'_>) -> Result<Solved> {
        let Task { tau, runtime, .. } = self.task;
        let (rows, survey) = (self.source.rows(), &self.survey);
        let given: Option<Vec<f64>> =
            hint.coef.map(|coef| self.columns.iter().map(|&column| coef[column]).collect());
        let resumable = self.task.method == Method::Simplex
            || (self.task.method == Method::Auto
                && rows <= RESUMED_ROWS.0 * self.columns.len() + RESUMED_ROWS.1);
        if let (None, true, Some(coef), Some(basis)) =
            (&self.resumed, resumable, &given, hint.basis)
        {
            self.resumed = Some(self.resume(survey.frame.coordinates(coef), basis)?);
        }
        if let Some(Resumption { simplex, checksum }) = &mut self.resumed {
            let mut context = Context::new(runtime, &survey.whitening, 0.0);
            let mut vertex = whole(simplex.solve(&mut context)?)?;
            vertex.loss = simplex.rows.loss(&vertex.coef, rows);
            let effort = Effort { passes: 1, ..context.effort };
            return Ok(Solved { vertex, effort, checksum: *checksum });
        }
        let start = Start::new(survey, rows, tau, runtime)?.or_warm(
            given.as_deref(),
            survey,
            tau,
            runtime,
        )?;
        let mut sample = self.plan.map_or(Rows::new(0), |_| survey.sample.clone());
        let job =
            Job { source: &self.source, survey, method: self.method, plan: self.plan, runtime };
        job.single_with(
            Some(&self.pinned).filter(|_| !self.terms.is_empty()),
            &mut sample,
            tau,
            &start,
        )
    }

    fn resume(&self, start: Vec<f64>, basis: &[usize]) -> Result<Resumption<'a>> {
        let (runtime, checksum) = (self.task.runtime, Cell::new(None));
        ensure_room(working_numbers(self.source.rows() as f64, self.columns.len()))?;
        let data = self.viewed(&checksum).scan(&Collect, runtime)?;
        let mut context = Context::new(runtime, &self.survey.whitening, 0.0);
        context.preference = data.scan(&ColumnSums(weights), runtime)?;

        let gaps = self.pinned_residuals(&start);
        let held = (0..gaps.len()).filter(|&term| gaps[term] == 0.0).map(|term| data.len() + term);
        let ids = data.field(ID);
        let fitted =
            (0..ids.len()).filter(|&row| basis.binary_search(&(ids[row] as usize)).is_ok());
        let (rows, none) =
            (self.pinned.after(&data), self.pinned.floored(&Linear::zero(data.width)));
        let simplex = Resumed::new((&context, runtime), rows, &none, start, held.chain(fitted))?;
        Ok(Resumption { simplex, checksum: checksum.get() })
    }

    fn viewed<'b>(&'b self, checksum: &'b Cell<Option<u64>>) -> Viewed<'b, Dense<'d>> {
        let view = View { frame: &self.survey.frame, tau: self.task.tau };
        Viewed { source: &self.source, view, checksum, passes: Cell::new(0) }
    }

    /// The dual of each of the caller's rows, at a solution of this model.
    pub fn duals(&self, solution: &Restricted) -> Result<Vec<f64>> {
        let mut duals = vec![0.0; self.source.rows()];
        match &self.resumed {
            Some(resumed) => solution.proof.dual_of_held(&resumed.simplex.rows, &mut duals),
            None => solution.proof.dual(&self.source, &mut duals, self.task.runtime)?,
        }
        Ok(duals)
    }
}
