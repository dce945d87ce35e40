//! The screen: which rows are near a fit, and on which side the others lie.

mod classify;
mod split;

use super::metric::Metric;
pub use split::Split;
pub(crate) use split::scores;

/// A row is near when its dithered residual at `centre`, over its reach, lies within `limits`.
#[derive(Clone, Copy)]
pub struct Screen<'a> {
    pub centre: &'a [f64],
    pub dither: f64,
    /// How far the band extends below the centre, and above it.
    pub limits: [f64; 2],
    /// For the caller's rows, which have no reach yet. Their weighted column sums are formed too.
    pub metric: Option<&'a Metric>,
    /// If given, the band also holds all that lies between `centre - half_gap` and `centre + half_gap`.
    pub half_gap: Option<&'a [f64]>,
}
