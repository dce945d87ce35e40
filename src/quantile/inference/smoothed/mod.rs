//! The default errors: a sandwich with a normal kernel whose width is set for each row, evaluated at
//! the fit that this kernel smooths. `docs/topics/inference.md` states the method.
//!
//! Only a band of rows near the fit has any density, and the scores of the others do not change. So
//! the work is on that band, in memory, with sums over the rest. `G` is `sum w x x'`, with weights
//! that add up to Kish's effective number of rows.

mod band;
mod copies;
mod dense;
mod effects;
mod found;
mod level;
mod logarithm;
mod partialled;
mod passes;
mod pool;
mod rival;
mod sparse;
mod window;
mod within;

pub use dense::{near_rows, smoothed};
pub use found::{Near, Smoothed};
pub use level::Level;
pub(crate) use passes::{Census, Gather};
pub use pool::Clustered;
pub(crate) use rival::Contest;
pub use sparse::{SparseLevel, SparseSample, SparseSmoothed, smoothed_sparse};
pub use within::{Panel, smoothed_within};
