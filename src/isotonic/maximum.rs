//! Isotonic regression under the largest weighted error.
//!
//! An error `e` can be met if no row's lower limit `y - e / w` exceeds the upper limit `y + e / w`
//! of a later row. The largest such excess is convex and piecewise linear in `e`, so Newton's
//! method finds the least `e` exactly, in a few passes.

use taufit_linalg::{Result, Runtime};

use crate::chain::{CHECK_EVERY, Chain};
use crate::observation::Observation;

/// Newton's step: the error that just fits the two rows whose limits cross the most at `error`.
fn next_error(chain: &impl Chain, error: f64, runtime: Runtime<'_>) -> Result<f64> {
    let (mut floor, mut highest) = (f64::NEG_INFINITY, 0);
    let (mut worst, mut pair) = (0.0, None);
    for row in 0..chain.len() {
        if row % CHECK_EVERY == 0 {
            runtime.check()?;
        }
        let Observation { y, weight } = chain.get(row);
        let slack = error / weight;
        if floor - (y + slack) > worst {
            (worst, pair) = (floor - (y + slack), Some((highest, row)));
        }
        if y - slack > floor {
            (floor, highest) = (y - slack, row);
        }
    }
    Ok(pair.map_or(error, |(earlier, later)| chain.get(earlier).error_to_meet(chain.get(later))))
}

/// Writes the mean of the smallest and the largest optimum, kept for each row between the least
/// response from it on and the greatest up to it. Light rows would otherwise be fitted far off.
pub(crate) fn fit(chain: &impl Chain, out: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
    let mut error = 0.0;
    while let Some(next) = Some(next_error(chain, error, runtime)?).filter(|&next| next > error) {
        error = next;
    }

    // A pass from the right finds the largest optimum, and one from the left the smallest.
    let mut leasts = vec![0.0; out.len()];
    let (mut ceiling, mut least) = (f64::INFINITY, f64::INFINITY);
    for row in (0..out.len()).rev() {
        let own = chain.get(row);
        (ceiling, least) = (ceiling.min(own.y + own.slack(error)), least.min(own.y));
        (out[row], leasts[row]) = (ceiling, least);
    }
    runtime.check()?;
    let (mut floor, mut greatest, mut start) = (f64::NEG_INFINITY, f64::NEG_INFINITY, 0);
    for end in 1..=out.len() {
        let own = chain.get(end - 1);
        (floor, greatest) = (floor.max(own.y - own.slack(error)), greatest.max(own.y));
        if end == out.len() || !chain.tied(end) {
            let value = (0.5 * floor + 0.5 * out[start]).max(leasts[start]).min(greatest);
            out[start..end].fill(value);
            start = end;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::by_definition::{Random, assert_close, middle_maximum_fit};

    #[test]
    fn the_fit_is_midway_between_the_extreme_optima() {
        let mut random = Random::default();
        for case in 0..300 {
            let mut rows = random.rows(1 + case % 40);
            rows.iter_mut().for_each(|row| row.weight = row.weight.powi(case as i32 % 5));
            let mut fitted = vec![0.0; rows.len()];
            fit(&rows, &mut fitted, Runtime::SERIAL).unwrap();
            assert_close(&fitted, &middle_maximum_fit(&rows, &|i, j| i <= j));
        }
    }
}
