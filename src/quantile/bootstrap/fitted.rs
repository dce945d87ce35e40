//! The fit that draws are made around, and where their results go.

use taufit_linalg::Runtime;
use taufit_solver::data::field;
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::Survey;
use taufit_solver::problem::{Context, Start};
use taufit_solver::{Proof, RowSource};

use crate::Result;
use crate::inference::{Sample, Weighting};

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
pub(super) type Sink<'a> = dyn FnMut(usize, std::result::Result<&[f64], Status>) + 'a;

/// The fit at one level, with what its draws share.
pub(super) struct Fitted<'a, S> {
    pub data: &'a Viewed<'a, S>,
    pub centre: &'a [f64],
    pub survey: Survey,
    pub dither: f64,
    pub preference: Vec<f64>,
}

impl<'a, S: RowSource> Fitted<'a, S> {
    pub fn new(
        data: &'a Viewed<'a, S>,
        (proof, level): (&'a Proof, usize),
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        // This pass comes first, since all that follows relies on the data being what was fitted.
        let preference = data.scan(&ColumnSums(weights), runtime)?;
        let (source, view, centre) = (data.source, data.view, &proof.levels[level].coef[..]);
        let size = SAMPLE * (source.rows() as f64 * centre.len().max(1) as f64).sqrt();
        taufit_linalg::memory::ensure_room(numbers(size, source.width()))?;
        let survey = proof.survey(source, (level, view.tau), size as usize, runtime)?;
        let dither = Start::new(&survey, source.rows(), view.tau, runtime)?.dither;
        Ok(Self { data, centre, survey, dither, preference })
    }

    /// `w r` for each row of positive weight: the residuals of the rows scaled by their weights.
    pub fn residuals(&self, runtime: Runtime<'_>) -> Result<Sample> {
        let weigh = Weighting::Sampling.in_frame(&self.survey.frame);
        Sample::new(self.data, self.data.source.rows(), self.centre, weigh, runtime)
    }

    pub fn context<'b>(&'b self, runtime: Runtime<'b>) -> Context<'b> {
        let preference = self.preference.clone();
        Context { preference, ..Context::new(runtime, &self.survey.whitening, self.dither) }
    }
}

/// The doubles that this many rows take.
pub(super) fn numbers(rows: f64, width: usize) -> f64 {
    rows * (width + field::COUNT) as f64
}
