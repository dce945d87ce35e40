//! Sums over the rows of each cluster.

use std::sync::Mutex;

use taufit_linalg::kernels::product;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, require};
use taufit_solver::data::pass::{Pass, Scan};
use taufit_solver::data::residuals::residuals;
use taufit_solver::{Proof, RowSource};

use super::weighting::{Weighting, times_squares};
use crate::Result;

/// Sums two things by cluster, in the coordinates of the proof. Each output has a row a cluster.
///
/// `scores` gets `sum w (tau - [r <= 0]) x` at one level of the fit. `squares` gets `sum (w x'v)^2`
/// for each `v` in `directions`, which says how much of that direction's information a cluster holds.
pub fn cluster_sums(
    source: &impl RowSource,
    (proof, level): (&Proof, usize),
    (codes, weighting): (&[i64], Weighting),
    scores: &mut [f64],
    (directions, squares): (&[f64], &mut [f64]),
    runtime: Runtime<'_>,
) -> Result<()> {
    let width = proof.frame.kept.len();
    let (clusters, count) = (scores.len() / width.max(1), directions.len() / width.max(1));
    let known = codes.iter().all(|code| (0..clusters as i64).contains(code));
    let shaped = codes.len() == source.rows() && squares.len() == clusters * count;
    require(known && shaped && level < proof.levels.len(), || "clusters do not match".into())?;
    let (level, weigh) = (&proof.levels[level], weighting.in_frame(&proof.frame));

    let score = |block: &Block, terms: &mut Block| {
        let ((counts, scales), mut factors) = (weigh.split(block), residuals(block, &level.coef));
        for (row, factor) in factors.iter_mut().enumerate() {
            *factor = counts[row] * scales[row] * (level.tau - f64::from(*factor <= 0.0));
        }
        for column in 0..width {
            let rows = terms.column_mut(column).iter_mut().zip(block.column(column));
            rows.zip(factors.iter()).for_each(|((term, x), factor)| *term = x * factor);
        }
    };
    let square = |block: &Block, terms: &mut Block| {
        let ((counts, scales), mut factors) = (weigh.split(block), Strip::default());
        times_squares(&counts, &scales, &mut factors);
        for (column, direction) in directions.chunks(width).enumerate() {
            product(block, direction, terms.column_mut(column));
            let rows = terms.column_mut(column).iter_mut().zip(factors.iter());
            rows.for_each(|(term, factor)| *term = term.powi(2) * factor);
        }
    };
    let mut jobs = vec![Scatter { codes, width, terms: &score, sums: Mutex::new(scores) }];
    if count > 0 {
        jobs.push(Scatter { codes, width: count, terms: &square, sums: Mutex::new(squares) });
    }
    // Each sum takes its rows in order on one thread, so that its bits never depend on the threads.
    let run = |(): &mut (), _, job: &mut Scatter<'_>| {
        job.sums.get_mut().expect("nothing has panicked").fill(0.0);
        proof.reading(source, |data| data.scan(job, runtime.serial()).map(drop))
    };
    runtime.fold(&mut jobs, codes.len() * width, || (), run, |(), ()| ())
}

/// The pass that adds `width` terms of each row to the sums of its cluster.
struct Scatter<'a> {
    codes: &'a [i64],
    width: usize,
    terms: &'a (dyn Fn(&Block, &mut Block) + Sync),
    sums: Mutex<&'a mut [f64]>,
}

impl Pass for Scatter<'_> {
    type Summary = Block;

    fn start(&self, _: usize) -> Block {
        Block::empty(self.width, 0)
    }

    fn visit(&self, terms: &mut Block, index: usize, block: &Block) {
        terms.reshape(block.len(), self.width);
        (self.terms)(block, terms);
        let mut sums = self.sums.lock().expect("nothing has panicked");
        for (row, &code) in self.codes[index * BLOCK_ROWS..][..block.len()].iter().enumerate() {
            let own = &mut sums[code as usize * self.width..][..self.width];
            own.iter_mut().zip(terms.row(row)).for_each(|(sum, term)| *sum += term);
        }
    }

    fn merge(&self, _: &mut Block, _: Block) {}
}
