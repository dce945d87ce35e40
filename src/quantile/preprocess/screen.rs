//! The pass that keeps the rows near a fit and sums the others into a glob.

use serde::{Deserialize, Serialize};
use taufit_linalg::block::PADDING;
use taufit_linalg::kernels::{add_listed_rows, add_transposed_products, product};
use taufit_linalg::select::quantile;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Strip, Total};

use super::metric::Metric;
use super::verify::{Sides, Verdict};
use crate::Result;
use crate::pass::{EachRow, Pass, Scan, weights};
use crate::problem::field::{HIGH, LOW, REACH};
use crate::problem::{Context, Linear};
use crate::residuals::dithered;
use crate::rows::Rows;
use crate::source::wire::TotalForm;

/// A balanced band has at least this share of its rows on each side, or all that there are.
pub(super) const LEAST_ON_A_SIDE: f64 = 0.35;

/// Up to this many near rows in a block are summed one by one.
const FEW_NEAR: usize = 20;

/// A row is near when its dithered residual at `centre`, over its reach, lies within `limits`.
#[derive(Clone, Copy)]
pub(crate) struct Screen<'a> {
    pub centre: &'a [f64],
    pub dither: f64,
    /// How far the band extends below the centre, and above it.
    pub limits: [f64; 2],
    /// For the caller's rows, which have no reach yet. Their weighted column sums are formed too.
    pub metric: Option<&'a Metric>,
    /// If given, the band also holds all that lies between `centre - half_gap` and `centre + half_gap`.
    pub half_gap: Option<&'a [f64]>,
}

/// Each row's dithered residual over its reach.
pub(super) fn scores(context: &Context<'_>, rows: &Rows, centre: &[f64]) -> Result<Vec<f64>> {
    let dither = context.dither;
    let score = |block: &Block, out: &mut [f64]| {
        dithered(block, centre, dither, out);
        out.iter_mut().zip(block.field(REACH)).for_each(|(out, reach)| *out /= reach);
    };
    rows.scan(&EachRow(score), context.runtime)
}

fn radius(scores: &[f64], share: f64) -> f64 {
    let mut sizes: Vec<f64> = scores.iter().map(|score| score.abs()).collect();
    quantile(&mut sizes, share).max(1e-100)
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
pub(crate) struct Split {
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
    scratch: Option<Box<[Strip; 5]>>,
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

    /// The number of rows in this glob that `other`, of the same rows, does not have on that side.
    pub fn opposed(&self, other: &Split) -> usize {
        let count = |(own, other): (&Sides, &Sides)| {
            (own.above & !other.above | own.below & !other.below).count()
        };
        self.sides.iter().zip(&other.sides).map(count).sum()
    }
}

impl Screen<'_> {
    /// A visit that copies out only the near rows that `keep` picks, given all the rows' reaches.
    #[inline(always)]
    pub(super) fn visit_keeping(
        &self,
        split: &mut Split,
        block: &Block,
        keep: impl FnOnce(Mask, &[f64]) -> Mask,
    ) {
        let mut scratch = split.scratch.take().unwrap_or_default();
        let [glob_duals, near_duals, lengths, gaps, strip] = &mut *scratch;
        if let Some(half_gap) = self.half_gap {
            product(block, half_gap, gaps);
        }
        let mut reach = block.field(REACH);
        if let Some(metric) = self.metric {
            metric.reach_and_product(block, lengths, Some((self.centre, near_duals)));
            reach = lengths;
        } else {
            product(block, self.centre, near_duals);
        }
        let near = classify(block, self, [reach, gaps], glob_duals, near_duals, split);
        let (glob_sum, near_sum) = (&mut split.glob.sum[..], &mut split.near_sum[..]);
        if self.metric.is_some() {
            weights(block, strip);
            let sums = &mut split.column_sums[..];
            if near.count() <= FEW_NEAR {
                add_transposed_products(block, [glob_duals, strip], [glob_sum, sums]);
                add_listed_rows(block, near.rows(&mut [0; BLOCK_ROWS]), near_duals, near_sum);
            } else {
                let factors = [&glob_duals[..], near_duals, strip];
                add_transposed_products(block, factors, [glob_sum, near_sum, sums]);
            }
        } else {
            add_transposed_products(block, [glob_duals, near_duals], [glob_sum, near_sum]);
        }
        split.near.extend(
            block,
            keep(near, reach).rows(&mut [0; BLOCK_ROWS]),
            self.metric.map(|_| reach),
        );
        split.scratch = Some(scratch);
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
            scratch: None,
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

/// Returns the near rows, and leaves the duals of the glob and of the band, without a branch.
/// `near_duals` comes with the fitted values at the centre.
#[with_simd(classify = arch())]
#[inline(always)]
fn classify_with<S: Simd>(
    simd: S,
    block: &Block,
    screen: &Screen<'_>,
    strips: [&[f64]; 2],
    duals: &mut Strip,
    near_duals: &mut Strip,
    split: &mut Split,
) -> Mask {
    crate::residuals::plain_and_dithered(block, screen.dither, near_duals, duals);
    let [reaches, gaps] = strips;
    let (lows, highs) = (block.field(LOW), block.field(HIGH));
    let (zero, dither) = (simd.splat(0.0), simd.splat(screen.dither));
    let (lower, upper) = (simd.splat(screen.limits[0]), simd.splat(screen.limits[1]));
    let cap = simd.splat(screen.metric.map_or(f64::INFINITY, |metric| metric.cap));
    let (mut weighty, mut globbed, mut positive) =
        (Mask::default(), Mask::default(), Mask::default());
    let (mut mass, mut loss, mut near_weight, mut clearance) =
        (zero, Total { sum: zero, error: zero }, zero, simd.splat(f64::INFINITY));
    // Runs of a fixed length need no bounds checks, and keep their bits in registers.
    for start in (0..block.padded()).step_by(PADDING) {
        let (lows, highs) = (&lows[start..][..PADDING], &highs[start..][..PADDING]);
        let (reaches, gaps) = (&reaches[start..][..PADDING], &gaps[start..][..PADDING]);
        let (duals, near_duals) =
            (&mut duals[start..][..PADDING], &mut near_duals[start..][..PADDING]);
        let mut bits = [0; 3];
        for vector in 0..PADDING / S::F64_LANES {
            let at = vector * S::F64_LANES;
            let (low, high, reach) =
                (simd.load(lows, at), simd.load(highs, at), simd.load(reaches, at));
            let (residual, noisy) = (simd.load(near_duals, at), simd.load(duals, at));
            let (has_weight, above) = (high.above(low), noisy.above(zero));
            let far = noisy
                .abs()
                .above(above.select(upper, lower).mul_add(reach, simd.load(gaps, at).abs()))
                .and(cap.above(reach))
                .and(has_weight);
            let bound = above.select(high, low);
            let dual = far.select(bound, zero);
            (bound - dual).store(near_duals, at);
            near_weight += far.select(zero, high - low);
            mass += dual.abs();
            loss.add(far.select(dual * residual, zero));
            clearance = far.select(
                clearance.min((above.select(residual, -residual) - dither) / reach),
                clearance,
            );
            dual.store(duals, at);
            bits[0] |= has_weight.bits() << at;
            bits[1] |= far.bits() << at;
            bits[2] |= above.bits() << at;
        }
        weighty.insert(start, bits[0]);
        globbed.insert(start, bits[1]);
        positive.insert(start, bits[2]);
    }
    split.glob.mass += mass.sum();
    split.loss.merge(loss.gathered());
    split.near_weight += near_weight.sum();
    split.clearance = split.clearance.min(clearance.smallest());
    split.sides.push(Sides { above: globbed & positive, below: globbed & !positive });
    weighty & !globbed
}
