//! The sparse solver, with its bootstrap and the test of which predictions it determines.

mod bootstrap;
pub mod estimable;
mod gradient;

pub use taufit_solver::sparse::{Columns, Csr, Fit, Level, Model, fit, partial_out};

pub use bootstrap::bootstrap;
pub use gradient::{Tilts, gradient_draws};
