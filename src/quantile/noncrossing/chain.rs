//! The interior point on a run of levels, in time linear in their number.
//!
//! With the step `g = b[k + 1] - b[k]`, the box's centre `m` and its half sides `h[j]`, two levels
//! do not cross when `m'g >= sum_j t[j]` and `t[j] >= |h[j]'g|`. In the order `b[0], t, b[1], t, ...`
//! each row touches only neighbouring unknowns, so the normal equations are banded.

use std::ops::Range;

use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Square};

use super::banded::Banded;
use super::{Cut, Levels};
use crate::Result;
use crate::barrier::{self, Iterate, System, add_grams, add_sums, fill_fitted};
use crate::problem::field::{HIGH, LOW};
use crate::residuals::dithered;

/// The run ends with products of this share of a row's weight times the dither.
const ACCURACY: f64 = 1e-4;
/// The constraints start with multipliers of this share of a band's weight.
const FIRST_FORCE: f64 = 0.05;
/// A corner is kept if its multiplier is this share of a row's weight.
const LEAST_FORCE: f64 = 1e-3;

/// Rows that touch the same run of unknowns.
struct Group<'a> {
    blocks: &'a [Block],
    rows: Range<usize>,
    unknowns: Range<usize>,
}

struct Chain<'a> {
    groups: Vec<Group<'a>>,
    linear: Vec<f64>,
    normal: Banded,
}

impl System for Chain<'_> {
    const CURVED: bool = false;

    fn fitted(&self, x: &[f64], out: &mut [f64]) {
        for Group { blocks, rows, unknowns } in &self.groups {
            fill_fitted(blocks, &x[unknowns.clone()], &mut out[rows.clone()]);
        }
    }

    fn imbalance(&self, _: &[f64], duals: &[f64]) -> Vec<f64> {
        let mut sums = self.linear.clone();
        for Group { blocks, rows, unknowns } in &self.groups {
            add_sums(blocks, &duals[rows.clone()], &mut sums[unknowns.clone()]);
        }
        sums
    }

    fn factor(&mut self, curvatures: &[f64]) -> bool {
        self.normal.clear();
        for Group { blocks, rows, unknowns } in &self.groups {
            let mut gram = Square::zeros(unknowns.len());
            add_grams(blocks, &curvatures[rows.clone()], &mut gram);
            self.normal.add(unknowns.start, &gram);
        }
        self.normal.factor();
        true
    }

    fn solve(&self, vector: &mut [f64]) {
        self.normal.solve(vector);
    }
}

impl Levels<'_, '_> {
    /// Moves the levels of `run` close to the optimum of their bands, and lists its cuts.
    pub(super) fn solve_chain(&mut self, run: Range<usize>) -> Result<()> {
        let (runtime, dither) = (self.context.runtime, self.context.dither);
        let transform = &self.survey.whitening.transform;
        let (width, axes) = (self.context.width(), self.bounding_box.axes.len());
        let (stride, members) = (width + axes, &self.members[run.clone()]);
        let bands = Vec::from_iter(members.iter().filter_map(|member| member.band.as_ref()));
        let whitened = bands.iter().map(|band| band.near.transformed(transform, 0, runtime));
        let whitened: Vec<Vec<Block>> = whitened.collect::<Result<_>>()?;
        let centre = self.bounding_box.centre();
        let sides = Vec::from_iter((0..axes).map(|axis| self.bounding_box.half_side(axis)));
        let link_rows = self.link_rows(&centre, &sides);

        let unknowns = run.len() * stride - axes;
        let normal = Banded::zeros(unknowns, stride + width);
        let mut chain = Chain { groups: Vec::new(), linear: vec![0.0; unknowns], normal };
        let (mut iterates, mut spread) = (Vec::new(), 0.0);
        for (place, (member, band)) in members.iter().zip(&bands).enumerate() {
            let residuals =
                band.near.values(|block, out| dithered(block, &member.anchor, dither, out));
            let typical = crate::frame::typical_size(&mut residuals.clone()).unwrap_or(dither);
            spread += typical / run.len() as f64;
            let (first, unknowns) = (iterates.len(), place * stride..place * stride + width);
            let intervals = band.near.field(LOW).into_iter().zip(band.near.field(HIGH));
            iterates.extend(
                (residuals.into_iter().zip(intervals)).map(|(residual, interval)| {
                    Iterate::central(residual, interval.into(), typical)
                }),
            );
            chain.linear[unknowns.clone()]
                .copy_from_slice(&transform.transposed_times(&band.glob.sum));
            chain.groups.push(Group {
                blocks: &whitened[place],
                rows: first..iterates.len(),
                unknowns,
            });
        }

        let (data_rows, cap) = (iterates.len(), self.cap());
        let force = FIRST_FORCE * self.row_weight * data_rows as f64 / run.len() as f64;
        let start = |slack: f64, cap: f64| {
            let assumed = slack.abs() + spread;
            let mut row = Iterate::central(-assumed, [0.0, cap], 2.0 * assumed * force / cap);
            row.residual = -slack;
            row
        };
        for (place, pair) in members.windows(2).enumerate() {
            let (first, mut step) = (iterates.len(), pair[1].anchor.clone());
            add_scaled(&mut step, -1.0, &pair[0].anchor);
            let rises = Vec::from_iter(sides.iter().map(|side| dot(side, &step)));
            let slack = dot(&centre, &step) - rises.iter().map(|rise| rise.abs()).sum::<f64>();
            iterates.push(start(slack, cap));
            let slacks = rises.iter().flat_map(|rise| [rise.abs() - rise, rise.abs() + rise]);
            iterates.extend(slacks.map(|slack| start(slack, 2.0 * cap)));
            let unknowns = place * stride..(place + 1) * stride + width;
            chain.groups.push(Group { blocks: &link_rows, rows: first..iterates.len(), unknowns });
        }

        let target = ACCURACY * self.row_weight * dither;
        let (x, iterations) =
            barrier::minimise(&mut chain, &mut iterates, unknowns, target, runtime)?;
        for (member, step) in self.members[run.clone()].iter_mut().zip(x.chunks(stride)) {
            member.coef = transform.times(&step[..width]);
            add_scaled(&mut member.coef, 1.0, &member.anchor);
            member.effort.iterations += iterations;
        }
        for (link, rows) in run.zip(iterates[data_rows..].chunks(2 * axes + 1)) {
            let touching = -rows[0].residual < dither;
            self.cuts[link] =
                if touching { cuts(rows, LEAST_FORCE * self.row_weight) } else { Vec::new() };
        }
        Ok(())
    }

    /// The rows between two levels, over `b[k], t, b[k + 1]`: that of the centre, then two an axis.
    fn link_rows(&self, centre: &[f64], sides: &[Vec<f64>]) -> Vec<Block> {
        let row = |point: &[f64], sign: f64, own: Vec<f64>| {
            let point = self.survey.whitening.transform.transposed_times(point);
            let signed = |sign: f64| point.iter().map(move |entry| sign * entry);
            Vec::from_iter(signed(-sign).chain(own).chain(signed(sign)))
        };
        let mut rows = vec![row(centre, 1.0, vec![-1.0; sides.len()])];
        for (axis, side) in sides.iter().enumerate() {
            let own = Vec::from_iter((0..sides.len()).map(|other| f64::from(other == axis)));
            rows.extend([-1.0, 1.0].map(|sign| row(side, sign, own.clone())));
        }
        let block = |rows: &[Vec<f64>]| {
            let mut block = Block::zeros(rows.len(), rows[0].len(), 0);
            for (i, row) in rows.iter().enumerate() {
                row.iter().enumerate().for_each(|(j, &entry)| block.column_mut(j)[i] = entry);
            }
            block
        };
        rows.chunks(BLOCK_ROWS).map(block).collect()
    }
}

/// The duals of a link give a point of the box. It is a mean of the corners that are met on
/// raising one axis after another, from the one on which the point is highest.
fn cuts(rows: &[Iterate], least: f64) -> Vec<Cut> {
    let heights = rows[1..].chunks(2).map(|pair| pair[1].dual / (pair[0].dual + pair[1].dual));
    let mut heights = Vec::from_iter(heights.enumerate());
    heights.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (mut cuts, mut corner, mut last) = (Vec::new(), vec![false; heights.len()], 1.0);
    for (axis, height) in heights.into_iter().chain([(usize::MAX, 0.0)]) {
        if rows[0].dual * (last - height) > least {
            cuts.push(Cut { corner: corner.clone(), likely: true, dual: 0.0 });
        }
        corner.get_mut(axis).into_iter().for_each(|upper| *upper = true);
        last = height;
    }
    cuts
}
