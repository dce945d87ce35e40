//! Each row's factor in `H`, from its density.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::sum;
use taufit_linalg::simd::vectorised;
use taufit_linalg::{Block, Strip};

use super::normal::bell;
use super::quotient::Refits;
use super::tally::{GAPS, TIED, Tally};
use super::weighting::{Weigh, times_squares};

/// Refits all but cross at a row whose density would be this many times that of all the others.
const DOMINANT: f64 = 100.0;

/// A density at zero, of a residual that is multiplied by its row's scale.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Kernel {
    Constant(f64),
    /// With this standard deviation.
    Normal(f64),
    /// With this half-width.
    Uniform(f64),
    Quotient(Refits),
}

impl Kernel {
    /// Fills in the factors of a block that has these residuals.
    pub fn fill(&self, block: &Block, residuals: &Strip, weigh: Weigh, out: &mut [f64]) -> Tally {
        let (counts, scales) = weigh.split(block);
        let (mut tally, mut tied) = (Tally::of([0.0; 3]), Strip::default());
        times_squares(&counts, &scales, out);
        let rows = out.iter_mut().zip(scales.iter().zip(residuals.iter()));
        vectorised(
            #[inline(always)]
            || {
                for row in 0..tied.len() {
                    tied[row] = if residuals[row] == 0.0 { counts[row] * scales[row] } else { 0.0 };
                }
                match *self {
                    Self::Constant(density) => rows.for_each(|(out, _)| *out *= density),
                    Self::Normal(width) => {
                        let (height, inverse) = (1.0 / (width * TAU.sqrt()), 1.0 / width);
                        for (out, (scale, residual)) in rows {
                            *out *= height * bell(scale * residual * inverse);
                        }
                    }
                    Self::Uniform(width) => {
                        for (out, (scale, residual)) in rows {
                            *out *=
                                if (scale * residual).abs() < width { 0.5 / width } else { 0.0 };
                        }
                    }
                    Self::Quotient(_) => {}
                }
            },
        );
        if let Self::Quotient(refits) = self {
            tally = refits.fill(block, &counts, &scales, out);
        }
        tally.sums[TIED] = sum(&tied);
        tally
    }

    /// The kernel to try next, if by this `tally` some refits all but cross.
    pub(super) fn without_near_crossings(
        &self,
        tally: &Tally,
        weight: f64,
        rows: f64,
    ) -> Option<Self> {
        let Self::Quotient(refits) = self else { return None };
        let floor = tally.sums[GAPS] / weight / rows / DOMINANT;
        (tally.least < floor).then(|| Self::Quotient(refits.with_floor(floor)))
    }
}
