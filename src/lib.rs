//! Exact quantile regression, faster than least squares, and isotonic regression.

pub use taufit_isotonic as isotonic;
pub use taufit_linalg as linalg;
pub use taufit_quantile as quantile;

#[cfg(feature = "python")]
mod bindings;
