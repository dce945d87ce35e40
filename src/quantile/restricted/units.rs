//! Scaling the rows of the terms, so that no tolerance depends on their units.

use taufit_linalg::square::dot;
use taufit_linalg::{BLOCK_ROWS, Runtime};
use taufit_solver::data::field::RESPONSE;
use taufit_solver::data::rows::Rows;
use taufit_solver::data::units::{Frame, View};

use crate::Result;

/// A limit beyond this, in the solvers' units, is as good as none, and would overflow.
const FAR: f64 = 1e150;
/// Rounds of scaling the columns and the rows in turn.
const SCALINGS: usize = 4;

/// The root mean square of each column; 0 if centring has left nothing of it but rounding.
pub(super) fn column_sizes(sample: &Rows, frame: &Frame) -> Vec<f64> {
    let square = |j| sample.blocks.iter().map(|b| dot(b.column(j), b.column(j))).sum::<f64>();
    let sizes = Vec::from_iter((0..sample.width).map(|j| (square(j) / sample.len() as f64).sqrt()));
    let real = |(&size, shift): (&f64, f64)| {
        size * f64::from(size > 4.0 * f64::EPSILON * shift * sizes[0])
    };
    sizes.iter().zip(frame.shifts()).map(real).collect()
}

/// Brings the terms' rows into the frame, each as long as a row of data with columns of these
/// sizes. Returns the factor on each.
pub(super) fn convert(
    rows: &mut Rows,
    frame: &Frame,
    sizes: &[f64],
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let first = scale_rows(rows, |entries| normaliser(middle_size(entries.iter().copied())));
    View { frame, tau: 0.5 }.apply_to(rows, runtime)?;
    // A constant column has no size once centred. It counts as the smallest, so that the rows that
    // hold it are alike in length, and no longer than their duals need.
    let uncentred = |(&size, shift): (&f64, f64)| if size > 0.0 { size } else { shift * sizes[0] };
    let uncentred = Vec::from_iter(sizes.iter().zip(frame.shifts()).map(uncentred));
    let given = uncentred.iter().enumerate().map(|(j, size)| size / frame.scale(j));
    let least = given.filter(|&size| size > 0.0).reduce(f64::min).unwrap_or(0.0);
    let size = |j: usize| if sizes[j] > 0.0 { sizes[j] } else { least * frame.scale(j) };
    let sizes = &Vec::from_iter((0..sizes.len()).map(size));
    let second = scale_rows(rows, |entries| {
        let sized = entries.iter().zip(sizes).filter(|&(_, &size)| size > 0.0);
        let length: f64 = sized.map(|(entry, size)| entry.abs() / size).sum();
        normaliser(if length > 0.0 { length } else { middle_size(entries.iter().copied()) })
    });
    let targets = rows.blocks.iter_mut().flat_map(|block| block.field_mut(RESPONSE));
    targets.for_each(|target| *target = target.clamp(-FAR, FAR));
    Ok(first.iter().zip(second).map(|(first, second)| first * second).collect())
}

/// The power of two that brings `size` to between 1 and 2; 1 for zero.
pub(super) fn normaliser(size: f64) -> f64 {
    if size > 0.0 { 2f64.powi(-size.log2().floor().clamp(-1000.0, 1000.0) as i32) } else { 1.0 }
}

/// Multiplies each row, with its response, by what `factor` makes of its entries. Returns those.
fn scale_rows(rows: &mut Rows, factor: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let mut all = Vec::with_capacity(rows.len());
    for block in &rows.blocks {
        all.extend((0..block.len()).map(|row| factor(&Vec::from_iter(block.row(row)))));
    }
    multiply_rows(rows, &all);
    all
}

/// Multiplies each row, with its response, by its factor.
pub(super) fn multiply_rows(rows: &mut Rows, factors: &[f64]) {
    for (block, factors) in rows.blocks.iter_mut().zip(factors.chunks(BLOCK_ROWS)) {
        let scale = |values: &mut [f64]| {
            values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor)
        };
        (0..block.width()).for_each(|column| scale(block.column_mut(column)));
        scale(block.field_mut(RESPONSE));
    }
}

/// The geometric middle of the sizes that are not zero; 0 if all are.
fn middle_size(values: impl IntoIterator<Item = f64>) -> f64 {
    let sizes = values.into_iter().map(f64::abs).filter(|&size| size > 0.0);
    let (least, most) =
        sizes.fold((f64::MAX, 0.0), |(least, most), size| (size.min(least), size.max(most)));
    least.sqrt() * most.sqrt()
}

/// Takes the units out of the rows and the columns, exactly.
pub(super) fn equilibrate(rows: &mut Rows) {
    for _ in 0..SCALINGS {
        scale_rows(rows, |entries| normaliser(middle_size(entries.iter().copied())));
        for column in 0..rows.width {
            let entries = rows.blocks.iter().flat_map(|block| block.column(column)).copied();
            let factor = normaliser(middle_size(entries));
            let entries = rows.blocks.iter_mut().flat_map(|block| block.column_mut(column));
            entries.for_each(|entry| *entry *= factor);
        }
    }
    scale_rows(rows, |entries| normaliser(entries.iter().map(|entry| entry.abs()).sum()));
}
