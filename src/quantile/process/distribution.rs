//! The distribution that the process implies at new rows.
//!
//! At a row `x` it puts the mass `tau[j + 1] - tau[j]` on `x'coef[j]`. Its quantile function is the
//! monotone rearrangement of `tau -> x'b(tau)`.

use ndarray::{ArrayView1, ArrayView2};
use taufit_linalg::kernels::product;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, Table, Total, require};

use crate::Result;
use crate::prediction::output::Output;
use crate::tolerances::RESOLUTION;

/// Up to this many values of the CDF a row, summing the masses for each beats sorting once.
const UNSORTED_VALUES: usize = 32;
/// The multiply-adds that sorting one fitted value is worth.
pub const SORT_COST: usize = 50;

/// What to evaluate.
#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    Quantile,
    Cdf,
}

/// The pieces of a process, laid out for products with a row.
pub struct Distributions {
    blocks: Vec<Block>,
    masses: Vec<f64>,
    intercept: bool,
}

/// Room for the work on one row.
#[derive(Default)]
struct Atoms {
    row: Vec<f64>,
    /// Each fitted value with its mass; once sorted, with the total mass up to it.
    atoms: Vec<(f64, f64)>,
}

impl Distributions {
    /// `coef` is pieces by coefficients, with any intercept first.
    pub fn new(tau: &[f64], coef: ArrayView2<'_, f64>, intercept: bool) -> Result<Self> {
        let matched = tau.len() == coef.nrows() + 1 && !coef.is_empty();
        require(matched, || "the breakpoints do not match the coefficients".into())?;
        ensure_room((coef.len() + 8 * tau.len()) as f64)?;
        let blocks = coef.axis_chunks_iter(ndarray::Axis(0), BLOCK_ROWS).map(|pieces| {
            let mut block = Block::zeros(pieces.nrows(), pieces.ncols(), 0);
            for ((piece, column), &value) in pieces.indexed_iter() {
                block.column_mut(column)[piece] = value;
            }
            block
        });
        let masses = tau.windows(2).map(|ends| ends[1] - ends[0]).collect();
        Ok(Self { blocks: blocks.collect(), masses, intercept })
    }

    /// Fills `out` with the function's value at each entry of `at`, which has a row for each of `x`.
    pub fn evaluate(
        &self,
        query: Query,
        x: Table<'_>,
        at: ArrayView2<'_, f64>,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        require(at.len() == out.len(), || "out has the wrong size".into())?;
        let fill = |first: usize, block: &Block, out: &mut [f64]| {
            let mut room = Atoms::default();
            let rows = out.chunks_mut(at.ncols()).enumerate();
            for (row, out) in rows.take_while(|_| runtime.check().is_ok()) {
                room.row.clear();
                room.row.extend(block.row(row));
                self.one_row(query, &mut room, at.row(first + row), out);
            }
        };
        let (width, columns) = (self.blocks[0].width(), at.ncols());
        let cost = (self.masses.len() * (width + SORT_COST)).div_ceil(columns.max(1));
        Output { columns, order: None, out }.fill(x, self.intercept, width, cost, runtime, fill)?;
        Ok(runtime.check()?)
    }

    fn one_row(&self, query: Query, room: &mut Atoms, at: ArrayView1<'_, f64>, out: &mut [f64]) {
        let (Atoms { row, atoms }, mut fitted) = (room, Strip::default());
        atoms.clear();
        for (block, masses) in self.blocks.iter().zip(self.masses.chunks(BLOCK_ROWS)) {
            product(block, row, &mut fitted);
            atoms.extend(fitted.iter().copied().zip(masses.iter().copied()));
        }
        if query == Query::Cdf && at.len() <= UNSORTED_VALUES {
            for (out, &y) in out.iter_mut().zip(at) {
                let (mut below, mut above) = (0.0, 0.0);
                for &(value, mass) in atoms.iter() {
                    let counted = if value <= y { mass } else { 0.0 };
                    (below, above) = (below + counted, above + (mass - counted));
                }
                *out = if above == 0.0 { 1.0 } else { f64::min(below, 1.0) };
            }
            return;
        }
        atoms.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut total = Total::default();
        for (_, mass) in atoms.iter_mut() {
            total.add(*mass);
            *mass = total.value().min(1.0);
        }
        let last = atoms.len() - 1;
        atoms[last].1 = 1.0;
        for (out, &at) in out.iter_mut().zip(at) {
            *out = match query {
                Query::Quantile => {
                    atoms[atoms[..last].partition_point(|atom| atom.1 < at - RESOLUTION)].0
                }
                Query::Cdf => {
                    atoms[..atoms.partition_point(|atom| atom.0 <= at)].last().map_or(0.0, |a| a.1)
                }
            };
        }
    }
}
