//! Eigenvectors and products of small arrays, by faer.

use faer::{Mat, MatRef, Side};
use ndarray::{Array2, ArrayView2, ShapeBuilder};

use crate::interrupt::long_step;

fn to_faer(matrix: ArrayView2<'_, f64>) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[[i, j]])
}

fn from_faer(matrix: MatRef<'_, f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.shape().f(), |(i, j)| matrix[(i, j)])
}

pub fn product(left: ArrayView2<'_, f64>, right: ArrayView2<'_, f64>) -> Array2<f64> {
    let cost = left.len() as f64 * right.ncols() as f64;
    from_faer(long_step(cost, [&to_faer(left), &to_faer(right)], |[a, b]| a * b).as_ref())
}

/// The eigenvalues of a symmetric matrix in increasing order, and the eigenvectors as columns.
/// `None` if they cannot be found, as when it is not finite.
pub fn eigen(matrix: ArrayView2<'_, f64>) -> Option<(Vec<f64>, Array2<f64>)> {
    let size = matrix.fold(f64::MIN_POSITIVE, |size, entry| entry.abs().max(size));
    if matrix.iter().any(|entry| !entry.is_finite()) {
        return None;
    } else if matrix.is_empty() {
        return Some((Vec::new(), matrix.to_owned()));
    }
    let (scaled, cost) = (to_faer((&matrix / size).view()), (matrix.nrows() as f64).powi(3));
    let found =
        long_step(cost, [&scaled], |[scaled]| scaled.self_adjoint_eigen(Side::Lower)).ok()?;
    let values = found.S().column_vector().iter().map(|value| value * size).collect();
    Some((values, from_faer(found.U())))
}
