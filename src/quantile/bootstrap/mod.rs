//! Bootstraps of a fit. A draw is the fitted problem with other weights, responses or linear term.

mod approximate;
mod band;
mod blocks;
mod exact;
mod fitted;
mod multipliers;
mod passes;
mod scores;
mod wild;

use taufit_linalg::{Runtime, require};
use taufit_solver::{Proof, RowSource};

use crate::{Error, Result};
pub use fitted::Status;
use fitted::{Fitted, Sink};
pub use multipliers::{Kind, Scheme};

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
                exact::draws(&mut fitted, scheme, draws, sink, runtime)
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
