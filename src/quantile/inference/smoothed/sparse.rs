//! The errors of a fit with a sparse X. The band is all the rows, and X is [`Partialled`] whole.
//!
//! What comes back is each row's factor in the sums of the sandwich, since those are sparse too.
//!
//! [`Partialled`]: super::partialled::Partialled

use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::quantile;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, require};
use taufit_solver::data::units::typical_size;

use super::band::{Band, Facts, Piece};
use super::level::{HEAP, LONE, Population, mean_square, settle};
use super::rival::{Rival, add_excess};
use super::window::{Aim, ON_FIT, Residuals, Sparsity};
use super::within::strip;
use crate::Result;
use crate::inference::sparse::{Factored, Gram};

/// A fit, at its rows of positive weight.
pub struct SparseSample<'a> {
    pub gram: &'a Gram,
    pub response: &'a [f64],
    /// How many observations each row is, and the weight of one. In all they weigh Kish's number.
    pub counts: &'a [f64],
    pub scales: &'a [f64],
    pub taus: &'a [f64],
    /// Those of each level, one after another.
    pub residuals: &'a [f64],
}

pub struct SparseSmoothed {
    /// The unit of the response, in which the rest is given.
    pub unit: f64,
    /// The rows of leverage 1.
    pub lone_rows: Vec<usize>,
    pub levels: Vec<Option<SparseLevel>>,
}

/// A [`super::Level`], with each row's factor `v` in place of a matrix `sum v x x'`.
#[derive(Default)]
pub struct SparseLevel {
    pub sparsity: f64,
    pub shift: Vec<f64>,
    pub rival: Vec<f64>,
    pub hessian: Vec<f64>,
    pub variance: Vec<f64>,
    pub smoothing: Vec<f64>,
    pub heap: Vec<f64>,
    /// Each row's smoothed score and its density, times its weight.
    pub score: Vec<f64>,
    pub density: Vec<f64>,
}

/// What all the levels share.
struct Shared<'a> {
    sample: &'a SparseSample<'a>,
    response: Vec<f64>,
    weights: Vec<f64>,
    /// The factors of `G`, and the leverages under it.
    factored: Factored<'a>,
    leverages: Vec<f64>,
    runtime: Runtime<'a>,
}

struct AtLevel<'a> {
    rows: &'a Shared<'a>,
    aim: Aim,
    residuals: &'a [f64],
}

impl Shared<'_> {
    /// The coefficients that give these fitted values, by row number.
    fn coefficients(&self, fitted: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut coef = self.sample.gram.rows.weighted_sum(|i| self.weights[i] * fitted(i));
        self.factored.solve(&mut coef);
        coef
    }

    fn level(&self, tau: f64, residuals: &[f64]) -> Result<Option<SparseLevel>> {
        let mut sums = Residuals::default();
        for index in 0..residuals.len().div_ceil(BLOCK_ROWS) {
            let [own, weights, counts] =
                [residuals, &self.weights, self.sample.counts].map(|all| strip(all, index));
            sums.add(Residuals::of(&own, &weights, &counts, tau, ON_FIT));
        }
        let (total, parameters) = (self.weights.iter().sum(), self.sample.gram.rows.width());
        let Some(aim) = Aim::new(tau, sums, total, parameters as f64, ON_FIT) else {
            return Ok(None);
        };
        let mut at_level = AtLevel { rows: self, aim, residuals };
        let Some(mut settled) = settle(&mut at_level, aim, 0)? else { return Ok(None) };
        let super::Level { sparsity, mut rival, .. } = settled.level(&at_level, &[])?;
        rival.resize(parameters, 0.0);
        let smoothed = settled.band.listed(|facts| &facts.now.residuals);
        let shift = self.coefficients(|i| residuals[i] - smoothed[i]);
        let mut level = SparseLevel { sparsity, shift, rival, ..SparseLevel::default() };
        for Piece { x, facts } in &settled.band.pieces {
            let Facts { weight, scale, exact, factors, now, .. } = &**facts;
            for i in 0..x.len() {
                let (square, score) = (weight[i] * scale[i], now.score[i]);
                level.hessian.push(factors[i]);
                level.variance.push(square * mean_square(tau, score));
                level.smoothing.push(square * (tau - score) * (1.0 - tau + score));
                level.heap.push(square * f64::from(exact[i].abs() <= ON_FIT) * HEAP * aim.heap);
                level.score.push(weight[i] * score);
                level.density.push(weight[i] * now.density[i]);
            }
        }
        Ok(Some(level))
    }
}

impl<'a> Population<'a> for AtLevel<'a> {
    fn band(&mut self, _: &[f64], _: &Sparsity) -> Result<Band<'a>> {
        let Self { rows, aim, residuals } = *self;
        let piece = |(index, own): (usize, &[f64])| {
            let mut facts = Box::<Facts>::default();
            let Shared { response, weights, leverages, sample, .. } = rows;
            [facts.response, facts.weight, facts.scale, facts.leverage, facts.exact] =
                [response, weights, sample.scales, leverages, residuals].map(|v| strip(v, index));
            facts.collected = facts.exact.clone();
            facts.reach.fill(f64::INFINITY);
            Piece::new(Block::zeros(own.len(), 0, 0), facts, &aim)
        };
        Ok(Band {
            aim,
            pieces: residuals.chunks(BLOCK_ROWS).enumerate().map(piece).collect(),
            effects: Some(rows.sample.gram),
            outside: Vec::new(),
            shift: Vec::new(),
            thinned: false,
            runtime: rows.runtime,
        })
    }

    fn variance(&self, _: &mut Band<'_>) -> Result<Square> {
        Ok(Square::zeros(0))
    }

    fn rival(&self, value: f64) -> Result<Rival> {
        let (Self { rows, aim, residuals }, mut excess) = (self, [0.0; 4]);
        let flat = |i: usize| rows.response[i] - value;
        for (i, &exact) in residuals.iter().enumerate() {
            let observations = (rows.sample.counts[i], rows.sample.scales[i]);
            add_excess(&mut excess, aim.tau, observations, flat(i), exact);
        }
        Ok(Rival { away: rows.coefficients(|i| flat(i) - residuals[i]), excess })
    }
}

/// The parts of the job are the levels.
pub fn smoothed_sparse(sample: &SparseSample<'_>, runtime: Runtime<'_>) -> Result<SparseSmoothed> {
    let SparseSample { gram, response, counts, scales, taus, residuals } = *sample;
    let count = gram.rows.count();
    let shaped = [response, counts, scales].iter().all(|values| values.len() == count);
    require(shaped && count > 0 && residuals.len() == count * taus.len(), || {
        "the rows do not match".into()
    })?;
    ensure_room((count * (40 + 6 * taus.len())) as f64)?;

    let scaled = |values: &[f64], unit: f64| Vec::from_iter(values.iter().map(|one| one / unit));
    let middle = quantile(&mut scaled(response, 2.0), 0.5);
    let mut distances = Vec::from_iter(response.iter().map(|y| y / 2.0 - middle));
    let unit = typical_size(&mut distances).unwrap_or(middle.abs().max(f64::MIN_POSITIVE));
    let weights = Vec::from_iter(counts.iter().zip(scales).map(|(count, scale)| count * scale));
    let factored = gram.factor(&weights, runtime)?;
    let leverages = factored.leverages(runtime)?;
    let lone_rows = (0..count).filter(|&i| scales[i] * leverages[i] > LONE).collect();
    let response = scaled(response, unit);
    let shared = Shared { sample, response, weights, factored, leverages, runtime };
    let level = |(&tau, residuals): (&f64, &[f64])| {
        shared.level(tau, &scaled(residuals, unit)).inspect(|_| runtime.advance(1))
    };
    let levels = taus.iter().zip(residuals.chunks(count)).map(level).collect::<Result<_>>()?;
    Ok(SparseSmoothed { unit, lone_rows, levels })
}
