//! Random problems, and slow answers from the definition. The tests of `taufit-quantile` share them.

use ndarray::{Array1, Array2, ArrayView1, Axis, aview1};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use taufit_solver::Dense;

/// The points `b` with `normal'b = offset`.
pub struct Plane {
    pub normal: Vec<f64>,
    pub offset: f64,
}

/// The least value of `objective` at any point where as many `planes` meet as it has coordinates.
pub fn least_at_vertices(planes: &[Plane], mut objective: impl FnMut(&[f64]) -> f64) -> f64 {
    let (width, mut least) = (planes[0].normal.len(), f64::INFINITY);
    let mut chosen = Vec::from_iter(0..width);
    loop {
        if let Some(point) = intersection(chosen.iter().map(|&index| &planes[index])) {
            least = least.min(objective(&point));
        }
        let Some(last) = (0..width).rfind(|&k| chosen[k] < planes.len() - width + k) else {
            return least;
        };
        chosen.splice(last.., (chosen[last] + 1..).take(width - last));
    }
}

/// Gauss-Jordan elimination. `None` if the planes do not meet in one point.
fn intersection<'a>(planes: impl Iterator<Item = &'a Plane>) -> Option<Vec<f64>> {
    let mut rows =
        Vec::from_iter(planes.map(|plane| [&plane.normal[..], &[plane.offset]].concat()));
    let width = rows.len();
    for j in 0..width {
        let largest = (j..width).max_by(|&a, &b| rows[a][j].abs().total_cmp(&rows[b][j].abs()))?;
        rows.swap(j, largest);
        if rows[j][j].abs() < 1e-9 {
            return None;
        }
        let pivot = Vec::from_iter(rows[j].iter().map(|entry| entry / rows[j][j]));
        for row in &mut rows {
            let factor = row[j];
            row.iter_mut().zip(&pivot).for_each(|(entry, by)| *entry -= factor * by);
        }
        rows[j] = pivot;
    }
    Some(rows.iter().map(|row| row[width]).collect())
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-10 * (1.0 + expected.abs()), "{found} != {expected}");
}

pub fn random(seed: u64) -> impl Rng {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// One of 0.1, 0.2, ..., 0.9.
pub fn level(seed: u64) -> f64 {
    (1 + seed % 9) as f64 / 10.0
}

pub struct Regression {
    /// Its first column is the intercept's.
    pub x: Array2<f64>,
    pub y: Array1<f64>,
    pub weights: Array1<f64>,
}

impl Regression {
    /// Weighted rows whose noise grows with x. An odd seed gives whole numbers, and so many ties.
    pub fn draw(seed: u64, rows: usize, width: usize) -> Self {
        let mut rng = random(seed);
        let record = |value: f64| if seed % 2 == 1 { value.round() } else { value };
        let mut x =
            Array2::from_shape_simple_fn((rows, width), || record(4.0 * rng.random::<f64>()));
        x.column_mut(0).fill(1.0);
        let y = x.sum_axis(Axis(1)).mapv(|sum| record(sum * rng.random::<f64>()));
        let weights = Array1::from_shape_simple_fn(rows, || f64::from(rng.random_range(1..4)));
        Self { x, y, weights }
    }

    pub fn data(&self) -> Dense<'_> {
        let Self { x, y, weights } = self;
        Dense::new(x.view().into(), y.view().into(), Some(weights.view().into()), false).unwrap()
    }

    /// For each row, the coefficients that interpolate it.
    pub fn planes(&self) -> Vec<Plane> {
        let rows = self.x.outer_iter().zip(&self.y);
        rows.map(|(x, &y)| Plane { normal: x.to_vec(), offset: y }).collect()
    }

    pub fn fitted(&self, coef: &[f64]) -> Array1<f64> {
        self.x.dot(&aview1(coef))
    }

    pub fn loss_of(&self, fitted: ArrayView1<'_, f64>, tau: f64) -> f64 {
        (&self.y - &fitted).mapv(|r| r * if r > 0.0 { tau } else { tau - 1.0 }).dot(&self.weights)
    }

    pub fn loss(&self, coef: &[f64], tau: f64) -> f64 {
        self.loss_of(self.fitted(coef).view(), tau)
    }

    pub fn least_loss(&self, tau: f64) -> f64 {
        least_at_vertices(&self.planes(), |coef| self.loss(coef, tau))
    }
}
