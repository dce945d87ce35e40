//! Portnoy and Koenker's preprocessing: fit a subsample, keep a band of rows near that fit, sum
//! the others into a glob, solve, and check that every globbed row stayed on its side.

pub(crate) mod grid;
pub mod narrow;
mod nested;
mod pilot;
mod plan;
mod single;
pub mod thinned;
mod tuning;

pub use plan::{Plan, Preprocessing};
pub(crate) use single::solve;
