//! Quantile regression with fixed effects or a sparse X, in memory linear in the non-zeros.
//!
//! The problem is that of [`crate::problem`], with a dual interval for each row. A linear term is a
//! shift of those intervals, and a penalty is a row with a symmetric one.
//!
//! | Step | Module |
//! |---|---|
//! | Sort the rows by the largest set of effects, centre and scale them | `layout`, `design` |
//! | Drop the aliased columns | `collinearity` |
//! | Follow the central path | `interior_point`, on the equations of `normal` |
//! | Pick a basis near it, and pivot until its dual proves it optimal | `simplex`, on `basis` and its `local` edges |

mod basis;
mod collinearity;
mod design;
mod echelon;
mod fit;
mod input;
mod interior_point;
mod layout;
mod local;
mod normal;
pub mod part;
mod partial;
pub mod problem;
mod simplex;
mod solution;

pub use fit::{fit, fit_as_dummies, refit};
pub use input::{Columns, Csr, Dummies, Model};
pub use partial::{Labelled, Partial, partial_out};
pub use solution::{Fit, Level};
