//! The shape of the balls, learnt from how the coefficients have moved so far.
//!
//! Any shape is correct. One that is long where the coefficients move fast holds them for many more
//! steps, above all when the noise is unequal or the covariates have heavy tails.

use taufit_linalg::square::add_scaled;
use taufit_linalg::{Square, Triangle};
use taufit_solver::PerColumn;

/// A move is measured over this many vertices, so that it shows the trend as well as the zigzag.
const LAG: usize = 8;
/// The fewest new moves that a shape is learnt from.
const MOVES: PerColumn = PerColumn { each: 2, plus: 8 };
/// The weight that the earlier shape keeps.
const MEMORY: f64 = 0.3;
/// The least share of the variance in any direction, which keeps distances accurate.
const RIDGE: f64 = 1e-11;

pub(super) struct Spread<'a> {
    whitening: &'a Triangle,
    /// The balls are round in the coordinates `transform^-1 b`.
    pub transform: Triangle,
    /// The mean square of the whitened moves, with a trace of about 1.
    shape: Square,
    /// The vertices seen.
    seen: usize,
}

impl<'a> Spread<'a> {
    pub fn new(whitening: &'a Triangle) -> Self {
        let mut shape = Square::identity(whitening.side());
        shape.scale(1.0 / whitening.side() as f64);
        Self { whitening, transform: whitening.clone(), shape, seen: 0 }
    }

    /// Takes in the new ones among `vertices`, which are vertices by coefficients.
    pub fn learn(&mut self, vertices: &[f64]) {
        let width = self.whitening.side();
        let new = &vertices[self.seen * width..];
        if new.len() / width < LAG * MOVES.at(width) {
            return;
        }
        self.seen += new.len() / width;
        let (mut moves, mut change) = (Square::zeros(width), vec![0.0; width]);
        for span in new.windows((LAG + 1) * width).step_by(LAG * width) {
            change.copy_from_slice(&span[LAG * width..]);
            add_scaled(&mut change, -1.0, span);
            self.whitening.solve(&mut change);
            (0..width).for_each(|j| add_scaled(moves.column_mut(j), change[j], &change));
        }
        if !moves.trace().is_normal() {
            return;
        }
        self.shape.scale(MEMORY);
        self.shape.add_scaled((1.0 - MEMORY) / moves.trace(), &moves);
        self.shape.add_to_diagonal(RIDGE);
        if let Some(root) = self.shape.inverse().cholesky() {
            self.transform = self.whitening.divided_by(&root);
        }
    }
}
