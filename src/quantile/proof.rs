//! The residuals and duals of a fit, rebuilt on request so that a fit holds nothing per row.

use std::sync::Mutex;

use taufit_linalg::{BLOCK_ROWS, Block, Runtime};

use crate::frame::{Frame, View};
use crate::pass::Pass;
use crate::problem::Vertex;
use crate::problem::field::{HIGH, LOW};
use crate::residuals::{Judged, ZERO, judge};
use crate::{Error, Result, RowSource};
use taufit_linalg::require;

/// What proves each level optimal, given the rows that were fitted.
pub struct Proof {
    frame: Frame,
    rows: usize,
    checksum: Option<u64>,
    levels: Vec<LevelProof>,
}

struct LevelProof {
    tau: f64,
    coef: Vec<f64>,
    basis: Vec<(usize, f64)>,
    /// A bit a row for [`Vertex::exceptions`]; empty if there are none, as without ties.
    exceptions: Vec<u64>,
}

impl Proof {
    pub(crate) fn new(frame: Frame, rows: usize) -> Self {
        Self { frame, rows, checksum: None, levels: Vec::new() }
    }

    pub(crate) fn push(&mut self, tau: f64, vertex: Vertex, checksum: Option<u64>) {
        let words = if vertex.exceptions.is_empty() { 0 } else { self.rows.div_ceil(64) };
        let mut exceptions = vec![0; words];
        vertex.exceptions.iter().for_each(|row| exceptions[row / 64] |= 1 << (row % 64));
        self.levels.push(LevelProof { tau, coef: vertex.coef, basis: vertex.basis, exceptions });
        self.checksum = checksum;
    }

    /// Fills `out` (levels by rows) with residuals. Those within rounding of zero are zero.
    pub fn residuals(
        &self,
        source: &impl RowSource,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let residual = |_: &LevelProof, _: &Block, judged: &Judged, _, row: usize| {
            self.frame.residual(judged.residuals[row])
        };
        self.fill(source, out, runtime, residual, |_| 0.0)
    }

    /// Fills `out` (levels by rows) with `d`: `X'd = 0`, `w (tau - 1) <= d <= w tau`, `y'd = loss`.
    pub fn dual(
        &self,
        source: &impl RowSource,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let dual = |level: &LevelProof, block: &Block, judged: &Judged, id: usize, row: usize| {
            let exception =
                level.exceptions.get(id / 64).is_some_and(|word| word >> (id % 64) & 1 == 1);
            self.frame.dual(
                block.field(if judged.positive.contains(row) != exception { HIGH } else { LOW })
                    [row],
            )
        };
        self.fill(source, out, runtime, dual, |dual| self.frame.dual(dual))
    }

    fn fill(
        &self,
        source: &impl RowSource,
        out: &mut [f64],
        runtime: Runtime<'_>,
        value: impl Fn(&LevelProof, &Block, &Judged, usize, usize) -> f64 + Sync,
        basis_value: impl Fn(f64) -> f64,
    ) -> Result<()> {
        if (source.rows(), source.width()) != (self.rows, self.frame.width()) {
            return Err(Error::DataChanged);
        }
        require(out.len() == self.rows * self.levels.len(), || "out has the wrong size".into())?;
        for (level, out) in self.levels.iter().zip(out.chunks_mut(self.rows)) {
            let fill = |index: usize, block: &Block, out: &mut [f64]| {
                let mut judged = Judged::default();
                judge(block, &level.coef, ZERO, &mut judged);
                for (row, out) in out.iter_mut().enumerate() {
                    *out = value(level, block, &judged, index * BLOCK_ROWS + row, row);
                }
            };
            let pass = Fill { runs: out.chunks_mut(BLOCK_ROWS).map(Mutex::new).collect(), fill };
            match source.scan(View { frame: &self.frame, tau: level.tau }, &pass, runtime) {
                Ok(((), checksum)) if Some(checksum) == self.checksum => {}
                Ok(_) | Err(Error::BadValue { .. }) => return Err(Error::DataChanged),
                Err(error) => return Err(error),
            }
            level.basis.iter().for_each(|&(row, dual)| out[row] = basis_value(dual));
        }
        Ok(())
    }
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
