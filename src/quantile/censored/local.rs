//! Random censoring by Wang and Wang's method: the level at which the fit crosses a censored row is
//! read from a Kaplan-Meier curve of its neighbours, so the model need be linear at one level only.
//!
//! With as many distinct rows as columns, the neighbours are the row's own group. Those crossing
//! levels are also the ones that [`super::path`] approaches as its grid gets finer.

use std::collections::HashMap;

use taufit_linalg::hash::stratified;
use taufit_linalg::kernels::range;
use taufit_linalg::select::key;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::dot;
use taufit_linalg::{Runtime, require};

use super::Estimates;
use super::sample::Sample;
use super::solver::Solver;
use crate::Result;
use crate::frame::typical_size;
use crate::problem::field::RESPONSE;

/// The most kernel terms that a fit may take, which is a few minutes' work.
const MOST_TERMS: f64 = 2e11;
/// The default bandwidth is found from this many rows' neighbours, by this many halvings of this
/// range of its logarithm.
const PROBE: usize = 48;
const HALVINGS: usize = 10;
const LOG_RANGE: (f64, f64) = (-6.0, 4.0);
/// Residuals are rounded to this share of their typical size, so that ties survive any units.
const RESOLUTION: f64 = 1.0 / (1u64 << 30) as f64;

/// Whose curve each censored row is read from.
pub(super) enum Neighbours {
    /// The rows of each group, in order of time.
    Groups(Vec<Vec<usize>>),
    Kernel(Kernel),
}

pub(super) struct Kernel {
    /// The rows in order of time less its trend. The other fields refer to places in this order.
    order: Vec<usize>,
    /// The columns that vary, in standard deviations.
    columns: Vec<Vec<f64>>,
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

/// Sorts `items` by the entries of their rows, unless that makes more than `most` groups.
fn by_entries(
    sample: &Sample,
    items: impl Iterator<Item = (usize, usize)>,
    most: usize,
) -> Option<Vec<Vec<usize>>> {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (item, row) in items {
        let entries = Vec::from_iter(sample.row(row).map(key));
        let number = *numbers.entry(entries).or_insert(groups.len());
        if number == most {
            return None;
        } else if number == groups.len() {
            groups.push(Vec::new());
        }
        groups[number].push(item);
    }
    Some(groups)
}

/// The product-limit estimate just after each of these weights and events, in order of time.
fn survival(rows: impl DoubleEndedIterator<Item = (f64, bool)>) -> Vec<f64> {
    let mut at_risk = 0.0;
    let mut curve = Vec::from_iter(rows.rev().map(|(weight, event)| {
        let later = at_risk;
        at_risk += weight;
        if event && weight > 0.0 { later / at_risk } else { 1.0 }
    }));
    curve.reverse();
    (1..curve.len()).for_each(|place| curve[place] *= curve[place - 1]);
    curve
}

impl Neighbours {
    /// The groups, if the model gives each distinct row a quantile of its own.
    pub fn groups(sample: &Sample, events: &[bool]) -> Option<Self> {
        let rows = (0..events.len()).map(|row| (row, row));
        let mut groups = by_entries(sample, rows, sample.rows.width)?;
        let times = sample.rows.field(RESPONSE);
        for group in &mut groups {
            group.sort_by_cached_key(|&row| (key(times[row]), !events[row]));
        }
        Some(Self::Groups(groups))
    }

    /// The times are smoothed about a linear trend. That changes no crossing level, but makes
    /// neighbours far more alike.
    pub fn kernel(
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
        let unit = RESOLUTION * typical_size(&mut times.clone()).unwrap_or(1.0);
        times.iter_mut().for_each(|time| *time = (*time / unit).round());
        let order = in_order(&times, events);

        let weights = Vec::from_iter(order.iter().map(|&row| sample.weights[row]));
        let column = |j: usize| {
            let all = sample
                .rows
                .values(|block, out| out[..block.padded()].copy_from_slice(block.column(j)));
            standardised(order.iter().map(|&row| all[row]).collect(), &weights)
        };
        let columns = Vec::from_iter((0..sample.rows.width).filter_map(column));
        let censored = order.iter().copied().enumerate().filter(|&(_, row)| !events[row]);
        let targets = by_entries(sample, censored, usize::MAX).expect("any number is allowed");
        let terms = targets.len() as f64 * order.len() as f64 * columns.len() as f64;
        require(terms <= MOST_TERMS, || {
            format!(
                "method='wang-wang' compares every censored row with every row in every column, \
                 which here is {terms:.1e} terms, and the limit is {MOST_TERMS:.0e}: use \
                 method='portnoy'"
            )
        })?;
        let mut kernel = Kernel { order, columns, targets, bandwidth: bandwidth.unwrap_or(1.0) };
        if bandwidth.is_none() {
            kernel.choose_bandwidth(&weights, runtime)?;
        }
        Ok(Self::Kernel(kernel))
    }

    /// The odds of the level at which each censored row is crossed.
    fn crossings(
        &self,
        weights: &[f64],
        events: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let mut odds = vec![0.0; events.len()];
        let mut record = |(row, survival): (usize, f64)| odds[row] = (1.0 - survival) / survival;
        match self {
            Self::Groups(groups) => groups.iter().for_each(|group| {
                let mut curve = survival(group.iter().map(|&row| (weights[row], events[row])));
                // The curve ends at the last event, so the rows after it are never crossed.
                let last = group.iter().rposition(|&row| events[row] && weights[row] > 0.0);
                curve[last.unwrap_or(0)..].fill(0.0);
                group.iter().copied().zip(curve).for_each(&mut record);
            }),
            Self::Kernel(kernel) => {
                kernel.survivals(weights, events, runtime)?.into_iter().for_each(record)
            }
        }
        Ok(odds)
    }

    /// The coefficients at increasing levels.
    pub fn estimate(
        &self,
        solver: &mut Solver<'_>,
        events: &[bool],
        taus: &[f64],
    ) -> Result<Estimates> {
        if !solver.spans(|row| events[row])? {
            return Ok(vec![None; taus.len()]);
        }
        let odds = self.crossings(solver.weights, events, solver.runtime())?;
        let mut found = Estimates::new();
        for &tau in taus {
            let low = |row: usize| if events[row] { tau - 1.0 } else { (1.0 - tau) * odds[row] };
            solver.set(|row| (low(row).min(tau), tau))?;
            let vertex = match found.last() {
                Some(Some(coef)) => solver.solve(coef)?,
                _ => solver.solve_afresh()?,
            };
            found.push(match (vertex, self) {
                (Some(vertex), Self::Kernel(_)) => solver.followed(vertex.coef, events, tau)?,
                (vertex, _) => vertex.map(|vertex| vertex.coef),
            });
            solver.runtime().advance(1);
        }
        Ok(found)
    }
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
    /// Each row's nearness to the one at `place`: the root of the product of biweight kernels.
    fn nearness(&self, place: usize, out: &mut Vec<f64>) {
        out.clear();
        out.resize(self.order.len(), 1.0);
        for column in &self.columns {
            let (centre, scale) = (column[place], (1.0 / self.bandwidth).min(f64::MAX));
            let rows = out.iter_mut().zip(column);
            vectorised(
                #[inline(always)]
                move || {
                    rows.for_each(|(out, x)| {
                        let distance = (x - centre) * scale;
                        *out *= (1.0 - distance * distance).max(0.0);
                    })
                },
            );
        }
    }

    /// Sets the bandwidth at which a row's neighbours weigh as much as `n^(2/3)` rows, on average.
    /// With one column that is of the order `n^(-1/3)`, in the middle of what the theory allows.
    fn choose_bandwidth(&mut self, weights: &[f64], runtime: Runtime<'_>) -> Result<()> {
        let (count, mut near) = (weights.len(), Vec::new());
        let probes = PROBE.min(count);
        let wanted = probes as f64 * weights.iter().sum::<f64>() / (count as f64).cbrt();
        let (mut low, mut high) = LOG_RANGE;
        for _ in 0..HALVINGS {
            let (middle, mut weight) = (0.5 * (low + high), 0.0);
            self.bandwidth = middle.exp();
            for probe in 0..probes {
                runtime.check()?;
                self.nearness(stratified(probe, probes, count, 0), &mut near);
                weight += near.iter().zip(weights).map(|(k, w)| k * k * w).sum::<f64>();
            }
            *(if weight < wanted { &mut low } else { &mut high }) = middle;
        }
        Ok(())
    }

    /// Each censored row, with the survival of its neighbours at its time.
    fn survivals(
        &self,
        weights: &[f64],
        events: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Vec<(usize, f64)>> {
        let rows = Vec::from_iter(self.order.iter().map(|&row| (weights[row], events[row])));
        type Work = (Vec<(usize, f64)>, Vec<f64>, Vec<usize>);
        let visit = |(found, near, places): &mut Work, index: usize, (): &mut ()| -> Result<()> {
            let targets = &self.targets[index];
            self.nearness(targets[0], near);
            // No branch, since which rows are near cannot be predicted.
            places.resize(near.len(), 0);
            let mut count = 0;
            for (place, &nearness) in near.iter().enumerate() {
                places[count] = place;
                count += usize::from(nearness > 0.0);
            }
            let places = &places[..count];
            let curve = survival(places.iter().map(|&k| (near[k].powi(2) * rows[k].0, rows[k].1)));
            let at =
                |&place: &usize| (self.order[place], curve[places.partition_point(|&k| k < place)]);
            found.extend(targets.iter().map(at));
            Ok(())
        };
        let (items, cost) =
            (&mut vec![(); self.targets.len()], rows.len() * (4 + self.columns.len()));
        Ok(runtime.fold(items, cost, Work::default, visit, |a, b| a.0.extend(b.0))?.0)
    }
}
