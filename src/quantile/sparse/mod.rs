//! The sparse solver, with its quicker routes, its bootstrap and the test of which predictions it determines.

mod bootstrap;
mod dummies;
pub mod estimable;
mod gradient;
mod lasso;
pub mod proof;
mod route;
mod selection;

pub use taufit_solver::sparse::{Columns, Csr, Fit, Level, Model, fit, partial_out};

pub use bootstrap::bootstrap;
pub use gradient::{Tilts, gradient_draws};
pub use lasso::{largest_scale, lasso_path};
pub use route::solve;
