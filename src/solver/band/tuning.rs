//! The constants that shape and repair a band. None changes an answer.

// The metric.
/// Rows looked at for the typical reach.
pub(super) const PROBE: usize = 200;
/// A row always joins the band if its reach is over `OUTLYING` times the median, and among the top
/// `OUTLYING_SHARE`. The sample holds too few such rows to say where the fit will pass them.
pub(super) const OUTLYING: f64 = 4.0;
pub(super) const OUTLYING_SHARE: f64 = 0.03;
/// In a large sample only this many rows a column are that rare: enough for a small group in each.
pub(super) const OUTLYING_ROWS: usize = 30;
/// Each round of the estimate can lengthen a reach several times over. A third gains nothing.
pub(super) const ROUNDS: usize = 2;
/// The estimate has settled when a round changes no reach this many times more than another.
pub(super) const SETTLED: f64 = 1.8;
/// From `COSTLY_WIDTH` columns, a reach costs more than reading the row. All rows then get the same
/// reach, if the longest in the sample is under `ALIKE` times the typical one.
pub(super) const COSTLY_WIDTH: usize = 24;
pub(super) const ALIKE: f64 = 1.8;
/// Uncorrelated columns need no mixing, which is most of the cost of a reach. It is left out if the
/// band then covers at most this many times fewer standard errors.
pub(super) const UNMIXED_LOSS: f64 = 1.04;
/// With fewer rows in the sample, finding that out costs what it saves.
pub(super) const UNMIXED_FROM: usize = 2048;

// The stand-in for a metric.
/// The floors that are tried, as multiples of the typical length.
pub(super) const FLOORS: [f64; 4] = [0.5, 1.0, 1.3, 2.0];
/// A row's chance of the wrong side grows as `(true reach / reach)^STEEPNESS`, for a band of four or
/// five standard errors.
pub(super) const STEEPNESS: i32 = 20;
/// Copying a row into a band and narrowing it cost as much as this many multiply-adds a column.
pub(super) const BAND_ROW_COST: f64 = 300.0;

// The screen and its repair.
/// A radius is read from a draw with this many rows inside it, which sets the band's size to 4%.
/// The draw pays if the rows are `THINNED_FROM` times as many as it takes.
pub(super) const WITHIN_RADIUS: f64 = 600.0;
pub(super) const THINNED_FROM: usize = 3;
/// A balanced band has at least this share of its rows on each side, or all that there are.
pub(crate) const LEAST_ON_A_SIDE: f64 = 0.35;
/// Blockers are gathered until there are this many. One would do; more save a later round.
pub(super) const BLOCKERS: usize = 256;
/// A ray is followed past `MET * rows in the band` rows, of which some are in the band already.
pub(super) const MET: f64 = 0.75;
/// Rounds of promoting tied rows that bar the way to another optimum. One or two usually do.
pub(super) const CONTESTS: usize = 32;
