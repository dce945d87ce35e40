//! The constants that set the speed of preprocessing. None changes an answer.

use crate::PerColumn;

// The sizes of the subsample and the band.
/// The band per subsample. A band shrinks as the root of the subsample, so the best ratio is
/// `2 * cost of a row of the subsample / cost of a row of the band`. Several levels cost a band more.
pub(super) const SINGLE_RATIO: f64 = 6.0;
pub(super) const SHARED_RATIO: f64 = 4.0;
/// Preprocessing pays while the subsample and half the band are less than this share of the rows.
pub(super) const WORTHWHILE: f64 = 0.55;
/// A band that reaches `sqrt(columns) + ONE_PASS_MARGIN` standard errors nearly always proves the fit
/// with no second pass. That is worth it up to `ONE_PASS_WIDTH` columns.
pub(super) const ONE_PASS_MARGIN: f64 = 1.5;
pub(super) const ONE_PASS_WIDTH: usize = 20;
/// From four columns to nine, the subsample and the band come to cost more than the pass. One level's
/// margin falls by this much on the way, which saves more than a second pass in one fit of 16 costs.
pub(super) const MARGIN_CUT: f64 = 0.5;
/// The standard errors for more columns, so that the second pass seldom finds a wrong row.
pub(super) const TWO_PASS_ERRORS: f64 = 4.4;
/// A large subsample and its band should take under a tenth of the memory of X. So if the subsample
/// has over `LEAN_FROM` rows at `LEAN_RATIO`, it gets that ratio and is cut to `LEAN_SHARE`. A second
/// pass then becomes two or three times as likely.
pub(super) const LEAN_FROM: f64 = 95_000.0;
pub(super) const LEAN_RATIO: f64 = 3.5;
pub(super) const LEAN_SHARE: f64 = 0.93;
/// The default narrow band needs a far larger subsample for each error, so it settles for this many.
pub(super) const NARROW_ERRORS: f64 = 3.4;
/// For rows that are far away, each level gets `room / min(sqrt(levels), LEAST_PART)` rows.
pub(super) const LEAST_PART: f64 = 4.0;

// The pilot.
/// The pilot may leave this many times its own sampling error undecided, counted in rows.
pub(super) const PILOT_SLACK: f64 = 1.5;
/// The pilot starts from a fit to `1 / PART` of the sample, at `SOFTENING` times its last softness.
pub(super) const PART: usize = 8;
pub(super) const SOFTENING: f64 = 2.0;
/// The fewest rows that the part must have on the level's short side.
pub(super) const TAIL_ROWS: PerColumn = PerColumn { each: 20, plus: 200 };
/// The caller's start replaces the pilot if the sample's gradient there is within this many of its
/// own standard errors.
pub(super) const PLAUSIBLE: f64 = 2.0;

// One level.
/// The iterations that hard data takes, each of which costs about what a pass over its rows does.
pub(super) const ITERATIONS: f64 = 12.0;
/// The passes that bands may cost in all, before all the rows are solved directly. The total is then
/// well under twice the time of doing that at once.
pub(super) const BUDGET: f64 = 7.0;
/// A plausible start of the caller's is likely far closer than a pilot, and gets this share of the band.
pub(super) const WARM_BAND: f64 = 0.4;
/// The share of the band that each ray adds to it. The first is enough for a few small groups.
pub(super) const STRETCHES: [f64; 2] = [0.25, 1.0];

// Narrower bands within a band.
/// Rows looked at to set a radius.
pub(super) const PROBE: usize = 512;
/// An inner band holds `SHRINK * min(1, sqrt(ACCURATE * columns / rows))` of the rows of the band
/// around it. One or two Newton steps usually allow that.
pub(super) const SHRINK: f64 = 0.125;
/// Beyond this many rows a column, the Hessian is so good that the inner band can be narrower.
pub(super) const ACCURATE: f64 = 5000.0;
/// An inner band with more than this share of the rows is not worth cutting.
pub(super) const WIDEST: f64 = 0.4;
/// The fewest rows in a band, which must give a Hessian.
pub(super) const NARROWEST: PerColumn = PerColumn { each: 20, plus: 100 };
/// A band holds this many times the weight yet to be crossed: three standard errors on each side.
pub(super) const SAFETY: f64 = 6.0;
/// The steps end when two have left more than `STALLED` of the gradient, or after `MAX_STEPS`.
pub(super) const STALLED: f64 = 0.7;
pub(super) const MAX_STEPS: usize = 5;
/// The old Hessian counts for this many rows a column, which steadies what a band barely holds.
pub(super) const MEMORY: usize = 10;
/// The interior point starts this soft, since a band's centre is already close.
pub(super) const SOFTNESS: f64 = 0.25;
/// Rounds of promotion before a band is given up.
pub(super) const REPAIRS: usize = 2;
/// How often an unbounded band is widened along its ray.
pub(super) const RAYS: usize = 2;

// Neighbouring levels.
/// Levels share a band if they span no more than this. A wider one makes each level slower.
pub(super) const SPAN: f64 = 0.125;
/// Fewer levels than this are as fast one by one. More are as fast in several bands.
pub(super) const LEAST_LEVELS: usize = 3;
pub(super) const MOST_LEVELS: usize = 64;
/// Levels nearer than this to 0 or 1 need the digits that a glob formed at the median lacks.
pub(super) const EXTREME: f64 = 0.002;

// Rows that are far away.
/// Bands that are tried. Each thinned one narrows the next some 50 times, so most of these are spare.
pub(super) const ROUNDS: usize = 16;
/// After this many have failed, rows that there is room for are solved as they are.
pub(super) const ROUNDS_IF_FEW: usize = 2;
/// A band of more than `WHOLE * room` rows is thinned to `THINNED * room`.
pub(super) const WHOLE: f64 = 1.25;
pub(super) const THINNED: f64 = 0.5;
/// Such a band is this share of a safe one, since the sample stands in for the rows beyond it.
pub(super) const THINNED_WIDTH: f64 = 0.6;
/// A later band fills at least this share of the room, as rows cost little beside a read.
pub(super) const LEAST_FILL: f64 = 0.25;
/// Each whole band that fails doubles the room, up to this many times the first.
pub(super) const MOST_ROOM: f64 = 4.0;
/// A thinned fit leaves `UNDECIDED * sqrt(rows * columns)` rows undecided: about half its error.
pub(super) const UNDECIDED: f64 = 0.1;
/// While a thinned fit is unbounded, its gradient is multiplied by `DAMPING`, for so many tries.
pub(super) const DAMPING: f64 = 0.4;
pub(super) const DAMPED_TRIES: usize = 8;
