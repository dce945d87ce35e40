//! Each row's factor in `H`, from its density.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::sum;
use taufit_linalg::simd::vectorised;
use taufit_linalg::{Block, Strip};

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
    /// A normal kernel whose width at each row follows the distance between the refits.
    Local(Refits),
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
                    Self::Quotient(_) | Self::Local(_) => {}
                }
            },
        );
        if let Self::Quotient(refits) = self {
            tally = refits.fill(block, &counts, &scales, out);
        }
        if let Self::Local(refits) = self {
            let widths = refits.widths(block);
            let out = &mut out[..widths.len()];
            vectorised(
                #[inline(always)]
                || {
                    for (row, out) in out.iter_mut().enumerate() {
                        let inverse = 1.0 / widths[row];
                        *out = counts[row] * scales[row] * bell(residuals[row] * inverse) * inverse
                            / TAU.sqrt();
                    }
                },
            );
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

/// `exp(-z^2 / 2)`, and 0 where that is negligible or `z` is not a number. The library's `exp`
/// cannot be vectorised, and took a fifth of a summary.
#[inline(always)]
fn bell(z: f64) -> f64 {
    /// Adding this rounds to a whole number, and leaves that in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    const FACTORIALS: [[f64; 2]; 6] = [
        [3628800.0, 39916800.0],
        [40320.0, 362880.0],
        [720.0, 5040.0],
        [24.0, 120.0],
        [2.0, 6.0],
        [1.0, 1.0],
    ];
    let power = -0.5 * LOG2_E * z * z;
    let whole = power + ROUNDER;
    let rest = (power - (whole - ROUNDER)) * LN_2;
    // The even and the odd terms of Taylor's series, side by side.
    let (square, mut parts) = (rest * rest, [0.0; 2]);
    for factorials in FACTORIALS {
        parts = [parts[0] * square + 1.0 / factorials[0], parts[1] * square + 1.0 / factorials[1]];
    }
    let series = parts[0] + rest * parts[1];
    let value = f64::from_bits(series.to_bits().wrapping_add(whole.to_bits() << 52));
    if z.abs() < 12.0 { value } else { 0.0 }
}

#[test]
fn the_bell_is_the_exponential() {
    for z in (-1199..1200).map(|step| f64::from(step) / 100.0) {
        assert!((bell(z) / (-0.5 * z * z).exp() - 1.0).abs() < 1e-13);
    }
    assert_eq!([bell(12.0), bell(f64::NAN), bell(f64::INFINITY)], [0.0; 3]);
}
