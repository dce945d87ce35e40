//! Reading predictions beside their responses, where some rows may be missing.

use taufit_linalg::kernels::all_finite;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime};
use taufit_solver::data::field::{self, HIGH, RESPONSE};
use taufit_solver::data::pass::block_cost;
use taufit_solver::{Dense, RowSource};

use crate::{Argument, Error, Result};

/// The rows to score. `data` has a column for each predicted quantile, and no intercept.
#[derive(Clone, Copy)]
pub struct Forecasts<'a> {
    pub data: &'a Dense<'a>,
    /// Whether a row with a NaN is left out. Otherwise it is an error.
    pub drop_missing: bool,
}

impl Forecasts<'_> {
    /// Folds the blocks, with one of the `items` for each. `visit` is also given the places of the
    /// block's missing rows, whose values and weights have been set to zero.
    pub(super) fn fold<T: Send, R: Send>(
        self,
        items: &mut [T],
        cost: usize,
        runtime: Runtime<'_>,
        start: impl Fn() -> R + Sync,
        visit: impl Fn(&mut R, &Block, &[usize], &mut T) + Sync,
        merge: impl Fn(&mut R, R) + Sync,
    ) -> Result<R> {
        if !self.drop_missing {
            let visit = |total: &mut R, _, block: &mut Block, item: &mut T| {
                visit(total, block, &[], item);
            };
            return Ok(self.data.fold(items, cost, runtime, start, visit, merge)?.0);
        }
        let width = self.data.width();
        let (total, _) = runtime.fold(
            items,
            block_cost(width, cost),
            || (start(), Block::empty(width, field::COUNT)),
            |(total, block), index, item| -> Result<()> {
                let missing = self.read_complete(index * BLOCK_ROWS, block)?;
                visit(total, block, &missing, item);
                Ok(())
            },
            |(total, _), later| merge(total, later.0),
        )?;
        Ok(total)
    }

    /// Reads the block that starts at the row `first`, and blanks and returns its missing rows.
    fn read_complete(self, first: usize, block: &mut Block) -> Result<Vec<usize>> {
        let (predictions, weights, _) = self.data.design();
        let (rows, width) = (first..self.data.rows().min(first + BLOCK_ROWS), self.data.width());
        block.reshape(rows.len(), width);
        predictions.read(rows.clone(), block, 0);
        self.data.response().read(rows.clone(), block.field_mut(RESPONSE));
        match weights {
            Some(weights) => weights.read(rows.clone(), block.field_mut(HIGH)),
            None => block.field_mut(HIGH)[..rows.len()].fill(1.0),
        }
        if is_valid(block) {
            return Ok(Vec::new());
        }
        let mut gaps = [false; BLOCK_ROWS];
        for (_, values) in arguments(block) {
            gaps.iter_mut().zip(values).for_each(|(gap, value)| *gap |= value.is_nan());
        }
        let missing: Vec<usize> = (0..rows.len()).filter(|&row| gaps[row]).collect();
        let blank = |values: &mut [f64]| missing.iter().for_each(|&row| values[row] = 0.0);
        (0..width).for_each(|column| blank(block.column_mut(column)));
        blank(block.field_mut(RESPONSE));
        blank(block.field_mut(HIGH));
        if is_valid(block) {
            return Ok(missing);
        }
        let bad_value = |row: usize| {
            let (argument, values) = arguments(block).find(|(argument, values)| {
                values[row].is_infinite() || (*argument == Argument::Weights && values[row] < 0.0)
            })?;
            Some(Error::BadValue { argument, row: first + row, value: values[row] })
        };
        (0..rows.len()).find_map(bad_value).map_or(Ok(missing), Err)
    }
}

/// The block's values of each argument.
fn arguments(block: &Block) -> impl Iterator<Item = (Argument, &[f64])> {
    let columns = (0..block.width()).map(|column| (Argument::Column(column), block.column(column)));
    columns.chain([
        (Argument::Response, block.field(RESPONSE)),
        (Argument::Weights, block.field(HIGH)),
    ])
}

fn is_valid(block: &Block) -> bool {
    arguments(block).all(|(_, values)| all_finite(values))
        && block.field(HIGH).iter().all(|&weight| weight >= 0.0)
}
