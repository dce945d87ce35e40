//! Bootstraps of a fit. A draw is the fitted problem with other weights, responses or linear term.

mod approximate;
mod band;
mod blocks;
mod exact;
mod fitted;
mod heap;
mod merged;
mod multipliers;
mod passes;
mod scores;
mod wild;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};
use taufit_solver::{Proof, RowSource};

use crate::{Error, Result};
pub use fitted::Status;
use fitted::{Fitted, Sink};
use multipliers::BATCH_NUMBERS;
pub use multipliers::{Kind, Scheme};

/// On merged rows, at least this many draws share the work of cutting a band.
const LEAST_MERGED_DRAWS: usize = 32;

/// Fills `coef` (draws by levels by coefficients), and returns each draw's status at each level.
///
/// `source` must hold the rows that `proof` was fitted to. The parts of the job are the draws at
/// each level.
pub fn bootstrap(
    source: &impl RowSource,
    proof: &Proof,
    scheme: &Scheme<'_>,
    coef: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<Vec<Status>> {
    proof.require_shape(source)?;
    let (width, levels) = (source.width(), proof.levels.len());
    require(scheme.rows == source.rows(), || "cluster and y differ in length".into())?;
    require(coef.len().is_multiple_of(levels * width), || "coef has the wrong size".into())?;
    let draws = coef.len() / (levels * width);
    // The wild bootstrap gives copies different responses, and the approximate one solves nothing.
    let solves =
        if matches!(scheme.kind, Kind::Wild | Kind::Multiplier) { 0 } else { draws * levels };
    let Some((distinct, proof)) = proof.merged(source, solves, runtime)? else {
        return draw_as_given(source, proof, scheme, coef, runtime);
    };
    let (members, rows) = (distinct.members(source, runtime)?, distinct.weights.len());
    let size = (BATCH_NUMBERS / rows).max(LEAST_MERGED_DRAWS).min(draws);
    ensure_room((2 * size * rows) as f64)?;
    let (numbers, mut statuses) = (Vec::from_iter(0..draws), Vec::new());
    for (numbers, coef) in numbers.chunks(size).zip(coef.chunks_mut(size * levels * width)) {
        let means = merged::mean_multipliers(scheme, numbers, (&distinct, &members), runtime)?;
        let scheme = scheme.with_multipliers(&means, rows);
        statuses.extend(draw_as_given(&distinct.source(), &proof, &scheme, coef, runtime)?);
    }
    Ok(statuses)
}

/// The same for checked arguments, without merging any rows.
fn draw_as_given(
    source: &impl RowSource,
    proof: &Proof,
    scheme: &Scheme<'_>,
    coef: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<Vec<Status>> {
    let (width, levels) = (source.width(), proof.levels.len());
    let draws = coef.len() / (levels * width);
    let mut statuses = vec![Status::Solved; draws * levels];
    for (k, level) in proof.levels.iter().enumerate() {
        let sink: &mut Sink<'_> = &mut |draw, outcome| {
            let out = &mut coef[(draw * levels + k) * width..][..width];
            match outcome {
                Ok(found) => out.copy_from_slice(&proof.frame.coefficients(found)),
                Err(status) => {
                    out.fill(f64::NAN);
                    statuses[draw * levels + k] = status;
                }
            }
            runtime.advance(1);
        };
        proof.reading_at(source, level.tau, |data| {
            let mut fitted = Fitted::new(data, (proof, k), runtime)?;
            if level.coef.is_empty() {
                (0..draws).for_each(|draw| sink(draw, Ok(&[])));
                Ok(())
            } else if scheme.kind == Kind::Multiplier {
                approximate::draws(&fitted, scheme, draws, sink, runtime)
            } else {
                let moved = heap::draws(&fitted, scheme, draws, sink, runtime)?;
                exact::draws(&mut fitted, scheme, moved, sink, runtime)
            }
        })?;
    }
    let mut all = coef.chunks(width).zip(&statuses);
    let finite = |coef: &[f64]| coef.iter().all(|value| value.is_finite());
    if all.any(|(coef, &status)| status == Status::Solved && !finite(coef)) {
        return Err(Error::Overflow);
    }
    Ok(statuses)
}
