//! `H` at one level, and what shows whether it can be trusted.

use taufit_linalg::{Runtime, Square};
use taufit_solver::data::pass::Scan;
use taufit_solver::data::rows::Rows;

use super::density::Kernel;
use super::moments::{Coordinates, Factors, Summed};
use super::quotient::are_isolated;
use super::tally::{CROSSED, TIED};
use super::weighting::Weigh;
use crate::Result;

/// What is particular to one level.
pub struct Bread {
    /// On the scale of tau.
    pub bandwidth: f64,
    pub hessian: Square,
    /// The part of it that comes from the rows that lie on the fit.
    pub on_fit: Square,
    /// The share of the weight that lies on the fit, beyond that of the basis.
    pub tied: f64,
    /// The observations at which the refits of [`Density::Quotient`] cross or touch.
    pub crossed: f64,
}

/// The fit at one level.
pub(super) struct Fitted<'a, D> {
    pub data: &'a D,
    pub basis: &'a Rows,
    pub coordinates: &'a Coordinates,
    pub centre: &'a [f64],
    pub weigh: Weigh,
    /// The observations, and their total weight.
    pub rows: f64,
    pub weight: f64,
}

impl<D: Scan> Fitted<'_, D> {
    pub fn bread(&self, mut kernel: Kernel, bandwidth: f64, runtime: Runtime<'_>) -> Result<Bread> {
        let Self { data, basis, coordinates, centre, weigh, rows, weight } = *self;
        let factors = |kernel: &Kernel| Factors::Density {
            kernel: kernel.clone(),
            centre: centre.to_vec(),
            weigh,
        };
        let sum = |kernel: &Kernel| coordinates.moments(data, factors(kernel), runtime);
        let mut summed = sum(&kernel)?;
        if let Some(floored) = kernel.without_near_crossings(&summed.tally, weight, rows) {
            let other = sum(&floored)?;
            if are_isolated(&summed.tally, &other.tally) {
                (kernel, summed) = (floored, other);
            }
        }
        let Summed { gram: hessian, on_fit, tally } = summed;
        let of_basis = coordinates.moments(basis, factors(&kernel), runtime)?.tally;
        let tied = ((tally.sums[TIED] - of_basis.sums[TIED]) / weight).max(0.0);
        Ok(Bread { bandwidth, hessian, on_fit, tied, crossed: tally.sums[CROSSED] })
    }
}
