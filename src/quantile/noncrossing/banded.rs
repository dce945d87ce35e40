//! Cholesky's method for a symmetric matrix whose entries lie near the diagonal.

use taufit_linalg::Square;
use taufit_linalg::square::{add_scaled, dot};

/// A pivot below this share of its diagonal entry is rounding, and its unknown is left alone.
const LOST: f64 = 1e-15;

/// Row `i` holds the `band` entries that end on the diagonal.
pub(super) struct Banded {
    band: usize,
    values: Vec<f64>,
}

impl Banded {
    pub fn zeros(side: usize, band: usize) -> Self {
        Self { band, values: vec![0.0; side * band] }
    }

    pub fn clear(&mut self) {
        self.values.fill(0.0);
    }

    /// Adds a symmetric block that starts at this place on the diagonal.
    pub fn add(&mut self, first: usize, block: &Square) {
        for j in 0..block.side() {
            let end = (first + j + 1) * self.band;
            add_scaled(&mut self.values[end - j - 1..end], 1.0, block.column(j));
        }
    }

    /// Replaces the matrix by its lower factor.
    pub fn factor(&mut self) {
        let band = self.band;
        for i in 0..self.values.len() / band {
            let (earlier, row) = self.values.split_at_mut(i * band);
            for back in (1..band.min(i + 1)).rev() {
                let (other, at) = (&earlier[(i - back) * band..][..band], band - 1 - back);
                row[at] = (row[at] - dot(&row[..at], &other[back..band - 1])) / other[band - 1];
            }
            let pivot = row[band - 1] - dot(&row[..band - 1], &row[..band - 1]);
            row[band - 1] = if pivot > LOST * row[band - 1] { pivot.sqrt() } else { f64::INFINITY };
        }
    }

    /// Solves with the factor.
    pub fn solve(&self, vector: &mut [f64]) {
        let band = self.band;
        let rows = || self.values.chunks_exact(band).enumerate();
        for (i, row) in rows() {
            let count = i.min(band - 1);
            let known = dot(&row[band - 1 - count..band - 1], &vector[i - count..i]);
            vector[i] = (vector[i] - known) / row[band - 1];
        }
        for (i, row) in rows().rev() {
            let (count, value) = (i.min(band - 1), vector[i] / row[band - 1]);
            vector[i] = value;
            add_scaled(&mut vector[i - count..i], -value, &row[band - 1 - count..band - 1]);
        }
    }
}
