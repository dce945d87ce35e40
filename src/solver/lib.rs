//! Exact quantile regression: three solvers for the one problem stated in [`problem`].
//!
//! Each module uses only those in the rows above it.
//!
//! | Module | What it holds |
//! |---|---|
//! | [`tolerances`] | What counts as rounding |
//! | [`data`] | Rows, their sources, passes over them, units and collinearity |
//! | [`problem`] | The problem, its vertices, and a rough start |
//! | [`band`] | Screening the rows near a fit, verifying the others, and repairing |
//! | [`simplex`] | Barrodale-Roberts |
//! | [`interior_point`] | Frisch-Newton, Mehrotra's method, and the crossover to a vertex |
//! | [`preprocess`] | Portnoy-Koenker |
//! | [`mod@fit`] | The choice of a method, the levels and their proofs |
//! | [`sparse`] | The same problem with fixed effects or a sparse X |
//!
//! ```
//! use ndarray::{Axis, array};
//! use taufit_linalg::Runtime;
//! use taufit_solver::{Dense, Method, fit};
//!
//! let x = array![1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
//! let y = array![2.0, 1.0, 5.0, 4.0, 9.0, 6.0, 8.0, 15.0, 10.0];
//! let data = Dense::new(x.view().insert_axis(Axis(1)).into(), y.view().into(), None, true)?;
//! let fit = fit(&data, &[0.5], Method::Auto, Runtime::SERIAL)?;
//! assert_eq!(fit.levels[0].coef, [1.0, 1.0]);
//! # Ok::<(), taufit_solver::Error>(())
//! ```

pub mod band;
pub mod data;
pub mod fit;
pub mod interior_point;
pub mod preprocess;
pub mod problem;
pub mod simplex;
pub mod sparse;
pub mod tolerances;

pub use taufit_linalg::{Argument, Error, Result};

pub use data::checks::MAX_COLUMNS;
pub use data::dense::Dense;
pub use data::finite::is_finite;
pub use data::per_column::PerColumn;
pub use data::source::RowSource;
pub use fit::method::Method;
pub use fit::proof::Proof;
pub use fit::solve::{Fit, Level, fit, fit_from};
pub use preprocess::Preprocessing;
pub use problem::Effort;
