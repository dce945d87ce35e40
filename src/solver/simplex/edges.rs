//! The inverse of the basis. Its column `k` is the edge that frees basis row `k` and holds the rest.

use taufit_linalg::kernels::{add_transposed_product, product};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::{Block, Square};

pub(super) struct Edges {
    inverse: Block,
    pub lengths: Vec<f64>,
    /// A padded vector for the kernels.
    scratch: Vec<f64>,
    overlaps: Vec<f64>,
}

impl Edges {
    /// The edges of the artificial basis, whose rows are the coordinate axes.
    pub fn identity(width: usize) -> Self {
        let inverse = Block::zeros(width, width, 0);
        let scratch = vec![0.0; inverse.padded()];
        let mut edges =
            Self { inverse, lengths: vec![1.0; width], scratch, overlaps: vec![0.0; width] };
        edges.reset();
        edges
    }

    /// Returns to [`Edges::identity`].
    pub fn reset(&mut self) {
        for (k, length) in self.lengths.iter_mut().enumerate() {
            self.inverse.column_mut(k).fill(0.0);
            (self.inverse.column_mut(k)[k], *length) = (1.0, 1.0);
        }
    }

    /// Recomputes the edges from the basis, whose rows are the columns of `transposed`.
    pub fn refactor(&mut self, transposed: &Square) {
        let (inverse, width) = (transposed.inverse(), transposed.side());
        for k in 0..width {
            for (j, entry) in self.inverse.column_mut(k)[..width].iter_mut().enumerate() {
                *entry = inverse.column(j)[k];
            }
            self.lengths[k] = taufit_linalg::square::norm(self.edge(k));
        }
    }

    pub fn edge(&self, slot: usize) -> &[f64] {
        &self.inverse.column(slot)[..self.lengths.len()]
    }

    /// The product of each edge with `vector`.
    pub fn overlaps(&mut self, vector: impl IntoIterator<Item = f64>) -> &[f64] {
        self.scratch.iter_mut().zip(vector).for_each(|(to, value)| *to = value);
        self.overlaps.fill(0.0);
        add_transposed_product(&self.inverse, &self.scratch, &mut self.overlaps);
        &self.overlaps
    }

    /// The point at which the basis rows take these values.
    pub fn combine(&self, values: &[f64]) -> Vec<f64> {
        let mut point = vec![0.0; self.inverse.padded()];
        product(&self.inverse, values, &mut point);
        point
    }

    /// Puts `row` into the basis in place of the row in `slot`.
    pub fn exchange(&mut self, slot: usize, row: impl IntoIterator<Item = f64>) {
        let pivot = self.overlaps(row)[slot];
        for (to, entry) in self.scratch.iter_mut().zip(self.inverse.column_mut(slot)) {
            *entry /= pivot;
            *to = *entry;
        }
        self.overlaps[slot] = 0.0;
        eliminate(&mut self.inverse, &self.scratch, &self.overlaps, &mut self.lengths);
    }
}

/// Takes `factors[k] * edge` from each column `k`, and measures the result.
#[with_simd(eliminate = arch())]
#[inline(always)]
fn eliminate_with<S: Simd>(
    simd: S,
    inverse: &mut Block,
    edge: &[f64],
    factors: &[f64],
    lengths: &mut [f64],
) {
    for (k, length) in lengths.iter_mut().enumerate() {
        let (column, factor) = (inverse.column_mut(k), simd.splat(-factors[k]));
        let mut square = simd.splat(0.0);
        for at in simd.steps(factors.len()) {
            let entry = simd.load(edge, at).mul_add(factor, simd.load(column, at));
            entry.store(column, at);
            square = entry.mul_add(entry, square);
        }
        *length = square.sum().sqrt();
    }
}
