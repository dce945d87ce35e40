//! A look for missing values, for callers that drop their rows before a fit.

use taufit_linalg::kernels::all_finite;
use taufit_linalg::{BLOCK_ROWS, Runtime, Strip, Values};

use crate::Result;

/// Rows in one item of the work: long enough to stream from memory.
const RUN_ROWS: usize = 64 * BLOCK_ROWS;

/// Whether no value is infinite or NaN.
pub fn is_finite(values: Values<'_>, runtime: Runtime<'_>) -> Result<bool> {
    let rows = values.shape()[0];
    let visit = |finite: &mut bool, run: usize, (): &mut ()| {
        let (mut room, end) = (Strip::default(), rows.min((run + 1) * RUN_ROWS));
        let mut strips = (run * RUN_ROWS..end).step_by(BLOCK_ROWS);
        *finite = *finite
            && strips.all(|at| all_finite(values.view(at..end.min(at + BLOCK_ROWS), &mut room)));
        Ok(())
    };
    let runs = &mut vec![(); rows.div_ceil(RUN_ROWS)];
    runtime.fold(runs, 4 * RUN_ROWS, || true, visit, |finite, later| *finite &= later)
}
