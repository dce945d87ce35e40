//! Weighted Gram matrices in well-conditioned coordinates, with a few totals from the same pass.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::sum;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Square, Strip, Triangle};

use super::Kernel;
use super::weighting::{Weigh, times_squares};
use crate::Result;
use crate::pass::{Pass, Scan, add_transformed_gram, triangle_cost};
use crate::residuals::residuals;
use crate::source::wire::{Order, Sent, Wire};

/// Up to this condition a Gram matrix keeps twelve digits when it is transformed instead of its rows.
const WELL_CONDITIONED: f64 = 100.0;

/// Totals over rows, and a minimum.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub sums: [f64; 3],
    pub least: f64,
}

impl Tally {
    pub fn of(sums: [f64; 3]) -> Self {
        Self { sums, least: f64::INFINITY }
    }

    fn add(&mut self, other: Self) {
        add_scaled(&mut self.sums, 1.0, &other.sums);
        self.least = self.least.min(other.least);
    }
}

/// What each row counts for in a Gram matrix.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Factors {
    /// Those of `J`. The tally has the observations, their weight, and its squares.
    Squares(Weigh),
    /// Those of `H` at a fit, for all the rows or only for those that lie on it.
    Density { kernel: Kernel, centre: Vec<f64>, weigh: Weigh, only_on_fit: bool },
}

impl Factors {
    fn fill(&self, block: &Block, out: &mut [f64]) -> Tally {
        match self {
            Self::Squares(weigh) => {
                let (counts, scales) = weigh.split(block);
                times_squares(&counts, &scales, out);
                Tally::of([sum(&counts), dot(&counts, &scales), sum(out)])
            }
            Self::Density { kernel, centre, weigh, only_on_fit } => {
                let tally = kernel.fill(block, centre, *weigh, out);
                if *only_on_fit {
                    for (out, &residual) in out.iter_mut().zip(residuals(block, centre).iter()) {
                        *out *= f64::from(residual == 0.0);
                    }
                }
                tally
            }
        }
    }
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

    /// `Z' diag(v) Z` in full for the factors `v`, and their total tally.
    pub fn moments(
        &self,
        rows: &impl Scan,
        factors: Factors,
        runtime: Runtime<'_>,
    ) -> Result<(Square, Tally)> {
        Ok(self.finish(rows.scan(&self.pass(factors), runtime)?))
    }

    /// The pass of [`Coordinates::moments`], whose result [`Coordinates::finish`] takes.
    pub fn pass(&self, factors: Factors) -> Moments {
        let transform = self.row_by_row.then(|| Sent(self.transform.clone()));
        Moments { width: self.transform.side(), transform, factors }
    }

    pub fn finish(&self, Sums { gram: Sent(mut gram), tally, .. }: Sums) -> (Square, Tally) {
        gram.mirror();
        (if self.row_by_row { gram } else { self.transform.congruent(&gram) }, tally)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    gram: Sent<Square>,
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

impl Pass for Moments {
    type Summary = Sums;

    fn cost(&self) -> usize {
        triangle_cost(self.width)
    }

    fn start(&self, width: usize) -> Sums {
        Sums { gram: Sent(Square::zeros(width)), tally: Tally::of([0.0; 3]), scratch: None }
    }

    fn visit(&self, sums: &mut Sums, _: usize, block: &Block) {
        let (mut factors, transform) = (Strip::default(), self.transform.as_ref());
        sums.tally.add(self.factors.fill(block, &mut factors));
        let into = (&mut sums.gram.0, &mut sums.scratch);
        add_transformed_gram(block, &factors, transform.map(|sent| &sent.0), into);
    }

    fn merge(&self, sums: &mut Sums, later: Sums) {
        sums.gram.0.add_scaled(1.0, &later.gram.0);
        sums.tally.add(later.tally);
    }

    fn wire(&self) -> Option<Wire<Sums>> {
        Wire::of(Order::Moments(self.clone()))
    }
}
