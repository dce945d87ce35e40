//! Least-squares regression that rises and then falls, in O(n).
//!
//! One pass of the stack gives the error of the rising fit to every prefix, and one from the other
//! end that of the falling fit to every suffix. The fit turns where their sum is least.

use taufit_linalg::{Result, Runtime};

use crate::chain::{Chain, Part};
use crate::pava::{self, Segment};
use crate::quantile::CHECK_EVERY;

/// Errors within this share of each other are equal but for rounding.
const EQUAL: f64 = 1e-13;

/// Sets `errors[k]` to the squared error, in units of `unit`, of the rising fit to rows `0..=k`.
fn prefix_errors(
    chain: &impl Chain,
    unit: f64,
    errors: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (mut stack, mut error) = (Vec::<Segment>::new(), 0.0);
    for (row, out) in errors.iter_mut().enumerate() {
        if row % CHECK_EVERY == 0 {
            runtime.check()?;
        }
        let (mean, weight) = chain.get(row);
        let mut block = Segment { start: row, sum: mean * weight, weight, mean };
        while let Some(top) = stack.pop_if(|top| top.mean >= block.mean) {
            let (pooled, gap) = (top.pool(block), (top.mean - block.mean) / unit);
            error += top.weight / pooled.weight * block.weight * gap * gap;
            block = pooled;
        }
        stack.push(block);
        *out = error;
    }
    Ok(())
}

/// Writes the fit that turns earliest among the best. Tied rows must have equal responses, and
/// `largest` is the size of the largest response.
pub(crate) fn fit(
    chain: &impl Chain,
    largest: f64,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (len, unit) = (chain.len(), largest.max(f64::MIN_POSITIVE));
    let mut falling = vec![0.0; len];
    let mut passes = [(false, &mut *out), (true, &mut falling[..])];
    let visit = |(): &mut (), _, (backward, errors): &mut (bool, &mut [f64])| {
        prefix_errors(&Part { chain, rows: 0..len, backward: *backward }, unit, errors, runtime)
    };
    runtime.fold(&mut passes, 50 * len, || (), visit, |(), ()| ())?;

    // Rising over all the rows is the same as letting the last of them fall.
    let error = |turn: usize| falling[len - 1 - turn] + if turn > 0 { out[turn - 1] } else { 0.0 };
    let turns = (0..len).filter(|&turn| turn == 0 || !chain.tied(turn));
    let least = turns.clone().map(error).fold(f64::INFINITY, f64::min);
    let turn = turns.into_iter().find(|&turn| error(turn) <= least * (1.0 + EQUAL)).unwrap_or(0);

    let (left, right) = out.split_at_mut(turn);
    pava::fit(&Part { chain, rows: 0..turn, backward: false }, |value| value, left, runtime)?;
    pava::fit(&Part { chain, rows: turn..len, backward: true }, |value| value, right, runtime)?;
    right.reverse();
    Ok(())
}
