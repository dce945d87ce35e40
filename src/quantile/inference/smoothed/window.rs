//! The width of each row's kernel, which follows its leverage and the sparsity about it.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::row_lengths;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::dot;
use taufit_linalg::{Block, Strip, Triangle};
use taufit_solver::data::wire::Sent;

use crate::inference::normal::density_at_level;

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
            loss: dot(&loss, weights),
            below: dot(&below, weights),
            tied: dot(&tied, weights),
            apart: dot(&apart, weights),
            ties: dot(&tied, counts),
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

/// One row's window.
pub(super) struct Target {
    /// The wanted mean of `phi(r / s)`.
    pub height: f64,
    /// The power to which the row's own sparsity counts.
    pub own: f64,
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
    pub fn target(&self, leverage: f64) -> Target {
        let (leverage, tail) = (leverage.min(1.0), self.tau.min(1.0 - self.tau));
        let peak = if leverage > 2.0 * tail { density_at_level(tail / leverage) } else { peak() };
        let on_fit = self.of_heap.max(leverage * peak);
        let scarcity = leverage / (self.tau * (1.0 - self.tau));
        let bounded = self.most_rows() / self.parameters / 2.0 * scarcity;
        let root = if bounded.powi(3) < scarcity { bounded } else { scarcity.cbrt() };
        let share = root.min(1.0) / 2.0;
        let own = share / (share + PRIOR_ROWS * leverage);
        Target { height: on_fit + share * (self.top - on_fit), own }
    }

    /// A bound on the height of a [`Target`] by leverage, with a tangent in place of the cube root.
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
    /// The width of a row whose `x' H^-1 x` is `ratio` times its leverage.
    pub fn width(&self, aim: &Aim, target: &Target, ratio: f64) -> f64 {
        let factor = match self.metric {
            Some(_) => (ratio / self.common).min(SPARSEST).powf(target.own),
            None => 1.0 - (target.height / aim.top).min(HEAD_START),
        };
        target.height * self.common * factor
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

/// `|triangle' x|^2` for each row.
pub(super) fn squared_lengths(block: &Block, triangle: &Triangle) -> Strip {
    let mut lengths = Strip::default();
    row_lengths(block, triangle, 0.0, &mut lengths);
    lengths.iter_mut().for_each(|length| *length *= *length);
    lengths
}
