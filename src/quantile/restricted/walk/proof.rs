//! The vertex of the basis, and the checks on the caller's data that prove it optimal.

use taufit_linalg::Total;
use taufit_solver::tolerances::ZERO;

use super::{BALANCED, Walk};
use crate::{Error, Result};

/// A coefficient is zero within this share of the typical response. Its column has size 1.
const NO_COEFFICIENT: f64 = 4.0 * f64::EPSILON;
/// The vertex is corrected until its rows are met to this share of the typical response, which
/// takes two corrections unless the tableau is poor, and never more than `MAX_CORRECTIONS`.
const MET: f64 = 1e-11;
const MAX_CORRECTIONS: usize = 4;
/// An interval must be this many flat slopes wide, or rounding could hide a better vertex.
const VISIBLE: f64 = 16.0;
/// An edge may be this many times longer than the change in the fitted values along it, and
/// the terms of the fit this many times the response. Columns that cancel more are left to a solver that orthogonalises them.
const CANCELLING: f64 = 1e4;

impl Walk<'_, '_> {
    /// Finds the coefficients from the basis rows, by refinement in twice the precision, and then
    /// the residuals of all the rows.
    pub(super) fn interpolate(&mut self) -> Result<()> {
        let basis = &self.basis;
        self.coef.fill(0.0);
        basis.used().for_each(|(line, j)| self.coef[j] = -basis.sides[line] * basis.gaps[line]);
        let rows = Vec::from_iter(basis.slots.iter().filter_map(|slot| slot.row.data()));
        for _ in 0..MAX_CORRECTIONS {
            let residuals = self.design.precise_residuals(&rows, &self.y, &self.coef);
            basis.raise(&residuals, &mut self.coef);
            if residuals.iter().all(|residual| residual.abs() <= MET * self.spread) {
                break;
            }
        }
        let least = NO_COEFFICIENT * self.spread;
        self.coef.iter_mut().filter(|coef| coef.abs() <= least).for_each(|coef| *coef = 0.0);

        self.design.fitted(&self.coef, &mut self.fitted, self.runtime)?;
        let mut finite = true;
        let rows = self.y.iter().zip(&self.weights).zip(&self.fitted);
        for (residual, ((y, &weight), fitted)) in self.residuals.iter_mut().zip(rows) {
            let (gap, zero) = (y - fitted.value, ZERO * (y.abs() + fitted.terms + self.spread));
            *residual = if (gap.abs() > zero) & (weight > 0.0) { gap } else { 0.0 };
            finite &= zero.is_finite();
        }
        if finite { Ok(()) } else { Err(Error::Unproved("the fitted values overflow")) }
    }

    /// The rows with a residual whose dual is not at that end of its interval.
    pub(super) fn wrong_rows(&self) -> Vec<usize> {
        let is_wrong = |&row: &usize| {
            let residual = self.residuals[row];
            let end = self.weights[row] * (self.tau - f64::from(residual < 0.0));
            (residual != 0.0) & (self.duals[row] != end)
        };
        (0..self.y.len()).filter(is_wrong).collect()
    }

    /// For each column of the tableau, its push plus the dual of its penalty. At a vertex it is zero.
    pub(super) fn imbalance(&self) -> Vec<f64> {
        let mut imbalance = vec![0.0; self.coef.len()];
        for member in self.basis.slots.iter().chain(&self.basis.lines) {
            if let Some(column) = member.row.penalty() {
                imbalance[column] = self.pushes[column] + member.clamped();
            }
        }
        imbalance
    }

    /// Whether the push on each coefficient is its penalty with its sign, or at most that if it is zero.
    pub(super) fn is_balanced(&self) -> bool {
        (0..self.coef.len()).all(|j| {
            let (coef, push) = (self.coef[j], self.pushes[j]);
            let off = if coef == 0.0 {
                push.abs() - self.hold(j, push)
            } else {
                (push - self.hold(j, coef).copysign(coef)).abs()
            };
            off <= BALANCED * self.design.sizes[j]
        })
    }

    /// Fails if the basis is so near to singular that a balance to within rounding proves little.
    pub(super) fn require_sharp(&self) -> Result<()> {
        let (ones, flat) = (vec![1.0; self.coef.len()], self.flat());
        let squares = self.basis.over_edges(&ones, |entry| entry * entry, self.runtime)?;
        let is_sharp = |slot: usize| {
            let (member, length) = (self.basis.slots[slot], self.basis.length(slot));
            let spread_over_rows = length / (self.y.len() as f64).sqrt();
            member.high - member.low > VISIBLE * flat * length.max(1.0)
                && squares[slot].sqrt() <= CANCELLING * spread_over_rows
        };
        let terms: f64 =
            self.coef.iter().zip(&self.design.sizes).map(|(b, size)| b.abs() * size).sum();
        if (0..squares.len()).all(is_sharp) && terms <= CANCELLING * self.response_size {
            Ok(())
        } else {
            Err(Error::Unproved("the basis along the path is nearly singular"))
        }
    }

    pub(super) fn loss(&self) -> f64 {
        let mut loss = Total::default();
        self.residuals
            .iter()
            .zip(&self.duals)
            .for_each(|(residual, dual)| loss.add(residual * dual));
        loss.value()
    }
}
