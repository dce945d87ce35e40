//! Kozumi and Kobayashi's Gibbs sampler for the likelihood `prod exp(-w rho(r) / sigma) / sigma`.
//!
//! With `e = w r / sigma`, a row's factor is a mixture over `u` of `exp(-e^2 / 4u + (1/2 - tau) e)`.
//! Given `e`, `1 / u` is inverse Gaussian with mean `1 / |e|` and shape 1/2. Given every `u`, the
//! coordinates are normal. No `u` outlives its block, so a step is one pass and holds nothing a row.

use rand::Rng;
use rand_distr::Gamma;
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::hash::mix;
use taufit_linalg::kernels::{add_gram, add_transposed_product, product};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Strip, require};

use super::variates::{chi_squares, uniforms};
use super::{Chain, Posterior, RESIDUAL, Schedule, Sums, WEIGHT, normals};
use crate::{Error, Result};

/// Adler's overrelaxation: a step ends this much of its distance beyond the conditional mean. The
/// conditional law is far narrower than the posterior, so this nearly halves the correlation time.
const OVERSHOOT: f64 = 0.8;
/// The chains start this many posterior deviations from the fit, so that R-hat can tell them apart.
const DISPERSION: f64 = 2.0;
/// A row with a smaller `u` would leave no digits to the others in the Gram matrix.
const LEAST_MIXER: f64 = 1e-14;

/// `sigma`, in the caller's units.
#[derive(Clone, Copy)]
pub enum Scale {
    Fixed(f64),
    /// With the prior `1 / sigma`, from about this value.
    Sampled(f64),
}

struct Gibbs<'a> {
    posterior: &'a Posterior,
    point: Vec<f64>,
    scale: f64,
    /// The law of the loss over `sigma`, if that is sampled.
    law: Option<Gamma<f64>>,
    rng: Xoshiro256PlusPlus,
}

impl Posterior {
    /// Fills `out` with chains by draws of the coordinates, each followed by its `sigma`.
    pub fn gibbs(
        &self,
        scale: Scale,
        schedule: Schedule,
        out: &mut [f64],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (scale, law) = match scale {
            Scale::Fixed(scale) => (scale / self.unit, None),
            Scale::Sampled(scale) => (scale / self.unit, Gamma::new(self.observations, 1.0).ok()),
        };
        require((1e-100..1e100).contains(&scale), || "scale is out of all proportion to y".into())?;
        let spread = DISPERSION * scale / (self.tau * (1.0 - self.tau)).sqrt();
        self.run(schedule, out, runtime, |mut rng| {
            let point = normals(&mut rng, self.width()).iter().map(|z| spread * z).collect();
            Ok(Gibbs { posterior: self, point, scale, law, rng })
        })
    }
}

impl Gibbs<'_> {
    fn loss(&self, runtime: Runtime<'_>) -> Result<f64> {
        let visit = |sums: &mut Sums, _, block: &Block| {
            sums.value += block_loss(block, &self.point, self.posterior.tau);
        };
        Ok(self.posterior.sum_over_blocks(runtime, visit)?.value)
    }

    /// Draws every `u`, and returns the precision and the gradient of the normal law that follows.
    fn conditional(&mut self, runtime: Runtime<'_>) -> Result<Sums> {
        let (key, Posterior { tau, prior, .. }) = (self.rng.random::<u64>(), self.posterior);
        let mut sums = self.posterior.sum_over_blocks(runtime, |sums, index, block| {
            add_block(block, &self.point, (*tau, self.scale), mix(key ^ index as u64), sums);
        })?;
        for (j, precision) in prior.precision.iter().enumerate() {
            sums.matrix.column_mut(j)[j] += precision;
            sums.vector[j] += precision * (prior.mean[j] - self.point[j]);
        }
        Ok(sums)
    }
}

impl Chain for Gibbs<'_> {
    fn step(&mut self, warming: bool, runtime: Runtime<'_>) -> Result<()> {
        if let Some(law) = self.law {
            self.scale = self.loss(runtime)? / self.rng.sample(law);
        }
        let Sums { vector: mut to_mean, matrix, .. } = self.conditional(runtime)?;
        let factor = matrix.cholesky().ok_or(Error::Overflow)?;
        factor.solve_normal(&mut to_mean);
        let mut noise = normals(&mut self.rng, to_mean.len());
        factor.solve(&mut noise);
        // Far from the posterior, an overshoot would only swing to and fro.
        let overshoot = if warming { 0.0 } else { OVERSHOOT };
        add_scaled(&mut self.point, 1.0 + overshoot, &to_mean);
        add_scaled(&mut self.point, (1.0 - overshoot * overshoot).sqrt(), &noise);
        Ok(())
    }

    fn state(&self) -> (&[f64], f64) {
        (&self.point, self.scale * self.posterior.unit)
    }
}

#[with_simd(block_loss = arch())]
#[inline(always)]
fn block_loss_with<S: Simd>(simd: S, block: &Block, point: &[f64], tau: f64) -> f64 {
    let (mut moves, mut total) = (Strip::default(), simd.splat(0.0));
    product(block, point, &mut moves);
    for at in simd.steps(block.padded()) {
        let residual = simd.load(block.field(RESIDUAL), at) - simd.load(&moves, at);
        let loss = (residual * simd.splat(tau)).max(residual * simd.splat(tau - 1.0));
        total += loss * simd.load(block.field(WEIGHT), at);
    }
    total.sum()
}

#[with_simd(add_block = arch())]
#[inline(always)]
fn add_block_with<S: Simd>(
    simd: S,
    block: &Block,
    point: &[f64],
    model: (f64, f64),
    key: u64,
    sums: &mut Sums,
) {
    let ((tau, scale), rows) = (model, block.padded());
    let (mut moves, mut squares, mut chances) = <(Strip, Strip, Strip)>::default();
    product(block, point, &mut moves);
    chi_squares(simd, key, &mut squares[..rows]);
    uniforms(mix(key), &mut chances[..rows]);
    let (residuals, weights) = (block.field(RESIDUAL), block.field(WEIGHT));
    let (half, least) = (simd.splat(0.5), simd.splat(LEAST_MIXER));
    for at in simd.steps(rows) {
        let weight = simd.load(weights, at) * simd.splat(1.0 / scale);
        let error = weight * (simd.load(residuals, at) - simd.load(&moves, at));
        // Michael, Schucany and Haas: `u` is this root or `size^2` over it. The cap keeps the
        // square of a wild response finite, and moves its row's pull by less than rounding.
        let (size, square) = (error.abs().min(simd.splat(1e100)), simd.load(&squares, at));
        let root = (size + square + (square * (square + size + size)).sqrt()).max(least);
        let smaller = (simd.load(&chances, at) * (root + size)).above(root);
        let inverse = smaller.select(half * root, half)
            / smaller.select((size * size).max(least * root), root);
        let error = error.above(simd.splat(0.0)).select(size, -size);
        (weight * error.mul_add(inverse, simd.splat(tau - 0.5))).store(&mut moves, at);
        (weight * weight * inverse).store(&mut squares, at);
    }
    add_transposed_product(block, &moves, &mut sums.vector);
    add_gram(block, &squares, &mut sums.matrix);
}
