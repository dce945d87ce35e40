//! Conjugate gradients on the reduced equations `S b = v`, where their factor would fill in.
//!
//! Once the groups are eliminated, the block of a second set of effects is the Laplacian `L` of a
//! graph: two firms are joined by the workers that they share. The other columns are its *border*.
//! With `A` an approximate factor of `L`, the preconditioner is
//!
//! ```text
//! [A^-1 0; 0 0] + Z (Z'SZ)^-1 Z',    Z = [-A^-1 C; I],    S = [L C; C' D],
//! ```
//!
//! which is positive definite whatever `A` is, and is `S^-1` if `A` is exact.

use std::ops::Range;

use taufit_linalg::hash::mix;
use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::sparse_cholesky::{Analysis, Factor, Pattern};
use taufit_linalg::square::{add_scaled, dot};

use super::laplacian::{Approximate, Graph};
use crate::Result;
use crate::sparse::design::Design;

/// The share of its size that is added to each diagonal entry, to cover the rounding of the sums.
const RIDGE: f64 = 1e-13;
/// Solves take 5 to 50 steps. After this many, rounding is all that is left.
const MAX_STEPS: usize = 500;
/// A factor and a solve take as long as this many multiply-adds of a dense factor, for each entry.
const ENTRY_COST: f64 = 6000.0;
/// Each column of the border adds this many.
const BORDER_COST: f64 = 60.0;

/// The longest run of sparse columns that are dummies of one set: no row has two, and all are 1.
pub(super) fn longest_set(design: &Design) -> Range<usize> {
    // For each column, the first that a run which has it can begin at.
    let mut earliest = vec![0; design.sparse_width];
    for row in 0..design.rows() {
        let mut first = 0;
        for (column, value) in design.sparse.get(row) {
            earliest[column] = earliest[column].max(if value == 1.0 { first } else { column + 1 });
            first = column + 1;
        }
    }
    let mut start = 0;
    let runs = earliest.into_iter().enumerate().map(|(column, earliest)| {
        start = earliest.max(start);
        start..column + 1
    });
    runs.max_by_key(Range::len).unwrap_or_default()
}

/// What is known of the equations from their pattern.
pub(super) struct Bordered {
    pub pattern: Pattern,
    pub cost: f64,
    /// The columns of the graph, and the place of each in the order of elimination.
    set: Range<usize>,
    places: Vec<u32>,
    border: Analysis,
}

pub(super) struct Preconditioned<'a> {
    matrix: Matrix<'a>,
    graph: Approximate,
    /// The columns of `Z`, and the factor of `Z'SZ`.
    directions: Vec<Vec<f64>>,
    border: Factor<'a>,
}

struct Matrix<'a> {
    shape: &'a Bordered,
    values: Vec<f64>,
}

impl Bordered {
    /// The time of a factor and a solve, in multiply-adds of a dense factor.
    pub fn cost(pattern: &Pattern, set: &Range<usize>) -> f64 {
        let border = (pattern.side() - set.len()) as f64;
        let edges = (pattern.starts[set.end] - pattern.starts[set.start]) as f64;
        let products = pattern.rows.len() as f64 + pattern.side() as f64 * border / 8.0;
        ENTRY_COST * edges + BORDER_COST * border * products
    }

    pub fn new(pattern: Pattern, set: Range<usize>) -> Result<Self> {
        let border = pattern.side() - set.len();
        ensure_room((pattern.side() * border) as f64 + 16.0 * pattern.rows.len() as f64)?;
        let mut degrees = vec![0u32; set.len()];
        for_each_edge(&pattern, &set, |a, b, _| {
            degrees[a] += 1;
            degrees[b] += 1;
        });
        // In their own order, the vertices of a band would pile up the errors of the samples.
        let mut order = Vec::from_iter(0..set.len());
        order.sort_unstable_by_key(|&vertex| (degrees[vertex], mix(vertex as u64)));
        let mut places = vec![0; set.len()];
        order.iter().zip(0..).for_each(|(&vertex, place)| places[vertex] = place);
        let cost = Self::cost(&pattern, &set);
        Ok(Self { pattern, cost, set, places, border: Analysis::new(Pattern::full(border))? })
    }

    /// Takes what [`Analysis::factor`] does.
    pub fn factor(&self, mut values: Vec<f64>, sizes: &[f64]) -> Option<Preconditioned<'_>> {
        let Self { pattern, set, places, .. } = self;
        if !values.iter().all(|value| value.is_finite()) {
            return None;
        }
        let mut graph = Graph::new(set.len());
        let mut degrees = vec![0.0; set.len()];
        for_each_edge(pattern, set, |a, b, at| {
            if values[at] < 0.0 {
                graph.join(places[a], places[b], -values[at]);
                degrees[a] -= values[at];
                degrees[b] -= values[at];
            }
        });
        for ((column, &place), degree) in set.clone().zip(places).zip(degrees) {
            let diagonal = &mut values[pattern.starts[column + 1] - 1];
            let ground = (*diagonal - degree).max(0.0) + RIDGE * sizes[column];
            // A column without weight has no equation, and any pivot leaves it at 0.
            let ground = if ground > 0.0 { ground } else { 1.0 };
            (graph.ground[place as usize], *diagonal) = (ground, degree + ground);
        }
        let (graph, mut matrix) = (graph.factor(), Matrix { shape: self, values });

        let others = Vec::from_iter((0..set.start).chain(set.end..pattern.side()));
        let (mut directions, mut gram) = (Vec::<Vec<f64>>::new(), Vec::new());
        for &column in &others {
            let mut unit = vec![0.0; pattern.side()];
            unit[column] = -1.0;
            let mut direction = self.solve_graph(&graph, &matrix.times(&unit));
            direction[column] = 1.0;
            let image = matrix.times(&direction);
            directions.push(direction);
            gram.extend(directions.iter().map(|earlier| dot(earlier, &image)));
        }
        let sizes = Vec::from_iter(others.iter().map(|&column| sizes[column]));
        let border = self.border.factor(gram, &sizes)?;
        for (&column, size) in others.iter().zip(&sizes) {
            matrix.values[pattern.starts[column + 1] - 1] += RIDGE * size;
        }
        Some(Preconditioned { matrix, graph, directions, border })
    }

    /// `[A^-1 0; 0 0] vector`.
    fn solve_graph(&self, graph: &Approximate, vector: &[f64]) -> Vec<f64> {
        let (mut ordered, mut out) = (vec![0.0; self.set.len()], vec![0.0; vector.len()]);
        let pairs = || self.set.clone().zip(&self.places);
        pairs().for_each(|(column, &place)| ordered[place as usize] = vector[column]);
        graph.solve(&mut ordered);
        pairs().for_each(|(column, &place)| out[column] = ordered[place as usize]);
        out
    }
}

/// Visits the two ends of each edge, numbered within the set, and its place in the pattern.
fn for_each_edge(
    pattern: &Pattern,
    set: &Range<usize>,
    mut visit: impl FnMut(usize, usize, usize),
) {
    for column in set.clone() {
        for at in pattern.starts[column]..pattern.starts[column + 1] - 1 {
            if let Some(other) = pattern.rows[at].checked_sub(set.start) {
                visit(other, column - set.start, at);
            }
        }
    }
}

impl Matrix<'_> {
    fn times(&self, vector: &[f64]) -> Vec<f64> {
        checkpoint();
        let Pattern { starts, rows } = &self.shape.pattern;
        let mut out = vec![0.0; vector.len()];
        for (column, (ends, &own)) in starts.windows(2).zip(vector).enumerate() {
            let above = ends[0]..ends[1] - 1;
            let mut sum = self.values[above.end] * own;
            for (&row, value) in rows[above.clone()].iter().zip(&self.values[above]) {
                sum += value * vector[row];
                out[row] += value * own;
            }
            out[column] = sum;
        }
        out
    }
}

impl Preconditioned<'_> {
    fn precondition(&self, residual: &[f64]) -> Vec<f64> {
        let mut out = self.matrix.shape.solve_graph(&self.graph, residual);
        let mut factors = Vec::from_iter(self.directions.iter().map(|z| dot(z, residual)));
        self.border.solve(&mut factors);
        self.directions.iter().zip(factors).for_each(|(z, factor)| add_scaled(&mut out, factor, z));
        out
    }

    /// Replaces `v` by `b`, to about the relative error `tolerance` in the norm of `S`.
    pub fn solve(&self, vector: &mut [f64], tolerance: f64) {
        let mut residual = vector.to_vec();
        let mut direction = self.precondition(&residual);
        let mut energy = dot(&residual, &direction);
        let enough = tolerance * tolerance * energy;
        vector.fill(0.0);
        for _ in 0..MAX_STEPS {
            let image = self.matrix.times(&direction);
            let curvature = dot(&direction, &image);
            if curvature <= 0.0 {
                break;
            }
            add_scaled(vector, energy / curvature, &direction);
            add_scaled(&mut residual, -energy / curvature, &image);
            let mut next = self.precondition(&residual);
            let left = dot(&residual, &next);
            if left <= enough || left.is_nan() {
                break;
            }
            add_scaled(&mut next, left / energy, &direction);
            (direction, energy) = (next, left);
        }
    }
}
