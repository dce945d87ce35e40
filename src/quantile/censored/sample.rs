//! The rows of positive weight, in the solvers' units. A fit and all its draws share them.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Runtime, require};
use taufit_solver::band::metric::Metric;
use taufit_solver::data::checks::{check_size, working_numbers};
use taufit_solver::data::field::ID;
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::survey::Survey;
use taufit_solver::data::units::Frame;
use taufit_solver::data::whitening::Whitening;
use taufit_solver::problem::Start;
use taufit_solver::{Dense, RowSource};

use crate::Result;

/// The radius of a band is set from `LEAST_PROBE + rows / PROBE_STEP` rows.
const LEAST_PROBE: usize = 512;
const PROBE_STEP: usize = 40;

pub(super) struct Sample {
    pub frame: Frame,
    pub whitening: Whitening,
    /// Numbered by their positions, and with their leverage as reach.
    pub rows: Rows,
    pub probe: Rows,
    /// Each row's number in the caller's data.
    pub ids: Vec<usize>,
    pub weights: Vec<f64>,
    pub preference: Vec<f64>,
    pub start: Start,
    pub checksum: u64,
}

impl Sample {
    pub fn new(source: &Dense<'_>, runtime: Runtime<'_>) -> Result<Self> {
        check_size(source.rows(), source.width())?;
        ensure_room(2.0 * working_numbers(source.rows() as f64, source.width()))?;
        let ((), checksum) =
            source.fold(&mut source.blocks(), 0, runtime, || (), |(), _, _, ()| (), |(), ()| ())?;
        let survey = Survey::new(source, source.rows(), runtime)?;
        require(survey.sample.width > 0, || "every column of X is zero".into())?;
        let start = Start::new(&survey, source.rows(), 0.5, runtime)?;
        let Survey { frame, whitening, sample: mut rows, .. } = survey;
        let ids = rows.field(ID).into_iter().map(|id| id as usize).collect();
        for (index, block) in rows.blocks.iter_mut().enumerate() {
            let (positions, len) = (index * BLOCK_ROWS.., block.len());
            block.field_mut(ID)[..len]
                .iter_mut()
                .zip(positions)
                .for_each(|(id, at)| *id = at as f64);
        }
        Metric::new(whitening.transform.clone()).assign(&mut rows, runtime)?;
        Ok(Self {
            probe: rows.pick(rows.spread(LEAST_PROBE + rows.len() / PROBE_STEP)),
            weights: rows.values(weights),
            preference: rows.scan(&ColumnSums(weights), runtime)?,
            frame,
            whitening,
            rows,
            ids,
            start,
            checksum,
        })
    }

    /// The entries of the row at this position.
    pub fn row(&self, position: usize) -> impl Iterator<Item = f64> {
        self.rows.blocks[position / BLOCK_ROWS].row(position % BLOCK_ROWS)
    }

    /// Of values for all the caller's rows, those for these.
    pub fn gather<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.ids.iter().map(|&id| values[id]).collect()
    }
}

/// The coefficients at each level that is identified.
pub(super) type Estimates = Vec<Option<Vec<f64>>>;
