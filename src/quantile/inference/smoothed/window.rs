//! The width of each row's kernel, which follows its leverage and the sparsity about it.

use std::f64::consts::{LOG2_E, TAU};

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{long_dot, row_lengths};
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Block, Strip, Triangle};
use taufit_solver::data::wire::Sent;

use super::logarithm::logarithm;
use crate::inference::normal::{density_at_level, power_of_two};

/// A row's own sparsity and the common one count equally when its window holds this many rows.
const PRIOR_ROWS: f64 = 10.0;
/// A window at the median holds at most about this many rows a parameter, and this many more.
const MOST_ROWS: (f64, f64) = (100.0, 4000.0);
/// A row's own sparsity is at most this many times the common one.
const SPARSEST: f64 = 1e3;
/// Wide windows settle slowly, so they start from below, by up to this share.
const HEAD_START: f64 = 0.6;
/// The rows on the fit vary with the vertex, so up to this many a parameter are no heap.
const TIES_ALLOWED: f64 = 2.0;

/// A residual is on the fit within this share of the response's typical distance from its median.
pub(super) const ON_FIT: f64 = 1e-12;

/// Sums over the rows at the exact fit of one level.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Residuals {
    loss: f64,
    /// The weight of the rows below the fit, on it, and off it.
    below: f64,
    tied: f64,
    apart: f64,
    /// The observations on the fit.
    ties: f64,
}

impl Residuals {
    /// The sums of a block. Residuals up to `tolerance` are on the fit.
    pub fn of(
        residuals: &Strip,
        weights: &[f64],
        counts: &[f64],
        tau: f64,
        tolerance: f64,
    ) -> Self {
        let [mut loss, mut below, mut tied, mut apart] = <[Strip; 4]>::default();
        vectorised(
            #[inline(always)]
            || {
                for (row, &r) in residuals.iter().enumerate() {
                    loss[row] = r * if r < 0.0 { tau - 1.0 } else { tau };
                    below[row] = if r < -tolerance { 1.0 } else { 0.0 };
                    tied[row] = if r.abs() <= tolerance { 1.0 } else { 0.0 };
                    apart[row] = 1.0 - tied[row];
                }
            },
        );
        Self {
            loss: long_dot(&loss, weights),
            below: long_dot(&below, weights),
            tied: long_dot(&tied, weights),
            apart: long_dot(&apart, weights),
            ties: long_dot(&tied, counts),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.loss += other.loss;
        self.below += other.below;
        self.tied += other.tied;
        self.apart += other.apart;
        self.ties += other.ties;
    }
}

/// What the windows of one level aim at.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Aim {
    pub tau: f64,
    /// The normal density at the level: the mean of `phi(r / s)` when `s` is infinite.
    pub top: f64,
    /// Kish's effective number of rows, to which the weights add up.
    pub rows: f64,
    parameters: f64,
    /// The mean loss of the exact fit.
    pub loss: f64,
    /// The observations in a heap on the fit, and what they add to the mean of `phi(r / s)`.
    pub heap: f64,
    of_heap: f64,
    /// Residuals up to this are on the fit.
    pub tolerance: f64,
}

/// The windows of a block's rows.
#[derive(Default)]
pub(super) struct Targets {
    /// The wanted mean of `phi(r / s)`.
    height: Strip,
    /// The power to which the row's own sparsity counts.
    own: Strip,
}

impl Aim {
    /// `None` if the data cannot give errors: every row is on the fit, or none is in the tail.
    pub fn new(
        tau: f64,
        sums: Residuals,
        rows: f64,
        parameters: f64,
        tolerance: f64,
    ) -> Option<Self> {
        let weight = sums.tied + sums.apart;
        let heap = (sums.ties - TIES_ALLOWED * parameters).max(0.0);
        let place = (tau * weight - sums.below) / sums.tied;
        let of_heap = heap / sums.ties.max(1.0) * sums.tied / weight * density_at_level(place);
        let (top, loss) = (density_at_level(tau), sums.loss / weight);
        (sums.apart > 0.0 && rows * tau.min(1.0 - tau) > 1.0 - 1e-9).then_some(Self {
            tau,
            top,
            rows,
            parameters,
            loss,
            heap,
            of_heap,
            tolerance,
        })
    }

    /// About the most rows that the windows hold.
    pub fn most_rows(&self) -> f64 {
        MOST_ROWS.0 * self.parameters + MOST_ROWS.1
    }

    pub fn mean_leverage(&self) -> f64 {
        self.parameters / self.rows
    }

    /// The sparsity of the normal law with the fit's loss, which every optimal vertex shares.
    pub fn normal_sparsity(&self) -> f64 {
        self.loss / self.top.powi(2)
    }

    /// What the rows on the fit give at any width, and a share of the rest at Hall and Sheather's rate.
    pub fn targets(&self, leverages: &Strip) -> Targets {
        let (leverage, tail) = (by_row(|i| leverages[i].min(1.0)), self.tau.min(1.0 - self.tau));
        let mut on_fit = by_row(|i| self.of_heap.max(leverage[i] * peak()));
        for (on_fit, &own) in on_fit.iter_mut().zip(leverage.iter()) {
            if own > 2.0 * tail {
                *on_fit = self.of_heap.max(own * density_at_level(tail / own));
            }
        }
        let scarcity = by_row(|i| leverage[i] / (self.tau * (1.0 - self.tau)));
        let root = by_row(
            #[inline(always)]
            |i| power_of_two(LOG2_E / 3.0 * logarithm(scarcity[i])),
        );
        let slope = self.most_rows() / self.parameters / 2.0;
        let share = by_row(|i| root[i].min(slope * scarcity[i]).min(1.0) / 2.0);
        Targets {
            height: by_row(|i| on_fit[i] + share[i] * (self.top - on_fit[i])),
            own: by_row(|i| share[i] / (share[i] + PRIOR_ROWS * leverage[i])),
        }
    }

    /// A bound on the height in [`Targets`] by leverage, with a tangent in place of the cube root.
    pub fn highest(&self) -> impl Fn(f64) -> f64 + use<> {
        let (variance, mean) = (self.tau * (1.0 - self.tau), self.mean_leverage());
        let (root, Self { top, of_heap, .. }) = ((mean / variance).cbrt() / 3.0, *self);
        let (slope, tangent) = (self.most_rows() / self.parameters / 2.0 / variance, root / mean);
        #[inline(always)]
        move |leverage| {
            let share = (slope * leverage).min(2.0 * root + tangent * leverage) / 2.0;
            (of_heap.max(leverage * peak()) + share * top).min(top)
        }
    }
}

/// The normal density at zero.
#[inline(always)]
fn peak() -> f64 {
    1.0 / TAU.sqrt()
}

/// An estimate of the sparsity at each row, from which its width follows.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sparsity {
    pub common: f64,
    /// `|metric' x|^2` is `x' H^-1 x`. There is none at the start.
    pub metric: Option<Sent<Triangle>>,
}

impl Sparsity {
    /// The widths of rows whose `x' H^-1 x` is `spread`.
    pub fn widths(&self, aim: &Aim, targets: &Targets, spread: &Strip, leverages: &Strip) -> Strip {
        let (Targets { height, own }, common) = (targets, self.common);
        if self.metric.is_none() {
            return by_row(|i| height[i] * common * (1.0 - (height[i] / aim.top).min(HEAD_START)));
        }
        let ratios = by_row(|i| (spread[i] / leverages[i] / common).min(SPARSEST));
        let powers = by_row(
            #[inline(always)]
            |i| (LOG2_E * own[i] * logarithm(ratios[i])).max(-1e3),
        );
        by_row(
            #[inline(always)]
            |i| height[i] * common * power_of_two(powers[i]),
        )
    }

    /// A bound on the widths of a block with these leverages, which is quick to find.
    pub fn widest(&self, aim: &Aim, block: &Block, leverages: &Strip) -> Strip {
        let mut out = match &self.metric {
            Some(metric) => squared_lengths(block, &metric.0),
            None => Strip::default(),
        };
        let (highest, common) = (aim.highest(), self.common);
        vectorised(
            #[inline(always)]
            || {
                for (out, &leverage) in out.iter_mut().zip(leverages.iter()) {
                    *out = highest(leverage) * (*out / leverage).min(SPARSEST * common).max(common);
                }
            },
        );
        out
    }
}

/// One round's move of the widths: to those of `sparsity`, or `halfway` there in logarithms.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Move {
    pub sparsity: Sparsity,
    pub halfway: bool,
}

/// The sparsity that gives the widest kernels among some moves.
pub(super) fn widest(moves: &[Move]) -> &Sparsity {
    let all = moves.iter().map(|one| &one.sparsity);
    all.max_by(|a, b| a.common.total_cmp(&b.common)).expect("there is a first move")
}

/// Fills in `out` by row number.
#[inline(always)]
pub(super) fn by_row(value: impl Fn(usize) -> f64) -> Strip {
    let mut out = Strip::default();
    vectorised(
        #[inline(always)]
        || (0..BLOCK_ROWS).for_each(|row| out[row] = value(row)),
    );
    out
}

/// `|triangle' x|^2` for each row.
pub(super) fn squared_lengths(block: &Block, triangle: &Triangle) -> Strip {
    let mut lengths = Strip::default();
    row_lengths(block, triangle, 0.0, &mut lengths);
    by_row(|i| lengths[i] * lengths[i])
}
