//! Whether a fit under random censoring lies among the events that were seen.
//!
//! Beyond the end of follow-up, a fit can still rest on a corner of rows that are all events by
//! chance, or on the censored rows themselves. It then has hardly any events above it.

/// A fit needs `min(columns, SEEN * rows that should be above it)` events above it.
const SEEN: f64 = 0.05;

/// `row` says whether a row is an event, and whether it is on or above the fit.
pub(super) fn has_events_above(
    weights: &[f64],
    width: usize,
    tau: f64,
    row: impl Fn(usize) -> (bool, bool),
) -> bool {
    let (mut rows, mut events, mut censored) = (0.0, 0, 0.0);
    for (event, above) in (0..weights.len()).filter(|&i| weights[i] > 0.0).map(row) {
        rows += 1.0;
        events += usize::from(event & above);
        censored += f64::from(!event & above);
        // The basis is on the fit, and is no evidence.
        if events >= 2 * width {
            return true;
        }
    }
    events.saturating_sub(width) >= (SEEN * censored.max((1.0 - tau) * rows)) as usize
}
