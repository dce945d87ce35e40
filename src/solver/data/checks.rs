//! Checks of the levels and of the size of a problem, which every fit begins with.

use taufit_linalg::require;

use crate::Result;

/// The most coefficients a fit may have. Each solver holds a few square matrices of this side.
pub const MAX_COLUMNS: usize = 4096;

pub fn check_levels(taus: &[f64]) -> Result<()> {
    let valid = !taus.is_empty() && taus.iter().all(|&tau| 0.0 < tau && tau < 1.0);
    require(valid, || "tau must be one or more levels strictly between 0 and 1".into())
}

pub fn check_size(rows: usize, width: usize) -> Result<()> {
    require(rows > 0, || "X and y have no rows".into())?;
    require(width <= MAX_COLUMNS, || {
        format!("X gives {width} coefficients, and the limit is {MAX_COLUMNS}")
    })
}

/// The places of the levels, from the lowest to the highest.
pub fn increasing(taus: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..taus.len()).collect();
    order.sort_by(|&a, &b| taus[a].total_cmp(&taus[b]));
    order
}

/// The doubles that solving this many rows in memory takes: two copies, and square matrices.
pub fn working_numbers(rows: f64, width: usize) -> f64 {
    (rows + 512.0) * (2 * width + 16) as f64 + 12.0 * (width * width) as f64
}
