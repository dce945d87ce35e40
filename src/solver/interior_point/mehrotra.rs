//! Mehrotra's interior point method, for rows whose dual intervals differ greatly in length.
//!
//! ```text
//! minimise   sum_i max(low_i r_i, high_i r_i) - c'x + x'Gx / 2,      r = y - Ax
//! ```
//!
//! Frisch-Newton weights each row's barrier by its interval, which suits data and would
//! hold a constraint far from its limit. Here all rows end with the same weight. The matrices are
//! the caller's, so that it can use their structure.

use taufit_linalg::kernels::{add_gram, add_transposed_product, product};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip};

use super::tuning::{MEHROTRA_CAUTION, MEHROTRA_ITERATIONS};
use crate::Result;

pub trait System {
    /// Whether `G` is not zero, so that `x` and the duals must take steps of one length.
    const CURVED: bool;

    /// `out = Ax`.
    fn fitted(&self, x: &[f64], out: &mut [f64]);

    /// `A'd + c - Gx`.
    fn imbalance(&self, x: &[f64], duals: &[f64]) -> Vec<f64>;

    /// Factors `G + A'QA`, or returns false.
    fn factor(&mut self, curvatures: &[f64]) -> bool;

    fn solve(&self, vector: &mut [f64]);
}

/// A row's iterate, and the step that it is about to take.
#[derive(Clone, Copy)]
pub struct Iterate {
    pub residual: f64,
    pub dual: f64,
    /// How far the dual is from the bottom of its interval, and from the top.
    room: [f64; 2],
    /// The negative and the positive part of the residual, once the run has converged.
    parts: [f64; 2],
    dual_step: f64,
    /// What the step aims each product of room and part at; then the steps of the parts.
    part_steps: [f64; 2],
}

impl Iterate {
    /// A row that starts on its central path, at this softness.
    #[inline]
    pub fn central(residual: f64, [low, high]: [f64; 2], softness: f64) -> Self {
        let root = residual.hypot(softness);
        let long = softness + root + residual.abs();
        let short = softness + softness * softness / (root + residual.abs());
        let shares = if residual > 0.0 { [long, short] } else { [short, long] };
        let room = shares.map(|share| (high - low) * (share / (long + short)));
        let dual = if residual > 0.0 { high - room[1] } else { low + room[0] };
        let parts = room.map(|room| 0.5 * (high - low) * softness / room);
        Self { residual, dual, room, parts, dual_step: 0.0, part_steps: [0.0; 2] }
    }

    #[inline]
    fn curvature(&self) -> f64 {
        let [a, b] = self.room;
        a * b / (self.parts[0] * b + self.parts[1] * a)
    }

    /// The step of the dual if the fitted value stays, over the curvature.
    #[inline]
    fn pull(&self) -> f64 {
        self.residual + self.part_steps[0] / self.room[0] - self.part_steps[1] / self.room[1]
    }

    /// The sum of the two products, after steps of these lengths.
    #[inline]
    fn gap(&self, [primal, dual]: [f64; 2]) -> f64 {
        (self.room[0] + dual * self.dual_step) * (self.parts[0] + primal * self.part_steps[0])
            + (self.room[1] - dual * self.dual_step) * (self.parts[1] + primal * self.part_steps[1])
    }
}

/// Moves from `x = 0` until the mean product is `target`, and returns `x`.
pub fn minimise<S: System>(
    system: &mut S,
    rows: &mut [Iterate],
    width: usize,
    target: f64,
    runtime: Runtime<'_>,
) -> Result<(Vec<f64>, usize)> {
    let mut x = vec![0.0; width];
    let (mut curvatures, mut rises) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
    let mean_gap = |rows: &[Iterate], lengths| {
        rows.iter().map(|row| row.gap(lengths)).sum::<f64>() / (2 * rows.len()) as f64
    };
    for iteration in 0..MEHROTRA_ITERATIONS {
        runtime.check()?;
        let gap = mean_gap(rows, [0.0; 2]);
        for (row, curvature) in rows.iter_mut().zip(&mut curvatures) {
            (*curvature, row.part_steps) = (row.curvature(), [0.0; 2]);
        }
        if (gap <= target && iteration > 0) || !system.factor(&curvatures) {
            return Ok((x, iteration));
        }

        let (_, lengths) = newton_step(system, &x, rows, &curvatures, &mut rises, 1.0);
        let aim = (gap * (mean_gap(rows, lengths) / gap).powi(3)).max(0.1 * target);
        for row in rows.iter_mut() {
            let second_order = row.part_steps.map(|step| step * row.dual_step);
            row.part_steps = [aim - second_order[0], aim + second_order[1]];
        }
        let (step, [primal, dual]) =
            newton_step(system, &x, rows, &curvatures, &mut rises, MEHROTRA_CAUTION);
        if !step.iter().all(|entry| entry.is_finite()) {
            return Ok((x, iteration));
        }

        add_scaled(&mut x, primal, &step);
        for (row, rise) in rows.iter_mut().zip(&rises) {
            let change = dual * row.dual_step;
            row.residual -= primal * rise;
            row.dual += change;
            row.room = [row.room[0] + change, row.room[1] - change];
            row.parts = [0, 1].map(|side| row.parts[side] + primal * row.part_steps[side]);
        }
    }
    Ok((x, MEHROTRA_ITERATIONS))
}

/// The step of `x` towards the rows' aims, and the lengths that it and the duals may take.
fn newton_step<S: System>(
    system: &S,
    x: &[f64],
    rows: &mut [Iterate],
    curvatures: &[f64],
    rises: &mut [f64],
    caution: f64,
) -> (Vec<f64>, [f64; 2]) {
    for ((row, curvature), aimed) in rows.iter_mut().zip(curvatures).zip(&mut *rises) {
        row.dual_step = curvature * row.pull();
        *aimed = row.dual + row.dual_step;
    }
    let mut step = system.imbalance(x, rises);
    system.solve(&mut step);
    system.fitted(&step, rises);

    let (mut primal, mut dual) = (caution, caution);
    for ((row, curvature), rise) in rows.iter_mut().zip(curvatures).zip(&*rises) {
        row.dual_step -= curvature * rise;
        for (side, change) in [row.dual_step, -row.dual_step].into_iter().enumerate() {
            let (inverse, part) = (1.0 / row.room[side], row.parts[side]);
            row.part_steps[side] = (row.part_steps[side] - part * change) * inverse - part;
            dual = dual.max(-change * inverse);
            if -row.part_steps[side] > primal * part {
                primal = -row.part_steps[side] / part;
            }
        }
    }
    let steepest = if S::CURVED { [primal.max(dual); 2] } else { [primal, dual] };
    (step, steepest.map(|rate| caution / rate))
}

/// `out = Zx`, for the rows of `blocks`.
pub fn fill_fitted(blocks: &[Block], x: &[f64], out: &mut [f64]) {
    let mut strip = Strip::default();
    for (block, out) in blocks.iter().zip(out.chunks_mut(BLOCK_ROWS)) {
        product(block, x, &mut strip);
        out.copy_from_slice(&strip[..out.len()]);
    }
}

/// `sums += Z'd`.
pub fn add_sums(blocks: &[Block], duals: &[f64], sums: &mut [f64]) {
    with_strips(blocks, duals, |block, strip| add_transposed_product(block, strip, sums));
}

/// `gram += Z'QZ`.
pub fn add_grams(blocks: &[Block], curvatures: &[f64], gram: &mut Square) {
    with_strips(blocks, curvatures, |block, strip| add_gram(block, strip, gram));
}

fn with_strips(blocks: &[Block], values: &[f64], mut visit: impl FnMut(&Block, &Strip)) {
    let mut strip = Strip::default();
    for (block, values) in blocks.iter().zip(values.chunks(BLOCK_ROWS)) {
        strip[..values.len()].copy_from_slice(values);
        visit(block, &strip);
    }
}
