//! The rows near a fit, in memory, and the smoothed fit to them.

use taufit_linalg::kernels::{add_gram, add_transposed_product, long_dot, product};
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip, Triangle};
use taufit_solver::data::pass::{block_cost, triangle_cost};

use super::logarithm::logarithm;
use super::partialled::Partialled;
use super::window::{Aim, Move, Sparsity, Targets, by_row, squared_lengths};
use crate::inference::normal::density_and_tail;
use crate::{Error, Result};

/// The least density of a row, as a share of the mean. It keeps every direction determined.
pub(super) const LEAST_DENSITY: f64 = 1e-8;
/// Newton's method stops at a step of this mean square, in widths. That step is still taken.
const CONVERGED: f64 = 1e-8;
const FIRST_DAMPING: f64 = 1e-3;
const MOST_STEPS: usize = 100;
/// A kernel is cut short if the band ends within this many of its widths.
const LEAST_REACH: f64 = 3.5;

/// Some rows at one fit.
#[derive(Default)]
pub(super) struct State {
    pub residuals: Strip,
    /// The kernel at the residual, and the smoothed score `tau - Phi(-r / s)`.
    pub density: Strip,
    pub score: Strip,
    /// What smoothing adds to the check loss.
    excess: Strip,
}

/// What is known of each row of a [`Piece`]. All but the targets is zero beyond the last row.
#[derive(Default)]
pub(super) struct Facts {
    pub ids: Strip,
    pub response: Strip,
    /// The weight of all the row's observations, and that of one of them.
    pub weight: Strip,
    pub scale: Strip,
    pub leverage: Strip,
    /// The residual at the exact fit.
    pub exact: Strip,
    /// The residual when the band was collected, and how large it could have been.
    pub collected: Strip,
    pub reach: Strip,
    pub width: Strip,
    next_width: Strip,
    targets: Targets,
    /// The weights of the Gram matrix that is being formed, and the change of fit in a step.
    pub factors: Strip,
    change: Strip,
    pub now: State,
    trial: State,
}

/// A block of the band's rows.
pub(super) struct Piece {
    /// In coordinates where `G` is the identity. Any effects are removed under the last factors.
    pub x: Block,
    pub facts: Box<Facts>,
}

impl Piece {
    pub fn new(x: Block, mut facts: Box<Facts>, aim: &Aim) -> Self {
        facts.now.residuals = facts.collected.clone();
        facts.targets = aim.targets(&facts.leverage);
        Self { x, facts }
    }
}

/// The score of a row with this residual, without smoothing.
#[inline(always)]
pub(super) fn hard_score(tau: f64, residual: f64) -> f64 {
    if residual > 0.0 { tau } else { tau - 1.0 }
}

impl State {
    fn evaluate(&mut self, tau: f64, widths: &[f64]) {
        let Self { residuals, density, score, excess } = self;
        vectorised(
            #[inline(always)]
            || {
                for row in 0..widths.len().min(BLOCK_ROWS) {
                    let (r, inverse) = (residuals[row], 1.0 / widths[row]);
                    let (height, tail) = density_and_tail(r * inverse);
                    density[row] = height * inverse;
                    score[row] = if r > 0.0 { tau - tail } else { tau - 1.0 + tail };
                    excess[row] = widths[row] * height - r.abs() * tail;
                }
            },
        );
    }
}

pub(super) struct Band<'a> {
    pub aim: Aim,
    pub pieces: Vec<Piece>,
    /// With effects, the band has all the rows.
    pub effects: Option<&'a dyn Partialled>,
    /// The score of the rows outside the band, which does not change as the fit moves.
    pub outside: Vec<f64>,
    /// The present fit less the exact one.
    pub shift: Vec<f64>,
    /// Whether the rows are a sample of those near the fit.
    pub thinned: bool,
    pub runtime: Runtime<'a>,
}

/// How some new widths compare with the present ones.
pub(super) struct Proposal {
    /// The mean size of the logarithm of their ratio.
    pub change: f64,
    /// Whether the new ones are wider on the whole.
    pub wider: bool,
    /// The leverage of the rows whose new kernel the band would cut short.
    pub cut_short: f64,
    /// The same for the present kernel, since the fit has moved.
    pub outgrown: f64,
}

impl Band<'_> {
    fn width(&self) -> usize {
        self.shift.len()
    }

    /// Adds up what `visit` adds to `len` zeros for each piece.
    pub fn sum(
        &mut self,
        len: usize,
        visit: impl Fn(&mut [f64], usize, &mut Piece) + Sync,
    ) -> Result<Vec<f64>> {
        let cost = block_cost(self.width(), 100);
        let visit = |sums: &mut Vec<f64>, index, piece: &mut Piece| {
            visit(sums, index, piece);
            Ok(())
        };
        let merge = |sums: &mut Vec<f64>, later: Vec<f64>| add_scaled(sums, 1.0, &later);
        self.runtime.fold(&mut self.pieces, cost, || vec![0.0; len], visit, merge)
    }

    /// Adds up `N` symmetric matrices, to whose upper triangles `visit` adds for each piece.
    pub fn squares<const N: usize>(
        &mut self,
        side: usize,
        visit: impl Fn(&mut [Square; N], &Piece) + Sync,
    ) -> Result<[Square; N]> {
        let start = || std::array::from_fn(|_| Square::zeros(side));
        let visit = |sums: &mut [Square; N], _, piece: &mut Piece| {
            visit(sums, piece);
            Ok::<_, Error>(())
        };
        let merge = |sums: &mut [Square; N], later: [Square; N]| {
            sums.iter_mut().zip(&later).for_each(|(sum, term)| sum.add_scaled(1.0, term));
        };
        let cost = block_cost(side, N * triangle_cost(side));
        let mut sums = self.runtime.fold(&mut self.pieces, cost, start, visit, merge)?;
        sums.iter_mut().for_each(Square::mirror);
        Ok(sums)
    }

    /// `sum v x x'`, where `factors` gives `v` for the rows of a piece.
    pub fn gram(&mut self, factors: impl Fn(&Facts) -> Strip + Sync) -> Result<Square> {
        let add = |[sum]: &mut [Square; 1], piece: &Piece| {
            add_gram(&piece.x, &factors(&piece.facts), sum);
        };
        self.squares(self.width(), add).map(|[sum]| sum)
    }

    /// One fact of every row.
    pub fn listed(&self, fact: impl Fn(&Facts) -> &Strip) -> Vec<f64> {
        Vec::from_iter(self.pieces.iter().map(|piece| &fact(&piece.facts)[..piece.x.len()]))
            .concat()
    }

    /// Removes any effects from `x` under the factors, and leaves their part of a step in `change`.
    fn remove_effects(&mut self, rounds: usize) -> Result<()> {
        let Some(effects) = self.effects else { return Ok(()) };
        let (factors, width) = (self.listed(|facts| &facts.factors), self.width());
        let mut columns = Vec::with_capacity((width + 1) * factors.len());
        for column in 0..width {
            for Piece { x, .. } in &self.pieces {
                columns.extend_from_slice(&x.column(column)[..x.len()]);
            }
        }
        for Piece { x, facts, .. } in &mut self.pieces {
            facts.change = by_row(|i| facts.weight[i] * facts.now.score[i] / facts.factors[i]);
            facts.change[x.len()..].fill(0.0);
            columns.extend_from_slice(&facts.change[..x.len()]);
        }
        effects.remove(&factors, &mut columns, rounds, self.runtime)?;
        let copy = |_: &mut [f64], index: usize, Piece { x, facts, .. }: &mut Piece| {
            let len = x.len();
            let left =
                |column: usize| &columns[column * factors.len() + index * BLOCK_ROWS..][..len];
            (0..width).for_each(|column| x.column_mut(column)[..len].copy_from_slice(left(column)));
            add_scaled(&mut facts.change, -1.0, left(width));
        };
        self.sum(0, copy).map(drop)
    }

    /// Takes the densities at the present fit, and returns the common sparsity.
    pub fn evaluate(&mut self) -> Result<f64> {
        let tau = self.aim.tau;
        let sums = self.sum(1, |sums, _, Piece { x, facts, .. }| {
            facts.now.evaluate(tau, &facts.width[..x.len()]);
            sums[0] += long_dot(&facts.weight, &facts.now.density);
        })?;
        Ok(self.aim.rows / sums[0])
    }

    /// Minimises the smoothed loss by damped Newton steps, and returns the common sparsity there.
    pub fn fit(&mut self) -> Result<f64> {
        let (Aim { top, .. }, width, mut damping) = (self.aim, self.width(), FIRST_DAMPING);
        let sparsity = self.evaluate()?;
        let least = LEAST_DENSITY / sparsity.min(self.aim.normal_sparsity());
        for _ in 0..MOST_STEPS {
            self.runtime.check()?;
            self.sum(0, |_, _, Piece { x, facts, .. }| {
                let Facts { weight, width, now, .. } = &**facts;
                facts.factors = by_row(|i| weight[i] * (now.density[i] + damping * top / width[i]));
                facts.factors[x.len()..].fill(0.0);
            })?;
            // The next step mends what this one leaves by rounding.
            self.remove_effects(1)?;
            let mut step = self.sum(width, |sums, _, Piece { x, facts, .. }| {
                add_transposed_product(x, &by_row(|i| facts.weight[i] * facts.now.score[i]), sums);
            })?;
            add_scaled(&mut step, 1.0, &self.outside);
            self.root(least * damping)?.solve_normal(&mut step);

            let [slope, size, rise] = self.try_step(&step)?;
            let outside = dot(&self.outside, &step);
            let converged = slope + outside <= CONVERGED * size;
            if converged || rise < outside {
                add_scaled(&mut self.shift, 1.0, &step);
                for Piece { facts, .. } in &mut self.pieces {
                    std::mem::swap(&mut facts.now, &mut facts.trial);
                }
                damping = (damping / 10.0).max(LEAST_DENSITY);
            } else {
                damping *= 10.0;
            }
            if converged {
                break;
            }
        }
        let sums = self.sum(1, |sums, _, Piece { facts, .. }| {
            sums[0] += long_dot(&facts.weight, &facts.now.density);
        })?;
        Ok(self.aim.rows / sums[0])
    }

    /// The root of the Gram matrix under the factors, plus a ridge.
    fn root(&mut self, ridge: f64) -> Result<Triangle> {
        let add =
            |[sum]: &mut [Square; 1], Piece { x, facts }: &Piece| add_gram(x, &facts.factors, sum);
        let [mut gram] = self.squares(self.width(), add)?;
        gram.add_to_diagonal(ridge);
        gram.cholesky().ok_or(Error::Overflow)
    }

    /// Takes a step on trial. Returns the fall in the band's loss that the scores promise, the sum
    /// of the squared widths under the densities, and the actual rise.
    fn try_step(&mut self, step: &[f64]) -> Result<[f64; 3]> {
        let tau = self.aim.tau;
        let sums = self.sum(3, |sums, _, Piece { x, facts, .. }| {
            let Facts { weight, width, change, now, trial, .. } = &mut **facts;
            let mut moved = Strip::default();
            product(x, step, &mut moved);
            add_scaled(&mut moved, 1.0, change);
            trial.residuals = by_row(|i| now.residuals[i] - moved[i]);
            trial.evaluate(tau, &width[..x.len()]);
            // As a difference for each row, since an outlier's loss would swamp the sum.
            let rises = by_row(|i| {
                let (old, new) = (now.residuals[i], trial.residuals[i]);
                let crossing = if (old > 0.0) == (new > 0.0) { 0.0 } else { new.abs() };
                crossing - hard_score(tau, old) * moved[i] + (trial.excess[i] - now.excess[i])
            });
            sums[0] += long_dot(weight, &by_row(|i| now.score[i] * moved[i]));
            sums[1] += long_dot(weight, &by_row(|i| now.density[i] * width[i] * width[i]));
            sums[2] += long_dot(weight, &rises);
        })?;
        Ok([sums[0], sums[1], sums[2]])
    }

    /// The triangle `M` with `M M' = H^-1` at the present fit. The factors become those of `H`.
    pub fn metric(&mut self, sparsity: f64) -> Result<Triangle> {
        let least = LEAST_DENSITY / sparsity;
        self.sum(0, |_, _, Piece { facts, .. }| {
            facts.factors = by_row(|i| facts.weight[i] * (facts.now.density[i] + least));
        })?;
        self.remove_effects(2)?;
        Ok(Triangle::diagonal(&vec![1.0; self.width()]).divided_by(&self.root(least)?))
    }

    /// Finds the widths that `sparsity` gives, which [`Band::accept`] then puts to use.
    pub fn propose(&mut self, sparsity: &Sparsity) -> Result<Proposal> {
        let (aim, effects) = (self.aim, self.effects.filter(|_| sparsity.metric.is_some()));
        let factors = || self.listed(|own| &own.factors);
        let of_effects = effects.map(|own| own.leverages(&factors(), self.runtime)).transpose()?;
        let sums = self.sum(5, |sums, index, Piece { x, facts }| {
            let metric = sparsity.metric.as_ref();
            let mut spread = metric.map(|metric| squared_lengths(x, &metric.0)).unwrap_or_default();
            if let Some(of_effects) = &of_effects {
                add_scaled(&mut spread, 1.0, &of_effects[index * BLOCK_ROWS..]);
            }
            facts.next_width = sparsity.widths(&aim, &facts.targets, &spread, &facts.leverage);
            facts.next_width[x.len()..].fill(0.0);
            let Facts { weight, now, width, next_width, collected, reach, .. } = &**facts;
            let mass = by_row(|i| weight[i] * now.density[i]);
            let growth = by_row(
                #[inline(always)]
                |i| {
                    let growth = logarithm(next_width[i] / width[i]);
                    if mass[i] > 0.0 { growth } else { 0.0 }
                },
            );
            let short = |width: &Strip| {
                by_row(|i| {
                    let moved = (now.residuals[i] - collected[i]).abs();
                    let short = (mass[i] > 0.0) & (LEAST_REACH * width[i] + moved > reach[i]);
                    if short { spread[i] } else { 0.0 }
                })
            };
            let terms = [
                &by_row(|_| 1.0),
                &by_row(|i| growth[i].abs()),
                &short(next_width),
                &growth,
                &short(width),
            ];
            sums.iter_mut().zip(terms).for_each(|(sum, terms)| *sum += long_dot(&mass, terms));
        })?;
        Ok(Proposal {
            change: sums[1] / sums[0],
            wider: sums[3] > 0.0,
            cut_short: sums[2],
            outgrown: sums[4],
        })
    }

    pub fn accept(&mut self, halfway: bool) {
        for Piece { facts, .. } in &mut self.pieces {
            let Facts { width, next_width, .. } = &mut **facts;
            let between = |i: usize| width[i].sqrt() * next_width[i].sqrt();
            *width = if halfway { by_row(between) } else { next_width.clone() };
        }
    }

    /// Gives a new band the widths that these moves lead to.
    pub fn follow(&mut self, moves: &[Move]) -> Result<()> {
        for Move { sparsity, halfway } in moves {
            self.propose(sparsity)?;
            self.accept(*halfway);
        }
        Ok(())
    }
}
