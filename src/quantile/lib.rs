//! Exact quantile regression: three solvers for the one problem stated in [`problem`].
//!
//! ```
//! use ndarray::{Axis, array};
//! use taufit_linalg::Runtime;
//! use taufit_quantile::{Dense, Method, fit};
//!
//! let x = array![1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
//! let y = array![2.0, 1.0, 5.0, 4.0, 9.0, 6.0, 8.0, 15.0, 10.0];
//! let data = Dense::new(x.view().insert_axis(Axis(1)).into(), y.view().into(), None, true)?;
//! let fit = fit(&data, &[0.5], Method::Auto, Runtime::SERIAL)?;
//! assert_eq!(fit.levels[0].coef, [1.0, 1.0]);
//! # Ok::<(), taufit_quantile::Error>(())
//! ```

mod barrier;
pub mod bayes;
pub mod bootstrap;
pub mod censored;
mod crossover;
mod finite;
mod fit;
pub mod forest;
mod frame;
pub mod inference;
mod interior_point;
mod levels;
mod many;
pub mod noncrossing;
mod pass;
mod pinball;
mod pinned;
mod predict;
mod preprocess;
pub mod problem;
pub mod process;
mod proof;
mod rank;
pub mod rank_scores;
mod rearrange;
mod residuals;
pub mod restricted;
mod revisit;
mod rows;
mod sample_quantile;
mod simplex;
pub mod source;
pub mod sparse;
pub mod spline;
mod start;
mod survey;

pub use finite::is_finite;
pub use fit::{Fit, Level, MAX_COLUMNS, Method, fit, fit_from};
pub use many::{Failures, Results, fit_groups, fit_responses};
pub use pinball::pinball_loss;
pub use predict::{predict, predict_groups, prediction_errors};
pub use preprocess::Preprocessing;
pub use problem::Effort;
pub use proof::Proof;
pub use rearrange::rearrange;
pub use sample_quantile::sample_quantiles;
pub use source::{Dense, RowSource};
pub use taufit_linalg::{Argument, Error, Result};
