//! The linear algebra of standard errors for a sparse X of full rank, which is never made dense.

mod gram;
mod powers;
mod rows;

pub use gram::{Factored, Gram, Root};
pub use rows::SparseRows;
