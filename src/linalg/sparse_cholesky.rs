//! Cholesky factors of symmetric matrices that share one pattern, which is analysed once.

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltRegularization;
use faer::sparse::linalg::cholesky::{
    LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par, Side};

use crate::interrupt::long_step;
use crate::memory::{OutOfMemory, ensure_room};

/// Added to a diagonal of about 1. It covers the rounding of the sums that made the matrix.
const RIDGE: f64 = 1e-13;
/// A pivot that rounding has taken below half the ridge becomes this, which freezes its unknown.
const LOST_PIVOT: f64 = 1.0;
/// Ordering takes as long as this many multiply-adds for each entry, in a pattern that fills in.
const ORDERING_COST: f64 = 2000.0;

/// The upper triangle by column. Each column is sorted, and ends with its diagonal.
pub struct Pattern {
    pub starts: Vec<usize>,
    pub rows: Vec<usize>,
}

impl Pattern {
    pub fn full(side: usize) -> Self {
        let starts = (0..=side).map(|j| j * (j + 1) / 2).collect();
        Self { starts, rows: (0..side).flat_map(|j| 0..=j).collect() }
    }

    pub fn side(&self) -> usize {
        self.starts.len() - 1
    }

    /// The place of the entry at `row <= column`, which must be in the pattern.
    #[inline(always)]
    pub fn place(&self, row: usize, column: usize) -> usize {
        let (start, end) = (self.starts[column], self.starts[column + 1]);
        if end - start > column {
            start + row
        } else {
            start + self.rows[start..end].partition_point(|&other| other < row)
        }
    }

    fn view(&self) -> SymbolicSparseColMatRef<'_, usize> {
        let side = self.side();
        SymbolicSparseColMatRef::new_checked(side, side, &self.starts, None, &self.rows)
    }
}

pub struct Analysis {
    pub pattern: Arc<Pattern>,
    symbolic: Arc<SymbolicCholesky<usize>>,
}

/// A matrix to factor. It shares its parts, so that a long step can take it without a copy.
#[derive(Clone)]
struct Matrix {
    pattern: Arc<Pattern>,
    symbolic: Arc<SymbolicCholesky<usize>>,
    values: Arc<Vec<f64>>,
}

impl Matrix {
    fn lower_factor(&self) -> Option<Vec<f64>> {
        let mut lower = vec![0.0; self.symbolic.len_val()];
        let room = self.symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let regularization = LltRegularization {
            dynamic_regularization_delta: LOST_PIVOT,
            dynamic_regularization_epsilon: 0.5 * RIDGE,
        };
        (self.symbolic)
            .factorize_numeric_llt(
                &mut lower,
                SparseColMatRef::new(self.pattern.view(), &self.values),
                Side::Upper,
                regularization,
                Par::Seq,
                MemStack::new(&mut MemBuffer::try_new(room).ok()?),
                Default::default(),
            )
            .ok()?;
        Some(lower)
    }
}

impl Analysis {
    pub fn new(pattern: Pattern) -> Result<Self, OutOfMemory> {
        let (entries, pattern) = (pattern.rows.len(), Arc::new(pattern));
        let symbolic = long_step(ORDERING_COST * entries as f64, [&pattern], |[pattern]| {
            let full = pattern.rows.len() == pattern.side() * (pattern.side() + 1) / 2;
            let order = if full { SymmetricOrdering::Identity } else { SymmetricOrdering::Amd };
            factorize_symbolic_cholesky(pattern.view(), Side::Upper, order, Default::default())
        })
        .map_err(|_| OutOfMemory(32.0 * entries as f64))?;
        ensure_room(2.0 * symbolic.len_val() as f64 + 4.0 * entries as f64)?;
        Ok(Self { pattern, symbolic: Arc::new(symbolic) })
    }

    /// The numbers in a factor.
    pub fn size(&self) -> usize {
        self.symbolic.len_val()
    }

    /// Factors a positive semi-definite matrix, in which the rounding of each row and column is
    /// relative to its entry in `sizes`. `None` if it is not finite.
    pub fn factor(&self, mut values: Vec<f64>, sizes: &[f64]) -> Option<Factor<'_>> {
        let Pattern { starts, rows } = &*self.pattern;
        let scale = |&size: &f64| if size > 0.0 { size.sqrt().recip() } else { 0.0 };
        let scales: Vec<f64> = sizes.iter().map(scale).collect();
        for (column, scale) in scales.iter().enumerate() {
            (starts[column]..starts[column + 1])
                .for_each(|at| values[at] *= scale * scales[rows[at]]);
            values[starts[column + 1] - 1] += RIDGE;
        }
        let (pattern, symbolic) = (self.pattern.clone(), self.symbolic.clone());
        let matrix = Matrix { pattern, symbolic, values: Arc::new(values) };
        // Of all factors of this size, a dense one takes the longest.
        let cost = (self.size() as f64).powf(1.5);
        let lower = long_step(cost, [&matrix], |[matrix]| matrix.lower_factor())?;
        Some(Factor { symbolic: &self.symbolic, lower, scales })
    }
}

pub struct Factor<'a> {
    symbolic: &'a SymbolicCholesky<usize>,
    lower: Vec<f64>,
    scales: Vec<f64>,
}

impl Factor<'_> {
    /// Replaces a right-hand side by the solution.
    pub fn solve(&self, vector: &mut [f64]) {
        let rescale = |vector: &mut [f64]| {
            vector.iter_mut().zip(&self.scales).for_each(|(entry, scale)| *entry *= scale)
        };
        rescale(vector);
        let mut room = MemBuffer::new(self.symbolic.solve_in_place_scratch::<f64>(1, Par::Seq));
        LltRef::new(self.symbolic, &self.lower).solve_in_place_with_conj(
            Conj::No,
            MatMut::from_column_major_slice_mut(vector, self.scales.len(), 1),
            Par::Seq,
            MemStack::new(&mut room),
        );
        rescale(vector);
    }
}
