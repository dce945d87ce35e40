//! Draws on the distinct rows of data that repeats.
//!
//! Each of the caller's rows keeps its own multiplier. A distinct row gets the weighted mean of
//! those of its copies, which makes each draw the very problem that it is on all the rows.

use taufit_linalg::{BLOCK_ROWS, Runtime, Strip};
use taufit_solver::data::distinct::{Distinct, Member};

use super::multipliers::{COST, Scheme};
use crate::{Error, Result};

/// Draws that are added up together, with one read of the rows and one vector for each sum.
const ABREAST: usize = 4;

/// The multipliers of the distinct rows, for one draw after another.
pub(super) fn mean_multipliers(
    scheme: &Scheme<'_>,
    numbers: &[usize],
    (distinct, members): (&Distinct, &[Member]),
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let count = distinct.weights.len();
    let mut means = vec![0.0; numbers.len() * count];
    let visit = |(): &mut (), task: usize, means: &mut &mut [f64]| {
        let numbers = &numbers[task * ABREAST..][..means.len() / count];
        let draws = scheme.batch(numbers, 0.5, runtime.serial())?;
        let (mut sums, mut drawn) = (vec![[0.0; ABREAST]; count], <[Strip; ABREAST]>::default());
        for (index, members) in members.chunks(BLOCK_ROWS).enumerate() {
            runtime.check()?;
            draws.iter().zip(&mut drawn).for_each(|(draw, out)| draw.fill(index, out));
            for (row, &Member { place, weight }) in members.iter().enumerate() {
                let sums = sums[place as usize].iter_mut().zip(&drawn);
                sums.for_each(|(sum, drawn)| *sum += weight * drawn[row]);
            }
        }
        for (draw, means) in means.chunks_mut(count).enumerate() {
            for ((mean, sums), &weight) in means.iter_mut().zip(&sums).zip(&distinct.weights) {
                *mean = if weight > 0.0 { sums[draw] / weight } else { 0.0 };
            }
        }
        Ok::<_, Error>(())
    };
    let tasks = &mut Vec::from_iter(means.chunks_mut(ABREAST * count));
    runtime.fold(tasks, ABREAST * COST * members.len(), || (), visit, |(), ()| ())?;
    Ok(means)
}
