//! The random number that a draw gives each row or cluster.
//!
//! Each draw has a stream of its own for each block of them, so any block can be made again at any
//! time, on any thread, and no draw holds a number for every row.

use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution, Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_linalg::hash::{GOLDEN, mix};
use taufit_linalg::{BLOCK_ROWS, Runtime, require};

use super::blocks::Blocks;
use crate::Result;

/// A batch of draws holds about this many numbers at most (64 MB).
pub(super) const BATCH_NUMBERS: usize = 1 << 23;
/// Its size stays within these limits. Beyond the second, reading X is a negligible share of a pass.
const BATCH_DRAWS: (usize, usize) = (4, 128);

/// What a draw does with its multipliers `m`. Below, `s = w (tau - [r < 0])` is a row's score.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Multiplies the weights by standard exponentials (Jin, Ying and Wei).
    Exponential,
    /// Multiplies them by multinomial counts, which resamples with replacement.
    Pairs,
    /// Refits `x'b + m |r|`, with `r` corrected for leverage (Feng, He and Hu).
    Wild,
    /// Adds `sum_i m_i s_i x_i'b` to the objective, with Mammen's two-point law (Hagemann).
    Gradient,
    /// Approximate: one Newton step on the scores times standard normals, and no refit.
    Multiplier,
    /// Multiplies the weights by the counts of circular blocks of this length (Politis and Romano).
    Block(usize),
    /// Multiplies them by the caller's own numbers, as for the replicates of a survey.
    Given,
}

impl Kind {
    /// Whether a draw can give rows a weight of zero.
    pub(super) fn drops_rows(self) -> bool {
        matches!(self, Self::Pairs | Self::Block(_) | Self::Given)
    }
}

/// All that decides the multipliers of every draw.
#[derive(Clone, Copy)]
pub struct Scheme<'a> {
    pub(super) kind: Kind,
    pub(crate) rows: usize,
    seed: u64,
    codes: Option<&'a [i64]>,
    /// The number of clusters, or of rows if there are none.
    units: usize,
    /// The multipliers of one draw after another, if they are not to be drawn.
    given: &'a [f64],
}

impl<'a> Scheme<'a> {
    /// One multiplier for each row.
    pub fn by_row(kind: Kind, seed: u64, rows: usize) -> Self {
        Self { kind, rows, seed, codes: None, units: rows, given: &[] }
    }

    /// The caller's multipliers, `rows` for each draw. Further draws repeat them.
    pub fn given(given: &'a [f64], rows: usize) -> Result<Self> {
        let is_valid = |value: &f64| value.is_finite() && *value >= 0.0;
        require(!given.is_empty() && given.len().is_multiple_of(rows), || {
            "the multipliers and y differ in length".into()
        })?;
        require(given.iter().all(is_valid), || "a multiplier is negative or not finite".into())?;
        Ok(Self { given, ..Self::by_row(Kind::Given, 0, rows) })
    }

    /// The same kind of draws on `rows` other rows, whose multipliers are known.
    pub(super) fn with_multipliers<'b>(&self, given: &'b [f64], rows: usize) -> Scheme<'b> {
        Scheme { given, ..Scheme::by_row(self.kind, self.seed, rows) }
    }

    /// One multiplier for each cluster. `codes` number each row's cluster from 0.
    pub fn by_cluster(kind: Kind, seed: u64, codes: &'a [i64]) -> Result<Self> {
        require(kind != Kind::Wild, || {
            "the wild bootstrap is not defined for clusters: use kind='gradient'".into()
        })?;
        let units = taufit_linalg::groups::count(codes)?;
        require(units > 1, || "cluster must have at least 2 distinct labels".into())?;
        Ok(Self { kind, rows: codes.len(), seed, codes: Some(codes), units, given: &[] })
    }

    /// The multipliers of draw `number`, one for each cluster or else each row.
    pub fn multipliers(&self, number: usize, tau: f64) -> Vec<f64> {
        Stream::new(self, number, tau).all()
    }

    /// Those of a kind that does not depend on the level, one for each row.
    pub(crate) fn row_multipliers(&self, number: usize) -> Vec<f64> {
        let all = self.multipliers(number, 0.5);
        match self.codes {
            Some(codes) => codes.iter().map(|&code| all[code as usize]).collect(),
            None => all,
        }
    }

    /// Draws that move the fit about as far as this scheme's. Random ones have streams of their own.
    pub(super) fn pilot(&self) -> Self {
        let kind = match self.kind {
            kind if matches!(kind, Kind::Block(_)) || !self.given.is_empty() => kind,
            _ => Kind::Multiplier,
        };
        Self { kind, seed: !self.seed, ..*self }
    }

    /// The draws in a batch, if the caller holds `held` numbers for each.
    pub(super) fn batch_size(&self, held: usize) -> usize {
        let stream = match self.kind {
            Kind::Block(length) => 2 * self.units / length,
            _ => self.units / BLOCK_ROWS,
        };
        let own = self.codes.map_or(0, |_| self.units) + stream + 1;
        (BATCH_NUMBERS / (held + own)).clamp(BATCH_DRAWS.0, BATCH_DRAWS.1)
    }

    /// The draws with these numbers.
    pub(super) fn batch(
        &self,
        numbers: &[usize],
        tau: f64,
        runtime: Runtime<'_>,
    ) -> Result<Vec<Draw<'a>>> {
        let visit = |draws: &mut Vec<Draw<'a>>, index: usize, (): &mut ()| {
            let stream = Stream::new(self, numbers[index], tau);
            draws.push(match self.codes {
                Some(codes) => Draw::ByCluster(codes, stream.all()),
                None => Draw::ByRow(stream),
            });
            Ok(())
        };
        let cost = self.codes.map_or(1, |_| COST) * self.units;
        runtime.fold(&mut vec![(); numbers.len()], cost, Vec::new, visit, Vec::extend)
    }
}

/// The multiply-adds that one multiplier is worth.
pub(super) const COST: usize = 20;

/// One draw's multipliers, a block of units at a time.
pub(super) struct Stream<'a> {
    kind: Kind,
    key: u64,
    tau: f64,
    units: usize,
    /// For pairs, how many of the picks fall in each block.
    picks: Vec<u64>,
    /// The circular blocks that were drawn, or the caller's multipliers, if the kind has any.
    blocks: Blocks,
    given: &'a [f64],
}

impl<'a> Stream<'a> {
    fn new(scheme: &Scheme<'a>, number: usize, tau: f64) -> Self {
        let Scheme { seed, units, .. } = *scheme;
        let kind = if scheme.given.is_empty() { scheme.kind } else { Kind::Given };
        let key = mix(mix(seed).wrapping_add(GOLDEN.wrapping_mul(number as u64 + 1)));
        let mut picks = Vec::new();
        if kind == Kind::Pairs {
            let (mut rng, mut left) = (Xoshiro256PlusPlus::seed_from_u64(key), units as u64);
            for first in (0..units).step_by(BLOCK_ROWS) {
                let chance = (BLOCK_ROWS as f64 / (units - first) as f64).min(1.0);
                let count = rng.sample(Binomial::new(left, chance).expect("a chance is in [0, 1]"));
                picks.push(count);
                left -= count;
            }
        }
        let blocks = match kind {
            Kind::Block(length) => {
                Blocks::draw(units, length, &mut Xoshiro256PlusPlus::seed_from_u64(key))
            }
            _ => Blocks::default(),
        };
        let given = scheme.given.chunks(units.max(1)).cycle().nth(number).unwrap_or_default();
        Self { kind, key, tau, units, picks, blocks, given }
    }

    fn fill(&self, index: usize, out: &mut [f64]) {
        let out = &mut out[..BLOCK_ROWS.min(self.units - index * BLOCK_ROWS)];
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.key ^ mix(index as u64 + 1));
        let mut two_points = |out: &mut [f64], chance: f64, points: [f64; 2]| {
            out.fill_with(|| points[usize::from(rng.random::<f64>() >= chance)])
        };
        match self.kind {
            Kind::Wild => two_points(out, self.tau, [-2.0 * self.tau, 2.0 * (1.0 - self.tau)]),
            Kind::Gradient => {
                let root = 5f64.sqrt();
                two_points(out, (root + 1.0) / (2.0 * root), [0.5 - 0.5 * root, 0.5 + 0.5 * root]);
            }
            Kind::Exponential => exponentials(rng, out),
            Kind::Multiplier => out.fill_with(|| rng.sample(StandardNormal)),
            Kind::Block(_) => self.blocks.count(index * BLOCK_ROWS, out),
            Kind::Given => out.copy_from_slice(&self.given[index * BLOCK_ROWS..][..out.len()]),
            Kind::Pairs => {
                out.fill(0.0);
                let len = out.len() as u32;
                (0..self.picks[index]).for_each(|_| out[rng.random_range(0..len) as usize] += 1.0);
            }
        }
    }

    fn all(&self) -> Vec<f64> {
        let mut all = vec![0.0; self.units];
        all.chunks_mut(BLOCK_ROWS).enumerate().for_each(|(index, out)| self.fill(index, out));
        all
    }
}

/// On its own, this loop keeps the generator in registers.
#[inline(never)]
fn exponentials(mut rng: Xoshiro256PlusPlus, out: &mut [f64]) {
    for out in out {
        *out = Exp1.sample(&mut rng);
    }
}

/// One draw's multipliers, by row.
pub(super) enum Draw<'a> {
    ByRow(Stream<'a>),
    /// Each row's cluster, and each cluster's multiplier.
    ByCluster(&'a [i64], Vec<f64>),
}

impl Draw<'_> {
    /// Fills in the multipliers of block `index`, and leaves the rest of `out` alone.
    pub fn fill(&self, index: usize, out: &mut [f64]) {
        match self {
            Self::ByRow(stream) => stream.fill(index, out),
            Self::ByCluster(codes, table) => {
                let rows = out[..BLOCK_ROWS].iter_mut().zip(&codes[index * BLOCK_ROWS..]);
                rows.for_each(|(out, &code)| *out = table[code as usize]);
            }
        }
    }
}
