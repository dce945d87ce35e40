//! What a row's weight stands for.

use serde::{Deserialize, Serialize};
use taufit_linalg::simd::vectorised;
use taufit_linalg::{Block, Strip};
use taufit_solver::data::pass::weights;
use taufit_solver::data::units::Frame;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weighting {
    /// The row is one observation, multiplied by its weight. Only ratios of weights matter.
    Sampling,
    /// The row is that many observations.
    Frequency,
}

/// Reads the weights of blocks that were converted at the level 0.5, which keeps them exact.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Weigh {
    /// The observations in a unit of weight, if weights are frequencies.
    frequency: Option<f64>,
}

impl Weighting {
    pub(crate) fn in_frame(self, frame: &Frame) -> Weigh {
        Weigh { frequency: (self == Self::Frequency).then(|| frame.dual(1.0)) }
    }
}

impl Weigh {
    pub fn counts_rows(self) -> bool {
        self.frequency.is_none()
    }

    /// How many observations each row is, and what they are multiplied by.
    pub fn split(self, block: &Block) -> (Strip, Strip) {
        let (mut weight, mut present) = (Strip::default(), Strip::default());
        weights(block, &mut weight);
        let unit = self.frequency.unwrap_or(1.0);
        vectorised(
            #[inline(always)]
            || {
                for (weight, present) in weight.iter_mut().zip(present.iter_mut()) {
                    (*weight, *present) = (*weight * unit, f64::from(*weight > 0.0));
                }
            },
        );
        if self.counts_rows() { (present, weight) } else { (weight, present) }
    }
}

/// Each row's factor in `J`.
pub(super) fn times_squares(counts: &[f64], scales: &[f64], out: &mut [f64]) {
    let rows = out.iter_mut().zip(counts.iter().zip(scales));
    vectorised(
        #[inline(always)]
        || rows.for_each(|(out, (count, scale))| *out = count * scale * scale),
    );
}
