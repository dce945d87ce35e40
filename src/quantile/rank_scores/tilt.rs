//! The fitted problem with a linear term added, solved on a band that all such terms share.

use taufit_linalg::Runtime;
use taufit_solver::band::grow::{Growing, is_endless};
use taufit_solver::band::metric::Metric;
use taufit_solver::band::screen::{Screen, Split};
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::residuals::{Judged, judge};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::survey::Survey;
use taufit_solver::fit::method::prefers_simplex;
use taufit_solver::interior_point::crossover;
use taufit_solver::problem::{Context, Linear, Outcome, Start, Vertex};
use taufit_solver::tolerances::ZERO;
use taufit_solver::{PerColumn, Preprocessing, simplex};

use super::design::Design;
use crate::{Error, Result};

/// The sample that shapes the band has `SAMPLE * sqrt(rows * columns)` rows.
const SAMPLE: f64 = 8.0;
/// The density is estimated from this share of the sample.
const KERNEL: f64 = 0.25;
/// The band reaches `MARGIN * cutoff` standard errors of a fitted value to each side.
const MARGIN: f64 = 1.5;
/// The fewest rows in a band.
const LEAST_ROWS: PerColumn = PerColumn { each: 8, plus: 64 };
/// How a band that fails grows.
const BAND: Growing = Growing { share: 0.0, growth: 3.0, widest: 0.5, repairs: 4 };

/// An optimum, and the rows that it passes through.
pub(super) struct Optimum {
    pub vertex: Vertex,
    pub tied: Rows,
}

struct Band {
    sample: Rows,
    metric: Metric,
    share: f64,
    split: Split,
}

pub(super) struct Tilted<'a> {
    pub design: &'a Design<'a>,
    /// The fit, which is the optimum without a linear term.
    pub centre: &'a [f64],
    /// The total weight of the rows.
    pub weight: f64,
    preference: Vec<f64>,
    dither: f64,
    band: Option<Band>,
}

impl<'a> Tilted<'a> {
    /// Prepares for linear terms of `cutoff` standard errors.
    pub fn new(
        design: &'a Design<'a>,
        centre: &'a [f64],
        cutoff: f64,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let Design { rows, tau, .. } = design;
        let preference = rows.scan(&ColumnSums(weights), runtime)?;
        let weight = rows.weight();
        let mut tilted = Self { design, centre, weight, preference, dither: 0.0, band: None };
        let (count, width) = (rows.len() as f64, rows.width as f64);
        let sample = rows.pick(rows.spread((SAMPLE * (count * width).sqrt()) as usize));
        let (frame, whitening) = (design.frame.clone(), design.whitening.clone());
        let survey = Survey { frame, whitening, sample, passes: 0 };
        tilted.dither = Start::new(&survey, rows.len(), *tau, runtime)?.dither;

        let error = (tau * (1.0 - tau) * width / count).sqrt();
        let least = (LEAST_ROWS.at(rows.width)) as f64 / count;
        let share = (2.0 * MARGIN * cutoff * error).max(least);
        if share < BAND.widest {
            let (context, mut sample) = (tilted.context(runtime), survey.sample);
            let eps = Preprocessing::default().eps;
            let (metric, _) = Metric::estimate(&context, &mut sample, centre, KERNEL, eps)?;
            let split = tilted.cut(&context, &sample, &metric, share)?;
            tilted.band = Some(Band { sample, metric, share, split });
        }
        Ok(tilted)
    }

    fn context<'b>(&self, runtime: Runtime<'b>) -> Context<'b>
    where
        'a: 'b,
    {
        let preference = self.preference.clone();
        Context { preference, ..Context::new(runtime, &self.design.whitening, self.dither) }
    }

    fn cut(
        &self,
        context: &Context<'_>,
        sample: &Rows,
        metric: &Metric,
        share: f64,
    ) -> Result<Split> {
        let screen = Screen::balanced(context, sample, self.centre, share)?;
        self.design.rows.scan(&Screen { metric: Some(metric), ..screen }, context.runtime)
    }

    /// Minimises the loss less `tilt * direction'b`. `None` if that has no minimum.
    ///
    /// `neighbour` is a vertex that is a pivot or so from the answer, if one is known.
    pub fn solve(
        &self,
        direction: &[f64],
        tilt: f64,
        neighbour: Option<&[f64]>,
        runtime: Runtime<'_>,
    ) -> Result<Option<Optimum>> {
        let (rows, tau, mut context) = (&self.design.rows, self.design.tau, self.context(runtime));
        let linear = Linear { sum: direction.iter().map(|a| tilt * a).collect(), mass: 0.0 };
        let (start, tie) = (neighbour.unwrap_or(self.centre), self.design.tie());
        let solve = |context: &mut Context<'_>, rows: &Rows, linear: &Linear| -> Result<Outcome> {
            if neighbour.is_none() && !prefers_simplex(rows.len(), rows.width, 1) {
                let softness = tau.min(1.0 - tau);
                let outcome = crossover::solve(context, &mut rows.clone(), linear, start, softness);
                if let Ok(vertex) = outcome? {
                    return Ok(Ok(vertex));
                }
            }
            simplex::solve(context, rows, linear, start)
        };

        let mut found = None;
        if let Some(band) = &self.band {
            let mut first = Some(&band.split);
            let cut = |context: &Context<'_>, share| match first.take() {
                Some(split) => Ok(split.clone()),
                None => self.cut(context, &band.sample, &band.metric, share),
            };
            let (origin, mut growing) =
                (Some((self.centre, &band.metric)), Growing { share: band.share, ..BAND });
            found = growing.solve(
                &mut context,
                rows,
                &linear,
                origin,
                cut,
                |context, near, linear| solve(context, near, linear),
            )?;
        }
        match found.map_or_else(|| solve(&mut context, rows, &linear), Ok)? {
            Ok(vertex) => Ok(Some(optimum(vertex, rows, tie))),
            Err(failure) if is_endless(&context, rows, &linear, &failure)? => Ok(None),
            Err(_) => Err(Error::Unproved("X is too close to singular")),
        }
    }
}

fn optimum(vertex: Vertex, rows: &Rows, tie: f64) -> Optimum {
    let (mut tied, mut judged) = (Rows::new(rows.width), Judged::default());
    for block in &rows.blocks {
        judge(block, &vertex.coef, ZERO, &mut judged);
        let zeros = (0..block.len()).filter(|&row| judged.residuals[row].abs() <= tie);
        tied.extend(block, &Vec::from_iter(zeros.map(|row| row as u8)), None);
    }
    Optimum { vertex, tied }
}
