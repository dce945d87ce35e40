//! The pass that keeps the rows near a fit and sums the others into a glob.

use taufit_linalg::kernels::{add_transposed_product, row_lengths};
use taufit_linalg::select::quantile;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Strip};

use super::metric::Metric;
use super::verify::Sides;
use crate::problem::Linear;
use crate::problem::field::{HIGH, LOW, REACH};
use crate::residuals::dithered;
use crate::rows::{Pass, Rows, triangle_cost, weights};

/// The radius of the band around `centre` that holds `share` of `rows`.
pub(crate) fn radius(rows: &Rows, centre: &[f64], dither: f64, share: f64) -> f64 {
    let mut scores = rows.values(|block, out| {
        dithered(block, centre, dither, out);
        out.iter_mut().zip(block.field(REACH)).for_each(|(out, reach)| *out = out.abs() / reach);
    });
    quantile(&mut scores, share)
}

/// A row is near when its dithered residual at `centre` is within `radius` times its reach.
pub(crate) struct Screen<'a> {
    pub centre: &'a [f64],
    pub dither: f64,
    pub radius: f64,
    /// For the caller's rows, which have no reach yet. Their weighted column sums are formed too.
    pub metric: Option<&'a Metric>,
}

impl<'a> Screen<'a> {
    /// A screen for rows that hold their reach.
    pub fn within(radius: f64, centre: &'a [f64], dither: f64) -> Self {
        Self { centre, dither, radius, metric: None }
    }
}

/// Rows divided into a band and a glob.
pub(crate) struct Split {
    pub near: Rows,
    pub glob: Linear,
    /// The side that each globbed row was taken to be on, block by block.
    pub sides: Vec<Sides>,
    /// The loss of the globbed rows at the centre.
    pub loss: f64,
    /// No globbed row changes side before its fitted value moves by this many times its reach.
    pub clearance: f64,
    pub column_sums: Vec<f64>,
}

impl Pass for Screen<'_> {
    type Summary = Split;

    fn cost(&self) -> usize {
        self.metric.map_or(0, |_| triangle_cost(self.centre.len()))
    }

    fn start(&self, width: usize) -> Split {
        let (near, glob, column_sums) = (Rows::new(width), Linear::zero(width), vec![0.0; width]);
        Split { near, glob, sides: Vec::new(), loss: 0.0, clearance: f64::INFINITY, column_sums }
    }

    fn visit(&self, split: &mut Split, _: usize, block: &Block) {
        let (mut strip, mut lengths) = (Strip::default(), Strip::default());
        let mut reach = block.field(REACH);
        if let Some(metric) = self.metric {
            weights(block, &mut strip);
            add_transposed_product(block, &strip, &mut split.column_sums);
            row_lengths(block, &metric.transform, metric.floor, &mut lengths);
            reach = &lengths;
        }
        let near = classify(block, self, reach, &mut strip, split);
        add_transposed_product(block, &strip, &mut split.glob.sum);
        split.near.extend(block, near.rows(&mut [0; BLOCK_ROWS]), self.metric.map(|_| reach));
    }

    fn merge(&self, split: &mut Split, later: Split) {
        split.near.append(later.near);
        split.glob.add(&later.glob);
        split.sides.extend(later.sides);
        split.loss += later.loss;
        split.clearance = split.clearance.min(later.clearance);
        add_scaled(&mut split.column_sums, 1.0, &later.column_sums);
    }
}

/// Returns the near rows, and leaves the duals of the others in `duals`, without a branch.
#[with_simd(classify = arch())]
#[inline(always)]
fn classify_with<S: Simd>(simd: S, block: &Block, screen: &Screen<'_>, reaches: &[f64], duals: &mut Strip, split: &mut Split) -> Mask {
    let mut residuals = Strip::default();
    crate::residuals::plain_and_dithered(block, screen.centre, screen.dither, &mut residuals, duals);
    let (lows, highs) = (block.field(LOW), block.field(HIGH));
    let (zero, radius, dither) = (simd.splat(0.0), simd.splat(screen.radius), simd.splat(screen.dither));
    let (mut weighty, mut globbed, mut positive) = (Mask::default(), Mask::default(), Mask::default());
    let (mut mass, mut loss, mut clearance) = (zero, zero, simd.splat(f64::INFINITY));
    for at in simd.steps(block.padded()) {
        let (low, high, reach) = (simd.load(lows, at), simd.load(highs, at), simd.load(reaches, at));
        let (residual, noisy) = (simd.load(&residuals, at), simd.load(duals, at));
        let (has_weight, above) = (high.above(low), noisy.above(zero));
        let far = noisy.abs().above(radius * reach).and(has_weight);
        let dual = far.select(above.select(high, low), zero);
        mass += dual.abs();
        loss += far.select(dual * residual, zero);
        clearance = far.select(clearance.min((above.select(residual, -residual) - dither) / reach), clearance);
        dual.store(duals, at);
        weighty.insert(at, has_weight.bits());
        globbed.insert(at, far.bits());
        positive.insert(at, above.bits());
    }
    split.glob.mass += mass.sum();
    split.loss += loss.sum();
    split.clearance = split.clearance.min(clearance.smallest());
    split.sides.push(Sides { above: globbed & positive, below: globbed & !positive });
    weighty & !globbed
}
