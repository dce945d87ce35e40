//! Responses that count events out of trials.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Result, Runtime, Values, require};

/// A proportion times its trials is whole to this relative error, even if it was kept as float32.
const WHOLE: f64 = 2.0 * f32::EPSILON as f64;
/// Rates are compared to 8 decimals, as in the R package cir.
const RATE_SCALE: f64 = 1e8;

pub(super) fn rounded(rate: f64) -> f64 {
    (rate * RATE_SCALE).round_ties_even() / RATE_SCALE
}

/// Whether `test` holds for every row's number, value and weight, which is 1 by default.
fn all_rows(
    values: &Values<'_>,
    weights: Option<&Values<'_>>,
    runtime: Runtime<'_>,
    mut test: impl FnMut(usize, f64, f64) -> Result<bool>,
) -> Result<bool> {
    let rows = values.shape()[0];
    require(weights.is_none_or(|weights| weights.shape()[0] == rows), || {
        "the columns differ in length".into()
    })?;
    let (mut value, mut weight) = ([0.0; BLOCK_ROWS], [1.0; BLOCK_ROWS]);
    for start in (0..rows).step_by(BLOCK_ROWS) {
        runtime.check()?;
        let block = start..rows.min(start + BLOCK_ROWS);
        values.read(block.clone(), &mut value);
        if let Some(weights) = weights {
            weights.read(block.clone(), &mut weight);
        }
        for (row, (&value, &weight)) in block.zip(value.iter().zip(&weight)) {
            if !test(row, value, weight)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Whether each row that has weight is 0, 1, or a whole number of events over its weight.
pub fn is_binomial(
    y: &Values<'_>,
    weights: Option<&Values<'_>>,
    runtime: Runtime<'_>,
) -> Result<bool> {
    let is_whole = |count: f64| (count - count.round()).abs() <= WHOLE * count;
    all_rows(y, weights, runtime, |_, y, weight| {
        let plain = (y == 0.0) | (y == 1.0) | (weight == 0.0);
        Ok(plain || ((0.0..1.0).contains(&y) && is_whole(weight) && is_whole(y * weight)))
    })
}

/// Each row's events over its trials, or 0 if it has none. By default a row is one trial.
pub fn event_rates(
    events: &Values<'_>,
    trials: Option<&Values<'_>>,
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    ensure_room(events.shape()[0] as f64)?;
    let mut rates = Vec::with_capacity(events.shape()[0]);
    let hint = if trials.is_none() { "; without trials, each row is one patient" } else { "" };
    all_rows(events, trials, runtime, |row, events, trials| {
        for (name, count) in [("events", events), ("trials", trials)] {
            require(count >= 0.0 && count.fract() == 0.0, || {
                let found = if count.is_nan() { "NaN or missing" } else { &count.to_string() };
                format!("{name} must hold whole numbers from 0 up, but row {row} is {found}")
            })?;
        }
        require(events <= trials, || {
            format!("events exceeds trials at row {row}: {events} out of {trials}{hint}")
        })?;
        rates.push(events / trials.max(1.0));
        Ok(true)
    })?;
    Ok(rates)
}
