//! `H` at one level, and what shows whether it can be trusted.

use taufit_linalg::{Runtime, Square};
use taufit_solver::data::pass::Scan;
use taufit_solver::data::rows::Rows;

use super::density::Kernel;
use super::moments::{Coordinates, Factors, Summed};
use super::quotient::are_isolated;
use super::tally::{CROSSED, GAPS, TIED};
use super::weighting::Weigh;
use crate::Result;

/// A kernel needs this many rows a coefficient between the refits, to see more than the basis.
const KERNEL_ROWS: f64 = 5.0;
/// With this many in all, its noise is small beside a difference that matters. With fewer it counts
/// only if more rows cross than noise explains: this many, and this many a coefficient.
const PRECISE: f64 = 200.0;
const MANY_CROSSED: (f64, f64) = (4.0, 1.5);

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
    /// If they do, the linear model fails there, and the rows next to those get far too high a
    /// density. This is `H` from a kernel at the residuals, which does not rely on the model.
    pub ceiling: Option<Square>,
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
    pub fn bread(
        &self,
        mut kernel: Kernel,
        bandwidth: f64,
        checked: bool,
        runtime: Runtime<'_>,
    ) -> Result<Bread> {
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
        let (crossed, mut ceiling) = (tally.sums[CROSSED], None);
        let (between, width) = (2.0 * bandwidth * rows, centre.len() as f64);
        let least =
            if between >= PRECISE { 1.0 } else { MANY_CROSSED.0.max(MANY_CROSSED.1 * width) };
        if let Kernel::Quotient(refits) = kernel
            && (checked && crossed >= least && between >= KERNEL_ROWS * width)
        {
            ceiling = Some(sum(&Kernel::Local(refits.for_kernel(tally.sums[GAPS] / weight)))?.gram);
        }
        Ok(Bread { bandwidth, hessian, on_fit, tied, crossed, ceiling })
    }
}
