//! What a row's weight stands for.

use serde::{Deserialize, Serialize};
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{dot, mapped_dot};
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

/// The observations, their weight, and the sum of its squares.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub rows: f64,
    pub weight: f64,
    pub squares: f64,
}

impl Totals {
    pub fn of(counts: &[f64], scales: &[f64]) -> Self {
        let squares = mapped_dot(scales, counts, |scale| scale * scale);
        Self { rows: mapped_dot(scales, counts, |_| 1.0), weight: dot(counts, scales), squares }
    }

    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.squares += other.squares;
    }

    /// The number of equally weighted rows that would be as informative (Kish).
    pub fn effective_rows(&self) -> f64 {
        self.weight * self.weight / self.squares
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
