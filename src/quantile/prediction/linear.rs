//! Predictions from coefficients, and their standard errors.

use ndarray::{ArrayView2, ArrayView3};
use taufit_linalg::kernels::{product, row_lengths};
use taufit_linalg::{Block, Runtime, Square, Strip, Table, Triangle, require};
use taufit_solver::data::pass::triangle_cost;

use super::output::{Output, set_column};
use crate::Result;

/// Fills `out` (rows by fits) from `coef` (fits by coefficients, any intercept first).
///
/// `order` lists the levels from lowest to highest. With it, the fits are those levels for one
/// response after another, and each response's predictions are rearranged to rise too.
pub fn predict(
    x: Table<'_>,
    intercept: bool,
    coef: ArrayView2<'_, f64>,
    order: Option<&[usize]>,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (fits, width) = coef.dim();
    let coef = coef.as_standard_layout();
    let coef = coef.as_slice().expect("the layout is standard");
    let fill = |_, block: &Block, out: &mut [f64]| {
        let mut fitted = Strip::default();
        for (fit, coef) in coef.chunks(width).enumerate() {
            product(block, coef, &mut fitted);
            set_column(out, fits, fit, &fitted);
        }
    };
    Output { columns: fits, order, out }.fill(x, intercept, width, width, runtime, fill)
}

/// As [`predict`], with `coef` as groups by levels by coefficients, and the group of each row.
pub fn predict_groups(
    x: Table<'_>,
    intercept: bool,
    coef: ArrayView3<'_, f64>,
    groups: &[i64],
    order: Option<&[usize]>,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (count, levels, width) = coef.dim();
    let known = groups.iter().all(|group| (0..count as i64).contains(group));
    require(known && x.has_rows(groups.len()), || "each row needs a fitted group".into())?;
    let coef = coef.as_standard_layout();
    let coef = coef.as_slice().expect("the layout is standard");
    let fill = |first: usize, block: &Block, out: &mut [f64]| {
        let mut x = Vec::with_capacity(width);
        for (row, (out, &group)) in out.chunks_mut(levels).zip(&groups[first..]).enumerate() {
            x.clear();
            x.extend(block.row(row));
            let fits = coef[group as usize * levels * width..].chunks_exact(width);
            for (out, coef) in out.iter_mut().zip(fits) {
                *out = x.iter().zip(coef).map(|(x, coef)| x * coef).sum();
            }
        }
    };
    Output { columns: levels, order, out }.fill(x, intercept, width, width, runtime, fill)
}

/// Fills `out` (rows by fits) with the length of `x' root` for each upper triangle in `roots`: the
/// standard error of a prediction, if `root root'` is the covariance of the coefficients.
pub fn prediction_errors(
    x: Table<'_>,
    intercept: bool,
    roots: ArrayView3<'_, f64>,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let (fits, width, side) = roots.dim();
    require(width == side, || "the roots must be square".into())?;
    let triangle = |root: ArrayView2<'_, f64>| {
        let mut matrix = Square::zeros(width);
        (0..width).for_each(|j| (0..=j).for_each(|i| matrix.column_mut(j)[i] = root[[i, j]]));
        Triangle::new(matrix)
    };
    let triangles: Vec<Triangle> = roots.outer_iter().map(triangle).collect();
    let fill = |_, block: &Block, out: &mut [f64]| {
        let mut lengths = Strip::default();
        for (fit, triangle) in triangles.iter().enumerate() {
            row_lengths(block, triangle, 0.0, &mut lengths);
            set_column(out, fits, fit, &lengths);
        }
    };
    let output = Output { columns: fits, order: None, out };
    output.fill(x, intercept, width, triangle_cost(width), runtime, fill)
}
