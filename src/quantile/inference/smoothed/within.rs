//! The errors of the slopes of a fit with fixed effects. The band is all the rows.

use taufit_linalg::kernels::{add_gram, transform};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::quantile;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip, Triangle, require};
use taufit_solver::data::units::typical_size;

use super::band::{Band, Facts, Piece};
use super::effects::Effects;
use super::found::{Near, Smoothed, coefficient_axes};
use super::level::{LONE, Population, mark_lone, mean_square, settle};
use super::rival::{Rival, add_excess};
use super::window::{Aim, ON_FIT, Residuals, Sparsity, by_row};
use crate::inference::weighting::{Totals, Weighting};
use crate::{Error, Result};

/// A fit with fixed effects, and its rows.
pub struct Panel<'a> {
    /// The columns that are not aliased, one after another.
    pub columns: &'a [f64],
    pub sets: Vec<&'a [i64]>,
    pub response: &'a [f64],
    pub weights: &'a [f64],
    pub weighting: Weighting,
    pub taus: &'a [f64],
    /// Those of each level, one after another.
    pub residuals: &'a [f64],
}

/// The rows of positive weight, less their effects, in coordinates in which `G` is the identity.
struct Within<'a> {
    ids: Vec<usize>,
    effects: Effects<'a>,
    blocks: Vec<Block>,
    counts: Vec<f64>,
    scales: Vec<f64>,
    weights: Vec<f64>,
    leverages: Vec<f64>,
    response: Vec<f64>,
    runtime: Runtime<'a>,
}

/// The same at one level.
struct AtLevel<'a> {
    rows: &'a Within<'a>,
    aim: Aim,
    residuals: Vec<f64>,
}

/// The values of the block that is number `index`.
pub(super) fn strip(values: &[f64], index: usize) -> Strip {
    let (mut strip, own) = (Strip::default(), &values[index * BLOCK_ROWS..]);
    strip.iter_mut().zip(own).for_each(|(to, from)| *to = *from);
    strip
}

impl<'a> Population<'a> for AtLevel<'a> {
    fn band(&mut self, shift: &[f64], _: &Sparsity) -> Result<Band<'a>> {
        let Self { rows, aim, residuals } = &*self;
        let piece = |(index, x): (usize, &Block)| {
            let mut facts = Box::<Facts>::default();
            facts.response = strip(&rows.response, index);
            (facts.weight, facts.scale) = (strip(&rows.weights, index), strip(&rows.scales, index));
            (facts.exact, facts.collected) = (strip(residuals, index), strip(residuals, index));
            facts.leverage = strip(&rows.leverages, index);
            facts.reach.fill(f64::INFINITY);
            Piece::new(x.clone(), facts, aim)
        };
        Ok(Band {
            aim: *aim,
            pieces: rows.blocks.iter().enumerate().map(piece).collect(),
            effects: Some(&rows.effects),
            outside: vec![0.0; shift.len()],
            shift: shift.to_vec(),
            thinned: false,
            runtime: rows.runtime,
        })
    }

    fn variance(&self, band: &mut Band<'_>) -> Result<Square> {
        let tau = self.aim.tau;
        band.gram(|Facts { weight, scale, now, .. }| {
            by_row(|i| weight[i] * scale[i] * mean_square(tau, now.score[i]))
        })
    }

    fn rival(&self, value: f64) -> Result<Rival> {
        let rows = self.rows;
        let mut rival = Rival { away: vec![0.0; rows.blocks[0].width()], excess: [0.0; 4] };
        for (i, &exact) in self.residuals.iter().enumerate() {
            let (flat, x) = (rows.response[i] - value, rows.row(i));
            add_scaled(&mut rival.away, rows.weights[i] * (flat - exact), &x);
            add_excess(
                &mut rival.excess,
                self.aim.tau,
                (rows.counts[i], rows.scales[i]),
                flat,
                exact,
            );
        }
        Ok(rival)
    }
}

impl Within<'_> {
    fn row(&self, i: usize) -> Vec<f64> {
        self.blocks[i / BLOCK_ROWS].row(i % BLOCK_ROWS).collect()
    }

    /// Takes in the columns, and returns the map from the new coordinates to their coefficients.
    fn whiten(&mut self, columns: &[f64], all: usize) -> Result<Triangle> {
        let (mut kept, mut units) = (Vec::new(), Vec::new());
        for column in columns.chunks(all) {
            let size = self.ids.iter().fold(0.0, |size, &id| column[id].abs().max(size));
            // The effects span a constant, and taking it out first keeps the digits of a timestamp.
            let first = column[self.ids[0]];
            kept.extend(self.ids.iter().map(|&id| (0.5 * column[id] - 0.5 * first) / size));
            units.push(0.5 / size);
        }
        self.effects.remove(&self.weights, &mut kept, 2, self.runtime)?;
        let (count, width) = (self.ids.len(), units.len());
        for first in (0..count).step_by(BLOCK_ROWS) {
            let len = BLOCK_ROWS.min(count - first);
            let mut block = Block::zeros(len, width, 0);
            for j in 0..width {
                block.column_mut(j)[..len].copy_from_slice(&kept[j * count + first..][..len]);
            }
            self.blocks.push(block);
        }
        // The second round removes what the first left by rounding.
        let mut whitening = Triangle::diagonal(&units);
        for _ in 0..2 {
            let mut gram = Square::zeros(width);
            for (index, block) in self.blocks.iter().enumerate() {
                add_gram(block, &strip(&self.weights, index), &mut gram);
                self.runtime.check()?;
            }
            let root = gram.cholesky().ok_or(Error::Overflow)?;
            let step = Triangle::diagonal(&vec![1.0; width]).divided_by(&root);
            self.runtime.for_each(&mut self.blocks, BLOCK_ROWS * width * width, |_, block| {
                transform(&block.clone(), &step, block);
            })?;
            whitening = whitening.divided_by(&root);
        }
        Ok(whitening)
    }
}

/// The errors of the slopes. The parts of the job are the levels.
///
/// With `keep_rows` come the rows of each level, and then the rows under their squared weights.
pub fn smoothed_within(
    panel: &Panel<'_>,
    keep_rows: bool,
    runtime: Runtime<'_>,
) -> Result<(Smoothed, Vec<Near>)> {
    let all = panel.response.len();
    let ids = Vec::from_iter((0..panel.weights.len()).filter(|&id| panel.weights[id] > 0.0));
    let labelled =
        |set: &&[i64]| set.len() == all && set.iter().all(|code| (0..all as i64).contains(code));
    let shaped = panel.weights.len() == all && panel.residuals.len() == all * panel.taus.len();
    let filled = !(ids.is_empty() || panel.sets.is_empty() || panel.columns.is_empty());
    let valid = shaped && filled && panel.columns.len().is_multiple_of(all);
    require(valid && panel.sets.iter().all(labelled), || {
        "the rows do not match the effects".into()
    })?;
    let width = panel.columns.len() / all;
    let kept_levels = if keep_rows { panel.taus.len() } else { 0 };
    ensure_room((all * (3 * width + 32 + kept_levels * (width + 3)) + 70 * width * width) as f64)?;

    let pick = |values: &[f64], unit: f64| Vec::from_iter(ids.iter().map(|&id| values[id] / unit));
    let ones = vec![1.0; ids.len()];
    let (counts, mut scales) = match panel.weighting {
        Weighting::Frequency => (pick(panel.weights, 1.0), ones),
        Weighting::Sampling => {
            (ones, pick(panel.weights, panel.weights.iter().fold(0.0, |a, b| b.max(a))))
        }
    };
    let totals = Totals::of(&counts, &scales);
    scales.iter_mut().for_each(|scale| *scale *= totals.weight / totals.squares);
    let middle = quantile(&mut pick(panel.response, 2.0), 0.5);
    let mut distances = Vec::from_iter(pick(panel.response, 2.0).iter().map(|y| y - middle));
    let spread = typical_size(&mut distances).unwrap_or(middle.abs().max(f64::MIN_POSITIVE));
    let weights = Vec::from_iter(counts.iter().zip(&scales).map(|(count, scale)| count * scale));
    let mut effects = Effects::new(&panel.sets, &ids);
    let labelled = effects.labelled(&weights, runtime)?;
    effects.analyse(labelled.as_ref(), runtime)?;
    let mut rows = Within {
        effects,
        blocks: Vec::new(),
        weights,
        leverages: Vec::new(),
        response: pick(panel.response, spread),
        ids: ids.clone(),
        counts,
        scales,
        runtime,
    };
    let whitening = rows.whiten(panel.columns, all)?;
    let direction = |j| Vec::from_iter(whitening.column(j).iter().map(|entry| spread * entry));
    let directions = Vec::from_iter((0..width).map(direction));
    let (coefficients, mut lone) = (coefficient_axes(&directions, width), vec![false; width]);
    rows.leverages = rows.effects.leverages(&rows.weights);
    for (i, least) in rows.effects.least_leverages(&rows.weights).into_iter().enumerate() {
        let own: f64 = rows.blocks[i / BLOCK_ROWS].row(i % BLOCK_ROWS).map(|x| x * x).sum();
        rows.leverages[i] += own;
        if rows.scales[i] * (own + least) > LONE {
            mark_lone(&rows.row(i), rows.scales[i], &coefficients, &mut lone);
        }
    }

    let (parameters, mut levels, mut kept) =
        ((width + rows.effects.count()) as f64, Vec::new(), Vec::new());
    for (&tau, residuals) in panel.taus.iter().zip(panel.residuals.chunks(all)) {
        let (residuals, mut sums, mut near) =
            (pick(residuals, spread), Residuals::default(), Near::default());
        for index in 0..rows.blocks.len() {
            let [own, weights, counts] =
                [&residuals, &rows.weights, &rows.counts].map(|all| strip(all, index));
            sums.add(Residuals::of(&own, &weights, &counts, tau, ON_FIT));
        }
        let mut level = None;
        let aim = Aim::new(tau, sums, totals.effective_rows(), parameters, ON_FIT);
        if let Some(mut at_level) = aim.map(|aim| AtLevel { rows: &rows, aim, residuals })
            && let aim = at_level.aim
            && let Some(mut settled) = settle(&mut at_level, aim, width)?
        {
            level = Some(settled.level(&at_level, &coefficients)?);
            if keep_rows {
                near.ids = rows.ids.iter().map(|&id| id as i64).collect();
                for Piece { x, facts, .. } in &settled.band.pieces {
                    for i in 0..x.len() {
                        let terms = [facts.now.score[i], facts.now.density[i]];
                        near.values.extend(terms.map(|term| facts.weight[i] * term));
                        near.values.extend(x.row(i));
                    }
                }
            }
        }
        levels.push(level);
        kept.push(near);
        runtime.advance(1);
    }
    let smoothed = Smoothed {
        rows: totals.rows,
        effective_rows: totals.effective_rows(),
        transform: Vec::new(),
        directions,
        levels,
        lone,
        group_length: Some(rows.effects.group_length(totals.rows)),
    };
    if keep_rows {
        // What shows how the information on each slope is spread over clusters.
        let mut plain =
            Near { ids: rows.ids.iter().map(|&id| id as i64).collect(), values: Vec::new() };
        for i in 0..rows.ids.len() {
            plain.values.extend([0.0, rows.weights[i] * rows.scales[i]]);
            plain.values.extend(rows.blocks[i / BLOCK_ROWS].row(i % BLOCK_ROWS));
        }
        kept.push(plain);
    }
    Ok((smoothed, kept))
}
