//! `H^-1` in the caller's coefficients, and which of them it cannot be trusted for.

use ndarray::{Array2, ArrayView2, Axis};
use taufit_linalg::symmetric::{eigen, product};

use crate::{Error, Result};

/// A direction has no density if it has this little of the largest.
const NO_DENSITY: f64 = 1e-10;
/// Nor if the rows on the fit, which show no spread, hold this much of it.
const ONLY_ON_FIT: f64 = 1.0 - 1e-3;
/// A coefficient depends on such a direction if more than rounding lies along it.
const ALONG: f64 = 1e-6;

pub struct Inverse {
    /// Coefficients by coordinates.
    pub bread: Array2<f64>,
    /// The coefficients that depend on a direction without a density.
    pub without_density: Vec<bool>,
    /// Those that depend on one whose density comes from the rows on the fit alone.
    pub only_on_fit: Vec<bool>,
}

/// Inverts `hessian`, given in coordinates that change the coefficients along `directions`.
///
/// `on_fit` is the part of it from rows on the fit.
pub fn invert(
    directions: ArrayView2<'_, f64>,
    hessian: ArrayView2<'_, f64>,
    on_fit: Option<ArrayView2<'_, f64>>,
) -> Result<Inverse> {
    let finite = hessian.iter().all(|entry| entry.is_finite());
    let hessian = hessian.mapv(|entry| if finite { entry } else { 0.0 });
    let (values, vectors) = eigen(hessian.view()).ok_or(Error::Overflow)?;
    let largest = values.iter().fold(0.0, |largest, value| value.max(largest));
    let lacking = values.partition_point(|&value| value <= NO_DENSITY * largest);
    let (none, held) = vectors.view().split_at(Axis(1), lacking);
    let root = scaled(held.to_owned(), values[lacking..].iter().map(|value| value.sqrt().recip()));

    // The shares of `H` that another matrix has, and the directions in which it has them.
    let shares = |other: ArrayView2<'_, f64>| {
        let relative = product(root.t(), product(other, root.view()).view());
        eigen(relative.view())
            .map(|(shares, vectors)| (shares, product(root.view(), vectors.view())))
    };
    let mut inverse = Inverse {
        bread: product(product(directions, root.view()).view(), root.t()),
        without_density: depending_on(directions, none),
        only_on_fit: vec![false; directions.nrows()],
    };
    let could_hold =
        |on_fit: &ArrayView2<'_, f64>| (product(*on_fit, root.view()) * &root).sum() > ONLY_ON_FIT;
    if let Some((shares, steps)) = on_fit.filter(could_hold).and_then(shares) {
        let partial = shares.partition_point(|&share| share <= ONLY_ON_FIT);
        inverse.only_on_fit = depending_on(directions, steps.view().split_at(Axis(1), partial).1);
    }
    Ok(inverse)
}

fn scaled(mut matrix: Array2<f64>, factors: impl Iterator<Item = f64>) -> Array2<f64> {
    matrix.columns_mut().into_iter().zip(factors).for_each(|(mut column, factor)| column *= factor);
    matrix
}

/// Which coefficients change along any of the columns of `steps`.
fn depending_on(directions: ArrayView2<'_, f64>, steps: ArrayView2<'_, f64>) -> Vec<bool> {
    let lengths = steps.columns().into_iter().map(|step| step.dot(&step).sqrt().recip());
    let along = product(directions, scaled(steps.to_owned(), lengths).view());
    let largest = |rows: ArrayView2<'_, f64>| {
        rows.fold_axis(Axis(1), 0.0, |most, entry| entry.abs().max(*most))
    };
    largest(along.view())
        .iter()
        .zip(largest(directions))
        .map(|(&along, size)| along > ALONG * size)
        .collect()
}
