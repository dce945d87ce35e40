//! Upper triangular matrices: changes of coordinates, and factors of symmetric matrices.

use std::sync::OnceLock;

use faer::Side;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;

use crate::Square;
use crate::interrupt::long_step;
use crate::square::{add_scaled, dot};

/// An upper triangular matrix `T`.
#[derive(Clone)]
pub struct Triangle {
    matrix: Square,
    /// The results of [`Triangle::arrow_entries`] and [`Triangle::tops`], found on first use.
    arrow_entries: OnceLock<Option<Vec<[f64; 2]>>>,
    tops: OnceLock<Vec<usize>>,
}

/// From this side, it pays to look for the zeros of a block-diagonal matrix.
const WIDE: usize = 64;
/// Shares of the trace that are tried in turn on the diagonal of a matrix that does not factor.
const RIDGES: [f64; 3] = [1e-15, 1e-13, 1e-10];

impl Triangle {
    /// Takes a matrix that is zero below its diagonal.
    pub fn new(matrix: Square) -> Self {
        Self { matrix, arrow_entries: OnceLock::new(), tops: OnceLock::new() }
    }

    pub fn diagonal(entries: &[f64]) -> Self {
        let mut matrix = Square::zeros(entries.len());
        entries.iter().enumerate().for_each(|(j, &entry)| matrix.column_mut(j)[j] = entry);
        Self::new(matrix)
    }

    #[inline(always)]
    pub fn side(&self) -> usize {
        self.matrix.side()
    }

    /// A whole column, with its zeros below the diagonal.
    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f64] {
        self.matrix.column(column)
    }

    /// A row above which this column and all later ones are zero.
    #[inline(always)]
    pub(crate) fn top(&self, column: usize) -> usize {
        if self.side() < WIDE { 0 } else { self.tops()[column] }
    }

    fn tops(&self) -> &[usize] {
        self.tops.get_or_init(|| {
            let mut tops = vec![0; self.side()];
            (0..self.side()).rev().fold(self.side(), |later, j| {
                let above = &self.column(j)[..later.min(j)];
                tops[j] = above.iter().take_while(|&&entry| entry == 0.0).count();
                tops[j]
            });
            tops
        })
    }

    /// The first row and the diagonal alone. They centre and scale columns, but do not mix them.
    pub fn arrow(&self) -> Triangle {
        let mut matrix = self.matrix.clone();
        (2..self.side()).for_each(|j| matrix.column_mut(j)[1..j].fill(0.0));
        Self::new(matrix)
    }

    /// If this is an [`Triangle::arrow`], each column's entries above the diagonal and on it.
    pub(crate) fn arrow_entries(&self) -> Option<&[[f64; 2]]> {
        let entries = |j: usize| match &self.column(j)[..=j] {
            [top, between @ .., diagonal] => {
                between.iter().all(|&entry| entry == 0.0).then_some([*top, *diagonal])
            }
            first => Some([0.0, first[0]]),
        };
        self.arrow_entries.get_or_init(|| (0..self.side()).map(entries).collect()).as_deref()
    }

    /// `T v`.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.side()];
        for (j, &factor) in vector[..self.side()].iter().enumerate() {
            add_scaled(&mut product, factor, &self.column(j)[..=j]);
        }
        product
    }

    /// `T' v`.
    pub fn transposed_times(&self, vector: &[f64]) -> Vec<f64> {
        (0..self.side()).map(|j| dot(&self.column(j)[..=j], vector)).collect()
    }

    /// Replaces `v` by `T^-1 v`.
    pub fn solve(&self, vector: &mut [f64]) {
        for j in (0..self.side()).rev() {
            let (column, (above, rest)) = (self.column(j), vector.split_at_mut(j));
            rest[0] /= column[j];
            add_scaled(above, -rest[0], column);
        }
    }

    /// Replaces `v` by `(T'T)^-1 v`.
    pub fn solve_normal(&self, vector: &mut [f64]) {
        for j in 0..self.side() {
            let column = self.column(j);
            vector[j] = (vector[j] - dot(&column[..j], vector)) / column[j];
        }
        self.solve(vector);
    }

    /// `T R^-1`.
    pub fn divided_by(&self, divisor: &Triangle) -> Triangle {
        long_step(self.matrix.cost(), [&self.matrix, &divisor.matrix], |[dividend, divisor]| {
            let mut quotient = dividend.clone();
            let lower = divisor.view().transpose();
            solve_lower_triangular_in_place(
                lower,
                quotient.view_mut().transpose_mut(),
                faer::Par::Seq,
            );
            Self::new(quotient)
        })
    }

    /// `T' S T`, for an `S` that is stored in full.
    pub fn congruent(&self, middle: &Square) -> Square {
        long_step(middle.cost(), [&self.matrix, middle], |[outer, middle]| {
            Square::from_view((outer.view().transpose() * middle.view() * outer.view()).as_ref())
        })
    }

    /// The rows and columns that are `kept`, in increasing order.
    pub fn restricted(&self, kept: &[usize]) -> Triangle {
        let mut matrix = Square::zeros(kept.len());
        for (j, &column) in kept.iter().enumerate() {
            for (entry, &row) in matrix.column_mut(j).iter_mut().zip(kept) {
                *entry = self.column(column)[row];
            }
        }
        Self::new(matrix)
    }
}

impl Square {
    /// `R` with `R'R` equal to this symmetric matrix, plus the least ridge that makes it definite.
    ///
    /// `None` if the matrix is zero or not finite.
    pub fn cholesky(&self) -> Option<Triangle> {
        let factor = |matrix: &Square| {
            let factors =
                long_step(self.cost(), [matrix], |[all]| all.view().llt(Side::Upper)).ok()?;
            Some(Triangle::new(Self::from_view(factors.L().transpose())))
        };
        factor(self).or_else(|| {
            RIDGES.into_iter().find_map(|ridge| {
                let mut matrix = self.clone();
                matrix.add_to_diagonal(ridge * self.trace());
                factor(&matrix)
            })
        })
    }

    /// `R` with `R'R` equal to the square of this symmetric matrix, without forming the square.
    pub fn root_of_square(&self) -> Triangle {
        let entry = |i: usize, j: usize| self.column(i.max(j))[i.min(j)];
        let full = faer::Mat::from_fn(self.side(), self.side(), entry);
        let factors = long_step(self.cost(), [&full], |[full]| full.qr());
        Triangle::new(Self::from_view(factors.thin_R()))
    }
}
