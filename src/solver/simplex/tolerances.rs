//! What the pivots take for rounding.

/// The pivots treat a residual as a tie within this share of `|y| + |x|'|b|`.
pub(super) const TIE: f64 = 4.0 * f64::EPSILON;
/// Rows that are tied in decimal are only nearly tied in binary, and planes through some of them
/// differ by a few hundred roundings: by less than this share.
pub const NOISE: f64 = 1024.0 * f64::EPSILON;
