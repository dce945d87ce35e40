//! An approximate Cholesky factor of a graph's Laplacian, of about the size of the graph.
//!
//! Eliminating a vertex joins all its neighbours to each other. Here a random tree on them stands
//! for that clique, with weights that make it right on average, so the edges never grow in number.
//! Weights are only added, multiplied and divided, so they may span any number of digits.

use taufit_linalg::hash::uniform;
use taufit_linalg::interrupt::checkpoint;

use crate::sparse::design::Lists;

/// The elimination asks whether to stop after this many vertices.
const CHECK_VERTICES: usize = 256;

/// An edge, as the earlier of its ends holds it.
#[derive(Clone, Copy)]
struct Edge {
    to: u32,
    weight: f64,
}

/// The matrix of the quadratic form `sum weight (x_a - x_b)^2 + sum ground x_a^2`.
pub(super) struct Graph {
    edges: Vec<Vec<Edge>>,
    /// Each is positive.
    pub ground: Vec<f64>,
}

/// `L D L'`, with the vertices in their own order.
pub(super) struct Approximate {
    /// The columns of `-L`, below its unit diagonal.
    shares: Lists,
    pivots: Vec<f64>,
}

impl Graph {
    pub fn new(vertices: usize) -> Self {
        Self { edges: vec![Vec::new(); vertices], ground: vec![0.0; vertices] }
    }

    #[inline]
    pub fn join(&mut self, a: u32, b: u32, weight: f64) {
        self.edges[a.min(b) as usize].push(Edge { to: a.max(b), weight });
    }

    /// Eliminates the vertices in their order. Those with few edges should be first.
    pub fn factor(mut self) -> Approximate {
        let vertices = self.ground.len();
        let (mut shares, mut pivots) = (Lists::with_capacity(vertices, 0), Vec::new());
        let (mut merged, mut sums) = (vec![0.0; vertices], Vec::new());
        for vertex in 0..vertices {
            if vertex % CHECK_VERTICES == 0 {
                checkpoint();
            }
            let mut star = std::mem::take(&mut self.edges[vertex]);
            star.iter().for_each(|edge| merged[edge.to as usize] += edge.weight);
            star.retain_mut(|edge| {
                edge.weight = std::mem::take(&mut merged[edge.to as usize]);
                edge.weight > 0.0
            });
            // The heaviest is first. Positive numbers are in the order of their bits.
            star.sort_unstable_by_key(|edge| !edge.weight.to_bits());
            let mut total = 0.0;
            sums.clear();
            sums.extend(star.iter().map(|edge| {
                total += edge.weight;
                total
            }));
            let (ground, pivot) = (self.ground[vertex], self.ground[vertex] + total);
            for (at, edge) in star.iter().enumerate() {
                let share = edge.weight / pivot;
                shares.push(edge.to as usize, share);
                self.ground[edge.to as usize] += share * ground;
                // Its edges to all the heavier neighbours become one, drawn by their weights.
                if let Some(&heavier) = sums[..at].last() {
                    let drawn = heavier * uniform((vertex << 32 | at) as u64);
                    let other = sums[..at - 1].partition_point(|&sum| sum <= drawn);
                    self.join(edge.to, star[other].to, share * heavier);
                }
            }
            shares.close();
            pivots.push(pivot);
        }
        Approximate { shares, pivots }
    }
}

impl Approximate {
    /// Replaces a right-hand side by the solution.
    pub fn solve(&self, vector: &mut [f64]) {
        for vertex in 0..vector.len() {
            self.shares.add_to(vertex, vector[vertex], vector);
        }
        for (vertex, pivot) in self.pivots.iter().enumerate().rev() {
            vector[vertex] = vector[vertex] / pivot + self.shares.dot(vertex, vector);
        }
    }
}
