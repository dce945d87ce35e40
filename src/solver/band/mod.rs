//! Bands: screen the rows near a fit, verify that the others keep their sides, and repair if not.

pub mod grow;
pub(crate) mod hessian;
pub mod metric;
pub mod repair;
pub mod screen;
mod stand_in;
pub(crate) mod tuning;
pub mod verify;
