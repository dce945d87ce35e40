//! The residuals as a sample, and the densities whose scale comes from its order statistics.

use std::iter::repeat_n;

use ndarray::aview1;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::simd::vectorised;
use taufit_linalg::{Block, Runtime, Table};
use taufit_solver::data::pass::{EachRow, Pass, Scan};
use taufit_solver::data::residuals::residuals;
use taufit_solver::{Dense, Method, fit};

use super::bandwidth::normal_span;
use super::density::Kernel;
use super::weighting::Weigh;
use crate::Result;
use crate::sample_quantile::sample_quantiles;

/// The interquartile range of a normal distribution, as R rounds it.
const NORMAL_RANGE: f64 = 1.34;

/// Residuals whose sizes differ by less than this share are equal but for rounding.
const EQUAL: f64 = 1e-8;

/// Scaled residuals, wherever they are held, and the kernels whose scale is their spread.
pub(crate) trait Spread {
    /// The observations.
    fn total(&self) -> f64;

    /// Their order statistics, or those of their distances from `around`, at places counted from 0.
    fn ranked(&self, around: Option<f64>, places: &[f64], runtime: Runtime<'_>)
    -> Result<Vec<f64>>;

    /// The mean square about the mean of what was ranked last, which must be the residuals.
    fn variance(&self) -> f64;

    /// The quantiles that interpolate linearly between order statistics.
    fn quantiles(
        &self,
        around: Option<f64>,
        shares: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let places = Vec::from_iter(shares.iter().map(|share| share * (self.total() - 1.0)));
        let ends = Vec::from_iter(places.iter().flat_map(|place| [place.floor(), place.ceil()]));
        let found = self.ranked(around, &ends, runtime)?;
        let between = |(place, ends): (&f64, &[f64])| ends[0] + place.fract() * (ends[1] - ends[0]);
        Ok(places.iter().zip(found.chunks(2)).map(between).collect())
    }

    /// Powell's kernel. It is zero if the middle half of the residuals are equal.
    fn normal_kernel(&self, tau: f64, width: f64, runtime: Runtime<'_>) -> Result<Kernel> {
        let quartiles = self.quantiles(None, &[0.25, 0.75], runtime)?;
        let deviation = (self.variance() * self.total() / (self.total() - 1.0)).sqrt();
        let scale =
            normal_span(tau, width) * deviation.min((quartiles[1] - quartiles[0]) / NORMAL_RANGE);
        Ok(if scale > 0.0 { Kernel::Normal(scale) } else { Kernel::Constant(0.0) })
    }

    /// Parente and Santos Silva's kernel, whose scale is the median absolute deviation.
    fn uniform_kernel(&self, tau: f64, width: f64, runtime: Runtime<'_>) -> Result<Kernel> {
        let middle = self.quantiles(None, &[0.5], runtime)?[0];
        let deviation = self.quantiles(Some(middle), &[0.5], runtime)?[0];
        Ok(Kernel::Uniform(normal_span(tau, width) * deviation))
    }
}

/// The residual of each row of positive weight, multiplied by the row's scale.
pub(crate) struct Sample {
    pub values: Vec<f64>,
    /// The observations that each is, unless all are one.
    counts: Option<Vec<f64>>,
    total: f64,
}

impl Sample {
    pub fn new(
        data: &impl Scan,
        rows: usize,
        centre: &[f64],
        weigh: Weigh,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        Self::of(data.scan(&Self::pass(rows, centre, weigh)?, runtime)?, data, weigh, runtime)
    }

    /// The pass whose result [`Sample::of`] takes.
    pub fn pass(
        rows: usize,
        centre: &[f64],
        weigh: Weigh,
    ) -> Result<impl Pass<Summary = Vec<f64>>> {
        ensure_room(4.0 * rows as f64)?;
        let scaled = move |block: &Block, out: &mut [f64]| {
            let (scales, residuals) = (weigh.split(block).1, residuals(block, centre));
            let rows = out.iter_mut().zip(scales.iter().zip(residuals.iter()));
            vectorised(
                #[inline(always)]
                || {
                    for (out, (&scale, residual)) in rows {
                        *out = if scale > 0.0 { scale * residual } else { f64::NAN };
                    }
                },
            );
        };
        Ok(EachRow(scaled))
    }

    pub fn of(
        mut values: Vec<f64>,
        data: &impl Scan,
        weigh: Weigh,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        values.retain(|value| !value.is_nan());
        if weigh.counts_rows() {
            return Ok(Self { total: values.len() as f64, values, counts: None });
        }
        let count = |block: &Block, out: &mut [f64]| out.copy_from_slice(&weigh.split(block).0);
        let mut counts = data.scan(&EachRow(count), runtime)?;
        counts.retain(|&count| count > 0.0);
        Ok(Self { values, total: counts.iter().sum(), counts: Some(counts) })
    }

    fn count(&self, row: usize) -> f64 {
        self.counts.as_ref().map_or(1.0, |counts| counts[row])
    }

    /// The order statistics of `values`, one for each row, at these places counted from 0.
    fn select(&self, values: &[f64], places: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let share = |place: &f64| (place.min(self.total - 1.0) + 0.5) / self.total;
        let counts = self.counts.as_ref().map(|counts| aview1(counts).into());
        let shares: Vec<f64> = places.iter().map(share).collect();
        sample_quantiles(aview1(values).into(), counts, &shares, runtime)
    }

    /// One over the slope of a median regression of the residuals nearest zero on their ranks.
    pub fn common_density(&self, width: f64, rank: usize, runtime: Runtime<'_>) -> Result<Kernel> {
        let rows = 0..self.values.len();
        let zeros: f64 =
            rows.clone().filter(|&row| self.values[row] == 0.0).map(|row| self.count(row)).sum();
        let wanted = (self.total * width).ceil().max(rank as f64 + 1.0) + 1.0;
        ensure_room(4.0 * wanted)?;
        let sizes: Vec<f64> = self.values.iter().map(|value| value.abs()).collect();
        let limit = self.select(&sizes, &[zeros + wanted - 1.0], runtime)?[0];
        // Rounding must not choose among the residuals at the limit, so the negative ones go first.
        let (inner, outer) = (limit * (1.0 - EQUAL), limit * (1.0 + EQUAL));
        let mut near: Vec<usize> =
            rows.filter(|&row| 0.0 < sizes[row] && sizes[row] <= outer).collect();
        near.sort_by(|&a, &b| {
            let size = |row: usize| sizes[row].min(inner);
            size(a).total_cmp(&size(b)).then(self.values[a].total_cmp(&self.values[b]))
        });
        let copies =
            near.iter().flat_map(|&row| repeat_n(self.values[row], self.count(row) as usize));
        let mut kept: Vec<f64> = copies.take(wanted as usize).collect();
        if kept.len() < 2 {
            return Ok(Kernel::Constant(0.0));
        }
        kept.sort_by(f64::total_cmp);
        let ranks: Vec<f64> = (0..kept.len()).map(|rank| rank as f64).collect();
        let line = Dense::new(
            Table::Columns(vec![aview1(&ranks).into()]),
            aview1(&kept).into(),
            None,
            true,
        )?;
        let slope = fit(&line, &[0.5], Method::Auto, runtime.counting(None))?.levels[0].coef[1];
        let sparsity = slope * (self.total - rank as f64);
        Ok(Kernel::Constant(if sparsity > 0.0 { 1.0 / sparsity } else { 0.0 }))
    }
}

impl Spread for Sample {
    fn total(&self) -> f64 {
        self.total
    }

    fn ranked(
        &self,
        around: Option<f64>,
        places: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let Some(middle) = around else { return self.select(&self.values, places, runtime) };
        let distances: Vec<f64> = self.values.iter().map(|value| (value - middle).abs()).collect();
        self.select(&distances, places, runtime)
    }

    fn variance(&self) -> f64 {
        variance(&self.values, self.counts.as_deref())
    }
}

/// The mean square of `values` about their mean.
pub(crate) fn variance(values: &[f64], counts: Option<&[f64]>) -> f64 {
    // One pass, which costs no digits that matter: residuals lie on both sides of zero.
    let mut sums = [0.0; 3];
    for (row, value) in values.iter().enumerate() {
        let count = counts.map_or(1.0, |counts| counts[row]);
        sums = [sums[0] + count, sums[1] + count * value, sums[2] + count * value * value];
    }
    variance_of(sums)
}

/// The same from the sums of the counts, the values and their squares.
pub(super) fn variance_of(sums: [f64; 3]) -> f64 {
    (sums[2] / sums[0] - (sums[1] / sums[0]).powi(2)).max(0.0)
}
