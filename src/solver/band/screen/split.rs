//! The pass that keeps the rows near a fit and sums the others into a glob.

use serde::{Deserialize, Serialize};
use taufit_linalg::hash::stratified;
use taufit_linalg::kernels::{add_transposed_products, product};
use taufit_linalg::select::quantile;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Total};

use super::Screen;
use super::classify::{Classes, Strips, classify};
use crate::Result;
use crate::band::metric::Metric;
use crate::band::tuning::{LEAST_ON_A_SIDE, THINNED_FROM, WITHIN_RADIUS};
use crate::band::verify::{Sides, Verdict};
use crate::data::field::REACH;
use crate::data::pass::{EachRow, Pass, Scan};
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::data::wire::TotalForm;
use crate::problem::{Context, Linear};

/// Each row's dithered residual over its reach.
pub(crate) fn scores(context: &Context<'_>, rows: &Rows, centre: &[f64]) -> Result<Vec<f64>> {
    let dither = context.dither;
    let score = |block: &Block, out: &mut [f64]| {
        dithered(block, centre, dither, out);
        let pairs = out.iter_mut().zip(block.field(REACH));
        vectorised(
            #[inline(always)]
            || pairs.for_each(|(out, reach)| *out /= reach),
        );
    };
    rows.scan(&EachRow(score), context.runtime)
}

/// The size that about `share` of the scores are below.
fn radius(scores: &[f64], share: f64) -> f64 {
    let len = scores.len();
    let count = ((WITHIN_RADIUS / share) as usize).clamp(1, len.max(1));
    // The bits of a size are ordered as it is, and are quicker to compare.
    let size = |row: usize| scores[row].abs().to_bits();
    let mut sizes: Vec<u64> = if len < THINNED_FROM * count {
        (0..len).map(size).collect()
    } else {
        (0..count).map(|stratum| size(stratified(stratum, count, len, 0))).collect()
    };
    let Some(last) = sizes.len().checked_sub(1) else { return 1e-100 };
    let rank = ((share * sizes.len() as f64) as usize).min(last);
    f64::from_bits(*sizes.select_nth_unstable(rank).1).max(1e-100)
}

impl<'a> Screen<'a> {
    /// The screen without a band, whose glob is the gradient at `centre`.
    pub fn nothing(centre: &'a [f64], dither: f64) -> Self {
        Self { centre, dither, limits: [0.0; 2], metric: None, half_gap: None }
    }

    /// The screen that keeps the `share` of `rows` closest to `centre`.
    pub fn closest(
        context: &Context<'_>,
        rows: &Rows,
        centre: &'a [f64],
        share: f64,
    ) -> Result<Self> {
        let limits = [radius(&scores(context, rows, centre)?, share); 2];
        Ok(Self { centre, dither: context.dither, limits, metric: None, half_gap: None })
    }

    /// The same, but widened on a side where the residuals are sparse. The fit moves by a number of
    /// rows, not by a distance, so it needs room to cross about as many either way.
    pub fn balanced(
        context: &Context<'_>,
        rows: &Rows,
        centre: &'a [f64],
        share: f64,
    ) -> Result<Self> {
        let scores = scores(context, rows, centre)?;
        let (radius, wanted) =
            (radius(&scores, share), LEAST_ON_A_SIDE * share * scores.len() as f64);
        let limits = [-1.0, 1.0].map(|sign| {
            let side = scores.iter().map(|score| sign * score);
            if side.clone().filter(|&score| (0.0 < score) & (score <= radius)).count() as f64
                >= wanted
            {
                return radius;
            }
            let mut side: Vec<f64> = side.filter(|&score| score > 0.0).collect();
            let share = wanted / side.len() as f64;
            if share < 1.0 { quantile(&mut side, share) } else { f64::INFINITY }
        });
        Ok(Self { centre, dither: context.dither, limits, metric: None, half_gap: None })
    }
}

/// Rows divided into a band and a glob.
#[derive(Clone, Serialize, Deserialize)]
pub struct Split {
    pub near: Rows,
    pub glob: Linear,
    /// The side that each globbed row was taken to be on, block by block.
    #[serde(skip)]
    pub sides: Vec<Sides>,
    /// The loss of the globbed rows at the centre.
    #[serde(with = "TotalForm")]
    pub loss: Total,
    /// No globbed row changes side before its fitted value moves by this many times its reach.
    pub clearance: f64,
    pub column_sums: Vec<f64>,
    /// What the near rows add to `X'd` at the centre, and their weight.
    pub near_sum: Vec<f64>,
    pub near_weight: f64,
    /// Kept between blocks, because clearing new strips took a twentieth of a fit.
    #[serde(skip)]
    strips: Option<Box<Strips>>,
}

impl Split {
    /// Moves the wrong rows of `verdict` from the glob to the band.
    pub fn promote(&mut self, verdict: Verdict) {
        for (index, wrong) in verdict.places {
            let sides = &mut self.sides[index];
            (sides.above, sides.below) = (sides.above & !wrong, sides.below & !wrong);
        }
        add_scaled(&mut self.glob.sum, -1.0, &verdict.wrong_sum);
        self.near.append(verdict.wrong);
    }
}

impl Screen<'_> {
    /// A visit that copies out only the near rows that `keep` picks, given all the rows' reaches.
    #[inline(always)]
    pub(crate) fn visit_keeping(
        &self,
        split: &mut Split,
        block: &Block,
        keep: impl FnOnce(Mask, &[f64]) -> Mask,
    ) {
        let mut strips = split.strips.take().unwrap_or_default();
        if let Some(half_gap) = self.half_gap {
            product(block, half_gap, &mut strips.gaps);
        }
        if let Some(metric) = self.metric {
            let fit = (self.centre, &mut strips.fitted[..]);
            metric.reach_and_product(block, &mut strips.reaches, Some(fit));
        } else {
            product(block, self.centre, &mut strips.fitted);
        }
        let Classes { sides, near, near_weight, mass, loss, clearance } =
            classify(block, self, &mut strips);
        split.sides.push(sides);
        split.glob.mass += mass;
        split.near_weight += near_weight;
        split.loss.merge(loss);
        split.clearance = split.clearance.min(clearance);

        let Strips { glob_duals, near_duals, weights, reaches, .. } = &*strips;
        let (glob_sum, near_sum) = (&mut split.glob.sum[..], &mut split.near_sum[..]);
        let (sums, buffer) = (&mut split.column_sums[..], &mut [0; BLOCK_ROWS]);
        if self.metric.is_none() {
            add_transposed_products(block, [glob_duals, near_duals], [glob_sum, near_sum]);
        } else {
            let factors = [&glob_duals[..], near_duals, weights];
            add_transposed_products(block, factors, [glob_sum, near_sum, sums]);
        }
        let reaches = self.metric.map(|_| &reaches[..]);
        let kept = keep(near, reaches.unwrap_or(block.field(REACH)));
        split.near.extend(block, kept.rows(buffer), reaches);
        split.strips = Some(strips);
    }
}

impl Pass for Screen<'_> {
    type Summary = Split;

    fn cost(&self) -> usize {
        self.metric.map_or(0, Metric::cost)
    }

    fn start(&self, width: usize) -> Split {
        let (near, glob, column_sums) = (Rows::new(width), Linear::zero(width), vec![0.0; width]);
        Split {
            near,
            glob,
            sides: Vec::new(),
            loss: Total::default(),
            clearance: f64::INFINITY,
            near_sum: column_sums.clone(),
            column_sums,
            near_weight: 0.0,
            strips: None,
        }
    }

    fn visit(&self, split: &mut Split, _: usize, block: &Block) {
        self.visit_keeping(split, block, |near, _| near);
    }

    fn merge(&self, split: &mut Split, later: Split) {
        split.near.append(later.near);
        split.glob.add(&later.glob);
        split.sides.extend(later.sides);
        split.loss.merge(later.loss);
        split.near_weight += later.near_weight;
        add_scaled(&mut split.near_sum, 1.0, &later.near_sum);
        split.clearance = split.clearance.min(later.clearance);
        add_scaled(&mut split.column_sums, 1.0, &later.column_sums);
    }
}
