//! Some of the columns with their terms, solved by the same methods as a plain fit.
//!
//! No solver holds an infinite interval, so each is cut off at a *cap*. That relaxes the problem,
//! and an optimum that leaves no row beyond a capped end is optimal without the caps.
//!
//! A row that needs more than the cap is lengthened, and the columns are whitened anew with it.
//! Limits that tie a small column to large ones are all but parallel in the units of the data, and
//! their duals are huge. With the long rows in the whitening they are neither.

mod report;
pub(super) mod shared;

use std::cell::Cell;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};
use taufit_solver::data::checks::working_numbers;
use taufit_solver::data::collinearity::{Rank, whiten};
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
use taufit_solver::problem::{Context, Linear, Pinned, Start, Vertex};
use taufit_solver::simplex::Resumed;
use taufit_solver::{Dense, Effort, MAX_COLUMNS, Method, PerColumn, RowSource};

use super::pricing::Pricing;
use super::solution::Restricted;
use super::terms::{Origin, Term, Terms};
use super::units::{column_sizes, convert, multiply_rows, normaliser};
use super::walk::Walk;
use crate::{Error, Result};

/// The cap, in total weights. The data cannot push a bound harder than with one.
const CAP: f64 = 4.0;
/// If it proves too low, the rows whose duals are above this share of it grow by this factor.
const STRAINED: f64 = 1.0 / 16.0;
const GROWTH: f64 = 64.0;
/// Rounding can hide the entry of a large column beside that of a small one, and the solve then
/// fails before any dual is known. The short rows then grow by this factor, up to this many times.
const LEAP: f64 = (1 << 20) as f64;
const MAX_LEAPS: usize = 12;
/// A long row blurs the data along it. At the answer none is longer than its dual needs by this factor.
const TOO_LONG: f64 = 1024.0;
/// A chain of limits grows link by link, and a link of 1e20 takes eleven rounds.
const MAX_ROUNDS: usize = 256;
/// The most rows on which pivots from a near basis beat a new fit.
const RESUMED_ROWS: PerColumn = PerColumn { each: 40, plus: 4000 };

/// One problem, apart from the columns that it is solved on and changes to its penalties.
#[derive(Clone, Copy)]
pub(super) struct Task<'a, 'd> {
    pub data: &'a Dense<'d>,
    pub terms: Terms<'a>,
    pub tau: f64,
    pub method: Method,
    pub runtime: Runtime<'a>,
}

impl<'a, 'd> Task<'a, 'd> {
    /// The start of a walk along multiples of `penalties`. Of the limits, it keeps only to the
    /// slopes' bounds at zero.
    pub fn walk(&self, penalties: &[f64]) -> Result<Walk<'a, 'd>> {
        let (Self { data, terms, tau, runtime, .. }, (_, weights, intercept)) =
            (*self, self.data.design());
        let walls =
            |j: usize| terms.bounds.map(|bounds| bounds[j] == 0.0 && j >= usize::from(intercept));
        let (pricing, walls) =
            (Pricing::new(data, runtime)?, (0..penalties.len()).map(walls).collect());
        Walk::new(pricing, (data.response(), weights), tau, penalties, walls, runtime)
    }
}

/// What is known of the solution, in the caller's columns and rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Hint<'a> {
    pub coef: Option<&'a [f64]>,
    /// The rows that `coef` interpolates, if few pivots are likely to be left.
    pub basis: Option<&'a [usize]>,
    /// Whether none is likely to be left, so that the simplex is the quickest on any number of rows.
    pub is_final: bool,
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
    /// How many times its first length each pinned row has.
    stretches: Vec<f64>,
    resumed: Option<Resumption<'a>>,
}

/// A simplex on all the rows, followed by the pinned ones.
struct Resumption<'a> {
    simplex: Resumed<'a>,
    rows: Rows,
    checksum: Option<u64>,
}

impl<'a, 'd> Model<'a, 'd> {
    pub fn new(task: Task<'a, 'd>, columns: Vec<usize>, penalties: &[f64]) -> Result<Self> {
        Self::surveyed(task, columns, penalties, false)
    }

    fn surveyed(
        task: Task<'a, 'd>,
        columns: Vec<usize>,
        penalties: &[f64],
        fully: bool,
    ) -> Result<Self> {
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
        let terms = task.terms.listed(&columns, penalties);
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
        let (all, offsets) = (pinned.after(&sample), Vec::from_iter(offsets));
        let mut rank = Rank::of_data(&all, &offsets, runtime)?;
        // What a constraint adds to a column is not the rounding of the data, however small it is.
        if rank.rounded.contains(&true) && task.terms.matrix.nrows() > 0 {
            let in_data = Rank::of_data(&sample, &offsets, runtime)?.rounded;
            if rank.rounded.iter().zip(in_data).any(|(&rounded, in_data)| rounded && !in_data) {
                rank = Rank::new(&all, offsets.into_iter(), runtime)?;
            }
        }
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
            stretches: vec![1.0; factors.len()],
            pinned,
            survey: Survey { whitening: rank.whitening(&frame.kept), frame, sample, passes },
            resumed: None,
        })
    }

    /// The `penalties` must be zero on the same columns as those that the model was made with.
    pub fn solve(&mut self, penalties: &[f64], hint: Hint<'_>) -> Result<Restricted> {
        self.terms.iter_mut().for_each(|term| term.set_penalty(penalties));
        match self.solve_within_caps(hint) {
            // As in a plain fit, rows far beyond any in the sample can be the cause.
            Err(Error::Unproved(_)) if !self.complete || self.resumed.is_some() => {
                *self =
                    Self::surveyed(self.task, std::mem::take(&mut self.columns), penalties, true)?;
                self.solve_within_caps(Hint::default())
            }
            outcome => outcome,
        }
    }

    /// Gives up the basis that the next solve would pivot from.
    pub fn forget_basis(&mut self) {
        self.resumed = None;
    }

    fn solve_within_caps(&mut self, hint: Hint<'_>) -> Result<Restricted> {
        let mut failures = 0;
        for round in 0..MAX_ROUNDS {
            let capped = self.set_intervals();
            let factors = match self.solve_capped(hint) {
                Ok(solved) => {
                    let gaps = self.gaps(&solved.vertex);
                    let within = |(&gap, capped): (&f64, &[bool; 2])| {
                        gap == 0.0 || !capped[usize::from(gap > 0.0)]
                    };
                    if !gaps.iter().zip(&capped).all(within) {
                        self.growths(&solved.vertex)?
                    } else if let Some(factors) = self.shrinkages(&solved.vertex)? {
                        factors
                    } else {
                        return self.report(solved, &gaps);
                    }
                }
                Err(error @ Error::Unproved(_)) => {
                    self.task.terms.require_feasible(self.task.runtime)?;
                    failures += 1;
                    self.leaps().filter(|_| failures <= MAX_LEAPS).ok_or(error)?
                }
                Err(error) => return Err(error),
            };
            if round == 0 {
                self.task.terms.require_feasible(self.task.runtime)?;
            }
            match self.stretch(&factors) {
                Err(Error::Unproved(_)) => break,
                outcome => outcome?,
            }
        }
        Err(Error::Unproved("the constraints are all but infeasible, or all but parallel"))
    }

    fn cap(&self) -> f64 {
        CAP * self.pinned.row_weight * self.source.rows() as f64
    }

    /// Factors that lengthen the constraints' rows, if any is far shorter than the largest column
    /// that they hold.
    fn leaps(&self) -> Option<Vec<f64>> {
        let (Survey { frame, whitening, .. }, terms) = (&self.survey, self.task.terms);
        let sizes = frame.kept.iter().zip(&whitening.sizes);
        let sizes = sizes.filter(|&(&place, _)| terms.is_constrained(self.columns[place]));
        let largest = sizes.map(|(&place, size)| size / frame.scale(place)).fold(0.0, f64::max);
        let factor = |(term, unit): (&Term, &f64)| {
            let Origin::Constraint(row) = term.origin else { return 1.0 };
            let entry = terms.matrix.row(row).fold(0.0, |most, entry| entry.abs().max(most));
            let length = entry * unit / frame.dual(1.0);
            if length > 0.0 && length * LEAP < largest { LEAP } else { 1.0 }
        };
        let factors = Vec::from_iter(self.terms.iter().zip(&self.dual_units).map(factor));
        factors.contains(&LEAP).then_some(factors)
    }

    /// Factors that lengthen the pinned rows whose duals at `vertex` are at the cap, or near it.
    fn growths(&self, vertex: &Vertex) -> Result<Vec<f64>> {
        let factor = |dual: &f64| if dual.abs() > STRAINED * self.cap() { GROWTH } else { 1.0 };
        Ok(self.pinned_duals(vertex)?.iter().map(factor).collect())
    }

    /// Factors that take back what rows have grown beyond their duals' need, if any is too long.
    fn shrinkages(&self, vertex: &Vertex) -> Result<Option<Vec<f64>>> {
        if self.stretches.iter().all(|&stretch| stretch <= TOO_LONG) {
            return Ok(None);
        }
        let needless =
            |(dual, stretch): (&f64, &f64)| stretch.min(STRAINED * self.cap() / dual.abs());
        let duals = self.pinned_duals(vertex)?;
        let needless = Vec::from_iter(duals.iter().zip(&self.stretches).map(needless));
        let factors = needless.iter().map(|&excess| normaliser((2.0 * excess / TOO_LONG).max(1.0)));
        Ok(needless.iter().any(|&excess| excess > TOO_LONG).then(|| factors.collect()))
    }

    /// Multiplies the pinned rows by these factors, and whitens the columns with them.
    fn stretch(&mut self, factors: &[f64]) -> Result<()> {
        let mut pinned = Pinned { rows: self.pinned.rows.clone(), ..self.pinned };
        multiply_rows(&mut pinned.rows, factors);
        self.survey.whitening = whiten(&pinned.after(&self.survey.sample), self.task.runtime)?;
        (self.pinned, self.resumed) = (pinned, None);
        for values in [&mut self.dual_units, &mut self.stretches] {
            values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }
        Ok(())
    }

    /// The residuals of the pinned rows, with zero for those that the solver took to be on the fit.
    fn gaps(&self, vertex: &Vertex) -> Vec<f64> {
        let mut gaps = self.pinned_residuals(&vertex.coef);
        for id in vertex.basis.iter().map(|(id, _)| id).chain(&vertex.exceptions) {
            id.checked_sub(self.source.rows()).into_iter().for_each(|term| gaps[term] = 0.0);
        }
        gaps
    }

    /// The duals of the pinned rows.
    fn pinned_duals(&self, vertex: &Vertex) -> Result<Vec<f64>> {
        let mut duals = self.pinned.rows.scan(&vertex.duals(), self.task.runtime)?;
        for &(id, dual) in vertex.basis.iter().filter(|&&(id, _)| id >= self.pinned.first) {
            duals[id - self.pinned.first] = dual;
        }
        Ok(duals)
    }

    /// Returns which ends of each interval were cut off.
    fn set_intervals(&mut self) -> Vec<[bool; 2]> {
        let cap = self.cap();
        let set = |(row, (term, unit)): (usize, (&Term, &f64))| {
            let ends = term.interval().map(|end| end / unit);
            for (field, end) in [LOW, HIGH].into_iter().zip(ends) {
                self.pinned.rows.set(row, field, end.max(-cap).min(cap));
                if let Some(Resumption { rows, .. }) = &mut self.resumed {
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
        let resumable = hint.is_final
            || self.task.method == Method::Simplex
            || (self.task.method == Method::Auto && rows <= RESUMED_ROWS.at(self.columns.len()));
        if let (None, true, Some(coef), Some(basis)) =
            (&self.resumed, resumable, &given, hint.basis)
        {
            self.resumed = Some(self.resume(survey.frame.coordinates(coef), basis)?);
        }
        if let Some(Resumption { simplex, rows: held, checksum }) = &mut self.resumed {
            let mut context = Context::new(runtime, &survey.whitening, 0.0);
            let mut vertex = whole(simplex.solve(&mut context, held)?)?;
            vertex.loss = held.loss(&vertex.coef, rows);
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
        let simplex =
            Resumed::with_limits(&context, runtime, &rows, &none, start, held.chain(fitted))?;
        Ok(Resumption { simplex, rows, checksum: checksum.get() })
    }

    fn viewed<'b>(&'b self, checksum: &'b Cell<Option<u64>>) -> Viewed<'b, Dense<'d>> {
        let view = View { frame: &self.survey.frame, tau: self.task.tau };
        Viewed { source: &self.source, view, checksum, passes: Cell::new(0) }
    }

    /// The dual of each of the caller's rows, at a solution of this model.
    pub fn duals(&self, solution: &Restricted) -> Result<Vec<f64>> {
        let mut duals = vec![0.0; self.source.rows()];
        match &self.resumed {
            Some(resumed) => solution.proof.dual_of_held(&resumed.rows, &mut duals),
            None => solution.proof.dual(&self.source, &mut duals, self.task.runtime)?,
        }
        Ok(duals)
    }
}
