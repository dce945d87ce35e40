//! Predictions, their rearrangement, and their loss.

pub(crate) mod linear;
pub(crate) mod output;
pub(crate) mod pinball;
pub(crate) mod rearrange;
mod sorting;
