//! A sparse matrix, stored by row.

use taufit_linalg::require;

use crate::Result;

/// The columns of each row are in increasing order.
pub struct SparseRows {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    width: usize,
}

impl SparseRows {
    /// Copies and checks the arrays of a CSR matrix.
    pub fn new(starts: &[i64], columns: &[i32], values: &[f64], width: usize) -> Result<Self> {
        let rows = Self {
            starts: starts.iter().map(|&start| start as usize).collect(),
            columns: columns.iter().map(|&column| column as u32).collect(),
            values: values.to_vec(),
            width,
        };
        let ordered = |i: usize| {
            let own = rows.columns(i);
            own.is_sorted_by(|a, b| a < b) && own.last().is_none_or(|&j| (j as usize) < width)
        };
        let shaped = rows.starts.is_sorted()
            && rows.starts.last() == Some(&columns.len())
            && values.len() == columns.len();
        require(shaped && width > 0 && (0..rows.count()).all(ordered), || {
            "the sparse matrix is not valid".into()
        })?;
        Ok(rows)
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of non-zeros.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub(super) fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.starts[row]..self.starts[row + 1]]
    }

    #[inline(always)]
    pub(super) fn values(&self, row: usize) -> &[f64] {
        &self.values[self.starts[row]..self.starts[row + 1]]
    }

    /// The columns and values of a row.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.columns(row)
            .iter()
            .zip(self.values(row))
            .map(|(&column, &value)| (column as usize, value))
    }

    /// `x' coef` for one row.
    #[inline(always)]
    pub(crate) fn dot(&self, row: usize, coef: &[f64]) -> f64 {
        self.row(row).map(|(j, x)| x * coef[j]).sum()
    }

    /// `sum v x`, where `factor` gives `v` by row number.
    pub(crate) fn weighted_sum(&self, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sum = vec![0.0; self.width];
        for i in 0..self.count() {
            let factor = factor(i);
            self.row(i).for_each(|(j, x)| sum[j] += factor * x);
        }
        sum
    }
}
