//! Samplers of the posterior at one level.
//!
//! They work on a copy of the rows, in coordinates `g` that are zero at the exact fit and in which
//! the prior is independent. A row's residual is `r - z'g`, where `r` is that of the fit.

mod empirical;
mod gibbs;
mod metropolis;
mod variates;

use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::hash::mix;
use taufit_linalg::kernels::{product, sum};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Block, Runtime, Square, require};
use taufit_solver::data::pass::{Scan, block_cost, triangle_cost};
use taufit_solver::data::residuals::residuals;
use taufit_solver::data::rows::Collect;
use taufit_solver::{Proof, RowSource};

use crate::Result;
use crate::inference::Weighting;
pub use gibbs::Scale;
pub use metropolis::Proposal;

/// The fields of a row: its residual at the fit, its weight, and the observations that it is.
const RESIDUAL: usize = 0;
const WEIGHT: usize = 1;
const COUNT: usize = 2;

/// Independent normal laws of the coordinates. A precision of zero is flat.
pub struct Prior {
    pub mean: Vec<f64>,
    pub precision: Vec<f64>,
}

/// How long each chain runs.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub seed: u64,
    /// The draws that are dropped, and those that are then kept.
    pub warmup: usize,
    pub draws: usize,
    /// The steps from one draw to the next.
    pub thin: usize,
}

/// The rows of positive weight, and all else that the chains share.
pub struct Posterior {
    blocks: Vec<Block>,
    tau: f64,
    prior: Prior,
    observations: f64,
    /// The caller's scale of the likelihood when that of these rows is 1.
    unit: f64,
}

/// A Markov chain.
trait Chain {
    fn step(&mut self, warming: bool, runtime: Runtime<'_>) -> Result<()>;

    /// The coordinates, and one more number that the sampler reports.
    fn state(&self) -> (&[f64], f64);
}

impl Posterior {
    /// `axes` are the steps in the coefficients of the proof's frame along each coordinate.
    pub fn new(
        source: &impl RowSource,
        (proof, level): (&Proof, usize),
        weighting: Weighting,
        axes: &[Vec<f64>],
        prior: Prior,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let width = proof.frame.kept.len();
        let sizes = [axes.len(), prior.mean.len(), prior.precision.len()];
        let fits = sizes == [width; 3] && axes.iter().all(|axis| axis.len() == width);
        require(fits && level < proof.levels.len(), || "the axes do not match the fit".into())?;
        ensure_room(source.rows() as f64 * (2 * width + 8) as f64)?;
        let (fit, weigh) = (&proof.levels[level], weighting.in_frame(&proof.frame));
        let mut blocks = proof.reading(source, |data| data.scan(&Collect, runtime))?.blocks;
        runtime.for_each(&mut blocks, block_cost(width, width * width), |_, block| {
            let mut own = Block::zeros(block.len(), width, 3);
            for (j, axis) in axes.iter().enumerate() {
                product(block, axis, own.column_mut(j));
            }
            let ((counts, scales), residuals) = (weigh.split(block), residuals(block, &fit.coef));
            let [residual, weight, count] = own.fields_mut();
            for row in 0..block.len() {
                (residual[row], count[row]) = (residuals[row], counts[row]);
                weight[row] = counts[row] * scales[row];
            }
            *block = own;
        })?;
        let total = |field| blocks.iter().map(|block| sum(block.field(field))).sum::<f64>();
        let observations = total(COUNT);
        let unit = proof.frame.residual(observations / total(WEIGHT));
        Ok(Self { blocks, tau: fit.tau, prior, observations, unit })
    }

    pub fn width(&self) -> usize {
        self.prior.mean.len()
    }

    /// The caller's scale of the likelihood for each unit of the coordinates' scale.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// The multiply-adds of one pass.
    pub fn cost(&self) -> usize {
        self.blocks.len() * self.block_cost()
    }

    fn block_cost(&self) -> usize {
        block_cost(self.width(), triangle_cost(self.width()))
    }

    fn sum_over_blocks(
        &self,
        runtime: Runtime<'_>,
        visit: impl Fn(&mut Sums, usize, &Block) + Sync,
    ) -> Result<Sums> {
        let width = self.width();
        runtime.fold(
            &mut vec![(); self.blocks.len()],
            self.block_cost(),
            || Sums { value: 0.0, vector: vec![0.0; width], matrix: Square::zeros(width) },
            |sums, index, ()| {
                visit(sums, index, &self.blocks[index]);
                Ok(())
            },
            |sums, later| {
                sums.value += later.value;
                taufit_linalg::square::add_scaled(&mut sums.vector, 1.0, &later.vector);
                sums.matrix.add_scaled(1.0, &later.matrix);
            },
        )
    }

    /// Fills `out`, which is chains by draws by the numbers of a state. Each draw is one part of
    /// the job, whether it is kept or not.
    fn run<C: Chain>(
        &self,
        Schedule { seed, warmup, draws, thin }: Schedule,
        out: &mut [f64],
        runtime: Runtime<'_>,
        start: impl Fn(Xoshiro256PlusPlus) -> Result<C> + Sync,
    ) -> Result<()> {
        let width = self.width();
        let length = draws * (width + 1);
        require(length > 0 && out.len().is_multiple_of(length), || "out has a wrong size".into())?;
        let key = mix(seed) ^ mix(self.tau.to_bits());
        let visit = |(): &mut (), number: usize, out: &mut &mut [f64]| {
            let mut chain = start(Xoshiro256PlusPlus::seed_from_u64(key ^ mix(number as u64)))?;
            for draw in 0..warmup + draws {
                for _ in 0..thin {
                    runtime.check()?;
                    chain.step(draw < warmup / 2, runtime)?;
                }
                if let Some(kept) = draw.checked_sub(warmup) {
                    let (out, (point, extra)) = (&mut out[kept * (width + 1)..], chain.state());
                    out[..width].copy_from_slice(point);
                    out[width] = extra;
                }
                runtime.advance(1);
            }
            Ok(())
        };
        let cost = self.cost().saturating_mul(warmup + draws).saturating_mul(thin).min(1 << 30);
        runtime.fold(
            &mut out.chunks_mut(length).collect::<Vec<_>>(),
            cost,
            || (),
            visit,
            |(), ()| (),
        )
    }
}

/// What a pass over the rows adds up. The matrix is symmetric.
struct Sums {
    value: f64,
    vector: Vec<f64>,
    matrix: Square,
}

fn normals(rng: &mut impl Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}
