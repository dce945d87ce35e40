//! The caller's rows, and what is computed over them: passes, units and collinearity.

pub mod checks;
pub mod collinearity;
pub(crate) mod dense;
pub mod distinct;
pub mod field;
pub(crate) mod finite;
mod packed_rows;
pub mod pass;
pub(crate) mod per_column;
pub mod residuals;
pub mod rows;
pub mod source;
pub mod survey;
pub mod units;
pub mod whitening;
pub mod wire;
