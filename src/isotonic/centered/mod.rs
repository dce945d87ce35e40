//! Centered isotonic regression (Oron and Flournoy 2017), and dose finding built on it.
//!
//! Isotonic regression replaces each run of violators by a flat stretch. The centered fit replaces
//! it by one node at its centre of mass and joins the nodes, so the curve can be inverted.

mod bounds;
mod counts;
mod curve;
mod delta;
mod polyline;
mod pools;
mod trial;

pub use counts::{event_rates, is_binomial};
pub use curve::centered_knots;
pub use trial::{DoseInterval, Pooling, Trial};
