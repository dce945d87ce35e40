//! Weighted Gram matrices in well-conditioned coordinates, with a few totals from the same pass.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::sum;
use taufit_linalg::square::dot;
use taufit_linalg::{Block, Runtime, Square, Strip, Triangle};
use taufit_solver::data::pass::{Pass, Scan, add_transformed_gram, triangle_cost};
use taufit_solver::data::residuals::residuals;
use taufit_solver::data::wire::{Portable, Sent, Wire};

use super::density::Kernel;
use super::tally::{TIED, Tally};
use super::weighting::{Weigh, times_squares};
use crate::Result;

/// Up to this condition a Gram matrix keeps twelve digits when it is transformed instead of its rows.
const WELL_CONDITIONED: f64 = 100.0;

/// What each row counts for in a Gram matrix.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Factors {
    /// Those of `J`. The tally has the observations, their weight, and its squares.
    Squares(Weigh),
    /// Those of `H` at a fit.
    Density { kernel: Kernel, centre: Vec<f64>, weigh: Weigh },
}

/// `Z' diag(v) Z` in full for some factors `v`, its part from any rows on the fit, and their tally.
pub(super) struct Summed {
    pub gram: Square,
    pub on_fit: Square,
    pub tally: Tally,
}

/// The coordinates `z = transform' x`.
pub(super) struct Coordinates {
    transform: Triangle,
    row_by_row: bool,
}

impl Coordinates {
    pub fn new(transform: Triangle, condition: f64) -> Self {
        Self { transform, row_by_row: condition > WELL_CONDITIONED }
    }

    /// The coordinates in which `gram`, given in these, is the identity.
    pub fn whitened(self, gram: &Square) -> Option<Self> {
        Some(Self { transform: self.transform.divided_by(&gram.cholesky()?), ..self })
    }

    pub fn into_transform(self) -> Triangle {
        self.transform
    }

    pub fn moments(
        &self,
        rows: &impl Scan,
        factors: Factors,
        runtime: Runtime<'_>,
    ) -> Result<Summed> {
        Ok(self.finish(rows.scan(&self.pass(factors), runtime)?))
    }

    /// The pass of [`Coordinates::moments`], whose result [`Coordinates::finish`] takes.
    pub fn pass(&self, factors: Factors) -> Moments {
        Moments { width: self.transform.side(), transform: self.for_rows(), factors }
    }

    /// What a pass must transform each row by, if anything, before it adds it to a Gram matrix.
    pub fn for_rows(&self) -> Option<Sent<Triangle>> {
        self.row_by_row.then(|| Sent(self.transform.clone()))
    }

    /// The matrix whose upper triangle such a pass has summed, in these coordinates.
    pub fn of_sum(&self, mut sum: Square) -> Square {
        sum.mirror();
        if self.row_by_row || sum.trace() == 0.0 { sum } else { self.transform.congruent(&sum) }
    }

    pub fn finish(&self, Sums { gram, on_fit, tally, .. }: Sums) -> Summed {
        let [gram, on_fit] = [gram, on_fit].map(|Sent(sum)| self.of_sum(sum));
        Summed { gram, on_fit, tally }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    gram: Sent<Square>,
    on_fit: Sent<Square>,
    tally: Tally,
    #[serde(skip)]
    scratch: Option<Block>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Moments {
    width: usize,
    /// What each row is transformed by first.
    transform: Option<Sent<Triangle>>,
    factors: Factors,
}

impl Portable for Moments {
    const NAME: &str = "moments";
}

impl Pass for Moments {
    type Summary = Sums;

    fn cost(&self) -> usize {
        triangle_cost(self.width)
    }

    fn start(&self, width: usize) -> Sums {
        let zeros = || Sent(Square::zeros(width));
        Sums { gram: zeros(), on_fit: zeros(), tally: Tally::of([0.0; 3]), scratch: None }
    }

    fn visit(&self, sums: &mut Sums, _: usize, block: &Block) {
        let (mut factors, transform) =
            (Strip::default(), self.transform.as_ref().map(|sent| &sent.0));
        let mut add = |factors: &[f64], to: &mut Sent<Square>| {
            add_transformed_gram(block, factors, transform, (&mut to.0, &mut sums.scratch))
        };
        match &self.factors {
            Factors::Squares(weigh) => {
                let (counts, scales) = weigh.split(block);
                times_squares(&counts, &scales, &mut factors);
                sums.tally.add(Tally::of([sum(&counts), dot(&counts, &scales), sum(&factors)]));
                add(&factors, &mut sums.gram);
            }
            Factors::Density { kernel, centre, weigh } => {
                let residuals = residuals(block, centre);
                let tally = kernel.fill(block, &residuals, *weigh, &mut factors);
                sums.tally.add(tally);
                add(&factors, &mut sums.gram);
                if tally.sums[TIED] > 0.0 {
                    for (factor, &residual) in factors.iter_mut().zip(residuals.iter()) {
                        *factor *= f64::from(residual == 0.0);
                    }
                    add(&factors, &mut sums.on_fit);
                }
            }
        }
    }

    fn merge(&self, sums: &mut Sums, later: Sums) {
        sums.gram.0.add_scaled(1.0, &later.gram.0);
        sums.on_fit.0.add_scaled(1.0, &later.on_fit.0);
        sums.tally.add(later.tally);
    }

    fn wire(&self) -> Option<Wire<Sums>> {
        Wire::of(self)
    }
}
