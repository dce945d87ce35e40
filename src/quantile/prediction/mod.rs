//! Predictions, their rearrangement, and their scores.

pub(crate) mod calibration;
pub(crate) mod complete;
pub(crate) mod folds;
pub(crate) mod linear;
pub(crate) mod output;
pub(crate) mod pinball;
pub(crate) mod rearrange;
mod sorting;
