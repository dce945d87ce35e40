//! The numbers that a block holds for each row, beside `x`.

pub const RESPONSE: usize = 0;
/// The top of the dual interval. Until a level is chosen it holds the weight.
pub const HIGH: usize = 1;
pub const LOW: usize = 2;
/// The row's number in the caller's data.
pub const ID: usize = 3;
/// How far the row's fitted value may be off, relative to that of other rows.
pub const REACH: usize = 4;
pub const COUNT: usize = 5;
