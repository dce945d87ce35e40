//! Random censoring by Wang and Wang's method: the level at which the fit crosses a censored row is
//! read from a Kaplan-Meier curve of its neighbours, so the model need be linear at one level only.
//!
//! With as many distinct rows as columns, the neighbours are the row's own group. Those crossing
//! levels are also the ones that [`super::path`] approaches as its grid gets finer.

use taufit_linalg::Runtime;
use taufit_linalg::select::key;
use taufit_solver::data::field::RESPONSE;

use super::kaplan_meier::{by_entries, survival};
use super::kernel::Kernel;
use super::sample::{Estimates, Sample};
use super::solver::Solver;
use crate::Result;

/// Whose curve each censored row is read from.
pub(super) enum Neighbours {
    /// The rows of each group, in order of time.
    Groups(Vec<Vec<usize>>),
    Kernel(Kernel),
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
                (Some(vertex), Self::Kernel(_)) => solver.followed(vertex, events, tau)?,
                (vertex, _) => vertex.map(|vertex| vertex.coef),
            });
            solver.runtime().advance(1);
        }
        Ok(found)
    }
}
