//! The fitted rows at one level, and the matrices that standardise their rank scores.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::square::{add_scaled, dot, norm};
use taufit_linalg::{Block, Runtime, Triangle};
use taufit_solver::data::checks::working_numbers;
use taufit_solver::data::collinearity::whiten;
use taufit_solver::data::field::ID;
use taufit_solver::data::pass::{Gram, Scan, weights};
use taufit_solver::data::rows::{Collect, Rows};
use taufit_solver::data::units::Frame;
use taufit_solver::data::whitening::Whitening;
use taufit_solver::{Dense, Method, Proof, RowSource, fit};

use crate::inference::Bandwidth;
use crate::tolerances::{DECIMAL_TIE, LEAST_DENSITY, NO_GAP};
use crate::{Error, Result};

pub(super) struct Design<'a> {
    pub frame: &'a Frame,
    pub tau: f64,
    /// The rows of positive weight.
    pub rows: Rows,
    pub whitening: Whitening,
    /// The root of `J = X'W^2 X`, whitened.
    spread: Triangle,
}

/// The number of each row of a block in the caller's data.
pub(super) fn ids(block: &Block) -> impl Iterator<Item = usize> {
    block.field(ID)[..block.len()].iter().map(|&id| id as usize)
}

/// The root of the whitened `X' diag(v) X`, where `factors` fills in `v`.
fn root(
    rows: &Rows,
    whitening: &Whitening,
    factors: impl Fn(&Block, &mut [f64]) + Sync,
    runtime: Runtime<'_>,
) -> Result<Triangle> {
    if rows.width == 0 {
        return Ok(Triangle::diagonal(&[]));
    }
    let gram = Gram { width: rows.width, transform: Some(&whitening.transform), factors };
    rows.scan(&gram, runtime)?.0.cholesky().ok_or(Error::Overflow)
}

impl<'a> Design<'a> {
    pub fn new(
        source: &Dense<'_>,
        proof: &'a Proof,
        level: usize,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        ensure_room(working_numbers(source.rows() as f64, source.width()))?;
        let (frame, tau) = (&proof.frame, proof.levels[level].tau);
        let rows = proof.reading_at(source, tau, |data| data.scan(&Collect, runtime))?;
        let whitening = whiten(&rows, runtime)?;
        let squares = |block: &Block, out: &mut [f64]| {
            weights(block, out);
            out.iter_mut().for_each(|weight| *weight *= *weight);
        };
        let spread = root(&rows, &whitening, squares, runtime)?;
        Ok(Self { frame, tau, rows, whitening, spread })
    }

    /// The size of a residual that is a tie, even in a row whose own terms are all but zero.
    pub fn tie(&self) -> f64 {
        DECIMAL_TIE * self.frame.spread
    }

    /// The root of the whitened `H`, up to a factor. It is that of `J` if the errors are iid, and
    /// otherwise weights each row by its density, from two fits of `model` on either side of the level.
    pub fn hessian(&self, model: Option<&Dense<'_>>, runtime: Runtime<'_>) -> Result<Triangle> {
        let Some(model) = model else { return Ok(self.spread.clone()) };
        let width = Bandwidth::HallSheather.inside(self.rows.len() as f64, self.tau);
        let (levels, runtime) = ([self.tau - width, self.tau + width], runtime.counting(None));
        let mut residuals = vec![0.0; 2 * model.rows()];
        let proof = fit(model, &levels, Method::Auto, runtime)?.proof;
        proof.residuals(model, &mut residuals, runtime)?;
        let tie = self.frame.residual(self.tie());
        let gap = |id: usize| {
            let gap = residuals[id] - residuals[model.rows() + id];
            if gap.abs() > tie { gap } else { 0.0 }
        };
        let gaps = self.rows.blocks.iter().flat_map(ids).map(gap);
        let mean: f64 = gaps.map(|gap| gap.abs() / self.rows.len() as f64).sum();
        if mean == 0.0 {
            return Ok(self.spread.clone());
        }
        let densities = |block: &Block, out: &mut [f64]| {
            weights(block, out);
            for (out, gap) in out.iter_mut().zip(ids(block).map(gap)) {
                *out *= if gap > NO_GAP * mean { mean / gap } else { LEAST_DENSITY };
            }
        };
        root(&self.rows, &self.whitening, densities, runtime)
    }

    /// Vectors `u` that span `H^-1 A'`, given the rows of `A`. Under those restrictions, the
    /// scores `u'X'd` are uncorrelated, with variance 1.
    pub fn axes(
        &self,
        hessian: &Triangle,
        gradients: impl IntoIterator<Item = Vec<f64>>,
    ) -> Vec<Vec<f64>> {
        let mut units: Vec<Vec<f64>> = Vec::new();
        for gradient in gradients {
            let mut axis = self.whitening.transform.transposed_times(&gradient);
            hessian.solve_normal(&mut axis);
            let mut unit = self.spread.times(&axis);
            // Gram-Schmidt twice over is orthogonal to rounding.
            for earlier in units.iter().chain(&units) {
                let overlap = dot(earlier, &unit);
                add_scaled(&mut unit, -overlap, earlier);
            }
            let length = norm(&unit);
            units.push(unit.iter().map(|entry| entry / length).collect());
        }
        let deviation = (self.tau * (1.0 - self.tau)).sqrt();
        let restore = |mut unit: Vec<f64>| {
            unit.iter_mut().for_each(|entry| *entry /= deviation);
            self.spread.solve(&mut unit);
            self.whitening.transform.times(&unit)
        };
        units.into_iter().map(restore).collect()
    }
}
