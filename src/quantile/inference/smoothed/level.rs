//! One level: the rounds in which the widths settle, and the sums that follow from them.

use taufit_linalg::kernels::{add_gram, long_dot, product};
use taufit_linalg::square::{add_scaled, dot, norm};
use taufit_linalg::{Block, Square, Triangle};
use taufit_solver::data::wire::Sent;

use super::band::{Band, Facts, Piece, Proposal};
use super::rival::Rival;
use super::window::{Aim, Move, Sparsity, by_row, widest};
use crate::Result;

/// The widths have settled when they change by less than this, in mean absolute logarithm.
const SETTLED: f64 = 0.1;
const MOST_ROUNDS: usize = 30;
/// Widths that turn back by more than this share of their last change go only halfway.
const SWINGING: f64 = 0.5;
/// The band is collected again if it cuts short the kernels of rows with this much leverage in all.
const CUT_SHORT: f64 = 0.02;
/// So is a thinned band if the sparsity falls to this share of that for which it was collected.
const SHRUNK: f64 = 0.5;
/// The variance of a uniform law: a heap leaves the score uncertain by its own size.
pub(super) const HEAP: f64 = 1.0 / 12.0;

/// The rows of one level, wherever they are.
pub(super) trait Population<'a> {
    /// The rows near the exact fit plus `shift`, for kernels that follow `sparsity`.
    fn band(&mut self, shift: &[f64], sparsity: &Sparsity) -> Result<Band<'a>>;

    /// The sum of `s s'` over the smoothed scores, with the variance that smoothing takes from them.
    fn variance(&self, band: &mut Band<'_>) -> Result<Square>;

    /// The flat fit at this value of the response.
    fn rival(&self, value: f64) -> Result<Rival>;
}

/// The parts of one level's covariance, in coordinates in which `G` is the identity.
pub struct Level {
    /// `H^-1`, and one over the mean density.
    pub inverse: Square,
    pub sparsity: f64,
    /// `J`, and the part of it that smoothing took out of the scores.
    pub variance: Square,
    pub smoothing: Square,
    /// The smoothed fit less the exact one.
    pub shift: Vec<f64>,
    /// What a heap on the fit adds to `J`, and the deviation that a flat rival adds to the fit.
    pub heap: Square,
    pub rival: Vec<f64>,
    /// For each coefficient `c`, the multiple `a` of `H^-1 c` with `a' H a = 1`, or zeros.
    pub axes: Vec<Vec<f64>>,
    /// For two coefficients, the sum over the rows of the product of their shares in `H`, and in `J`.
    pub bread_noise: Square,
    pub meat_noise: Square,
    /// The rule for the widths, as bytes; see [`super::near_rows`].
    pub window: Vec<u8>,
}

/// A band at its smoothed fit, whose widths follow from `moves`.
pub(super) struct Settled<'a> {
    pub band: Band<'a>,
    pub moves: Vec<Move>,
    /// What this fit gives in turn.
    common: f64,
    metric: Triangle,
}

/// Fits and sets the widths in turn, until they agree. `None` if they close on the rows on the fit.
pub(super) fn settle<'a>(
    rows: &mut impl Population<'a>,
    aim: Aim,
    width: usize,
) -> Result<Option<Settled<'a>>> {
    let sparsity = Sparsity { common: aim.normal_sparsity(), metric: None };
    let (mut band, mut collected_for) = (rows.band(&vec![0.0; width], &sparsity)?, sparsity.common);
    let (mut moves, mut last) = (vec![Move { sparsity, halfway: false }], None::<Proposal>);
    band.follow(&moves)?;
    for round in 1.. {
        let common = band.fit()?;
        if !(common.is_finite() && common > aim.tolerance) {
            break;
        }
        let metric = band.metric(common)?;
        let next = Sparsity { common, metric: Some(Sent(metric.clone())) };
        let proposal = band.propose(&next)?;
        if proposal.outgrown > CUT_SHORT && round < MOST_ROUNDS {
            collected_for = collect_again(rows, &mut band, &moves)?;
            continue;
        }
        if proposal.change < SETTLED || round == MOST_ROUNDS {
            return Ok(Some(Settled { band, moves, common, metric }));
        }
        // On a lattice the widths can swing between two values for ever.
        let halfway = last.is_some_and(|last| {
            last.wider != proposal.wider && proposal.change > SWINGING * last.change
        });
        if !halfway {
            moves.clear();
        }
        moves.push(Move { sparsity: next, halfway });
        let shrunk = band.thinned && !halfway && common < SHRUNK * collected_for;
        if proposal.cut_short > CUT_SHORT || shrunk {
            collected_for = collect_again(rows, &mut band, &moves)?;
        } else {
            band.accept(halfway);
        }
        last = Some(proposal);
    }
    Ok(None)
}

/// Replaces the band by one about its present fit. Returns the sparsity that this one is for.
fn collect_again<'a>(
    rows: &mut impl Population<'a>,
    band: &mut Band<'a>,
    moves: &[Move],
) -> Result<f64> {
    // The new rows can then take the memory of the old.
    band.pieces.clear();
    *band = rows.band(&band.shift, widest(moves))?;
    band.follow(moves)?;
    Ok(widest(moves).common)
}

/// The mean square of a row's score, given its smoothed one.
#[inline(always)]
pub(super) fn mean_square(tau: f64, score: f64) -> f64 {
    tau * tau + (1.0 - 2.0 * tau) * (tau - score)
}

impl Settled<'_> {
    /// `coefficients` has the direction of each of the caller's, of length 1 or 0.
    pub fn level<'a>(
        &mut self,
        rows: &impl Population<'a>,
        coefficients: &[Vec<f64>],
    ) -> Result<Level> {
        let (band, metric) = (&mut self.band, &self.metric);
        let (Aim { tau, heap, tolerance, loss, .. }, width) = (band.aim, metric.side());
        let variance = rows.variance(band)?;
        let smoothing = band.gram(|Facts { weight, scale, now, .. }| {
            by_row(|i| weight[i] * scale[i] * (tau - now.score[i]) * (1.0 - tau + now.score[i]))
        })?;
        let tied = |Facts { weight, scale, exact, .. }: &Facts| {
            by_row(|i| f64::from(exact[i].abs() <= tolerance) * HEAP * heap * weight[i] * scale[i])
        };
        let heap = if heap > 0.0 { band.gram(tied)? } else { Square::zeros(width) };
        let rival = match dominant_response(band) {
            Some(value) => rows.rival(value)?.deviation(band.aim.rows, loss),
            None => vec![0.0; width],
        };

        let mut inverse = Square::zeros(width);
        for j in 0..width {
            let row = Vec::from_iter((0..width).map(|k| metric.column(k)[j]));
            inverse.column_mut(j).copy_from_slice(&metric.times(&row));
            band.runtime.check()?;
        }
        let axis = |c: &Vec<f64>| metric.times(&unit(metric.transposed_times(c)));
        let axes = Vec::from_iter(coefficients.iter().map(axis));
        let [bread_noise, meat_noise] = noise(band, &axes, &variance)?;
        let (sparsity, shift, window) = (self.common, band.shift.clone(), Vec::new());
        Ok(Level {
            inverse,
            sparsity,
            variance,
            smoothing,
            shift,
            heap,
            rival,
            axes,
            bread_noise,
            meat_noise,
            window,
        })
    }
}

/// The vector at length 1, unless it is zero.
pub(super) fn unit(mut vector: Vec<f64>) -> Vec<f64> {
    let largest = vector.iter().fold(f64::MIN_POSITIVE, |size, entry| entry.abs().max(size));
    vector.iter_mut().for_each(|entry| *entry /= largest);
    let length = norm(&vector).max(f64::MIN_POSITIVE);
    vector.iter_mut().for_each(|entry| *entry /= length);
    vector
}

/// The value of the response that holds over half of the density, if one does (Boyer and Moore).
fn dominant_response(band: &Band<'_>) -> Option<f64> {
    let rows = || {
        band.pieces.iter().flat_map(|Piece { x, facts, .. }| {
            (0..x.len()).map(|i| (facts.response[i], facts.weight[i] * facts.now.density[i]))
        })
    };
    let (leader, _) = rows().fold((0.0, 0.0), |(leader, lead), (value, mass)| match value {
        _ if value == leader => (leader, lead + mass),
        _ if mass > lead => (value, mass - lead),
        _ => (leader, lead - mass),
    });
    let margin: f64 = rows().map(|(value, mass)| if value == leader { mass } else { -mass }).sum();
    (margin > 0.0).then_some(leader)
}

/// See [`Level::bread_noise`]. The band's rows stand for all rows in their shares of `J`.
fn noise(band: &mut Band<'_>, axes: &[Vec<f64>], variance: &Square) -> Result<[Square; 2]> {
    let tau = band.aim.tau;
    // The diagonal of `held` is the band's part of each coefficient's `J`.
    let add = |[bread, meat, held]: &mut [Square; 3], Piece { x, facts, .. }: &Piece| {
        let Facts { weight, scale, now, .. } = &**facts;
        let terms = by_row(|i| scale[i] * mean_square(tau, now.score[i]));
        let (mut squares, weighted) =
            (Block::zeros(x.len(), axes.len(), 0), by_row(|i| weight[i] * terms[i]));
        for (j, axis) in axes.iter().enumerate() {
            product(x, axis, squares.column_mut(j));
            squares.column_mut(j).iter_mut().for_each(|value| *value *= *value);
            held.column_mut(j)[j] += long_dot(squares.column(j), &weighted);
        }
        add_gram(&squares, &by_row(|i| weight[i] * scale[i] * now.density[i].powi(2)), bread);
        add_gram(&squares, &by_row(|i| weighted[i] * scale[i] * terms[i]), meat);
    };
    let [bread, mut meat, held] = band.squares(axes.len(), add)?;
    let per_total = |(j, axis): (usize, &Vec<f64>)| {
        let mut moved = vec![0.0; axis.len()];
        (0..axis.len()).for_each(|k| add_scaled(&mut moved, axis[k], variance.column(k)));
        let total = (dot(axis, &moved) * held.column(j)[j]).sqrt();
        if total > 0.0 { 1.0 / total } else { 0.0 }
    };
    meat.scale_both_sides(&Vec::from_iter(axes.iter().enumerate().map(per_total)));
    Ok([bread, meat])
}

/// Marks the coefficients that depend on a row of leverage 1, which lies on the fit whatever it holds.
pub(super) fn mark_lone(row: &[f64], weight: f64, coefficients: &[Vec<f64>], lone: &mut [bool]) {
    for (lone, direction) in lone.iter_mut().zip(coefficients) {
        *lone |= weight * dot(row, direction).powi(2) > 1e-12;
    }
}

/// A row has leverage 1 if it has more than this.
pub(super) const LONE: f64 = 1.0 - 1e-9;
