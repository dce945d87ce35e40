//! The caller's data, and the checks on it.

use std::ops::Range;

use taufit_linalg::hash::{GOLDEN, mix};
use taufit_linalg::kernels::all_finite;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, Table, Values, groups, require};

use crate::{Argument, Error, Result};

/// Checks a copy of values that passed [`Model::check`], since another thread may have changed them.
pub(super) fn require_finite(copy: &[f64]) -> Result<()> {
    if all_finite(copy) { Ok(()) } else { Err(Error::DataChanged) }
}

/// Compressed sparse rows. The columns of each row are distinct and in increasing order.
///
/// Once checked, the starts and the columns are trusted, as are labels. So Python hands over copies.
#[derive(Clone, Copy)]
pub struct Csr<'a> {
    pub starts: &'a [i64],
    pub columns: &'a [i32],
    pub values: &'a [f64],
    pub width: usize,
}

impl Csr<'_> {
    /// The columns and values of one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let run = self.starts[row] as usize..self.starts[row + 1] as usize;
        run.map(|at| (self.columns[at] as usize, self.values[at]))
    }

    fn is_sound(&self, rows: usize) -> bool {
        let sound_row = |ends: &[i64]| {
            self.columns.get(ends[0] as usize..ends[1] as usize).is_some_and(|columns| {
                columns.is_sorted_by(|a, b| a < b)
                    && columns.iter().all(|&column| (column as usize) < self.width)
            })
        };
        self.starts.len() == rows + 1
            && self.columns.len() == self.values.len()
            && self.starts.windows(2).all(sound_row)
    }
}

#[derive(Clone)]
pub enum Columns<'a> {
    Dense(Table<'a>),
    Sparse(Csr<'a>),
}

/// Where the dummies were that a model's only set stands for, among the caller's coefficients.
#[derive(Clone, Copy)]
pub struct Dummies {
    /// They came after this many of the model's columns, in the order of their labels.
    pub after: usize,
    /// The label that an intercept stood for.
    pub base: Option<usize>,
}

/// A regression on X and on sets of effects. An intercept is a set with one label.
#[derive(Clone)]
pub struct Model<'a> {
    pub x: Columns<'a>,
    /// For each set, each row's label, numbered from 0.
    pub sets: Vec<&'a [i64]>,
    pub y: Values<'a>,
    pub weights: Option<Values<'a>>,
    /// Empty, or the factor on the size of each coefficient of X in the objective.
    pub penalty: &'a [f64],
}

impl Model<'_> {
    pub fn rows(&self) -> usize {
        self.y.shape()[0]
    }

    pub fn width(&self) -> usize {
        match &self.x {
            Columns::Dense(table) => table.width(),
            Columns::Sparse(csr) => csr.width,
        }
    }

    /// The numbers that the design holds.
    pub fn entries(&self) -> usize {
        let own = match &self.x {
            Columns::Dense(table) => table.width() * self.rows(),
            Columns::Sparse(csr) => csr.values.len(),
        };
        own + self.sets.len() * self.rows()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.get(row))
    }

    /// Copies the listed rows of y and of the weights, which were finite and positive when checked.
    pub(super) fn gather(&self, ids: &[usize], y: &mut [f64], weights: &mut [f64]) -> Result<()> {
        self.y.gather(ids, y);
        self.weights.iter().for_each(|given| given.gather(ids, weights));
        require_finite(y)?;
        require_finite(weights)?;
        if weights.iter().all(|&weight| weight > 0.0) { Ok(()) } else { Err(Error::DataChanged) }
    }

    /// Returns a checksum of the data. The first bad value is an error.
    pub fn check(&self, runtime: Runtime<'_>) -> Result<u64> {
        let rows = self.rows();
        let limit = u32::MAX as usize;
        require(rows > 0 && rows * (1 + self.sets.len()) + self.width() < limit, || {
            format!("the rows, effects and columns must together be from 1 to {limit}")
        })?;
        let shaped = match &self.x {
            Columns::Dense(table) => table.has_rows(rows),
            Columns::Sparse(csr) => csr.is_sound(rows),
        };
        let valid = shaped
            && self.sets.iter().all(|set| set.len() == rows)
            && self.weights.as_ref().is_none_or(|weights| weights.shape() == [rows])
            && [0, self.width()].contains(&self.penalty.len());
        require(valid, || "X is malformed, or differs in size from another argument".into())?;
        self.sets.iter().try_for_each(|set| groups::count(set).map(drop))?;

        let dense = if let Columns::Dense(table) = &self.x { table.width() } else { 0 };
        let visit = |(sum, block): &mut (u64, Block), index: usize, (): &mut ()| {
            let run = index * BLOCK_ROWS..rows.min((index + 1) * BLOCK_ROWS);
            *sum = sum.wrapping_add(mix(self.check_run(run, block)? ^ index as u64));
            Ok(())
        };
        let (mut runs, start) =
            (vec![(); rows.div_ceil(BLOCK_ROWS)], || (0, Block::empty(dense, 0)));
        let merge = |a: &mut (u64, Block), b: (u64, Block)| a.0 = a.0.wrapping_add(b.0);
        let cost = BLOCK_ROWS * (4 + 2 * self.entries() / rows);
        runtime.fold(&mut runs, cost, start, visit, merge).map(|(sum, _)| sum)
    }

    fn check_run(&self, run: Range<usize>, block: &mut Block) -> Result<u64> {
        let (mut sum, mut place, mut first) = (0u64, 0u64, None);
        let mut note = |bits: u64| {
            place = place.wrapping_add(GOLDEN);
            sum = sum.wrapping_add(mix(bits ^ place));
        };
        let mut read = |argument: Argument, row: usize, value: f64| {
            note(value.to_bits());
            let bad = !value.is_finite() || (argument == Argument::Weights && value < 0.0);
            if bad && first.is_none_or(|(earlier, _, _)| row < earlier) {
                first = Some((row, argument, value));
            }
        };
        let mut columns = 0u64;
        match &self.x {
            Columns::Dense(table) => {
                block.reshape(run.len(), table.width());
                table.read(run.clone(), block, 0);
                for column in 0..table.width() {
                    let values = run.clone().zip(block.column(column));
                    values.for_each(|(row, &value)| read(Argument::Column(column), row, value));
                }
            }
            Columns::Sparse(csr) => {
                for row in run.clone() {
                    for (column, value) in csr.row(row) {
                        columns = columns.wrapping_add(mix((row << 32 | column) as u64));
                        read(Argument::Column(column), row, value);
                    }
                }
            }
        }
        let mut room = Strip::default();
        let vectors =
            [(Argument::Response, Some(&self.y)), (Argument::Weights, self.weights.as_ref())];
        for (argument, values) in vectors {
            let Some(values) = values else { continue };
            let values = run.clone().zip(values.view(run.clone(), &mut room));
            values.for_each(|(row, &value)| read(argument, row, value));
        }
        self.sets.iter().flat_map(|set| &set[run.clone()]).for_each(|&code| note(code as u64));
        match first {
            Some((row, argument, value)) => Err(Error::BadValue { argument, row, value }),
            None => Ok(sum ^ columns),
        }
    }
}
