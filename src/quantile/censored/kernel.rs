//! The Kaplan-Meier curve of each censored row's neighbours, weighted by a product of biweights.

use taufit_linalg::hash::stratified;
use taufit_linalg::kernels::{UNROLL, range};
use taufit_linalg::select::key;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::dot;
use taufit_linalg::{Block, Runtime, require};
use taufit_solver::data::units::typical_size;

use super::kaplan_meier::{by_entries, survival};
use super::sample::Sample;
use super::solver::Solver;
use crate::Result;
use crate::tolerances::RESIDUAL_GRID;

/// The most kernel terms that a fit may take, which is a few minutes' work.
const MOST_TERMS: f64 = 2e11;
/// The default bandwidth is found from the neighbours of `PROBE` rows, by `HALVINGS` bisections of
/// its logarithm within `LOG_RANGE`.
const PROBE: usize = 48;
const HALVINGS: usize = 10;
const LOG_RANGE: std::ops::Range<f64> = -6.0..4.0;

pub(super) struct Kernel {
    /// The rows in order of time less its trend. The other fields refer to places in this order.
    order: Vec<usize>,
    /// The columns that vary, in standard deviations.
    columns: Block,
    /// The censored rows, by their distinct x.
    targets: Vec<Vec<usize>>,
    pub bandwidth: f64,
}

/// The rows in order of time. Of tied ones, events come first: the others outlived them.
fn in_order(times: &[f64], events: &[bool]) -> Vec<usize> {
    let mut keyed = Vec::from_iter((0..times.len()).map(|i| (key(times[i]), !events[i], i)));
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, _, row)| row).collect()
}

/// A column less its weighted mean, over its standard deviation. `None` if it is constant.
fn standardised(mut values: Vec<f64>, weights: &[f64]) -> Option<Vec<f64>> {
    let ((low, high), total) = (range(&values), weights.iter().sum::<f64>());
    let mean = dot(&values, weights) / total;
    let squares: f64 = values.iter().zip(weights).map(|(x, w)| w * (x - mean).powi(2)).sum();
    values.iter_mut().for_each(|x| *x = (*x - mean) / (squares / total).sqrt());
    (low < high).then_some(values)
}

impl Kernel {
    /// The times are smoothed about a linear trend. That changes no crossing level, but makes
    /// neighbours far more alike.
    pub fn new(
        sample: &Sample,
        events: &[bool],
        bandwidth: Option<f64>,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let solver = &mut Solver::new(sample, &sample.weights, runtime);
        solver.set(|row| if events[row] { (-0.5, 0.5) } else { (0.0, 0.0) })?;
        let trend = if solver.spans(|row| events[row])? { solver.solve_afresh()? } else { None };
        let trend = trend.map_or(vec![0.0; sample.rows.width], |vertex| vertex.coef);
        let mut times = solver.values(&trend, |_, residual, _| residual)?;
        let unit = RESIDUAL_GRID * typical_size(&mut times.clone()).unwrap_or(1.0);
        times.iter_mut().for_each(|time| *time = (*time / unit).round());
        let order = in_order(&times, events);

        let weights = Vec::from_iter(order.iter().map(|&row| sample.weights[row]));
        let column = |j: usize| {
            let all = sample
                .rows
                .values(|block, out| out[..block.padded()].copy_from_slice(block.column(j)));
            standardised(order.iter().map(|&row| all[row]).collect(), &weights)
        };
        let varying = Vec::from_iter((0..sample.rows.width).filter_map(column));
        let mut columns = Block::zeros(order.len(), varying.len(), 0);
        for (j, values) in varying.into_iter().enumerate() {
            columns.column_mut(j)[..values.len()].copy_from_slice(&values);
        }
        let censored = order.iter().copied().enumerate().filter(|&(_, row)| !events[row]);
        let targets = by_entries(sample, censored, usize::MAX).expect("any number is allowed");
        let terms = targets.len() as f64 * order.len() as f64 * columns.width() as f64;
        require(terms <= MOST_TERMS, || {
            format!(
                "method='wang-wang' compares every censored row with every row in every column, \
                 which here is {terms:.1e} terms, and the limit is {MOST_TERMS:.0e}: use \
                 method='portnoy'"
            )
        })?;
        let mut kernel = Self { order, columns, targets, bandwidth: bandwidth.unwrap_or(1.0) };
        if bandwidth.is_none() {
            kernel.choose_bandwidth(&weights, runtime)?;
        }
        Ok(kernel)
    }

    /// Each row's nearness to the one at `place`.
    fn nearness(&self, place: usize, out: &mut Vec<f64>) {
        out.resize(self.columns.padded(), 0.0);
        biweights(&self.columns, place, (1.0 / self.bandwidth).min(f64::MAX), out);
    }

    /// Sets the bandwidth at which a row's neighbours weigh as much as `n^(2/3)` rows, on average.
    /// With one column that is of the order `n^(-1/3)`, in the middle of what the theory allows.
    fn choose_bandwidth(&mut self, weights: &[f64], runtime: Runtime<'_>) -> Result<()> {
        let (count, mut near) = (weights.len(), Vec::new());
        let probes = PROBE.min(count);
        let wanted = probes as f64 * weights.iter().sum::<f64>() / (count as f64).cbrt();
        let (mut low, mut high) = (LOG_RANGE.start, LOG_RANGE.end);
        for _ in 0..HALVINGS {
            let (middle, mut weight) = (0.5 * (low + high), 0.0);
            self.bandwidth = middle.exp();
            for probe in 0..probes {
                runtime.check()?;
                self.nearness(stratified(probe, probes, count, 0), &mut near);
                weight += dot(&near, weights);
            }
            *(if weight < wanted { &mut low } else { &mut high }) = middle;
        }
        Ok(())
    }

    /// Each censored row, with the survival of its neighbours at its time.
    pub fn survivals(
        &self,
        weights: &[f64],
        events: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Vec<(usize, f64)>> {
        let (weights, events): (Vec<_>, Vec<_>) =
            self.order.iter().map(|&row| (weights[row], events[row])).unzip();
        type Work = (Vec<(usize, f64)>, Vec<f64>, Vec<usize>);
        let visit = |(found, near, places): &mut Work, index: usize, (): &mut ()| -> Result<()> {
            let targets = &self.targets[index];
            self.nearness(targets[0], near);
            // The rows after the last target count only as being at risk.
            let end = targets[targets.len() - 1] + 1;
            let later = (dot(&near[end..], &weights[end..]), false);
            // No branch, since which rows are near cannot be predicted.
            places.resize(near.len(), 0);
            let mut count = 0;
            for (place, &nearness) in near[..end].iter().enumerate() {
                places[count] = place;
                count += usize::from(nearness > 0.0);
            }
            let places = &places[..count];
            let earlier = places.iter().map(|&k| (near[k] * weights[k], events[k]));
            let curve = survival(earlier.chain([later]));
            let at =
                |&place: &usize| (self.order[place], curve[places.partition_point(|&k| k < place)]);
            found.extend(targets.iter().map(at));
            Ok(())
        };
        let (items, cost) =
            (&mut vec![(); self.targets.len()], weights.len() * (4 + self.columns.width()));
        Ok(runtime.fold(items, cost, Work::default, visit, |a, b| a.0.extend(b.0))?.0)
    }
}

/// The product over the columns of `(1 - d^2)^2`, for the distances `d` below 1 from the row at `place`.
#[with_simd(biweights = arch())]
#[inline(always)]
fn biweights_with<S: Simd>(simd: S, columns: &Block, place: usize, scale: f64, out: &mut [f64]) {
    let (zero, one, run) = (simd.splat(0.0), simd.splat(1.0), UNROLL * S::F64_LANES);
    let (values, stride) = columns.columns(0);
    for (index, out) in out.chunks_exact_mut(run).enumerate() {
        let mut products = [one; UNROLL];
        for j in 0..columns.width() {
            let centre = simd.splat(values[j * stride + place]);
            let values = &values[j * stride + index * run..][..run];
            for (k, product) in products.iter_mut().enumerate() {
                let distance = (simd.load(values, k * S::F64_LANES) - centre) * simd.splat(scale);
                *product = *product * (-distance).mul_add(distance, one).max(zero);
            }
        }
        for (k, product) in products.into_iter().enumerate() {
            (product * product).store(out, k * S::F64_LANES);
        }
    }
}
