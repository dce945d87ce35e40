//! Random censoring by Portnoy's and by Peng and Huang's method: a walk up a grid of levels.
//!
//! A censored row is *at risk* while the fit is not above it. Portnoy splits a row that was crossed
//! at the level `t` between its value and infinity, which gives it the dual interval
//! `[(1 - tau) odds(t), tau]`; until then its dual is `tau`. In Peng and Huang's equation the hazard
//! of the events can be integrated exactly, with tied events at risk in part. That leaves the events
//! their ordinary intervals, and fixes the dual of a censored row at `1 - tau` times the odds that
//! have passed while it was at risk. So the two differ only for rows that the fit crosses twice.

use taufit_linalg::square::add_scaled;

use super::follow_up::has_events_above;
use super::sample::Estimates;
use super::solver::Solver;
use crate::Result;

/// A step without an optimum is halved, since rows crossed within it push the fit up for too long.
/// The walk ends at a step of this share of the usual one.
const SHORTEST: f64 = 1.0 / 40.0;
/// The odds grow fast near 1, so a step is at most `TAIL * usual step * (1 - tau)`.
const TAIL: f64 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    Portnoy,
    PengHuang,
}

pub(super) fn odds(tau: f64) -> f64 {
    tau / (1.0 - tau)
}

/// What the walk knows of a row.
#[derive(Clone, Copy, Default)]
struct Exposure {
    event: bool,
    at_risk: bool,
    /// The odds that have passed while it was at risk.
    odds: f64,
}

struct Walk<'a, 'b> {
    solver: &'a mut Solver<'b>,
    rule: Rule,
    rows: Vec<Exposure>,
    level: f64,
    coef: Vec<f64>,
    /// The recent change of the coefficients for each unit of tau.
    velocity: Vec<f64>,
}

/// The coefficients at increasing levels. The grid does not depend on them.
pub(super) fn estimate(
    solver: &mut Solver<'_>,
    events: &[bool],
    (rule, steps): (Rule, usize),
    taus: &[f64],
) -> Result<Estimates> {
    let (usual, mut found) = (1.0 / steps as f64, Vec::new());
    if let Some(mut walk) = Walk::new(solver, events, rule, 0.5 * usual)? {
        let mut step = usual;
        for &tau in taus {
            while walk.level < tau && step >= SHORTEST * usual && walk.is_followed() {
                let next =
                    walk.level + step * (TAIL.min(0.5 / usual) * (1.0 - walk.level)).min(1.0);
                if next >= 1.0 || next == walk.level {
                    break;
                }
                step = if walk.advance(next)? { usual.min(1.5 * step) } else { 0.5 * step };
            }
            if tau > walk.level + step {
                break;
            }
            let guess = walk.pose(tau)?;
            let coef =
                walk.solver.solve_next(&guess)?.map(|fit| walk.solver.followed(fit, events, tau));
            found.push(coef.transpose()?.flatten());
            walk.solver.runtime().advance(1);
        }
    }
    found.resize(taus.len(), None);
    Ok(found)
}

impl<'a, 'b> Walk<'a, 'b> {
    /// Starts from the fit of the events at the level `lowest`. Rows under it are not at risk.
    fn new(
        solver: &'a mut Solver<'b>,
        events: &[bool],
        rule: Rule,
        lowest: f64,
    ) -> Result<Option<Self>> {
        if !solver.spans(|row| events[row])? {
            return Ok(None);
        }
        solver.set(|row| if events[row] { (lowest - 1.0, lowest) } else { (0.0, 0.0) })?;
        let Some(coef) = solver.solve_afresh()?.map(|vertex| vertex.coef) else { return Ok(None) };
        let mut rows = vec![Exposure::default(); events.len()];
        solver.each_row(&coef, &mut rows, |row, residual, _, exposure| {
            (exposure.event, exposure.at_risk) = (events[row], residual >= 0.0);
        })?;
        Ok(Some(Self { solver, rule, rows, level: 0.0, velocity: vec![0.0; coef.len()], coef }))
    }

    fn is_followed(&self) -> bool {
        let row = |row: usize| (self.rows[row].event, self.rows[row].at_risk);
        has_events_above(self.solver.weights, self.coef.len(), self.level, row)
    }

    /// Sets the problem at a level near the walk's own, with the rows at risk as they are now.
    /// Returns a guess at its optimum.
    fn pose(&mut self, tau: f64) -> Result<Vec<f64>> {
        let (rows, split) = (&self.rows, self.rule == Rule::Portnoy);
        let further = odds(tau) - odds(self.level);
        self.solver.set(|row| {
            let Exposure { event, at_risk, odds } = rows[row];
            let dual = ((1.0 - tau) * (odds + f64::from(at_risk) * further)).clamp(0.0, tau);
            let low = if split & at_risk { tau } else { dual };
            (if event { tau - 1.0 } else { low }, if event | split { tau } else { dual })
        })?;
        let mut guess = self.coef.clone();
        add_scaled(&mut guess, tau - self.level, &self.velocity);
        Ok(guess)
    }

    /// Moves to the level `next`, if it has a fit. A row that changes side does so halfway.
    fn advance(&mut self, next: f64) -> Result<bool> {
        let guess = self.pose(next)?;
        let [before, halfway, after] = [self.level, 0.5 * (self.level + next), next].map(odds);
        let split = self.rule == Rule::Portnoy;
        let coef = self.solver.step(&guess, &mut self.rows, |residual, row| {
            // A split row can be in the basis, and is not above the fit then.
            let at_risk =
                (residual > 0.0) | ((residual == 0.0) & (row.at_risk | row.event | !split));
            let passed = f64::from(row.at_risk) * (halfway - before)
                + f64::from(at_risk) * (after - halfway);
            row.odds = if split & at_risk { after } else { row.odds + passed };
            row.at_risk = at_risk;
        })?;
        let Some(coef) = coef else { return Ok(false) };
        for (velocity, (new, old)) in self.velocity.iter_mut().zip(coef.iter().zip(&self.coef)) {
            *velocity = 0.5 * (*velocity + (new - old) / (next - self.level));
        }
        (self.level, self.coef) = (next, coef);
        Ok(true)
    }
}
