//! Gram-Schmidt on a Gram matrix, where the caller decides which columns to keep.

use faer::{Mat, MatRef};

use crate::Square;
use crate::square::{add_scaled, dot};

/// The kept columns are taken out of this many later ones at once, by two matrix products.
const PANEL: usize = 48;

/// Orthogonalises columns, which must be taken in order.
pub struct GramSchmidt<'a> {
    gram: &'a Square,
    /// The combinations that were kept, each padded to the side of `gram`.
    kept: Vec<f64>,
    /// For each column of the current panel, its overlaps with those kept before the panel.
    overlaps: Mat<f64>,
    /// The combinations that those overlaps add up to.
    projections: Mat<f64>,
}

/// What the kept columns leave of a column.
pub struct Remainder {
    /// Its factors on the columns up to this one.
    pub combination: Vec<f64>,
    /// Its squared length.
    pub square: f64,
}

impl<'a> GramSchmidt<'a> {
    pub fn new(gram: &'a Square) -> Self {
        let kept = Vec::with_capacity(gram.side() * gram.side());
        Self { gram, kept, overlaps: Mat::new(), projections: Mat::new() }
    }

    pub fn remainder(&mut self, column: usize) -> Remainder {
        let (side, place) = (self.gram.side(), column % PANEL);
        let products = &self.gram.column(column)[..=column];
        let (mut combination, mut square) = (vec![0.0; column + 1], products[column]);
        combination[column] = 1.0;
        if column >= PANEL {
            if place == 0 {
                self.begin_panel(column);
            }
            let overlaps = self.overlaps.col_as_slice(place);
            add_scaled(&mut combination, -1.0, self.projections.col_as_slice(place));
            square -= dot(overlaps, overlaps);
        }
        for earlier in self.kept.chunks(side).skip(self.overlaps.nrows()) {
            let overlap = dot(&earlier[..column], products);
            add_scaled(&mut combination, -overlap, &earlier[..column]);
            square -= overlap * overlap;
        }
        Remainder { combination, square }
    }

    /// Makes later columns orthogonal to this combination, which has length 1.
    pub fn keep(&mut self, combination: &[f64]) {
        let end = self.kept.len() + self.gram.side();
        self.kept.extend(combination);
        self.kept.resize(end, 0.0);
    }

    fn begin_panel(&mut self, first: usize) {
        let side = self.gram.side();
        let kept = MatRef::from_column_major_slice(&self.kept, side, self.kept.len() / side);
        let kept = kept.get(..first, ..);
        self.overlaps =
            kept.transpose() * self.gram.view().get(..first, first..side.min(first + PANEL));
        self.projections = kept * &self.overlaps;
    }
}
