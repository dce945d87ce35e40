//! A dense matrix whose updates of rank one are put off, and then made by one matrix product.
//!
//! An update by itself would read and write the whole matrix for one multiply-add an entry.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use taufit_linalg::Runtime;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::add_scaled;

use crate::Result;

/// `DELAY * sqrt(columns)` updates are put off. More save memory traffic, but each costs every read.
const DELAY: f64 = 1.2;
/// The columns in one task of a product.
const TASK_COLUMNS: usize = 64;
/// The doubles in a cache line.
const LINE: usize = 8;

/// The matrix is `values - left right'`, over the first `pending` columns of those two.
pub(super) struct Tableau {
    /// By column, `stride` apart.
    values: Vec<f64>,
    stride: usize,
    rows: usize,
    columns: usize,
    left: Mat<f64>,
    right: Mat<f64>,
    pending: usize,
}

impl Tableau {
    pub fn new() -> Self {
        let (left, right) = (Mat::new(), Mat::new());
        Self { values: Vec::new(), stride: LINE, rows: 0, columns: 0, left, right, pending: 0 }
    }

    /// Makes room for [`Tableau::exchange`], after a change of shape.
    pub fn prepare(&mut self) {
        let delay = 1 + (DELAY * (self.columns as f64).sqrt()) as usize;
        (self.left, self.right) = (Mat::zeros(self.rows, delay), Mat::zeros(self.columns, delay));
    }

    pub fn read_column(&self, column: usize, out: &mut [f64]) {
        out.copy_from_slice(self.column(column));
        subtract_columns(out, &self.left, self.pending, |update| self.right[(column, update)]);
    }

    /// The sum of some rows, each given with its factor.
    pub fn combine_rows(&self, terms: &[(usize, f64)], out: &mut [f64]) {
        let combine =
            |column: &[f64]| terms.iter().map(|&(row, factor)| factor * column[row]).sum::<f64>();
        for (out, column) in out.iter_mut().zip(self.values.chunks_exact(self.stride)) {
            *out = combine(column);
        }
        let factor = |update| combine(self.left.col_as_slice(update));
        subtract_columns(out, &self.right, self.pending, factor);
    }

    /// The Gauss-Jordan step that swaps the roles of a row and a column, given the entries of both.
    pub fn exchange(
        &mut self,
        (row, across): (usize, &[f64]),
        (column, down): (usize, &[f64]),
        runtime: Runtime<'_>,
    ) -> Result<()> {
        // Both are cleared, and the update writes them anew, so a large pivot cancels no digits.
        self.values[column * self.stride..][..self.rows].fill(0.0);
        self.values.chunks_exact_mut(self.stride).for_each(|values| values[row] = 0.0);
        for update in 0..self.pending {
            (self.left[(row, update)], self.right[(column, update)]) = (0.0, 0.0);
        }
        let (left, reciprocal) = (self.left.col_as_slice_mut(self.pending), 1.0 / down[row]);
        left.copy_from_slice(down);
        left[row] = 1.0;
        let right = self.right.col_as_slice_mut(self.pending);
        right.iter_mut().zip(across).for_each(|(to, entry)| *to = entry * reciprocal);
        right[column] = -reciprocal;
        self.pending += 1;
        if self.pending == self.left.ncols() { self.flush(runtime) } else { Ok(()) }
    }

    /// Makes the updates that were put off. The methods below need this first.
    pub fn flush(&mut self, runtime: Runtime<'_>) -> Result<()> {
        let count = std::mem::take(&mut self.pending);
        let (left, right) = (self.left.subcols(0, count), self.right.subcols(0, count).transpose());
        let cost = self.rows * count;
        in_parts(&mut self.values, self.stride, cost, runtime, |first, part| {
            let right = right.subcols(first, part.ncols());
            matmul(part.subrows_mut(0, left.nrows()), Accum::Add, left, right, -1.0, Par::Seq);
        })
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.stride..][..self.rows]
    }

    /// Removes each of these rows in turn, and puts the last in its place.
    pub fn swap_remove_rows(&mut self, rows: &[usize]) {
        for values in self.values.chunks_exact_mut(self.stride) {
            for (done, &row) in rows.iter().enumerate() {
                values[row] = values[self.rows - 1 - done];
            }
        }
        self.rows -= rows.len();
    }

    pub fn swap_remove_column(&mut self, column: usize) {
        self.columns -= 1;
        self.values.copy_within(self.columns * self.stride.., column * self.stride);
        self.values.truncate(self.columns * self.stride);
    }

    /// Appends the columns `given - self * factors`.
    pub fn push_columns(
        &mut self,
        given: MatRef<'_, f64>,
        factors: MatRef<'_, f64>,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (rows, columns, stride) = (self.rows, self.columns, self.stride);
        self.columns += given.ncols();
        ensure_room((stride * self.columns) as f64)?;
        self.values.resize(stride * self.columns, 0.0);
        let (old, new) = self.values.split_at_mut(stride * columns);
        let old = MatRef::from_column_major_slice(old, stride, columns).subrows(0, rows);
        in_parts(new, stride, rows * columns, runtime, |first, part| {
            let (count, mut part) = (part.ncols(), part.subrows_mut(0, rows));
            part.copy_from(given.subcols(first, count));
            matmul(part, Accum::Add, old, factors.subcols(first, count), -1.0, Par::Seq);
        })
    }

    /// Appends the rows `given + factors * self[sources]`.
    pub fn push_rows(
        &mut self,
        given: MatRef<'_, f64>,
        factors: MatRef<'_, f64>,
        sources: &[usize],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (rows, count) = (self.rows, given.nrows());
        self.make_room(rows + count)?;
        self.rows += count;
        in_parts(&mut self.values, self.stride, count * sources.len(), runtime, |first, part| {
            let columns = part.ncols();
            let picked = Mat::from_fn(sources.len(), columns, |k, j| part[(sources[k], j)]);
            let mut new = part.subrows_mut(rows, count);
            new.copy_from(given.subcols(first, columns));
            matmul(new, Accum::Add, factors, &picked, 1.0, Par::Seq);
        })
    }

    fn make_room(&mut self, rows: usize) -> Result<()> {
        if rows <= self.stride && self.stride <= 4 * (rows + LINE) {
            return Ok(());
        }
        // An odd number of cache lines keeps the entries of a row out of the same cache sets.
        let stride = ((rows + rows / 4).div_ceil(LINE) | 1) * LINE;
        ensure_room((stride * self.columns) as f64)?;
        let mut values = vec![0.0; stride * self.columns];
        for (column, to) in values.chunks_exact_mut(stride).enumerate() {
            to[..self.rows].copy_from_slice(self.column(column));
        }
        (self.values, self.stride) = (values, stride);
        Ok(())
    }
}

/// Takes the first `count` columns of `matrix` from `out`, each times its factor.
fn subtract_columns(
    out: &mut [f64],
    matrix: &Mat<f64>,
    count: usize,
    factor: impl Fn(usize) -> f64,
) {
    vectorised(
        #[inline(always)]
        || {
            for column in 0..count {
                add_scaled(out, -factor(column), matrix.col_as_slice(column));
            }
        },
    );
}

/// Visits runs of columns, each with the number of its first. `cost` is that of a column.
fn in_parts(
    values: &mut [f64],
    stride: usize,
    cost: usize,
    runtime: Runtime<'_>,
    visit: impl Fn(usize, MatMut<'_, f64>) + Sync,
) -> Result<()> {
    let mut parts = Vec::from_iter(values.chunks_mut(stride * TASK_COLUMNS));
    // A matrix product does about eight multiply-adds in the time that a pass does one.
    Ok(runtime.for_each(&mut parts, cost * TASK_COLUMNS / 8, |index, part| {
        let columns = part.len() / stride;
        visit(index * TASK_COLUMNS, MatMut::from_column_major_slice_mut(part, stride, columns));
    })?)
}
