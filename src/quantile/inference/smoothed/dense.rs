//! The errors of a fit without effects, from passes over its rows.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::add_transposed_product;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Runtime, Square, Triangle};
use taufit_solver::data::pass::{Scan, block_cost, triangle_cost};
use taufit_solver::data::survey::survey_rows;
use taufit_solver::data::wire::{Sent, decode, encode};
use taufit_solver::{Proof, RowSource};

use super::band::{Band, Facts, Piece, hard_score};
use super::copies::Copies;
use super::found::{Near, Smoothed, coefficient_axes};
use super::level::{LONE, Population, mark_lone, mean_square, settle};
use super::passes::{Census, Gather};
use super::rival::{Contest, Rival};
use super::window::{Aim, Move, ON_FIT, Sparsity, by_row, widest};
use crate::inference::moments::Coordinates;
use crate::inference::weighting::Weighting;
use crate::{Error, Result};

/// Rows that are far away are thinned to this many times the most that the windows hold, if there
/// is no room for more. Only a heap or a start that is far too wide gives so many.
const THINNED: f64 = 8.0;
/// The errors of a level take about as long as this many fits.
const SOLVES_A_LEVEL: usize = 3;

/// The rows at one level.
struct Passes<'a, D> {
    data: &'a D,
    /// The last pass, and the sum of `s s'` that it found.
    gather: Gather,
    squares: Square,
    /// The weighted sum of the rows, in whitened coordinates.
    sum: &'a [f64],
    runtime: Runtime<'a>,
}

/// What gives the density and the smoothed score of any row.
#[derive(Serialize, Deserialize)]
struct Window {
    gather: Gather,
    moves: Vec<Move>,
    shift: Vec<f64>,
}

impl Gather {
    /// Centres the pass on the exact fit plus `shift`. Both arguments are in whitened coordinates.
    fn aim_at(&mut self, shift: &[f64], sparsity: &Sparsity) {
        let whitening = &self.whitening.0;
        self.centre = self.exact.clone();
        add_scaled(&mut self.centre, 1.0, &whitening.times(shift));
        let unwhitened = |Sent(metric): &Sent<Triangle>| {
            let mut matrix = Square::zeros(metric.side());
            for j in 0..metric.side() {
                matrix.column_mut(j).copy_from_slice(&whitening.times(metric.column(j)));
            }
            Sent(Triangle::new(matrix))
        };
        self.sparsity = Sparsity { metric: sparsity.metric.as_ref().map(unwhitened), ..*sparsity };
    }

    /// The band of these rows, with nothing outside it yet.
    fn band<'a>(
        &self,
        Copies { rows, copies }: Copies,
        halvings: i32,
        shift: &[f64],
        runtime: Runtime<'a>,
    ) -> Result<Band<'a>> {
        ensure_room((rows.len() * (rows.width + 24)) as f64)?;
        let cost = block_cost(rows.width, 3 * triangle_cost(rows.width) + 100);
        let add = |pieces: &mut Vec<Piece>, index: usize, block: &mut Option<_>| {
            let copies = copies.get(index * BLOCK_ROWS..).unwrap_or_default();
            pieces.extend(block.take().map(|block| self.piece(&block, copies, halvings)));
            Ok::<_, Error>(())
        };
        let mut blocks = Vec::from_iter(rows.blocks.into_iter().map(Some));
        Ok(Band {
            aim: self.aim,
            pieces: runtime.fold(&mut blocks, cost, Vec::new, add, Vec::extend)?,
            effects: None,
            outside: Vec::new(),
            shift: shift.to_vec(),
            thinned: halvings > 0,
            runtime,
        })
    }
}

impl<'a, D: Scan> Population<'a> for Passes<'a, D> {
    fn band(&mut self, shift: &[f64], sparsity: &Sparsity) -> Result<Band<'a>> {
        self.gather.aim_at(shift, sparsity);
        let (gather, tau) = (&self.gather, self.gather.aim.tau);
        let (found, whitening) = (self.data.scan(gather, self.runtime)?, &gather.whitening.0);
        if gather.squares {
            let mut sum = found.squares.sum.0;
            sum.mirror();
            self.squares = if gather.row_by_row { sum } else { whitening.congruent(&sum) };
        }
        let rows = match gather.aim.heap > 0.0 {
            true => Copies::merged(found.rows, self.runtime)?,
            false => Copies::unmerged(found.rows),
        };
        let mut band = gather.band(rows, found.halvings, shift, self.runtime)?;
        band.outside = band.sum(shift.len(), |sums, _, Piece { x, facts, .. }| {
            let scores = by_row(|i| -facts.weight[i] * hard_score(tau, facts.collected[i]));
            add_transposed_product(x, &scores, sums);
        })?;
        add_scaled(&mut band.outside, 1.0, &whitening.transposed_times(&found.score));
        Ok(band)
    }

    fn variance(&self, band: &mut Band<'_>) -> Result<Square> {
        let tau = band.aim.tau;
        let mut variance = band.gram(|Facts { weight, scale, collected, now, .. }| {
            let hard = |i: usize| hard_score(tau, collected[i]).powi(2);
            by_row(|i| weight[i] * scale[i] * (mean_square(tau, now.score[i]) - hard(i)))
        })?;
        variance.add_scaled(1.0, &self.squares);
        Ok(variance)
    }

    fn rival(&self, value: f64) -> Result<Rival> {
        let Gather { aim, weigh, unit, whitening: Sent(whitening), exact, .. } = &self.gather;
        let flat = whitening.times(&Vec::from_iter(self.sum.iter().map(|sum| value * sum)));
        let mut away = exact.clone();
        add_scaled(&mut away, -1.0, &flat);
        whitening.solve(&mut away);
        let contest =
            Contest { tau: aim.tau, flat, exact: exact.clone(), weigh: *weigh, unit: *unit };
        Ok(Rival { away, excess: self.data.scan(&contest, self.runtime)? })
    }
}

/// `source` must hold the rows that `proof` was fitted to. The parts of the job are the levels.
pub fn smoothed(
    source: &impl RowSource,
    proof: &Proof,
    weighting: Weighting,
    runtime: Runtime<'_>,
) -> Result<Smoothed> {
    // A sum of sampling weights would not say how many observations it stands for.
    let solves =
        if weighting == Weighting::Frequency { SOLVES_A_LEVEL * proof.levels.len() } else { 0 };
    match proof.merged(source, solves, runtime)? {
        Some((distinct, proof)) => {
            smoothed_as_given(&distinct.source(), &proof, weighting, runtime)
        }
        None => smoothed_as_given(source, proof, weighting, runtime),
    }
}

fn smoothed_as_given(
    source: &impl RowSource,
    proof: &Proof,
    weighting: Weighting,
    runtime: Runtime<'_>,
) -> Result<Smoothed> {
    let (frame, width) = (&proof.frame, proof.frame.kept.len());
    ensure_room(((8 * proof.levels.len() + 70) * frame.width().pow(2)) as f64)?;
    let (weigh, tolerance) = (weighting.in_frame(frame), ON_FIT * frame.spread);
    let survey = proof.survey(source, (0, 0.5), survey_rows(width), runtime)?.whitening;
    let rough = Coordinates::new(survey.transform, survey.condition);
    let fits = proof.levels.iter().map(|level| (level.tau, level.coef.clone())).collect();
    let census = Census { fits, tolerance, transform: rough.for_rows(), weigh };
    let counted = proof.reading(source, |data| data.scan(&census, runtime))?;
    let (totals, row_by_row) = (counted.totals, census.transform.is_some());
    let (unit, rows) = (totals.weight / totals.squares, totals.effective_rows());
    let mut gram = rough.of_sum(counted.gram.sum.0);
    gram.scale(unit);
    let whitening = rough.whitened(&gram).ok_or(Error::Overflow)?.into_transform();
    let directions = Vec::from_iter((0..width).map(|j| frame.direction(whitening.column(j))));
    let coefficients = coefficient_axes(&directions, frame.width());
    let sum = Vec::from_iter(whitening.transposed_times(&counted.sum).iter().map(|sum| unit * sum));

    let level = |k: usize| {
        let (tau, exact) = (proof.levels[k].tau, &proof.levels[k].coef);
        let mut lone = vec![false; coefficients.len()];
        let Some(aim) = Aim::new(tau, counted.levels[k], rows, width as f64, tolerance) else {
            return Ok((None, lone));
        };
        let gather = Gather {
            aim,
            weigh,
            unit,
            whitening: Sent(whitening.clone()),
            row_by_row,
            exact: exact.clone(),
            centre: exact.clone(),
            sparsity: Sparsity { common: 0.0, metric: None },
            // At the median, every score of equally weighted rows has the square 1/4.
            squares: tau != 0.5 || rows < (1.0 - 1e-13) * totals.rows,
            most: source
                .room()
                .map_or(usize::MAX, |room| room.max((THINNED * aim.most_rows()) as usize)),
        };
        proof.reading(source, |data| {
            let mut squares = Square::zeros(width);
            squares.add_to_diagonal(0.25);
            let mut passes = Passes { data, gather, squares, sum: &sum, runtime };
            let Some(mut settled) = settle(&mut passes, aim, width)? else {
                return Ok((None, lone));
            };
            let mut level = settled.level(&passes, &coefficients)?;
            for Piece { x, facts, .. } in &settled.band.pieces {
                for i in (0..x.len()).filter(|&i| facts.scale[i] * facts.leverage[i] > LONE) {
                    mark_lone(&Vec::from_iter(x.row(i)), facts.scale[i], &coefficients, &mut lone);
                }
            }
            let (mut gather, moves) = (passes.gather, settled.moves);
            gather.aim_at(&level.shift, widest(&moves));
            (gather.squares, gather.most) = (false, usize::MAX);
            level.window = encode(&Window { gather, moves, shift: level.shift.clone() });
            Ok((Some(level), lone))
        })
    };
    let held = (THINNED * 100.0) as usize * (width + 40);
    let found =
        source.abreast((proof.levels.len(), held), |k| level(k).inspect(|_| runtime.advance(1)))?;
    let lone = Vec::from_iter((0..frame.width()).map(|j| found.iter().any(|(_, lone)| lone[j])));
    let scaled = |j| Vec::from_iter(whitening.column(j).iter().map(|entry| unit * entry));
    Ok(Smoothed {
        rows: totals.rows,
        effective_rows: rows,
        transform: (0..width).map(scaled).collect(),
        directions,
        levels: found.into_iter().map(|(level, _)| level).collect(),
        lone,
        group_length: None,
    })
}

/// Those of the fitted rows in `source` that lie within the [`super::Level::window`] of a level.
pub fn near_rows(
    source: &impl RowSource,
    proof: &Proof,
    window: &[u8],
    runtime: Runtime<'_>,
) -> Result<Near> {
    let Window { gather, moves, shift } = decode(window)?;
    let rows = proof.reading(source, |data| data.scan(&gather, runtime))?.rows;
    let mut band = gather.band(Copies::unmerged(rows), 0, &shift, runtime)?;
    band.follow(&moves)?;
    band.evaluate()?;
    let mut near = Near::default();
    for Piece { x, facts, .. } in &band.pieces {
        for i in 0..x.len() {
            let gain = facts.now.score[i] - hard_score(band.aim.tau, facts.exact[i]);
            near.ids.push(facts.ids[i] as i64);
            near.values.extend([gain, facts.now.density[i]].map(|term| facts.weight[i] * term));
            near.values.extend(x.row(i));
        }
    }
    Ok(near)
}
