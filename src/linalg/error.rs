//! Bad input, kept apart from solves that could not finish.

use crate::Interrupted;
use crate::memory::OutOfMemory;

pub type Result<T> = std::result::Result<T, Error>;

/// Where a bad value was found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Argument {
    Column(usize),
    Response,
    Weights,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The first NaN, infinity or negative weight.
    #[error("{argument:?} holds {value} in row {row}")]
    BadValue { argument: Argument, row: usize, value: f64 },
    #[error("{0}")]
    BadInput(String),
    #[error("X, y or the weights have changed since they were first read")]
    DataChanged,
    #[error("the fit overflows float64: rescale X, y or the weights")]
    Overflow,
    #[error("no solution could be proved optimal: {0}")]
    Unproved(&'static str),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

/// Refuses the input with `message` unless it is `valid`.
pub fn require(valid: bool, message: impl FnOnce() -> String) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::BadInput(message())) }
}
