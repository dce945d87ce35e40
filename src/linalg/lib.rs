//! The numerical plumbing under taufit: blocks of rows, SIMD kernels over them, small dense
//! factorisations, selection, and a runtime that is parallel, repeatable and interruptible.

pub mod block;
mod block_rows;
mod checksum;
pub mod elimination;
mod error;
pub mod gram_schmidt;
pub mod groups;
pub mod hash;
pub mod interrupt;
pub mod kernels;
mod mask;
pub mod memory;
mod number;
mod prefetch;
mod row_list;
pub mod runtime;
pub mod search;
pub mod select;
pub mod simd;
pub mod single;
pub mod sparse_cholesky;
pub mod square;
pub mod symmetric;
mod table;
mod total;
mod transpose;
pub mod triangle;
mod values;

pub use block::{BLOCK_ROWS, Block, Strip};
pub use error::{Argument, Error, Result, require};
pub use mask::{Bits, Mask};
pub use runtime::{Interrupted, Runtime};
pub use square::Square;
pub use table::Table;
pub use total::Total;
pub use triangle::Triangle;
pub use values::Values;
