//! Many series at once: the rows of a matrix, or groups of rows.

use ndarray::{Ix2, aview1};
use taufit_linalg::groups::Groups;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Error, Result, Runtime, Values, require};

use crate::{Model, Series, fit};

/// Multiply-adds that take as long as one row of a series, and as setting a series up.
const ROW_COST: usize = 30;
const SERIES_COST: usize = 3000;
/// Numbers held for each row of the groups: its place, its fit, and copies of x, y and its weight.
const ROOM_PER_ROW: f64 = 5.0;

/// Says which series an error came from. A bad value's row becomes its place among all of them.
fn located(error: Error, first: usize, name: impl FnOnce() -> String) -> Error {
    match error {
        Error::BadValue { argument, row, value } => {
            Error::BadValue { argument, row: first + row, value }
        }
        Error::BadInput(message) => Error::BadInput(format!("{message} in {}", name())),
        other => other,
    }
}

/// Fits each row of `y` as a series. `out` is in C order.
pub fn fit_each<'a>(
    y: &Values<'a, Ix2>,
    x: Option<&Values<'a, Ix2>>,
    weights: Option<&Values<'a, Ix2>>,
    model: Model,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    model.validate()?;
    let len = y.shape()[1];
    let matched = [x, weights].into_iter().flatten().all(|other| other.shape() == y.shape());
    require(matched && len > 0 && out.len() == y.shape()[0] * len, || {
        "x, y, the weights and out differ in shape".into()
    })?;
    let visit = |(): &mut (), index: usize, out: &mut &mut [f64]| {
        let [x, weights] = [x, weights].map(|values| values.map(|values| values.row(index)));
        let series = Series::new(y.row(index), x, weights)?;
        fit(&series, model, out, runtime)
            .map_err(|error| located(error, index * len, || format!("series {index}")))
    };
    let outs = &mut out.chunks_mut(len).collect::<Vec<_>>();
    runtime.fold(outs, SERIES_COST + ROW_COST * len, || (), visit, |(), ()| ())
}

/// Fits the rows of each group as a series, and writes the fitted values in the order of the rows.
pub fn fit_groups(
    series: &Series<'_>,
    codes: &[i64],
    model: Model,
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    model.validate()?;
    require(codes.len() == series.len() && out.len() == series.len(), || {
        "y and the groups differ in length".into()
    })?;
    series.extremes(runtime)?;
    ensure_room(ROOM_PER_ROW * out.len() as f64)?;
    let groups = Groups::new(codes)?;
    let mut grouped = vec![0.0; out.len()];
    let mut rest = &mut grouped[..];
    let mut tasks: Vec<_> = groups
        .iter()
        .map(|rows| (rows, rest.split_off_mut(..rows.len()).expect("the sizes add up")))
        .collect();
    let visit = |(): &mut (), _, (rows, out): &mut (&[usize], &mut [f64])| {
        if rows.is_empty() {
            return Ok(());
        }
        let gather = |values: &Values<'_>| {
            let mut gathered = vec![0.0; rows.len()];
            values.gather(rows, &mut gathered);
            gathered
        };
        let (y, x, weights) =
            (gather(&series.y), series.x.as_ref().map(gather), series.weights.as_ref().map(gather));
        let [x, weights] =
            [&x, &weights].map(|values| values.as_deref().map(|values| aview1(values).into()));
        let group = Series::new(aview1(&y).into(), x, weights)?;
        fit(&group, model, out, runtime)
            .map_err(|error| located(error, 0, || format!("the group of row {}", rows[0])))
    };
    let cost = SERIES_COST + ROW_COST * out.len() / tasks.len();
    runtime.fold(&mut tasks, cost, || (), visit, |(), ()| ())?;
    groups.iter().flatten().zip(grouped).for_each(|(&row, value)| out[row] = value);
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::by_definition::{Random, assert_close, hull_slopes, responses_and_weights};

    #[test]
    fn each_row_of_a_matrix_and_each_group_is_fitted_alone() {
        let (rows, model) = (Random::default().rows(60), Model::default());
        let ([y, weights], mut out) = (responses_and_weights(&rows), [0.0; 60]);
        let matrices =
            [&y, &weights].map(|all| Array2::from_shape_vec((4, 15), all.clone()).unwrap());
        let [y_rows, weight_rows] = matrices.each_ref().map(|matrix| matrix.view().into());
        fit_each(&y_rows, None, Some(&weight_rows), model, &mut out, Runtime::SERIAL).unwrap();
        assert_close(&out, &Vec::from_iter(rows.chunks(15).flat_map(hull_slopes)));

        let series = Series::new(aview1(&y).into(), None, Some(aview1(&weights).into())).unwrap();
        let codes = Vec::from_iter((0..60).map(|row| row % 3 * 2));
        fit_groups(&series, &codes, model, &mut out, Runtime::SERIAL).unwrap();
        for first in 0..3 {
            let expected = hull_slopes(&Vec::from_iter(rows[first..].iter().copied().step_by(3)));
            assert_close(&Vec::from_iter(out[first..].iter().copied().step_by(3)), &expected);
        }
    }
}
