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

mod crossover;
mod error;
mod fit;
mod frame;
mod interior_point;
mod predict;
mod preprocess;
pub mod problem;
mod proof;
mod rank;
mod residuals;
mod rows;
mod simplex;
pub mod source;
mod start;
mod survey;

pub use error::{Argument, Error, Result};
pub use fit::{Fit, Level, MAX_COLUMNS, Method, fit};
pub use predict::{pinball_loss, predict};
pub use preprocess::Preprocessing;
pub use problem::Effort;
pub use proof::Proof;
pub use source::{Dense, RowSource};

pub fn knob(name: &str, default: f64) -> f64 {
    static KNOBS: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_string(), v.parse().ok()?))).collect());
    KNOBS.iter().find(|k| k.0 == name).map_or(default, |k| k.1)
}
#[macro_export]
macro_rules! trace { ($($t:tt)*) => { if $crate::knob("TRACE", 0.0) > 0.0 { eprintln!("{:8.3} {}", (std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).unwrap().as_micros() % 10_000_000) as f64 / 1e3, format!($($t)*)); } } }
