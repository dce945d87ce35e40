//! Small square matrices and vectors: a side is the number of coefficients, never of rows.

use faer::{MatMut, MatRef, linalg::solvers::DenseSolveCore};

use crate::interrupt::long_step;

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four sums, because a single one could not be vectorised.
    let len = a.len().min(b.len());
    let ((a, a_tail), (b, b_tail)) = (a[..len].as_chunks::<4>(), b[..len].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..4 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let tail: f64 = a_tail.iter().zip(b_tail).map(|(a, b)| a * b).sum();
    (sums[0] + sums[1]) + (sums[2] + sums[3]) + tail
}

pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

/// `sum += factor * term`.
#[inline]
pub fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum += factor * term;
    }
}

/// A square matrix stored by column. A symmetric one keeps only its upper triangle.
#[derive(Clone)]
pub struct Square {
    side: usize,
    values: Vec<f64>,
}

impl Square {
    pub fn zeros(side: usize) -> Self {
        Self { side, values: vec![0.0; side * side] }
    }

    pub fn identity(side: usize) -> Self {
        let mut matrix = Self::zeros(side);
        matrix.add_to_diagonal(1.0);
        matrix
    }

    pub(crate) fn from_view(view: MatRef<'_, f64>) -> Self {
        let mut matrix = Self::zeros(view.ncols());
        matrix.view_mut().copy_from(view);
        matrix
    }

    #[inline(always)]
    pub fn side(&self) -> usize {
        self.side
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.side..][..self.side]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.values[column * self.side..][..self.side]
    }

    pub(crate) fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.side, self.side)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.side, self.side)
    }

    pub fn add_scaled(&mut self, factor: f64, term: &Square) {
        add_scaled(&mut self.values, factor, &term.values);
    }

    pub fn scale(&mut self, factor: f64) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// Multiplies each row and each column by its factor.
    pub fn scale_both_sides(&mut self, factors: &[f64]) {
        for (j, factor) in factors.iter().enumerate() {
            self.column_mut(j)
                .iter_mut()
                .zip(factors)
                .for_each(|(entry, own)| *entry *= own * factor);
        }
    }

    pub fn add_to_diagonal(&mut self, amount: f64) {
        self.values.iter_mut().step_by(self.side + 1).for_each(|value| *value += amount);
    }

    /// Copies the upper triangle of a symmetric matrix to the lower one.
    pub fn mirror(&mut self) {
        for j in 0..self.side {
            (0..j).for_each(|i| self.values[i * self.side + j] = self.values[j * self.side + i]);
        }
    }

    pub fn trace(&self) -> f64 {
        self.values.iter().step_by(self.side + 1).sum()
    }

    /// About the multiply-adds of a factorisation or a product.
    pub(crate) fn cost(&self) -> f64 {
        (self.side as f64).powi(3)
    }

    pub fn inverse(&self) -> Square {
        long_step(self.cost(), [self], |[matrix]| {
            Self::from_view(matrix.view().partial_piv_lu().inverse().as_ref())
        })
    }
}

/// The sum of `factors[i] * map(values[i])`, for slices of one length. It inlines into SIMD code.
#[inline(always)]
pub fn mapped_dot(values: &[f64], factors: &[f64], map: impl Fn(f64) -> f64) -> f64 {
    const LANES: usize = 16;
    let (values, factors) = (values.as_chunks::<LANES>(), factors.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (values, factors) in values.0.iter().zip(factors.0) {
        for lane in 0..LANES {
            sums[lane] += factors[lane] * map(values[lane]);
        }
    }
    let tail = values.1.iter().zip(factors.1).map(|(&value, factor)| factor * map(value));
    sums.into_iter().chain(tail).sum()
}
