//! Regression that rises and then falls, in the time of a monotone one.
//!
//! One pass gives the error of the rising fit to every prefix, and one from the other
//! end that of the falling fit to every suffix. The fit turns where their sum is least.

use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, Total};

use crate::Interval;
use crate::chain::{CHECK_EVERY, Chain, Stretch};
use crate::observation::Observation;
use crate::pava::{self, Segment};
use crate::quantile::{self, Kinks};
use crate::series::Units;

/// Errors within this share of each other are equal but for rounding.
const EQUAL: f64 = 1e-13;

/// Squared gaps span twice the exponents of a double. If the least error is below `RESOLVED` and
/// some of its terms underflowed, all are measured again with `unit *= FINER`. The errors of poor
/// fits then overflow instead, which does no harm.
const RESOLVED: f64 = 1e-280;
const FINER: f64 = 1e-140;
/// Multiply-adds that take as long as one row of a pass.
const ROW_COST: usize = 50;

/// Sets `errors[k]` to the squared error, in units of `unit`, of the rising fit to rows `0..=k`
/// within `bounds`. Returns whether any term of it may have underflowed.
fn prefix_errors(
    chain: &impl Chain,
    unit: f64,
    bounds: Interval,
    errors: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<bool> {
    let (mut pooling, mut lost) = (0.0, false);
    let mut squared = |weight: f64, gap: f64| {
        let error = weight * (gap / unit) * (gap / unit);
        lost |= gap != 0.0 && error < RESOLVED;
        error
    };
    // Each block is kept with what clipping adds to the error of all the blocks up to it.
    let mut stack = Vec::<(Segment, f64)>::new();
    for (row, out) in errors.iter_mut().enumerate() {
        if row % CHECK_EVERY == 0 {
            runtime.check()?;
        }
        let Observation { y: mean, weight } = chain.get(row);
        let mut block = Segment { start: row, sum: mean * weight, weight, mean };
        while let Some((top, _)) = stack.pop_if(|(top, _)| top.mean >= block.mean) {
            let pooled = top.pool(block);
            pooling += squared(top.weight / pooled.weight * block.weight, top.mean - block.mean);
            block = pooled;
        }
        let mut clipping = stack.last().map_or(0.0, |&(_, clipping)| clipping);
        if !(bounds.low..=bounds.high).contains(&block.mean) {
            clipping += squared(block.weight, block.mean - bounds.clamp(block.mean));
        }
        stack.push((block, clipping));
        *out = pooling + clipping;
    }
    Ok(lost)
}

/// The first row of the falling part, of the best fit that turns earliest. `rising` is scratch.
fn best_turn(
    chain: &impl Chain,
    units: Units,
    rising: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<usize> {
    let (len, mut unit) = (chain.len(), units.largest.max(f64::MIN_POSITIVE));
    let mut falling = vec![0.0; len];
    loop {
        let mut passes = [(false, &mut *rising), (true, &mut falling[..])];
        let visit =
            |lost: &mut bool, _, (backward, errors): &mut (bool, &mut [f64])| -> Result<()> {
                let part = Stretch { chain, rows: 0..len, backward: *backward };
                *lost |= prefix_errors(&part, unit, units.scaled_bounds(), errors, runtime)?;
                Ok(())
            };
        let lost = runtime.fold(
            &mut passes,
            ROW_COST * len,
            || false,
            visit,
            |lost, later| *lost |= later,
        )?;

        let (turn, least) = earliest_best(chain, rising, &falling);
        unit *= FINER;
        if !(lost && least < RESOLVED && unit > 0.0) {
            return Ok(turn);
        }
    }
}

/// The earliest turn of least error, and that error, from the errors of the prefixes and suffixes.
fn earliest_best(chain: &impl Chain, rising: &[f64], falling: &[f64]) -> (usize, f64) {
    let len = chain.len();
    // Rising over all the rows is the same as letting the last of them fall.
    let error =
        |turn: usize| falling[len - 1 - turn] + if turn > 0 { rising[turn - 1] } else { 0.0 };
    let mut turns = (0..len).filter(|&turn| turn == 0 || !chain.tied(turn));
    let least = turns.clone().map(error).fold(f64::INFINITY, f64::min);
    (turns.find(|&turn| error(turn) <= least * (1.0 + EQUAL)).unwrap_or(0), least)
}

/// Writes the fit under the check loss. Tied rows must fall.
pub(crate) fn fit_quantile(
    chain: &impl Chain,
    tau: f64,
    units: Units,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (len, mirrored, bounds) = (chain.len(), units.response < 0.0, units.scaled_bounds());
    ensure_room(7.0 * len as f64)?;
    // Moving a response to its bound changes the loss of every allowed fit by the same amount.
    let clipped = |row| Observation { y: bounds.clamp(chain.get(row).y), ..chain.get(row) };
    let (forward, mut backward) = (Vec::from_iter((0..len).map(clipped)), Vec::with_capacity(len));
    // Tied rows keep their order, so that they fall in the other direction too.
    for start in (0..len).rev().filter(|&row| row == 0 || !chain.tied(row)) {
        backward.extend_from_slice(&forward[start..len - backward.len()]);
    }
    let mut falling = vec![0.0; len];
    let mut passes = [(&forward, &mut *out), (&backward, &mut falling[..])];
    runtime.for_each(&mut passes, ROW_COST * len, |_, (rows, errors)| {
        let (mut kinks, mut error) = (Kinks::new(tau, mirrored), Total::default());
        for (row, out) in errors.iter_mut().enumerate() {
            if row % CHECK_EVERY == 0 {
                checkpoint();
            }
            error.add(kinks.add(rows[row]));
            *out = error.value();
        }
    })?;
    let (left, right) = out.split_at_mut(earliest_best(chain, out, &falling).0);
    let mut parts = [(&forward, left), (&backward, right)];
    let visit = |(): &mut (), _, (rows, out): &mut (&Vec<Observation>, &mut [f64])| {
        quantile::fit(*rows, tau, mirrored, out, runtime)
    };
    runtime.fold(&mut parts, ROW_COST * len, || (), visit, |_, _| ())?;
    parts[1].1.reverse();
    Ok(())
}

/// Writes the least-squares fit, which is yet to be clipped to the bounds. Tied rows must have equal responses.
pub(crate) fn fit(
    chain: &impl Chain,
    units: Units,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (turn, len) = (best_turn(chain, units, out, runtime)?, chain.len());
    let (left, right) = out.split_at_mut(turn);
    for (rows, backward, out) in [(0..turn, false, left), (turn..len, true, &mut *right)] {
        pava::fit(&Stretch { chain, rows, backward }, |value| value, out, runtime)?;
    }
    right.reverse();
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::{Random, assert_close, hull_slopes, responses_and_weights};
    use crate::{Model, Series};

    /// Fits both sides of every turn, and takes the first fit of least error.
    fn best_of_all_turns(rows: &[Observation], bounds: Interval) -> Vec<f64> {
        let turning_at = |turn: usize| -> Vec<f64> {
            let falling = hull_slopes(&Vec::from_iter(rows[turn..].iter().rev().copied()));
            let values = hull_slopes(&rows[..turn]).into_iter().chain(falling.into_iter().rev());
            values.map(|value| value.clamp(bounds.low, bounds.high)).collect()
        };
        let error = |fit: &Vec<f64>| {
            rows.iter()
                .zip(fit)
                .map(|(row, value)| row.weight * (row.y - value).powi(2))
                .sum::<f64>()
        };
        let fits = Vec::from_iter((0..=rows.len()).map(turning_at));
        let least = fits.iter().map(error).fold(f64::MAX, f64::min);
        fits.into_iter().find(|fit| error(fit) <= least + 1e-9).unwrap()
    }

    fn peak(rows: &Vec<Observation>, bounds: Interval) -> Vec<f64> {
        let [y, weights] = responses_and_weights(rows);
        let series = Series::new(aview1(&y).into(), None, Some(aview1(&weights).into())).unwrap();
        let units = series.units(Model { bounds, ..Model::default() }, Runtime::SERIAL).unwrap();
        let mut fitted = vec![0.0; rows.len()];
        fit(rows, units, &mut fitted, Runtime::SERIAL).unwrap();
        fitted.into_iter().map(units.restore()).collect()
    }

    #[test]
    fn the_fit_is_the_best_of_all_turns() {
        let mut random = Random::default();
        for case in 0..400 {
            let rows = random.rows(1 + case % 30);
            for bounds in [Interval::ALL, Interval { low: -1.0, high: 0.5 }] {
                assert_close(&peak(&rows, bounds), &best_of_all_turns(&rows, bounds));
            }
        }
    }

    #[test]
    fn errors_that_underflow_beside_a_huge_response_still_choose_the_turn() {
        let y = [-1e200, 1.0, 3.0, 2.0, 9.0, 4.0];
        let rows = y.map(|y| Observation { y, weight: 1.0 }).to_vec();
        assert_eq!(peak(&rows, Interval::ALL), [-1e200, 1.0, 2.5, 2.5, 9.0, 4.0]);
    }
}
