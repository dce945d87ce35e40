//! The constants that steer the sparse interior point.

// The path.
/// Runs take 15 to 50 iterations. After this many the simplex does better.
pub(super) const MAX_ITERATIONS: usize = 200;
/// The preference moves a typical basis row's dual by this share of its interval.
pub(super) const TILT: f64 = 1e-4;
/// The first softness, for the typical response.
pub(super) const FIRST_SOFTNESS: f64 = 0.5;
/// The same for the typical residual of a fit under other weights.
pub(super) const WARM_SOFTNESS: f64 = 0.03;
/// The relative error of an iterative solve. At 1e-2 some paths take a third more iterations.
pub(super) const TOLERANCE: f64 = 1e-3;
/// The softness falls, by this factor at first, only after a step of nearly full length. With
/// thousands of effects, hardening off the path leaves some behind, and they stop every later step.
pub(super) const HARDENING: f64 = 0.25;
pub(super) const CENTRED: f64 = 0.95;
/// The factor shrinks after a full step and grows after one below `STUCK`, within these limits.
pub(super) const FASTEST_PACE: f64 = 0.06;
pub(super) const SLOWEST_PACE: f64 = 0.5;
pub(super) const STUCK: f64 = 0.3;
/// A full step that leaves fewer rows undecided than this share of a basis, and of those before it,
/// has run past the rows that it should stop at. It is not centred.
pub(super) const OVERRUN: f64 = 0.4;
/// A crossover waits until `rows in doubt - basis <= EXCESS + reduced columns / COLUMNS_AN_EXCESS`.
pub(super) const EXCESS: usize = 50;
pub(super) const COLUMNS_AN_EXCESS: usize = 8;
/// It also waits for a softness of `CLOSE`. With sparse columns, the preference must show too.
pub(super) const CLOSE: f64 = 1e-3;
pub(super) const PREFERENCE_SHOWS: f64 = 1e-7;
/// Each effect beside the groups has a nearest row that the preference must tell from the next. So
/// with `m` of them, more than this many, the softness must fall to `PREFERENCE_SHOWS * this / m`.
pub(super) const FEW_EFFECTS: f64 = 50.0;
/// A row is in doubt while its residual is within this many times the softness.
pub(super) const DOUBT: f64 = 100.0;
/// The dither for many ties and for few, and the least softness, as shares of the typical residual.
pub(super) const COARSE_DITHER: f64 = 1e-6;
pub(super) const FINE_DITHER: f64 = 1e-9;
pub(super) const HARDEST: f64 = 1e-18;
/// After a crossover has failed, the softness falls by this factor before the next.
pub(super) const RETRY: f64 = 1e-2;

// Its bands.
/// A band has at most `SHARE` of the rows. None is cut from fewer than `LEAST_ROWS`.
pub(super) const SHARE: f64 = 0.4;
pub(super) const LEAST_ROWS: usize = 2000;
/// No band is chosen once factoring costs this many passes.
pub(super) const MOST_EFFORT: usize = 8;
/// A sound band is back on the path in a few steps. One that takes this many is all but unbounded.
pub(super) const MOST_STRAYED: usize = 15;
/// A row stays in the band if the end of the tangent leaves it this close to the fit:
/// `MARGIN_ERRORS * standard error + |its own move| + MARGIN_SOFTNESS * softness`.
pub(super) const MARGIN_ERRORS: f64 = 6.0;
pub(super) const MARGIN_SOFTNESS: f64 = 2.0;
/// The rows kept are about `(KEPT + KEPT_AN_ENTRY * entries a row) * sqrt(columns * undecided)`.
pub(super) const KEPT: f64 = 3.5;
pub(super) const KEPT_AN_ENTRY: f64 = 1.2;
/// The factor on the margins grows after a band fails. Beyond its limit, no band is tried.
pub(super) const CAUTION_GROWTH: f64 = 2.5;
pub(super) const MOST_CAUTION: f64 = 3.0;
/// A column whose rows in the band balance its glob with less than this share to spare keeps all.
pub(super) const SPARE: f64 = 1e-3;
/// The globbed rows on the wrong side that the first crossover can put right:
/// `FORGIVEN + reduced columns / COLUMNS_A_WRONG_ROW + groups / GROUPS_A_WRONG_ROW`.
pub(super) const FORGIVEN: usize = 16;
pub(super) const COLUMNS_A_WRONG_ROW: usize = 8;
pub(super) const GROUPS_A_WRONG_ROW: usize = 500;
