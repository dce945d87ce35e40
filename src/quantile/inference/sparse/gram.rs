//! `A = sum v x x'` over sparse rows: its factors `L D L'`, its inverse, and the rows' leverages.
//!
//! The columns are eliminated in their order, so the dummies of the largest factor should be first.
//! Once the matrix that is left has filled in, that corner is factored as a dense one. Leverages
//! need the inverse only where `L` has entries, and Takahashi's recurrence finds just those.

use ndarray::{ArrayView2, ArrayViewMut2};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::square::add_scaled;
use taufit_linalg::symmetric::product;
use taufit_linalg::{Runtime, Square, Triangle, require};

use super::rows::SparseRows;
use crate::{Error, Result};

/// The dense corner starts at the first column with entries in this share of the later rows.
const FILLED: f64 = 0.25;
/// A pivot that rounding has taken below this share of its diagonal entry is raised to it.
const LEAST_PIVOT: f64 = 1e-15;
/// Between two looks for Ctrl-C, a loop takes this many rows.
pub(super) const RUN: usize = 256;

/// Some rows, and the places at which the lower triangle of their factors has entries.
pub struct Gram {
    pub rows: SparseRows,
    /// Column `j` has the places `starts[j]..starts[j + 1]`, of which the first is its diagonal.
    starts: Vec<usize>,
    /// The row of each place, for the columns before the corner. Those of the corner are full.
    below: Vec<u32>,
    corner: usize,
}

/// The factors under one set of weights.
pub struct Factored<'a> {
    gram: &'a Gram,
    /// Before the corner, `D` on the diagonal and `L` below it. In the corner, the matrix left.
    values: Vec<f64>,
    corner_root: Triangle,
}

/// A lower triangle `R` with `R R' = A`, stored by column.
pub struct Root {
    pub starts: Vec<usize>,
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
}

impl Gram {
    pub fn new(rows: SparseRows, runtime: Runtime<'_>) -> Result<Self> {
        // A row, or a column of L, passes its later entries on to the first of them.
        let width = rows.width();
        let mut passed = vec![Vec::<u32>::new(); width];
        for i in 0..rows.count() {
            if let [first, later @ ..] = rows.columns(i) {
                passed[*first as usize].extend(later);
            }
        }
        let (mut starts, mut below, mut seen) = (vec![0], Vec::new(), vec![usize::MAX; width]);
        for j in 0..width {
            runtime.check()?;
            let mut own = std::mem::take(&mut passed[j]);
            own.retain(|&k| std::mem::replace(&mut seen[k as usize], j) != j);
            if own.len() as f64 >= FILLED * (width - 1 - j) as f64 {
                break;
            }
            own.sort_unstable();
            if let [first, later @ ..] = &own[..] {
                passed[*first as usize].extend(later);
            }
            below.push(j as u32);
            below.extend(own);
            starts.push(below.len());
        }
        let corner = starts.len() - 1;
        ensure_room((2 * below.len() + 6 * (width - corner).pow(2)) as f64)?;
        (corner..width).for_each(|j| starts.push(starts[j] + width - j));
        Ok(Self { rows, starts, below, corner })
    }

    /// The place of the entry at `row >= column`, which must have one.
    #[inline(always)]
    fn place(&self, row: usize, column: usize) -> usize {
        let (start, end) = (self.starts[column], self.starts[column + 1]);
        // Columns that most rows have come last, so a column's places mostly end with all of them.
        let from_end = self.rows.width() - row;
        let at_end = || from_end <= end - start && self.below[end - from_end] as usize == row;
        if column >= self.corner || at_end() {
            end - from_end
        } else {
            start + self.below[start..end].partition_point(|&other| (other as usize) < row)
        }
    }

    /// The places and rows under the diagonal of a column before the corner.
    fn under(&self, column: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        (self.starts[column] + 1..self.starts[column + 1]).map(|at| (at, self.below[at] as usize))
    }

    /// Calls `visit` with the place of each pair of a row's entries, their product, and whether
    /// they are the same entry.
    #[inline(always)]
    fn pairs(&self, row: usize, mut visit: impl FnMut(usize, f64, bool)) {
        let (columns, values) = (self.rows.columns(row), self.rows.values(row));
        for (first, (&j, x)) in columns.iter().zip(values).enumerate() {
            visit(self.starts[j as usize], x * x, true);
            for (&k, other) in columns[first + 1..].iter().zip(&values[first + 1..]) {
                visit(self.place(k as usize, j as usize), x * other, false);
            }
        }
    }

    /// Factors the matrix with this weight `v` for each row.
    pub fn factor(&self, weights: &[f64], runtime: Runtime<'_>) -> Result<Factored<'_>> {
        require(weights.len() == self.rows.count(), || "the weights do not match".into())?;
        let width = self.rows.width();
        let mut values = vec![0.0; self.starts[width]];
        for (i, weight) in weights.iter().enumerate() {
            if i % RUN == 0 {
                runtime.check()?;
            }
            self.pairs(i, |place, product, _| values[place] += weight * product);
        }
        let least = Vec::from_iter((0..width).map(|j| LEAST_PIVOT * values[self.starts[j]]));
        for (j, &least) in least[..self.corner].iter().enumerate() {
            runtime.check()?;
            let pivot = values[self.starts[j]].max(least).max(f64::MIN_POSITIVE);
            values[self.starts[j]] = pivot;
            let mut entries = self.under(j);
            while let Some((at, k)) = entries.next() {
                let ratio = values[at] / pivot;
                values[self.starts[k]] -= ratio * values[at];
                entries.clone().for_each(|(own, row)| {
                    values[self.place(row, k)] -= ratio * values[own];
                });
                values[at] = ratio;
            }
        }
        let mut left = Square::zeros(width - self.corner);
        for (j, &least) in least.iter().enumerate().skip(self.corner) {
            let (own, from) = (left.column_mut(j - self.corner), self.corner);
            (from..=j).for_each(|k| own[k - from] = values[self.place(j, k)]);
            own[j - from] = own[j - from].max(least).max(f64::MIN_POSITIVE);
        }
        Ok(Factored { gram: self, values, corner_root: left.cholesky().ok_or(Error::Overflow)? })
    }
}

impl Factored<'_> {
    /// Replaces `b` by `A^-1 b`.
    pub fn solve(&self, vector: &mut [f64]) {
        let Self { gram, values, corner_root } = self;
        for j in 0..gram.corner {
            let own = vector[j];
            gram.under(j).for_each(|(at, k)| vector[k] -= values[at] * own);
        }
        corner_root.solve_normal(&mut vector[gram.corner..]);
        for j in (0..gram.corner).rev() {
            let later: f64 = gram.under(j).map(|(at, k)| values[at] * vector[k]).sum();
            vector[j] = vector[j] / values[gram.starts[j]] - later;
        }
    }

    /// The corner of `A^-1`.
    fn corner_inverse(&self) -> ndarray::Array2<f64> {
        let side = self.corner_root.side();
        let inverse = Triangle::diagonal(&vec![1.0; side]).divided_by(&self.corner_root);
        let columns = Vec::from_iter((0..side).flat_map(|j| inverse.column(j)).copied());
        let transposed = ArrayView2::from_shape((side, side), &columns).expect("it is square");
        product(transposed.t(), transposed)
    }

    /// `x' A^-1 x` for each row.
    pub fn leverages(&self, runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let Self { gram, values, .. } = self;
        let (mut inverse, from) = (vec![0.0; values.len()], gram.corner);
        for (j, column) in self.corner_inverse().columns().into_iter().enumerate() {
            let own = inverse[gram.starts[from + j]..].iter_mut();
            own.zip(column.iter().skip(j)).for_each(|(to, entry)| *to = *entry);
        }
        for j in (0..from).rev() {
            runtime.check()?;
            let mut diagonal = values[gram.starts[j]].recip();
            for (at, k) in gram.under(j) {
                let term = |(own, row): (usize, usize)| {
                    values[own] * inverse[gram.place(row.max(k), row.min(k))]
                };
                inverse[at] = -gram.under(j).map(term).sum::<f64>();
                diagonal -= values[at] * inverse[at];
            }
            inverse[gram.starts[j]] = diagonal;
        }
        let mut leverages = vec![0.0; gram.rows.count()];
        for (i, leverage) in leverages.iter_mut().enumerate() {
            if i % RUN == 0 {
                runtime.check()?;
            }
            gram.pairs(i, |place, product, same| {
                *leverage += if same { 1.0 } else { 2.0 } * product * inverse[place];
            });
        }
        Ok(leverages)
    }

    /// Fills in the whole of `A^-1`.
    pub fn inverse(&self, out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        let (Self { gram, values, .. }, width) = (self, self.gram.rows.width());
        require(out.len() == width * width, || "the inverse does not match".into())?;
        // Each row is a combination of later ones: Z = D^-1 L^-1 + (I - L') Z. The first term has
        // nothing right of the diagonal, and what is left of it follows from the symmetry.
        let mut whole = ArrayViewMut2::from_shape((width, width), &mut *out).expect("it is square");
        whole.slice_mut(ndarray::s![gram.corner.., gram.corner..]).assign(&self.corner_inverse());
        for j in (0..gram.corner).rev() {
            runtime.check()?;
            let (own, later) = out[j * width..].split_at_mut(width);
            own[j + 1..].fill(0.0);
            for (at, k) in gram.under(j) {
                let row = &later[(k - j - 1) * width..][j + 1..width];
                add_scaled(&mut own[j + 1..], -values[at], row);
            }
            let pulled: f64 = gram.under(j).map(|(at, k)| values[at] * own[k]).sum();
            own[j] = values[gram.starts[j]].recip() - pulled;
            later.chunks_mut(width).zip(&own[j + 1..]).for_each(|(row, entry)| row[j] = *entry);
        }
        Ok(())
    }

    pub fn root(&self) -> Root {
        let Self { gram, values, corner_root } = self;
        let (width, from) = (gram.rows.width(), gram.corner);
        let mut root =
            Root { starts: gram.starts.clone(), rows: gram.below.clone(), values: Vec::new() };
        for j in 0..from {
            let size = values[gram.starts[j]].sqrt();
            root.values.push(size);
            root.values.extend(gram.under(j).map(|(at, _)| size * values[at]));
        }
        for j in from..width {
            root.rows.extend(j as u32..width as u32);
            root.values.extend((j..width).map(|k| corner_root.column(k - from)[j - from]));
        }
        root
    }
}
