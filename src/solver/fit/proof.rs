//! The residuals and duals of a fit, rebuilt on request so that a fit holds nothing per row.

use std::sync::Mutex;

use taufit_linalg::{BLOCK_ROWS, Block, Runtime, require};

use crate::data::field::ID;
use crate::data::pass::Pass;
use crate::data::residuals::{Judged, fill_duals, judge};
use crate::data::rows::Rows;
use crate::data::source::RowSource;
use crate::data::units::{Frame, View};
use crate::data::wire::{decode, encode};
use crate::problem::{KEPT_EXCEPTIONS, Vertex};
use crate::tolerances::ZERO;
use crate::{Error, Result};

/// What proves each level optimal, given the rows that were fitted.
pub struct Proof {
    pub frame: Frame,
    pub(super) rows: usize,
    pub levels: Vec<LevelProof>,
}

/// The rows of [`Vertex::exceptions`].
#[derive(Clone)]
pub(super) enum Exceptions {
    Sorted(Vec<usize>),
    /// A bit a row.
    Many(Vec<u64>),
    Dropped,
}

pub struct LevelProof {
    pub tau: f64,
    pub coef: Vec<f64>,
    pub basis: Vec<(usize, f64)>,
    pub(super) exceptions: Exceptions,
    pub checksum: Option<u64>,
    /// If the rows were merged, the solves that this was for. The exceptions are then distinct rows,
    /// and each dual of the basis is that of all the row's copies.
    pub(super) merged_for: Option<usize>,
}

impl LevelProof {
    /// With the number of `rows`, every exception is kept.
    pub fn new(tau: f64, mut vertex: Vertex, checksum: Option<u64>, rows: Option<usize>) -> Self {
        let exceptions = match rows {
            _ if vertex.exceptions.len() <= KEPT_EXCEPTIONS => {
                vertex.exceptions.sort_unstable();
                vertex.exceptions.shrink_to_fit();
                Exceptions::Sorted(vertex.exceptions)
            }
            Some(rows) => {
                let mut bits = vec![0; rows.div_ceil(64)];
                vertex.exceptions.iter().for_each(|row| bits[row / 64] |= 1 << (row % 64));
                Exceptions::Many(bits)
            }
            None => Exceptions::Dropped,
        };
        Self { tau, coef: vertex.coef, basis: vertex.basis, exceptions, checksum, merged_for: None }
    }

    pub(super) fn is_exception(&self, row: usize) -> bool {
        match &self.exceptions {
            Exceptions::Sorted(rows) => rows.binary_search(&row).is_ok(),
            Exceptions::Many(bits) => bits[row / 64] >> (row % 64) & 1 == 1,
            Exceptions::Dropped => false,
        }
    }
}

impl Proof {
    pub fn new(frame: Frame, rows: usize, levels: Vec<LevelProof>) -> Self {
        Self { frame, rows, levels }
    }

    /// The frame and the coefficients, from which [`Proof::of_partition`] makes a proof.
    pub fn to_bytes(&self) -> Vec<u8> {
        let levels = self.levels.iter().map(|level| (level.tau, &level.coef));
        encode(&(&self.frame, Vec::from_iter(levels)))
    }

    /// What gives the residuals and the scores of some of the fitted rows, with this checksum.
    pub fn of_partition(bytes: &[u8], rows: usize, checksum: u64) -> Result<Self> {
        let (frame, levels): (_, Vec<_>) = decode(bytes)?;
        let level = |(tau, coef)| {
            let (exceptions, checksum) = (Exceptions::Dropped, Some(checksum));
            LevelProof { tau, coef, basis: Vec::new(), exceptions, checksum, merged_for: None }
        };
        Ok(Self { frame, rows, levels: levels.into_iter().map(level).collect() })
    }

    pub fn level_count(&self) -> usize {
        self.levels.len()
    }

    pub fn require_shape(&self, source: &impl RowSource) -> Result<()> {
        let same = (source.rows(), source.width()) == (self.rows, self.frame.width());
        if same { Ok(()) } else { Err(Error::DataChanged) }
    }

    /// Fails unless these are the rows that were fitted. It takes one pass.
    pub fn require_unchanged(&self, source: &impl RowSource, runtime: Runtime<'_>) -> Result<()> {
        self.require_shape(source)?;
        self.levels.first().map_or(Ok(()), |level| self.scan(source, level, &Read, runtime))
    }

    /// Fills `out` (levels by rows) with residuals. Those within rounding of zero are zero.
    pub fn residuals(
        &self,
        source: &impl RowSource,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        for (level, out) in self.by_level(source, out)? {
            self.fill(source, level, out, runtime, |_, judged, _, row| {
                self.frame.residual(judged.residuals[row])
            })?;
            level.basis.iter().for_each(|&(row, _)| out[row] = 0.0);
        }
        Ok(())
    }

    /// As [`Proof::dual`] of one level, from converted rows. Any that are not the caller's are skipped.
    pub fn dual_of_held(&self, rows: &Rows, out: &mut [f64]) {
        let level = &self.levels[0];
        let is_exception = |id| id < self.rows && level.is_exception(id);
        let duals = rows.values(|block, out| fill_duals(block, &level.coef, is_exception, out));
        let ids = rows.field(ID).into_iter().map(|id| id as usize);
        for (id, dual) in ids.zip(duals).chain(level.basis.iter().copied()) {
            out.get_mut(id).into_iter().for_each(|out| *out = self.frame.dual(dual));
        }
    }

    /// Pairs each level with its run of `out`, which is levels by rows.
    pub(super) fn by_level<'a>(
        &'a self,
        source: &impl RowSource,
        out: &'a mut [f64],
    ) -> Result<impl Iterator<Item = (&'a LevelProof, &'a mut [f64])>> {
        self.require_shape(source)?;
        require(out.len() == self.rows * self.levels.len(), || "out has the wrong size".into())?;
        Ok(self.levels.iter().zip(out.chunks_mut(self.rows)))
    }

    /// Fills `out` with a value for each row, given its block, its number and its place in the block.
    pub(super) fn fill(
        &self,
        source: &impl RowSource,
        level: &LevelProof,
        out: &mut [f64],
        runtime: Runtime<'_>,
        value: impl Fn(&Block, &Judged, usize, usize) -> f64 + Sync,
    ) -> Result<()> {
        let fill = |index: usize, block: &Block, out: &mut [f64]| {
            let mut judged = Judged::default();
            judge(block, &level.coef, ZERO, &mut judged);
            for (row, out) in out.iter_mut().enumerate() {
                *out = value(block, &judged, index * BLOCK_ROWS + row, row);
            }
        };
        let pass = Fill { runs: out.chunks_mut(BLOCK_ROWS).map(Mutex::new).collect(), fill };
        self.scan(source, level, &pass, runtime)
    }

    fn scan(
        &self,
        source: &impl RowSource,
        level: &LevelProof,
        pass: &impl Pass<Summary = ()>,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        match source.scan(View { frame: &self.frame, tau: level.tau }, pass, runtime) {
            Ok(((), checksum)) if Some(checksum) == level.checksum => Ok(()),
            Ok(_) | Err(Error::BadValue { .. }) => Err(Error::DataChanged),
            Err(error) => Err(error),
        }
    }
}

/// The pass that is made for its checksum alone.
struct Read;

impl Pass for Read {
    type Summary = ();

    fn start(&self, _: usize) {}

    fn visit(&self, (): &mut (), _: usize, _: &Block) {}

    fn merge(&self, (): &mut (), (): ()) {}
}

/// The pass that writes each block's results to its own run of an array.
struct Fill<'a, F> {
    runs: Vec<Mutex<&'a mut [f64]>>,
    fill: F,
}

impl<F: Fn(usize, &Block, &mut [f64]) + Sync> Pass for Fill<'_, F> {
    type Summary = ();

    fn start(&self, _: usize) {}

    fn visit(&self, (): &mut (), index: usize, block: &Block) {
        (self.fill)(index, block, &mut self.runs[index].lock().expect("a run is locked once"));
    }

    fn merge(&self, (): &mut (), (): ()) {}
}
