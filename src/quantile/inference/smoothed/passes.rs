//! The two reads of all rows: one that all levels share, and one that collects a level's band.

use serde::{Deserialize, Serialize};
use taufit_linalg::hash::uniform;
use taufit_linalg::kernels::{add_transposed_product, transform};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Square, Strip, Triangle};
use taufit_solver::data::field::{ID, RESPONSE};
use taufit_solver::data::pass::{Pass, add_transformed_gram, triangle_cost};
use taufit_solver::data::residuals::residuals;
use taufit_solver::data::rows::Rows;
use taufit_solver::data::wire::{Portable, Sent, Wire};

use super::band::{Facts, Piece, hard_score};
use super::window::{Aim, Residuals, Sparsity, by_row, squared_lengths};
use crate::inference::weighting::{Totals, Weigh};

/// The band reaches this many of the widest kernels to either side of the fit.
const REACH: f64 = 5.0;
/// Up to this many rows, it has them all.
const FEW_ROWS: f64 = 2000.0;

/// A Gram matrix whose rows may be transformed first.
#[derive(Serialize, Deserialize)]
pub(super) struct GramSum {
    pub sum: Sent<Square>,
    #[serde(skip)]
    scratch: Option<Block>,
}

impl GramSum {
    fn zeros(width: usize) -> Self {
        Self { sum: Sent(Square::zeros(width)), scratch: None }
    }

    fn add(&mut self, block: &Block, factors: &[f64], triangle: Option<&Triangle>) {
        add_transformed_gram(block, factors, triangle, (&mut self.sum.0, &mut self.scratch));
    }
}

/// The pass that finds `G`, and each level's loss and ties.
#[derive(Serialize, Deserialize)]
pub(crate) struct Census {
    /// Each level and its coefficients.
    pub(super) fits: Vec<(f64, Vec<f64>)>,
    pub(super) tolerance: f64,
    pub(super) transform: Option<Sent<Triangle>>,
    pub(super) weigh: Weigh,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Counted {
    pub(super) gram: GramSum,
    /// The weighted sum of the rows.
    pub(super) sum: Vec<f64>,
    pub(super) totals: Totals,
    pub(super) levels: Vec<Residuals>,
}

impl Portable for Census {
    const NAME: &str = "census";
}

impl Pass for Census {
    type Summary = Counted;

    fn cost(&self) -> usize {
        self.fits.first().map_or(0, |(_, coef)| {
            triangle_cost(coef.len()) + self.fits.len() * (2 * coef.len() + 10)
        })
    }

    fn start(&self, width: usize) -> Counted {
        let levels = vec![Residuals::default(); self.fits.len()];
        Counted {
            gram: GramSum::zeros(width),
            sum: vec![0.0; width],
            totals: Totals::default(),
            levels,
        }
    }

    fn visit(&self, sums: &mut Counted, _: usize, block: &Block) {
        let (counts, scales) = self.weigh.split(block);
        let weights = by_row(|i| counts[i] * scales[i]);
        sums.totals.add(Totals::of(&counts, &scales));
        sums.gram.add(block, &weights, self.transform.as_ref().map(|sent| &sent.0));
        add_transposed_product(block, &weights, &mut sums.sum);
        for (sums, (tau, coef)) in sums.levels.iter_mut().zip(&self.fits) {
            let all = residuals(block, coef);
            let residuals = by_row(|i| if weights[i] > 0.0 { all[i] } else { 0.0 });
            sums.add(Residuals::of(&residuals, &weights, &counts, *tau, self.tolerance));
        }
    }

    fn merge(&self, sums: &mut Counted, later: Counted) {
        sums.gram.sum.0.add_scaled(1.0, &later.gram.sum.0);
        add_scaled(&mut sums.sum, 1.0, &later.sum);
        sums.totals.add(later.totals);
        sums.levels.iter_mut().zip(later.levels).for_each(|(sums, later)| sums.add(later));
    }

    fn wire(&self) -> Option<Wire<Counted>> {
        Wire::of(self)
    }
}

/// The pass that collects the rows near a fit, and sums the scores of all rows without smoothing.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gather {
    pub(super) aim: Aim,
    pub(super) weigh: Weigh,
    /// The factor that makes the weights add up to the effective number of rows.
    pub(super) unit: f64,
    /// To the coordinates in which `G` is the identity, and whether sums need rows in those.
    pub(super) whitening: Sent<Triangle>,
    pub(super) row_by_row: bool,
    /// The exact fit, the fit that the band lies about, and the sparsity, in the proof's coordinates.
    pub(super) exact: Vec<f64>,
    pub(super) centre: Vec<f64>,
    pub(super) sparsity: Sparsity,
    /// Whether to sum the squares of the scores.
    pub(super) squares: bool,
    /// A band of more rows than this is thinned.
    pub(super) most: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Gathered {
    pub(super) rows: Rows,
    /// How many times the chance of a row to be kept was halved.
    pub(super) halvings: i32,
    pub(super) score: Vec<f64>,
    pub(super) squares: GramSum,
}

impl Gather {
    fn reach(&self, block: &Block, leverages: &Strip) -> Strip {
        let widest = self.sparsity.widest(&self.aim, block, leverages);
        let times = if self.aim.rows <= FEW_ROWS { f64::INFINITY } else { REACH };
        by_row(|i| times * widest[i])
    }

    /// The chance that a thinned band keeps a row. It follows the leverage, so rare rows stay.
    fn chance(&self, halvings: i32, leverage: f64) -> f64 {
        let relative = leverage / self.aim.mean_leverage();
        if halvings == 0 { 1.0 } else { (0.5f64.powi(halvings) * relative.max(1.0)).min(1.0) }
    }

    /// Adds the rows that are `wanted` and that the present thinning keeps.
    fn keep(
        &self,
        to: &mut Gathered,
        block: &Block,
        leverages: &Strip,
        wanted: impl Fn(usize) -> bool,
    ) {
        let (mut rows, mut count) = ([0; BLOCK_ROWS], 0);
        for i in 0..block.len() {
            rows[count] = i as u8;
            count += usize::from(wanted(i));
        }
        let mut rows = rows[..count].to_vec();
        if to.halvings > 0 {
            let draw = |i: usize| uniform(block.field(ID)[i] as u64);
            rows.retain(|&i| draw(i.into()) < self.chance(to.halvings, leverages[usize::from(i)]));
        }
        to.rows.extend(block, &rows, None);
    }

    /// Thins the rows at least this often, and until they are few enough.
    fn thin(&self, band: &mut Gathered, halvings: i32) {
        while band.halvings < halvings || band.rows.len() > self.most {
            band.halvings += 1;
            let all = std::mem::replace(&mut band.rows, Rows::new(self.centre.len()));
            for block in &all.blocks {
                self.keep(band, block, &squared_lengths(block, &self.whitening.0), |_| true);
            }
        }
    }

    /// A block of the rows that were gathered, as the band holds it. Any `copies` count each row.
    pub(super) fn piece(&self, block: &Block, copies: &[f64], halvings: i32) -> Piece {
        let (mut counts, scales) = self.weigh.split(block);
        counts.iter_mut().zip(copies).for_each(|(count, copies)| *count *= copies);
        let (mut x, mut facts) =
            (Block::zeros(block.len(), block.width(), 0), Box::<Facts>::default());
        transform(block, &self.whitening.0, &mut x);
        facts.ids[..block.padded()].copy_from_slice(block.field(ID));
        facts.response[..block.padded()].copy_from_slice(block.field(RESPONSE));
        facts.leverage = squared_lengths(block, &self.whitening.0);
        facts.scale = by_row(|i| self.unit * scales[i]);
        facts.weight =
            by_row(|i| counts[i] * facts.scale[i] / self.chance(halvings, facts.leverage[i]));
        facts.reach = self.reach(block, &facts.leverage);
        (facts.exact, facts.collected) =
            (residuals(block, &self.exact), residuals(block, &self.centre));
        Piece::new(x, facts, &self.aim)
    }
}

impl Portable for Gather {
    const NAME: &str = "gather";
}

impl Pass for Gather {
    type Summary = Gathered;

    fn cost(&self) -> usize {
        2 * triangle_cost(self.centre.len())
    }

    fn start(&self, width: usize) -> Gathered {
        let squares = GramSum::zeros(if self.squares { width } else { 0 });
        Gathered { rows: Rows::new(width), halvings: 0, score: vec![0.0; width], squares }
    }

    fn visit(&self, band: &mut Gathered, _: usize, block: &Block) {
        let ((counts, scales), residuals) =
            (self.weigh.split(block), residuals(block, &self.centre));
        let scores = by_row(|i| self.unit * scales[i] * hard_score(self.aim.tau, residuals[i]));
        add_transposed_product(block, &by_row(|i| counts[i] * scores[i]), &mut band.score);
        if self.squares {
            let whitening = self.row_by_row.then_some(&self.whitening.0);
            band.squares.add(block, &by_row(|i| counts[i] * scores[i] * scores[i]), whitening);
        }
        let leverages = squared_lengths(block, &self.whitening.0);
        let reach = self.reach(block, &leverages);
        let near = |i: usize| (residuals[i].abs() < reach[i]) & (scales[i] * leverages[i] > 0.0);
        self.keep(band, block, &leverages, near);
        self.thin(band, 0);
    }

    fn merge(&self, band: &mut Gathered, mut later: Gathered) {
        add_scaled(&mut band.score, 1.0, &later.score);
        band.squares.sum.0.add_scaled(1.0, &later.squares.sum.0);
        self.thin(band, later.halvings);
        self.thin(&mut later, band.halvings);
        band.rows.append(later.rows);
        self.thin(band, 0);
    }

    fn wire(&self) -> Option<Wire<Gathered>> {
        Wire::of(self)
    }
}
