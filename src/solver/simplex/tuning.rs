//! The limits on the simplex's work.

// Pivots.
/// The inverse is rebuilt after this many updates, or twice its side if that is more.
pub(super) const REFACTOR_EVERY: usize = 100;
/// Pivots between two checks for an interrupt, where a pivot is too small to check for itself.
pub(super) const CHECK_EVERY: usize = 16;
/// Breakpoints are sought within these multiples of recent steps, so that few need ordering.
pub(super) const WINDOWS: [f64; 3] = [3.0, 48.0, f64::INFINITY];
/// A solve takes 2 to 20 pivots a column. One that takes this many is going round in circles.
pub(super) const MAX_PIVOTS_A_COLUMN: usize = 2000;

// The first basis.
/// It is chosen from the nearest `CANDIDATES * columns` rows, so that a few may depend on the others.
pub(super) const CANDIDATES: f64 = 1.15;
/// The least weight of a candidate, which keeps it far above the rounding of the others.
pub(super) const LIGHTEST: f64 = 1e-4;

// Settling on a vertex.
/// Enough rounds to work through responses that span the whole range of a double. In the
/// later half, the check is only as strict as that of the rows outside the working set.
pub(super) const MAX_ROUNDS: usize = 32;
/// The most projections that move an overshooting dual back into its interval. One is usual.
pub(super) const PROJECTIONS: usize = 32;
/// Corrections made from every row, at most. Later ones leave out the rows that are met to within rounding,
/// whose residuals would otherwise drown those of much smaller rows.
pub(super) const FULL_CORRECTIONS: usize = 3;
/// Each correction gains at least eight digits, and a double spans some six hundred.
pub(super) const MAX_CORRECTIONS: usize = 80;
