//! Sorting each row of predictions to rise with the level.
//!
//! Rows are short and many, so those that cross go through a sorting network side by side, one in
//! each lane of a vector.

use taufit_linalg::kernels::all_finite;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Table, Values};

use super::output::{Output, set_column};
use super::sorting::sort_rows;
use crate::Result;

/// Copies `predictions` (rows by levels) to `out`, with each row sorted to rise along `order`.
pub fn rearrange(
    predictions: Table<'_>,
    order: &[usize],
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let levels = order.len();
    if let Table::Matrix(Values::F64(matrix)) = &predictions
        && let Some(given) = matrix.as_slice().filter(|given| given.len() == out.len())
        && matrix.ncols() == levels
        && levels > 0
        && order.iter().all(|&at| at < levels)
    {
        let size = BLOCK_ROWS * levels;
        let visit = |finite: &mut bool, index: usize, out: &mut &mut [f64]| -> Result<()> {
            out.copy_from_slice(&given[index * size..][..out.len()]);
            *finite &= all_finite(out);
            sort_rows(out, order);
            Ok(())
        };
        let runs = &mut out.chunks_mut(size).collect::<Vec<_>>();
        // Otherwise the general path below names the bad value.
        if runtime.fold(runs, 4 * size, || true, visit, |finite, later| *finite &= later)? {
            return Ok(());
        }
    }
    let fill = |_, block: &Block, out: &mut [f64]| {
        (0..levels).for_each(|level| set_column(out, levels, level, block.column(level)));
    };
    let output = Output { columns: levels, order: Some(order), out };
    output.fill(predictions, false, levels, 1, runtime, fill)
}
