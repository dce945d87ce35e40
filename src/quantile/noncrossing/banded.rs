//! Cholesky's method for a symmetric matrix whose entries lie near the diagonal.

use crate::tolerances::LOST_PIVOT;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Runtime, Square};

/// Column `j` holds the `band` entries from the diagonal down. The factor holds the inverse there.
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
            for (i, entry) in block.column(j)[..=j].iter().enumerate() {
                self.values[(first + i) * self.band + j - i] += entry;
            }
        }
    }

    /// Adds `[[G, -G], [-G, G]]` at this place, for the symmetric `block` G.
    pub fn add_difference(&mut self, first: usize, block: &Square) {
        let side = block.side();
        self.add(first, block);
        self.add(first + side, block);
        for j in 0..side {
            let below = &mut self.values[(first + j) * self.band + side - j..][..side];
            add_scaled(below, -1.0, block.column(j));
        }
    }

    /// Replaces the matrix by its lower factor. Returns false if it was interrupted.
    pub fn factor(&mut self, runtime: Runtime<'_>) -> bool {
        let (band, values) = (self.band, &mut self.values);
        let diagonal = Vec::from_iter(values.iter().step_by(band).copied());
        vectorised(
            #[inline(always)]
            || {
                for (j, given) in diagonal.iter().enumerate() {
                    if runtime.check().is_err() {
                        return false;
                    }
                    let (column, later) = values[j * band..].split_at_mut(band);
                    let inverse =
                        if column[0] > LOST_PIVOT * given { column[0].sqrt().recip() } else { 0.0 };
                    column.iter_mut().for_each(|entry| *entry *= inverse);
                    column[0] = inverse;
                    let end = column.iter().rposition(|&entry| entry != 0.0).map_or(0, |at| at + 1);
                    for (below, other) in (1..end).zip(later.chunks_exact_mut(band)) {
                        add_scaled(other, -column[below], &column[below..end]);
                    }
                }
                true
            },
        )
    }

    /// Solves with the factor.
    pub fn solve(&self, vector: &mut [f64]) {
        let columns = || self.values.chunks_exact(self.band).enumerate();
        for (j, column) in columns() {
            let value = vector[j] * column[0];
            vector[j] = value;
            add_scaled(&mut vector[j + 1..], -value, &column[1..]);
        }
        for (j, column) in columns().rev() {
            vector[j] = (vector[j] - dot(&column[1..], &vector[j + 1..])) * column[0];
        }
    }
}
