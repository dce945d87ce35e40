//! The sums over rows that standard errors are made of.
//!
//! A fit's covariance is `tau (1 - tau) H^-1 J H^-1`, with `J = sum x x'` and `H = sum f x x'`, where
//! `f` is the density of a row's response at its fitted quantile. The estimators differ in `f`.
//! Everything is returned in coordinates in which `J` is the identity. These are the estimators
//! that are asked for by name; [`smoothed`] is the default.

mod bandwidth;
mod bread;
mod buckets;
mod clusters;
mod density;
mod inverse;
mod moments;
mod normal;
mod quotient;
mod sample;
pub mod smoothed;
pub mod sparse;
mod tally;
mod weighting;

use std::sync::Mutex;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, Triangle};
use taufit_solver::data::pass::Scan;
use taufit_solver::data::source::Viewed;
use taufit_solver::data::survey::{Survey, survey_rows};
use taufit_solver::{Proof, RowSource};

use crate::{Error, Result};
pub use bandwidth::{Bandwidth, normal_span};
pub use bread::Bread;
use bread::Fitted;
pub(crate) use buckets::Buckets;
use buckets::Distant;
pub use clusters::cluster_sums;
pub(crate) use density::Kernel;
pub use inverse::{Inverse, invert};
pub(crate) use moments::Moments;
use moments::{Coordinates, Factors, Summed};
pub(crate) use sample::{Sample, Spread, variance};
pub use weighting::Weighting;

/// Of the room for rows that are far away, one part in this many goes to the sample that brackets the
/// residuals' order statistics, and as much to the residuals within a bracket.
const BRACKETING: usize = 8;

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
        let distant = source.room().map(|room| room / BRACKETING);
        let size = survey_rows(width).max(distant.unwrap_or(0));
        let Survey { whitening, sample: probe, .. } =
            proof.survey(source, (0, 0.5), size, runtime)?;
        let rough = Coordinates::new(whitening.transform, whitening.condition);
        let totals = Factors::Squares(weigh);
        let mut first = None;
        let Summed { gram, tally: totals, .. } =
            if matches!(density, Density::Unit | Density::Quotient) || distant.is_some() {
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
        let first = Mutex::new(first);
        let bread = |k: usize, data: &Viewed<'_, _>| {
            let (level, bandwidth) = (&proof.levels[k], widths[k]);
            let sample = || {
                let first = first.lock().expect("nothing has panicked").take();
                first.unwrap_or_else(|| {
                    Sample::new(data, source.rows(), &level.coef, weigh, runtime)
                })
            };
            let spread = || -> Result<Box<dyn Spread>> {
                Ok(match distant {
                    Some(most) => {
                        Box::new(Distant::new((data, &probe), &level.coef, weigh, (rows, most)))
                    }
                    None => Box::new(sample()?),
                })
            };
            let kernel = match density {
                Density::Unit => Kernel::Constant(1.0),
                Density::Common => sample()?.common_density(bandwidth, width, runtime)?,
                Density::Quotient => Kernel::Quotient(refits[k].clone()),
                Density::NormalKernel => spread()?.normal_kernel(level.tau, bandwidth, runtime)?,
                Density::UniformKernel => {
                    spread()?.uniform_kernel(level.tau, bandwidth, runtime)?
                }
            };
            let basis = &proof.basis_rows(source, (k, 0.5), runtime)?;
            let (coordinates, centre) = (&coordinates, &level.coef[..]);
            let fitted = Fitted { data, basis, coordinates, centre, weigh, rows, weight };
            fitted.bread(kernel, bandwidth, runtime).inspect(|_| runtime.advance(1))
        };
        let levels = source
            .abreast((widths.len(), size), |k| proof.reading(source, |data| bread(k, data)))?;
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
