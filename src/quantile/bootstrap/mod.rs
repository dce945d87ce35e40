//! Bootstraps of a fit. A draw is the fitted problem with other weights, responses or linear term.

mod approximate;
mod band;
mod exact;
mod multipliers;
mod passes;
mod scores;
mod wild;

use taufit_linalg::{Runtime, require};

use crate::fit::Viewed;
use crate::inference::{Sample, Weighting};
use crate::pass::{ColumnSums, Scan, weights};
use crate::problem::Context;
use crate::start::Start;
use crate::survey::Survey;
use crate::{Error, Proof, Result, RowSource};
pub use multipliers::{Kind, Scheme};

/// The sample that shapes the band has this many times `sqrt(n p)` rows, a few times the band's
/// own. It serves every draw, so it can be far larger than a single fit's.
const SAMPLE: f64 = 20.0;

/// How a draw ended at one level. Unless it was solved, its coefficients are NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Solved,
    /// The rows drawn do not determine every coefficient.
    LostRank,
    /// The perturbed objective has no minimum.
    Unbounded,
}

/// Takes the number of a draw, and its coefficients in the fit's frame or why it has none.
type Sink<'a> = dyn FnMut(usize, std::result::Result<&[f64], Status>) + 'a;

/// The fit at one level, with what its draws share.
struct Fitted<'a, S> {
    data: &'a Viewed<'a, S>,
    centre: &'a [f64],
    survey: Survey,
    dither: f64,
    preference: Vec<f64>,
}

impl<'a, S: RowSource> Fitted<'a, S> {
    fn new(
        data: &'a Viewed<'a, S>,
        (proof, level): (&'a Proof, usize),
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        // This pass comes first, since all that follows relies on the data being what was fitted.
        let preference = data.scan(&ColumnSums(weights), runtime)?;
        let (source, view, centre) = (data.source, data.view, &proof.levels[level].coef[..]);
        let size = SAMPLE * (source.rows() as f64 * centre.len().max(1) as f64).sqrt();
        taufit_linalg::memory::ensure_room(band::numbers(size, source.width()))?;
        let survey = proof.survey(source, (level, view.tau), size as usize, runtime)?;
        let dither = Start::new(&survey, source.rows(), view.tau, runtime)?.dither;
        Ok(Self { data, centre, survey, dither, preference })
    }

    /// `w r` for each row of positive weight: the residuals of the rows scaled by their weights.
    fn residuals(&self, runtime: Runtime<'_>) -> Result<Sample> {
        let weigh = Weighting::Sampling.in_frame(&self.survey.frame);
        Sample::new(self.data, self.data.source.rows(), self.centre, weigh, runtime)
    }

    fn context<'b>(&'b self, runtime: Runtime<'b>) -> Context<'b> {
        let preference = self.preference.clone();
        Context { preference, ..Context::new(runtime, &self.survey.whitening, self.dither) }
    }
}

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
