//! The models and the inference that are built on [`taufit_solver`], a module for each.
//!
//! The solver's entry points are exported here too, so that a caller needs only this crate.

mod batches;
pub mod bayes;
pub mod bootstrap;
pub mod censored;
pub mod forest;
pub mod inference;
pub mod noncrossing;
mod prediction;
pub mod process;
pub mod rank_scores;
pub mod remote;
pub mod restricted;
pub mod rolling;
mod sample_quantile;
mod single;
pub mod sparse;
pub mod spline;
mod tolerances;

pub use taufit_linalg::{Argument, Error, Result};
pub use taufit_solver::data::distinct::Distinct;
pub use taufit_solver::{
    Dense, Effort, Fit, Level, MAX_COLUMNS, Method, Preprocessing, Proof, RowSource, fit, fit_from,
    is_finite,
};

pub use batches::{Batch, Failures, Results, fit_groups, fit_responses};
pub use prediction::calibration::{Covered, coverage_sums, positions};
pub use prediction::complete::Forecasts;
pub use prediction::folds::{Runs, shifted_quantiles};
pub use prediction::linear::{predict, predict_groups, prediction_errors};
pub use prediction::pinball::{Losses, pinball_rows, pinball_sums};
pub use prediction::rearrange::rearrange;
pub use sample_quantile::sample_quantiles;
