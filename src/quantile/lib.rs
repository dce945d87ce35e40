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
mod sample_quantile;
pub mod sparse;
pub mod spline;
mod tolerances;

pub use taufit_linalg::{Argument, Error, Result};
pub use taufit_solver::data::distinct::Distinct;
pub use taufit_solver::{
    Dense, Effort, Fit, Level, MAX_COLUMNS, Method, Preprocessing, Proof, RowSource, fit, fit_from,
    is_finite,
};

pub use batches::{Failures, Results, fit_groups, fit_responses};
pub use prediction::linear::{predict, predict_groups, prediction_errors};
pub use prediction::pinball::pinball_loss;
pub use prediction::rearrange::rearrange;
pub use sample_quantile::sample_quantiles;
