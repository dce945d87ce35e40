//! Filling a table of predictions, a block of rows at a time.

use taufit_linalg::kernels::all_finite;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Table, Values, require};
use taufit_solver::data::pass::block_cost;
use taufit_solver::{Dense, RowSource};

use super::sorting::sort_rows;
use crate::{Error, Result};

pub(crate) fn set_column(out: &mut [f64], columns: usize, column: usize, values: &[f64]) {
    if columns == 1 {
        return out.copy_from_slice(&values[..out.len()]);
    }
    let entries = out.iter_mut().skip(column).step_by(columns);
    entries.zip(values).for_each(|(out, value)| *out = *value);
}

/// Predictions in row-major order, and the order of the levels if they are to be rearranged.
pub(crate) struct Output<'a> {
    pub columns: usize,
    pub order: Option<&'a [usize]>,
    pub out: &'a mut [f64],
}

impl Output<'_> {
    /// Calls `fill` with the first row, the `width` columns and the output of each block of `x`,
    /// and rearranges what it wrote. One prediction takes `cost` multiply-adds.
    pub fn fill(
        self,
        x: Table<'_>,
        intercept: bool,
        width: usize,
        cost: usize,
        runtime: Runtime<'_>,
        fill: impl Fn(usize, &Block, &mut [f64]) + Sync,
    ) -> Result<()> {
        let Self { columns, order, out } = self;
        let ordered = order.is_none_or(|order| {
            columns.checked_rem(order.len()) == Some(0) && order.iter().all(|&at| at < order.len())
        });
        require(columns > 0 && ordered, || "the levels do not match the coefficients".into())?;
        let data = Dense::new(x.reborrow(), Values::zeros(out.len() / columns), None, intercept)?;
        require(width > 0 && data.width() == width, || "X does not match the coefficients".into())?;
        ensure_room(width as f64 * BLOCK_ROWS as f64)?;

        // Only X is read, and with no checksum, which halves the time of one prediction.
        let visit = |block: &mut Block, index: usize, out: &mut &mut [f64]| {
            let (first, len) = (index * BLOCK_ROWS, out.len() / columns);
            block.reshape(len, width);
            x.read(first..first + len, block, usize::from(intercept));
            if intercept {
                block.column_mut(0)[..len].fill(1.0);
            }
            if !(usize::from(intercept)..width).all(|column| all_finite(block.column(column))) {
                return Err(Error::DataChanged);
            }
            fill(first, block, out);
            if let Some(order) = order {
                sort_rows(out, order);
            }
            Ok(())
        };
        let runs = &mut out.chunks_mut(BLOCK_ROWS * columns).collect::<Vec<_>>();
        let cost = block_cost(width, columns * cost);
        let outcome = runtime.fold(runs, cost, || Block::empty(width, 0), visit, |_, _| ());
        if let Err(Error::DataChanged) = outcome {
            data.validate(runtime)?;
        }
        outcome.map(drop)
    }
}
