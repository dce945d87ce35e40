//! The sums over rows that standard errors are made of.
//!
//! A fit's covariance is `tau (1 - tau) H^-1 J H^-1`, with `J = sum x x'` and `H = sum f x x'`, where
//! `f` is the density of a row's response at its fitted quantile. The estimators differ in `f`.
//! Everything is returned in coordinates in which `J` is the identity.

mod bandwidth;
mod bread;
mod clusters;
mod density;
mod moments;
mod quotient;
mod sample;
mod weighting;

use taufit_linalg::kernels::sum;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::square::dot;
use taufit_linalg::{Block, Runtime, Triangle};

use crate::fit::survey_rows;
use crate::pass::Scan;
use crate::{Error, Proof, Result, RowSource};
pub use bandwidth::{Bandwidth, normal_span};
pub use bread::Bread;
use bread::Fitted;
pub use clusters::cluster_sums;
pub(crate) use density::Kernel;
use moments::{Coordinates, Tally};
pub(crate) use sample::{Sample, variance};
pub use weighting::Weighting;

/// How the density is estimated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Density {
    /// Not at all: it is 1.
    Unit,
    /// One for all rows, from the slope of the residuals nearest zero (Koenker and Bassett).
    Common,
    /// From refits at `tau - h` and `tau + h` (Hendricks and Koenker).
    Quotient,
    /// A normal kernel at the residual (Powell).
    NormalKernel,
    /// A uniform kernel at the residual (Parente and Santos Silva).
    UniformKernel,
}

pub struct Sandwich {
    /// The observations: rows of positive weight, or the total of frequency weights.
    pub rows: f64,
    /// The number of equally weighted rows that would be as informative (Kish).
    pub effective_rows: f64,
    /// Takes these coordinates to those of the fit's proof.
    pub transform: Triangle,
    /// The change in the caller's coefficients along each coordinate.
    pub directions: Vec<Vec<f64>>,
    pub levels: Vec<Bread>,
}

/// `source` must hold the rows that `proof` was fitted to. The parts of the job are the levels.
pub fn sandwich(
    source: &impl RowSource,
    proof: &Proof,
    (density, rule, weighting): (Density, Bandwidth, Weighting),
    runtime: Runtime<'_>,
) -> Result<Sandwich> {
    proof.reading(source, |data| {
        let (frame, width) = (&proof.frame, proof.frame.kept.len());
        ensure_room(((4 * proof.levels.len() + 70) * width * width) as f64)?;
        let weigh = weighting.in_frame(frame);
        let whitening = proof.survey(source, (0, 0.5), survey_rows(width), runtime)?.whitening;
        let rough = Coordinates::new(whitening.transform, whitening.condition);
        let totals = |block: &Block, out: &mut [f64]| {
            let (counts, scales) = weigh.split(block);
            weighting::times_squares(&counts, &scales, out);
            Tally::of([sum(&counts), dot(&counts, &scales), sum(out)])
        };
        let mut first = None;
        let (gram, totals) = if let Density::Unit | Density::Quotient = density {
            rough.moments(data, totals, runtime)?
        } else {
            // The first level's residuals come from the same read.
            let listing = Sample::pass(source.rows(), &proof.levels[0].coef, weigh)?;
            let (values, sums) = data.scan(&(listing, rough.pass(totals)), runtime)?;
            first = Some(Sample::of(values, data, weigh, runtime));
            rough.finish(sums)
        };
        let [rows, weight, squares, ..] = totals.sums;
        let coordinates = rough.whitened(&gram).ok_or(Error::Overflow)?;

        let width_at = |tau| match density {
            Density::Common => rule.width(rows, tau),
            _ => rule.inside(rows, tau),
        };
        let widths: Vec<f64> = proof.levels.iter().map(|level| width_at(level.tau)).collect();
        let refits = match density {
            Density::Quotient => quotient::refits(source, proof, &widths, runtime)?,
            _ => Vec::new(),
        };
        let mut levels = Vec::new();
        for (k, (level, &bandwidth)) in proof.levels.iter().zip(&widths).enumerate() {
            let mut sample = || {
                first.take().unwrap_or_else(|| {
                    Sample::new(data, source.rows(), &level.coef, weigh, runtime)
                })
            };
            let kernel = match density {
                Density::Unit => Kernel::Constant(1.0),
                Density::Common => sample()?.common_density(bandwidth, width, runtime)?,
                Density::Quotient => Kernel::Quotient(refits[k].clone()),
                Density::NormalKernel => sample()?.normal_kernel(level.tau, bandwidth, runtime)?,
                Density::UniformKernel => {
                    sample()?.uniform_kernel(level.tau, bandwidth, runtime)?
                }
            };
            let basis = &proof.basis_rows(source, (k, 0.5), runtime)?;
            let (coordinates, centre) = (&coordinates, &level.coef[..]);
            let fitted = Fitted { data, basis, coordinates, centre, weigh, rows, weight };
            levels.push(fitted.bread(kernel, bandwidth, runtime)?);
            runtime.advance(1);
        }
        let transform = coordinates.into_transform();
        let directions = (0..width).map(|j| frame.direction(transform.column(j))).collect();
        Ok(Sandwich {
            rows,
            effective_rows: weight * weight / squares,
            transform,
            directions,
            levels,
        })
    })
}
