//! Weighted Gram matrices in well-conditioned coordinates, with a few totals from the same pass.

use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Square, Strip, Triangle};

use crate::Result;
use crate::pass::{Pass, Scan, add_transformed_gram, triangle_cost};

/// Up to this condition a Gram matrix keeps twelve digits when it is transformed instead of its rows.
const WELL_CONDITIONED: f64 = 100.0;

/// Totals over rows, and a minimum.
#[derive(Clone, Copy)]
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

    /// `Z' diag(v) Z` in full, and the total tally, where `fill` gives both for a block.
    pub fn moments(
        &self,
        rows: &impl Scan,
        fill: impl Fn(&Block, &mut [f64]) -> Tally + Sync,
        runtime: Runtime<'_>,
    ) -> Result<(Square, Tally)> {
        Ok(self.finish(rows.scan(&self.pass(fill), runtime)?))
    }

    /// The pass of [`Coordinates::moments`], whose result [`Coordinates::finish`] takes.
    pub fn pass(
        &self,
        fill: impl Fn(&Block, &mut [f64]) -> Tally + Sync,
    ) -> impl Pass<Summary = Sums> {
        Moments { coordinates: self, fill }
    }

    pub fn finish(&self, ((mut gram, _), tally): Sums) -> (Square, Tally) {
        gram.mirror();
        (if self.row_by_row { gram } else { self.transform.congruent(&gram) }, tally)
    }
}

type Sums = ((Square, Option<Block>), Tally);

struct Moments<'a, F> {
    coordinates: &'a Coordinates,
    fill: F,
}

impl<F: Fn(&Block, &mut [f64]) -> Tally + Sync> Pass for Moments<'_, F> {
    type Summary = Sums;

    fn cost(&self) -> usize {
        triangle_cost(self.coordinates.transform.side())
    }

    fn start(&self, width: usize) -> Self::Summary {
        ((Square::zeros(width), None), Tally::of([0.0; 3]))
    }

    fn visit(&self, (gram, tally): &mut Self::Summary, _: usize, block: &Block) {
        let (mut factors, Coordinates { transform, row_by_row }) =
            (Strip::default(), self.coordinates);
        tally.add((self.fill)(block, &mut factors));
        add_transformed_gram(block, &factors, row_by_row.then_some(transform), gram);
    }

    fn merge(&self, (gram, tally): &mut Self::Summary, later: Self::Summary) {
        gram.0.add_scaled(1.0, &later.0.0);
        tally.add(later.1);
    }
}
