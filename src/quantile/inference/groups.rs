//! The groups of rows that dummies mark. Small ones have too few rows to show a density.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{add_transposed_products, sum};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Mask, Runtime, Strip};
use taufit_solver::data::pass::{Pass, Scan};
use taufit_solver::data::wire::{Portable, Wire};
use taufit_solver::{Proof, RowSource};

use super::weighting::{Weigh, Weighting, times_squares};
use crate::Result;

/// A design is like a short panel if this many groups below this size hold this share of the rows.
const PANEL_GROUPS: usize = 10;
const PANEL_SIZE: f64 = 50.0;
const PANEL_SHARE: f64 = 0.2;
/// The first rows, which show at a glance that most other columns are not dummies.
const GLANCE: usize = 64;

/// The rows of each 0/1 column, and the base level of each run of them that do not overlap.
pub struct Groups {
    /// The observations, their total weight, and the equally weighted ones that would be as good.
    pub rows: f64,
    pub weight: f64,
    pub effective_rows: f64,
    /// For each of the caller's coefficients, the effective size of the smallest group that it
    /// depends on. Infinite if there is none.
    pub sizes: Vec<f64>,
    /// Whether much of the data is in small groups, at whose rows refits all but meet.
    pub short_panel: bool,
}

/// `source` must hold the rows that `proof` was fitted to, with an `intercept` and `weights` or not.
pub fn groups(
    source: &impl RowSource,
    proof: &Proof,
    (intercept, weights): (bool, Option<Weighting>),
    runtime: Runtime<'_>,
) -> Result<Groups> {
    let (frame, first) = (&proof.frame, usize::from(intercept));
    let pass = Marking(weights.unwrap_or(Weighting::Sampling).in_frame(frame));
    let marks = proof.reading(source, |data| {
        if weights.is_none() && source.room().is_none() {
            let mut head = source.gather(&Vec::from_iter(0..source.rows().min(GLANCE)), runtime)?;
            data.view.apply_to(&mut head, runtime)?;
            let marks = head.scan(&pass, runtime)?;
            if !marks.dummies.iter().skip(first).any(Option::is_some) {
                return Ok(Marks { totals: [source.rows() as f64; 3], ..marks });
            }
        }
        data.scan(&pass, runtime)
    })?;

    let mut factors: Vec<Vec<usize>> = Vec::new();
    for (column, overlaps) in marks.dummies.iter().enumerate().skip(first) {
        let Some(overlaps) = overlaps else { continue };
        match factors.last_mut().filter(|factor| factor.iter().all(|&other| !overlaps[other])) {
            Some(factor) => factor.push(column),
            None => factors.push(vec![column]),
        }
    }
    let (mut sizes, mut small) = (vec![f64::INFINITY; frame.width()], Vec::new());
    let mut add = |sums: [f64; 3], columns: &[usize]| {
        if sums[0] >= 0.5 {
            small.extend((sums[0] < PANEL_SIZE).then_some(sums[0]));
            for &column in columns {
                sizes[frame.kept[column]] = sizes[frame.kept[column]].min(effective(sums));
            }
        }
    };
    for mut factor in factors {
        let mut base = marks.totals;
        for &column in &factor {
            let sums = marks.sums.each_ref().map(|sums| sums[column]);
            add_scaled(&mut base, -1.0, &sums);
            add(sums, &[column]);
        }
        if intercept {
            factor.push(0);
            add(base, &factor);
        }
    }
    let [rows, weight, _] = marks.totals;
    Ok(Groups {
        rows,
        weight: if pass.0.counts_rows() { frame.dual(weight) } else { weight },
        effective_rows: effective(marks.totals),
        sizes,
        short_panel: small.len() >= PANEL_GROUPS && small.iter().sum::<f64>() >= PANEL_SHARE * rows,
    })
}

/// Kish's size. A base level's sums are differences, in which rounding can be all that is left.
fn effective([rows, weight, squares]: [f64; 3]) -> f64 {
    if squares > 0.0 { (weight * (weight / squares)).max(1.0).min(rows) } else { rows }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Marking(Weigh);

#[derive(Serialize, Deserialize)]
pub(crate) struct Marks {
    /// For each column that is 0 or 1 throughout, which earlier ones are 1 in a row where it is.
    dummies: Vec<Option<Vec<bool>>>,
    /// The observations, their weight and its squares: of all rows, and times each column.
    totals: [f64; 3],
    sums: [Vec<f64>; 3],
}

impl Portable for Marking {
    const NAME: &str = "marking";
}

impl Pass for Marking {
    type Summary = Marks;

    fn start(&self, width: usize) -> Marks {
        let dummies = (0..width).map(|column| Some(vec![false; column])).collect();
        Marks { dummies, totals: [0.0; 3], sums: std::array::from_fn(|_| vec![0.0; width]) }
    }

    fn visit(&self, marks: &mut Marks, _: usize, block: &Block) {
        let ((counts, scales), [mut weights, mut squares]) =
            (self.0.split(block), <[Strip; 2]>::default());
        taufit_solver::data::pass::weights(block, &mut weights);
        times_squares(&counts, &scales, &mut squares);
        let factors: [&[f64]; 3] =
            [&counts, if self.0.counts_rows() { &weights } else { &counts }, &squares];
        add_scaled(&mut marks.totals, 1.0, &factors.map(sum));
        add_transposed_products(block, factors, marks.sums.each_mut().map(|sums| &mut sums[..]));

        let mut earlier: Vec<(usize, Mask)> = Vec::with_capacity(block.width());
        for (column, dummy) in marks.dummies.iter_mut().enumerate() {
            let Some(overlaps) = dummy else { continue };
            match ones(block.column(column), &counts) {
                None => *dummy = None,
                Some(rows) if rows.is_empty() => {}
                Some(rows) => {
                    for &(other, others) in &earlier {
                        overlaps[other] |= !(rows & others).is_empty();
                    }
                    earlier.push((column, rows));
                }
            }
        }
    }

    fn merge(&self, marks: &mut Marks, later: Marks) {
        for (dummy, later) in marks.dummies.iter_mut().zip(later.dummies) {
            *dummy = dummy.take().zip(later).map(|(mut overlaps, later)| {
                overlaps.iter_mut().zip(later).for_each(|(overlap, later)| *overlap |= later);
                overlaps
            });
        }
        add_scaled(&mut marks.totals, 1.0, &later.totals);
        marks
            .sums
            .iter_mut()
            .zip(&later.sums)
            .for_each(|(sums, later)| add_scaled(sums, 1.0, later));
    }

    fn wire(&self) -> Option<Wire<Marks>> {
        Wire::of(self)
    }
}

/// Of the rows that count, those where `column` is 1. `None` unless it is 0 at the others.
#[with_simd(ones = arch())]
#[inline(always)]
fn ones_with<S: Simd>(simd: S, column: &[f64], counts: &[f64]) -> Option<Mask> {
    let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
    let (mut ones, mut furthest) = (Mask::default(), zero);
    for at in simd.steps(column.len()) {
        let entry = simd.load(counts, at).above(zero).select(simd.load(column, at), zero);
        furthest = furthest.max(entry.abs().min((entry - one).abs()));
        ones.insert(at, entry.above(zero).bits());
    }
    (furthest.largest() == 0.0).then_some(ones)
}
