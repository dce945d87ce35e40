//! The height of a block, which both blocks and the fetching of their rows depend on.

/// Rows in a block of a large matrix. With ten columns a block fits the first-level cache.
pub const BLOCK_ROWS: usize = 256;
