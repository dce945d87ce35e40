//! Metropolis-Hastings for the prior times the empirical likelihood (Yang and He).
//!
//! Two moves alternate. An independent draw from a t approximation crosses the posterior at once
//! where that is good, as with many rows. A random walk still gets about where it is not.

use rand::Rng;
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Runtime, require};

use super::{Chain, Posterior, Schedule, normals};
use crate::{Error, Result};

/// The degrees of freedom of the independent proposal, whose tails must be the heavier.
const FREEDOM: usize = 6;
/// The best step on a smooth posterior is 2.4 / sqrt(p). This one is rough, so steps are shorter.
const STRIDE: f64 = 1.7;
/// The points tried for a start, from the approximation towards the exact fit.
const STARTS: usize = 200;

/// An approximation to the posterior: `centre + sum_j z_j axes_j` for standard normal `z`.
pub struct Proposal {
    pub centre: Vec<f64>,
    pub axes: Vec<Vec<f64>>,
    /// The exact fit, as a `z`.
    pub fit: Vec<f64>,
}

/// A point as a `z` and in the coordinates, with its log posterior.
struct Place {
    standard: Vec<f64>,
    point: Vec<f64>,
    height: f64,
}

struct Metropolis<'a> {
    posterior: &'a Posterior,
    proposal: &'a Proposal,
    place: Place,
    walking: bool,
    rng: Xoshiro256PlusPlus,
}

impl Posterior {
    /// Fills `out` with chains by draws of the coordinates, each followed by its log posterior.
    pub fn metropolis(
        &self,
        proposal: &Proposal,
        schedule: Schedule,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let sizes = [proposal.centre.len(), proposal.axes.len(), proposal.fit.len()];
        require(sizes == [self.width(); 3], || "the proposal does not match the fit".into())?;
        self.run(schedule, out, runtime, |mut rng| {
            for attempt in 0..STARTS {
                runtime.check()?;
                let share = (2.0 * attempt as f64 / STARTS as f64).min(1.0);
                let mut standard = vec![0.0; self.width()];
                add_scaled(&mut standard, 1.5 - 1.4 * share, &normals(&mut rng, self.width()));
                add_scaled(&mut standard, share, &proposal.fit);
                if let Some(place) = self.place(proposal, standard, f64::NEG_INFINITY, runtime)? {
                    return Ok(Metropolis { posterior: self, proposal, place, walking: true, rng });
                }
            }
            Err(Error::BadInput(format!(
                "the empirical likelihood is zero around the fit at tau = {}: every coefficient \
                 needs rows on both sides of it. Use likelihood='laplace'",
                self.tau
            )))
        })
    }

    /// The place at `standard`, if its log posterior is at least `needed`.
    fn place(
        &self,
        proposal: &Proposal,
        standard: Vec<f64>,
        needed: f64,
        runtime: Runtime<'_>,
    ) -> Result<Option<Place>> {
        let mut point = proposal.centre.clone();
        standard.iter().zip(&proposal.axes).for_each(|(&z, axis)| add_scaled(&mut point, z, axis));
        let laws = self.prior.mean.iter().zip(&self.prior.precision);
        let prior: f64 = laws
            .zip(&point)
            .map(|((mean, precision), g)| -0.5 * precision * (g - mean).powi(2))
            .sum();
        let ratio = self.log_ratio(&point, needed - prior, runtime)?;
        Ok(ratio.map(|ratio| Place { standard, point, height: prior + ratio }))
    }
}

fn log_t_density(standard: &[f64]) -> f64 {
    -0.5 * (FREEDOM + standard.len()) as f64 * (dot(standard, standard) / FREEDOM as f64).ln_1p()
}

impl Chain for Metropolis<'_> {
    fn step(&mut self, _: bool, runtime: Runtime<'_>) -> Result<()> {
        let (rng, now) = (&mut self.rng, &self.place);
        let mut standard = normals(rng, now.point.len());
        let mut needed = now.height - rng.sample::<f64, _>(Exp1);
        self.walking = !self.walking;
        if self.walking {
            let stride = STRIDE / (standard.len() as f64).sqrt();
            standard.iter_mut().zip(&now.standard).for_each(|(z, from)| *z = from + stride * *z);
        } else {
            let squares = (0..FREEDOM).map(|_| rng.sample::<f64, _>(StandardNormal).powi(2));
            let stretch = (FREEDOM as f64 / squares.sum::<f64>()).sqrt();
            standard.iter_mut().for_each(|z| *z *= stretch);
            needed += log_t_density(&standard) - log_t_density(&now.standard);
        }
        if let Some(place) = self.posterior.place(self.proposal, standard, needed, runtime)? {
            self.place = place;
        }
        Ok(())
    }

    fn state(&self) -> (&[f64], f64) {
        (&self.place.point, self.place.height)
    }
}
