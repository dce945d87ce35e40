//! Predictions from coefficients, and the loss of any predictions.

use ndarray::{ArrayView1, ArrayView2, ShapeBuilder};
use taufit_linalg::kernels::{product, sum};
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, Table};

use crate::fit::check_levels;
use crate::problem::field::{HIGH, RESPONSE};
use crate::{Dense, Result, RowSource};
use taufit_linalg::require;

/// Fills `out` (rows by levels) from `coef` (levels by coefficients, any intercept first).
///
/// `order` lists the levels from lowest to highest. With it, each row is rearranged to rise too.
pub fn predict(
    x: Table<'_>,
    intercept: bool,
    coef: ArrayView2<'_, f64>,
    order: Option<&[usize]>,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let levels = coef.nrows();
    let ordered = order
        .is_none_or(|order| order.len() == levels && order.iter().all(|&level| level < levels));
    require(levels > 0 && ordered, || "the levels do not match the coefficients".into())?;
    let zeros = (out.len() / levels,).strides((0,));
    let no_response = ArrayView1::from_shape(zeros, &[0.0]).expect("every row reads the one value");
    let data = Dense::new(x, no_response.into(), None, intercept)?;
    require(data.width() == coef.ncols(), || "X does not match the coefficients".into())?;
    let coef: Vec<Vec<f64>> = coef.rows().into_iter().map(|row| row.to_vec()).collect();

    let visit = |sorted: &mut Vec<f64>, _, block: &mut Block, out: &mut &mut [f64]| {
        let mut fitted = Strip::default();
        for (level, coef) in coef.iter().enumerate() {
            product(block, coef, &mut fitted);
            out.iter_mut()
                .skip(level)
                .step_by(levels)
                .zip(fitted.iter())
                .for_each(|(out, value)| *out = *value);
        }
        let Some(order) = order.filter(|_| levels > 1) else { return };
        for row in out.chunks_mut(levels).filter(|row| !order.is_sorted_by_key(|&level| row[level]))
        {
            sorted.clear();
            sorted.extend(order.iter().map(|&level| row[level]));
            sorted.sort_unstable_by(f64::total_cmp);
            order.iter().zip(&*sorted).for_each(|(&level, &value)| row[level] = value);
        }
    };
    let runs = &mut out.chunks_mut(BLOCK_ROWS * levels).collect::<Vec<_>>();
    data.fold(runs, levels * data.width(), runtime, Vec::new, visit, |_, _| ()).map(drop)
}

/// The weighted mean check loss of each column of `data`, as a prediction at its level in `taus`.
pub fn pinball_loss(data: &Dense<'_>, taus: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
    check_levels(taus)?;
    require(data.width() == taus.len(), || "prediction must have one column a level".into())?;
    let visit = |(losses, weight): &mut (Vec<f64>, f64), _, block: &mut Block, (): &mut ()| {
        let mut checks = Strip::default();
        for (column, (loss, tau)) in losses.iter_mut().zip(taus).enumerate() {
            for (check, (y, fitted)) in
                checks.iter_mut().zip(block.field(RESPONSE).iter().zip(block.column(column)))
            {
                *check = (y - fitted) * if y > fitted { *tau } else { tau - 1.0 };
            }
            *loss += dot(&checks, block.field(HIGH));
        }
        *weight += sum(block.field(HIGH));
    };
    let merge = |total: &mut (Vec<f64>, f64), later: (Vec<f64>, f64)| {
        add_scaled(&mut total.0, 1.0, &later.0);
        total.1 += later.1;
    };
    let start = || (vec![0.0; taus.len()], 0.0);
    let ((losses, weight), _) = data.fold(&mut data.blocks(), 0, runtime, start, visit, merge)?;
    require(weight > 0.0, || "weights are all zero".into())?;
    Ok(losses.into_iter().map(|loss| loss / weight).collect())
}
