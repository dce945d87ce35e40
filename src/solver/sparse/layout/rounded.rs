//! The columns of X that the effects and earlier columns give but for the rounding of the data.
//!
//! The rule is that of a dense fit, on each row less the first of its group.

use std::mem::replace;

use taufit_linalg::hash::stratified;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime};

use super::Layout;
use crate::data::collinearity::Rank;
use crate::data::field;
use crate::data::rows::Rows;
use crate::{Error, Result};

/// Sparse columns take part if the design has no more columns than this, beside the groups.
const FEW_COLUMNS: usize = 64;
/// A first look takes this many rows a column, plus this many. What it finds is checked on all.
const SAMPLE: (usize, usize) = (2, 64);

/// The reduced columns of X that earlier ones span, and those of them that differ by rounding.
#[derive(Default)]
struct Lost {
    aliased: Vec<usize>,
    rounded: Vec<usize>,
}

impl Layout {
    /// The reduced columns, apart from those that differ from earlier ones only by rounding.
    pub(super) fn distinct_columns(&self, runtime: Runtime<'_>) -> Result<Vec<usize>> {
        let (rows, width) = (self.design.rows(), self.design.reduced_width());
        let first = if width <= FEW_COLUMNS { 0 } else { self.design.sparse_width };
        let mut lost = Lost::default();
        // A penalty tells such columns apart.
        if width > first + 1 && rows == self.ids.len() {
            let count = rows.min(SAMPLE.0 * (width - first) + SAMPLE.1);
            lost = self.lost(first, count, runtime)?;
            // A column that is mostly zeros can be spanned exactly on the few rows of a sample.
            if count < rows && (!lost.rounded.is_empty() || self.any_is_graded(&lost.aliased)) {
                lost = self.lost(first, rows, runtime)?;
            }
        }
        Ok((0..width).filter(|column| !lost.rounded.contains(column)).collect())
    }

    /// Whether any of these columns has entries of several sizes, as a dummy has not.
    fn any_is_graded(&self, columns: &[usize]) -> bool {
        if columns.is_empty() {
            return false;
        }
        let mut seen = vec![None; self.design.reduced_width()];
        columns.iter().for_each(|&column| seen[column] = Some(0.0));
        let mut entries = (0..self.design.rows()).flat_map(|row| self.design.entries(row));
        entries.any(|(column, value)| {
            let before = seen[column].as_mut().filter(|_| value != 0.0);
            before.is_some_and(|size| ![0.0, value.abs()].contains(&replace(size, value.abs())))
        })
    }

    /// What `count` of the rows show of the columns from `first` on.
    fn lost(&self, first: usize, count: usize, runtime: Runtime<'_>) -> Result<Lost> {
        let design = &self.design;
        // Offsets are in units of a leading column of size 1. It gets a row of its own, the last.
        let width = 1 + design.reduced_width() - first;
        let entries = |row: usize| {
            design.entries(row).filter(|entry| entry.0 >= first).map(|(j, x)| (1 + j - first, x))
        };
        let key_entries = |row: usize| {
            design.group_of(row).into_iter().flat_map(|group| entries(design.starts[group]))
        };
        let mut sample = Rows::new(width);
        for start in (0..=count).step_by(BLOCK_ROWS) {
            let mut block = Block::zeros(BLOCK_ROWS, width, field::COUNT);
            let len = BLOCK_ROWS.min(count + 1 - start);
            for at in 0..len {
                if start + at == count {
                    block.column_mut(0)[at] = ((count + 1) as f64).sqrt();
                } else {
                    let row = stratified(start + at, count, design.rows(), 0);
                    entries(row).for_each(|(j, x)| block.column_mut(j)[at] += x);
                    key_entries(row).for_each(|(j, x)| block.column_mut(j)[at] -= x);
                }
            }
            sample.extend(&block, &Vec::from_iter((0..len).map(|at| at as u8)), None);
        }

        let mut offsets = vec![0.0; width];
        key_entries(0).for_each(|(j, x)| offsets[j] = x.abs());
        let centres = if self.offsets.is_empty() { &self.dense_centres } else { &self.offsets };
        let of_x = offsets.iter_mut().skip(1 + self.labelled.saturating_sub(first));
        for ((offset, centre), scale) in of_x.zip(centres).zip(&self.column_scales) {
            *offset += (centre * scale).abs();
        }
        let rank = match Rank::of_data(&sample, &offsets, runtime) {
            Err(Error::Unproved(_)) => return Ok(Lost::default()),
            rank => rank?,
        };
        let of_x = |flags: &[bool]| {
            let columns = (1..width).filter(|&j| flags[j]).map(|j| first + j - 1);
            columns.filter(|&column| column >= self.labelled).collect()
        };
        Ok(Lost { aliased: of_x(&rank.aliased), rounded: of_x(&rank.rounded) })
    }
}
