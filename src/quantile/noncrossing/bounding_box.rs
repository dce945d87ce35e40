//! The bounding box of the rows of positive weight, and where two fits come closest on it.

use taufit_linalg::kernels::range;
use taufit_linalg::square::{add_scaled, dot, norm};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Triangle};

use crate::frame::Frame;
use crate::problem::Whitening;
use crate::problem::field::HIGH;
use crate::residuals::{NEGLIGIBLE, ZERO};
use crate::{Dense, Result, RowSource};

/// Without a constant column nothing bounds the multipliers, and this many weights is a first guess.
const UNBOUNDED: f64 = 1e3;
/// No side of the box is left longer than this, where a row of data has entries of about 1.
const LONGEST_SIDE: f64 = 100.0;

/// For each axis, whether the corner is at its upper end.
pub(super) type Corner = Vec<bool>;

pub(super) struct BoundingBox<'a> {
    frame: &'a Frame,
    /// The least and the greatest value of each of the caller's columns.
    ranges: Vec<[f64; 2]>,
    /// The columns that are kept and not constant.
    pub axes: Vec<usize>,
}

impl<'a> BoundingBox<'a> {
    pub fn new(data: &Dense<'_>, frame: &'a Frame, runtime: Runtime<'_>) -> Result<Self> {
        let widen = |ends: &mut [f64; 2], [low, high]: [f64; 2]| {
            *ends = [ends[0].min(low), ends[1].max(high)]
        };
        let visit = |ranges: &mut Vec<[f64; 2]>, _, block: &mut Block, (): &mut ()| {
            let weights = &block.field(HIGH)[..block.len()];
            let all = block.len() == BLOCK_ROWS && range(weights).0 > 0.0;
            for (column, ends) in ranges.iter_mut().enumerate() {
                if all {
                    widen(ends, range(block.column(column)).into());
                } else {
                    let rows = block.column(column).iter().zip(weights);
                    rows.filter(|&(_, &weight)| weight > 0.0)
                        .for_each(|(&x, _)| widen(ends, [x, x]));
                }
            }
        };
        let start = || vec![[f64::INFINITY, f64::NEG_INFINITY]; data.width()];
        let merge = |all: &mut Vec<[f64; 2]>, later: Vec<[f64; 2]>| {
            all.iter_mut().zip(later).for_each(|(ends, later)| widen(ends, later))
        };
        let (ranges, _) = data.fold(&mut data.blocks(), 0, runtime, start, visit, merge)?;
        let axes = frame.kept.iter().copied().filter(|&j| ranges[j][0] < ranges[j][1]).collect();
        Ok(Self { frame, ranges, axes })
    }

    /// A corner in the caller's units, with zeros for the aliased columns.
    pub fn point(&self, corner: &Corner) -> Vec<f64> {
        let mut point = vec![0.0; self.ranges.len()];
        self.frame.kept.iter().for_each(|&column| point[column] = self.ranges[column][0]);
        for (&column, &upper) in self.axes.iter().zip(corner) {
            point[column] = self.ranges[column][usize::from(upper)];
        }
        point
    }

    /// A corner in the frame.
    pub fn row(&self, corner: &Corner) -> Vec<f64> {
        self.frame.row(&self.point(corner))
    }

    /// The centre, in the frame.
    pub fn centre(&self) -> Vec<f64> {
        let [lower, upper] = [false, true].map(|end| self.row(&vec![end; self.axes.len()]));
        lower.iter().zip(upper).map(|(lower, upper)| 0.5 * (lower + upper)).collect()
    }

    /// The way from the centre to the upper face along an axis, in the frame.
    pub fn half_side(&self, axis: usize) -> Vec<f64> {
        let (column, mut step) = (self.axes[axis], vec![0.0; self.ranges.len()]);
        step[column] = 0.5 * self.ranges[column][1] - 0.5 * self.ranges[column][0];
        self.frame.row(&step)
    }

    /// The corner at which `upper` is furthest below `lower`, if it is by more than rounding.
    pub fn crossing(&self, lower: &[f64], upper: &[f64]) -> Option<Corner> {
        let (step, corner) = self.lowest(lower, upper);
        let row = self.row(&corner);
        let terms = row.iter().zip(lower.iter().zip(upper));
        let size: f64 =
            terms.map(|(x, (lower, upper))| x.abs() * (lower.abs() + upper.abs())).sum();
        (dot(&row, &step) < -(ZERO * size + NEGLIGIBLE)).then_some(corner)
    }

    /// Whether they cross on a box that is `factor` times as large.
    pub fn crosses_enlarged(&self, lower: &[f64], upper: &[f64], factor: f64) -> bool {
        let (step, corner) = self.lowest(lower, upper);
        factor * dot(&self.row(&corner), &step) <= (factor - 1.0) * dot(&self.centre(), &step)
    }

    fn lowest(&self, lower: &[f64], upper: &[f64]) -> (Vec<f64>, Corner) {
        let step = Vec::from_iter(upper.iter().zip(lower).map(|(upper, lower)| upper - lower));
        let slopes = self.frame.direction(&step);
        (step, self.axes.iter().map(|&column| slopes[column] < 0.0).collect())
    }

    /// The whitening of the data together with the long sides of the box.
    ///
    /// Nearly collinear rows fill a thin slice of their box. Whitening them alone would make the
    /// corners so long that their rounding hides the data.
    pub fn tame(&self, whitening: &Whitening) -> Whitening {
        let (mut transform, width) = (whitening.transform.clone(), whitening.sizes.len());
        for axis in 0..self.axes.len() {
            let side = transform.transposed_times(&self.half_side(axis));
            if norm(&side) <= LONGEST_SIDE {
                continue;
            }
            // Gram-Schmidt on the columns, with the side as one more row.
            let (mut next, mut earlier) = (Square::zeros(width), vec![0.0; width]);
            let mut before = LONGEST_SIDE.powi(2);
            for (j, &entry) in side.iter().enumerate() {
                let (given, after) = (&transform.column(j)[..=j], before + entry * entry);
                let (column, shrink) = (&mut next.column_mut(j)[..=j], (before / after).sqrt());
                add_scaled(column, shrink, given);
                add_scaled(column, -shrink * entry / before, &earlier[..=j]);
                add_scaled(&mut earlier[..=j], entry, given);
                before = after;
            }
            transform = Triangle::new(next);
        }
        Whitening::new(transform, whitening.sizes.clone())
    }

    /// More than the multiplier that a unit of weight can call for.
    pub fn leverage(&self, whitening: &Whitening) -> f64 {
        // The multipliers balance the duals in a constant column.
        match self.frame.kept.iter().position(|column| !self.axes.contains(column)) {
            Some(constant) => 4.0 * whitening.sizes[constant] / self.centre()[constant].abs(),
            None => {
                let side = whitening.transform.transposed_times(&self.half_side(0));
                UNBOUNDED / norm(&side).min(1.0)
            }
        }
    }
}
