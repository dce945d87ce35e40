//! Isotonic regression: on a line, on partial orders, and centered.
//!
//! ```
//! use ndarray::array;
//! use taufit_isotonic::{Model, Series, fit};
//! use taufit_linalg::Runtime;
//!
//! let (y, mut fitted) = (array![1.0, 3.0, 2.0, 4.0], [0.0; 4]);
//! let series = Series::new(y.view().into(), None, None)?;
//! fit(&series, Model::default(), &mut fitted, Runtime::SERIAL)?;
//! assert_eq!(fitted, [1.0, 2.5, 2.5, 4.0]);
//! # Ok::<(), taufit_linalg::Error>(())
//! ```

mod band;
mod batch;
#[cfg(test)]
mod by_definition;
pub mod centered;
mod chain;
mod curve;
mod distribution;
mod fit;
mod interval;
mod knots;
mod maximum;
mod model;
mod observation;
pub mod partial;
mod pava;
mod quantile;
mod series;
mod solve;
mod sort;
mod unimodal;
mod venn_abers;

pub use band::{Band, band};
pub use batch::{fit_each, fit_groups};
pub use curve::Curve;
pub use distribution::Distribution;
pub use fit::fit;
pub use interval::Interval;
pub use knots::{Knots, Means, distinct_means, knots, strict_knots};
pub use model::{Loss, Model, Shape};
pub use series::Series;
pub use venn_abers::{VennAbers, venn_abers};
