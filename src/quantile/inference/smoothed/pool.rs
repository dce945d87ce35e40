//! The smoothed scores of clusters, from the rows near the fit.

use taufit_linalg::kernels::product;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, require};

use crate::Result;

/// The rows are taken in runs of this many, between which the job can stop.
const RUN: usize = 1024;

/// Rows as [`super::Near::values`] holds them, with the cluster of each.
#[derive(Clone, Copy)]
pub struct Clustered<'a> {
    pub values: &'a [f64],
    pub codes: &'a [i64],
    /// The length of `x`, and the number of clusters.
    pub width: usize,
    pub clusters: usize,
}

impl Clustered<'_> {
    fn check(&self) -> Result<()> {
        let known = self.codes.iter().all(|code| (0..self.clusters as i64).contains(code));
        let shaped = self.values.len() == self.codes.len() * (self.width + 2);
        require(known && shaped, || "clusters do not match".into())
    }

    /// Calls `visit` with each row's cluster, score, density and `x`.
    fn for_each(
        &self,
        runtime: Runtime<'_>,
        mut visit: impl FnMut(usize, f64, f64, &[f64]),
    ) -> Result<()> {
        self.check()?;
        for (i, (row, &code)) in self.values.chunks(self.width + 2).zip(self.codes).enumerate() {
            if i % RUN == 0 {
                runtime.check()?;
            }
            visit(code as usize, row[0], row[1], &row[2..]);
        }
        Ok(())
    }

    /// Adds each row's score times its `x` to the `scores` of its cluster.
    pub fn add_scores(&self, scores: &mut [f64], runtime: Runtime<'_>) -> Result<()> {
        self.for_each(runtime, |cluster, score, _, x| {
            add_scaled(&mut scores[cluster * self.width..], score, x);
        })
    }

    /// Adds `H_g u_g` to the scores of each cluster `g`, where `u_g` is its row of `pulls`.
    ///
    /// A cluster pulls the fit towards itself by `H^-1` times its score, which shrinks that score.
    /// With those pulls, this is one Newton step towards the fit that leaves the cluster out.
    pub fn undo_pulls(
        &self,
        pulls: &[f64],
        scores: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        require(pulls.len() == scores.len(), || "clusters do not match".into())?;
        self.for_each(runtime, |cluster, _, density, x| {
            let first = cluster * self.width;
            add_scaled(&mut scores[first..], density * dot(x, &pulls[first..]), x);
        })
    }

    /// `a' H_g a` for each cluster `g`, and each `a` in `axes`.
    pub fn shares(&self, axes: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let count = axes.len() / self.width;
        let mut shares = vec![0.0; self.clusters * count];
        self.check()?;
        let (len, mut along) = (self.width + 2, Strip::default());
        let mut x = Block::empty(self.width, 0);
        for (rows, codes) in self.values.chunks(BLOCK_ROWS * len).zip(self.codes.chunks(BLOCK_ROWS))
        {
            runtime.check()?;
            x.reshape(codes.len(), self.width);
            for j in 0..self.width {
                x.column_mut(j)
                    .iter_mut()
                    .zip(rows.chunks(len))
                    .for_each(|(x, row)| *x = row[2 + j]);
            }
            for (j, axis) in axes.chunks_exact(self.width).enumerate() {
                product(&x, axis, &mut along);
                for ((&code, row), along) in codes.iter().zip(rows.chunks(len)).zip(along.iter()) {
                    shares[code as usize * count + j] += row[1] * along * along;
                }
            }
        }
        Ok(shares)
    }
}
