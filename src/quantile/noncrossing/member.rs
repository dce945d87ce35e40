//! One level with its band of rows, and what all the levels share.

use std::borrow::Cow;
use std::cell::Cell;

use taufit_linalg::hash::uniform;
use taufit_linalg::{Block, Runtime};
use taufit_solver::band::metric::Metric;
use taufit_solver::band::screen::{Screen, Split};
use taufit_solver::band::verify::Verify;
use taufit_solver::data::collinearity::terms;
use taufit_solver::data::field::{HIGH, LOW, REACH};
use taufit_solver::data::pass::{ColumnSums, Pass, Scan};
use taufit_solver::data::residuals::dithered;
use taufit_solver::data::rows::Rows;
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::{Survey, survey_rows};
use taufit_solver::data::units::View;
use taufit_solver::problem::{Context, Pinned, Start, Vertex};
use taufit_solver::sparse::part::Standing;
use taufit_solver::tolerances::ZERO;
use taufit_solver::{Dense, Effort, Proof, RowSource};

use crate::Result;

/// The sample that sets the bands' limits has `SAMPLE * sqrt(rows)` rows.
const SAMPLE: f64 = 20.0;
/// The dither is this share of a plain fit's, since here each pivot that it causes costs more.
const DITHER: f64 = 0.01;
/// The dither stays above this share of the fitted values, if a plain fit's does, so that
/// rounding cannot hide it.
const LEAST_DITHER: f64 = 1e-9;
/// A band that proves too small grows by this factor.
const GROWTH: usize = 3;

pub(super) struct Setting<'a, 'd> {
    pub data: &'a Dense<'d>,
    pub survey: &'a Survey,
    pub context: Context<'a>,
    pub checksum: Option<u64>,
    pub metric: Metric,
    /// The mean weight of a row, and the mean row.
    pub row_weight: f64,
    pub centre: Vec<f64>,
    /// The rows of a penalty and limits, which each level holds after its band.
    pub pinned: Rows,
    /// Rows beside the data's at which the levels are in order.
    pub points: Option<&'a Dense<'d>>,
}

impl<'a, 'd> Setting<'a, 'd> {
    /// A sample in the frame of the separate fits.
    pub fn survey(data: &Dense<'_>, proof: &Proof, runtime: Runtime<'_>) -> Result<Survey> {
        let size = (SAMPLE * (data.rows() as f64).sqrt()) as usize;
        let size = size.max(survey_rows(proof.frame.kept.len()));
        Self::measured(proof.survey(data, (0, 0.5), size, runtime)?, runtime)
    }

    /// Gives each row of the sample its reach.
    pub fn measured(mut survey: Survey, runtime: Runtime<'_>) -> Result<Survey> {
        Metric::new(survey.whitening.transform.clone()).assign(&mut survey.sample, runtime)?;
        Ok(survey)
    }

    pub fn new(
        data: &'a Dense<'d>,
        survey: &'a Survey,
        checksum: Option<u64>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        let Survey { whitening, sample, frame, .. } = survey;
        let Start { coef, dither, .. } = Start::new(survey, data.rows(), 0.5, runtime)?;
        let least = LEAST_DITHER * (frame.spread + terms(&coef, &whitening.sizes));
        let share = |_: &Block, out: &mut [f64]| out.fill(1.0 / sample.len() as f64);
        Ok(Self {
            data,
            survey,
            context: Context::new(runtime, whitening, (DITHER * dither).max(least.min(dither))),
            checksum,
            metric: Metric::new(whitening.transform.clone()),
            row_weight: sample.weight() / data.rows() as f64,
            centre: sample.scan(&ColumnSums(share), runtime)?,
            pinned: Rows::new(sample.width),
            points: None,
        })
    }

    /// The caller's rows with these increasing numbers, where the points follow the data.
    pub fn gather(&self, ids: &[usize]) -> Result<Rows> {
        let (first, runtime) = (self.data.rows(), self.context.runtime);
        let (own, others) = ids.split_at(ids.partition_point(|&id| id < first));
        let mut rows = self.data.gather(own, runtime)?;
        if let Some(points) = self.points {
            let others = Vec::from_iter(others.iter().map(|id| id - first));
            for block in points.gather(&others, runtime)?.blocks {
                rows.extend(&block, &Vec::from_iter((0..block.len()).map(|row| row as u8)), None);
            }
        }
        Ok(rows)
    }

    /// The rows of a level's band, and then the pinned ones with their intervals cut off at `cap`.
    pub fn held<'m>(&self, member: &'m Member, cap: f64) -> Cow<'m, Rows> {
        let mut rows = Cow::Borrowed(&member.band().near);
        if !self.pinned.is_empty() {
            let mut pinned = self.pinned.clone();
            for (block, end) in (0..pinned.blocks.len()).flat_map(|at| [(at, LOW), (at, HIGH)]) {
                let ends = pinned.blocks[block].field_mut(end);
                ends.iter_mut().for_each(|end| *end = end.clamp(-cap, cap));
            }
            let pinned =
                Pinned { rows: pinned, first: self.data.rows(), row_weight: self.row_weight };
            rows = Cow::Owned(pinned.after(&rows));
        }
        rows
    }

    /// With a constant column, no multiplier of a cut exceeds the weight of all the levels' rows.
    pub fn ample_force(&self, levels: usize) -> f64 {
        4.0 * self.row_weight * (self.data.rows() * levels) as f64
    }

    /// Runs a pass over all the rows, at the level `tau`.
    pub fn scan<P: Pass>(&self, tau: f64, pass: &P) -> Result<P::Summary> {
        let (view, checksum) = (View { frame: &self.survey.frame, tau }, &Cell::new(self.checksum));
        Viewed { source: self.data, view, checksum, passes: Cell::new(0) }
            .scan(pass, self.context.runtime)
    }

    pub fn pass_cost(&self) -> usize {
        self.data.rows() * (4 * self.context.width() + 20)
    }

    /// About how many rows a fit can pass when it moves this far from `coef`, in whitened units.
    pub fn rows_within(&self, coef: &[f64], distance: f64) -> usize {
        let sample = &self.survey.sample;
        let residuals = sample.values(|block, out| dithered(block, coef, 0.0, out));
        let rows = residuals.iter().zip(sample.field(REACH));
        let count = rows.filter(|(residual, reach)| residual.abs() <= distance * reach).count();
        count * self.data.rows() / sample.len()
    }

    /// Coefficients under which distinct rows all but surely have distinct fitted values.
    pub fn fingerprint(&self) -> Vec<f64> {
        let sizes = self.survey.whitening.sizes.iter().zip(0..);
        sizes.map(|(size, column)| (0.5 + uniform(column)) / size).collect()
    }
}

/// One level, in the frame of the separate fits.
pub(super) struct Member {
    pub tau: f64,
    pub separate: Vec<f64>,
    pub coef: Vec<f64>,
    /// The separate fit, or a pilot if that proves far off.
    pub anchor: Vec<f64>,
    /// The rows near the anchor, and about how many were wanted.
    pub band: Option<Split>,
    pub band_size: usize,
    /// The solution, once the simplex has replaced the separate fit.
    pub vertex: Option<Vertex>,
    /// Where the pinned rows are at that vertex, and about the largest of their duals.
    pub pinned: Vec<Standing>,
    pub force: f64,
    pub effort: Effort,
}

impl Member {
    pub fn new(tau: f64, separate: &[f64], effort: Effort) -> Self {
        let [separate, coef, anchor] = [(); 3].map(|()| separate.to_vec());
        Self {
            tau,
            separate,
            coef,
            anchor,
            band: None,
            band_size: 0,
            vertex: None,
            pinned: Vec::new(),
            force: 0.0,
            effort,
        }
    }

    pub fn band(&self) -> &Split {
        self.band.as_ref().expect("a level is screened before it is solved")
    }

    /// Divides the rows into a band and a glob, unless that has been done.
    pub fn screen(&mut self, setting: &Setting<'_, '_>) -> Result<()> {
        if self.band.is_some() {
            return Ok(());
        }
        let Setting { context, survey, metric, data, .. } = setting;
        let share = self.band_size as f64 / data.rows() as f64;
        let screen = if share < 2.0 / 3.0 {
            Screen::balanced(context, &survey.sample, &self.anchor, share)?
        } else {
            Screen { limits: [f64::INFINITY; 2], ..Screen::nothing(&self.anchor, context.dither) }
        };
        self.band = Some(setting.scan(self.tau, &Screen { metric: Some(metric), ..screen })?);
        self.effort.passes += 1;
        Ok(())
    }

    /// Counts the globbed rows that are on the wrong side of `coef`, and takes them into the band.
    /// If they are too many, a wider band is asked for. The vertex, if any, is completed.
    pub fn verify(&mut self, setting: &Setting<'_, '_>) -> Result<usize> {
        let limit = self.band().near.len() + setting.context.width();
        let verify = Verify { coef: &self.coef, sides: &self.band().sides, zero: ZERO, limit };
        let mut verdict = setting.scan(self.tau, &verify)?;
        self.effort.passes += 1;
        if let Some(vertex) = &mut self.vertex {
            vertex.loss = verdict.loss.value();
            vertex.exceptions.append(&mut verdict.exceptions);
        }
        let wrong = verdict.wrong_count;
        match &mut self.band {
            Some(band) if wrong <= limit => band.promote(verdict),
            _ => self.widen(),
        }
        Ok(wrong)
    }

    /// Drops the band, and asks for a wider one.
    pub fn widen(&mut self) {
        let held = self.band.take().map_or(0, |band| band.near.len());
        self.band_size = self.band_size.max(held).saturating_mul(GROWTH);
    }
}
