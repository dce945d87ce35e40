//! A fit to some of the columns of X.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, Table};
use taufit_solver::sparse::{Columns, Csr, Fit, Model, fit};

use crate::Result;

/// Fits the `columns`, which are in increasing order, with the penalties multiplied by `scale`.
/// The result has a coefficient for every column of X.
pub(super) fn fit_columns(
    model: &Model<'_>,
    columns: &[usize],
    scale: f64,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Fit> {
    let (mut starts, mut places, mut values) = (vec![0], Vec::new(), Vec::new());
    let whole;
    let x = match &model.x {
        Columns::Dense(x) => {
            whole = x.reborrow();
            Columns::Dense(Table::Columns(columns.iter().map(|&j| whole.column(j)).collect()))
        }
        Columns::Sparse(csr) => {
            ensure_room(2.0 * model.entries() as f64)?;
            let place_of = places_among(columns, csr.width);
            for row in 0..model.rows() {
                for (place, value) in csr.row(row).filter_map(|(j, x)| Some((place_of[j]?, x))) {
                    places.push(place as i32);
                    values.push(value);
                }
                starts.push(values.len() as i64);
            }
            let width = columns.len();
            Columns::Sparse(Csr { starts: &starts, columns: &places, values: &values, width })
        }
    };
    let penalty = Vec::from_iter(columns.iter().map(|&j| (scale * model.penalty[j]).min(f64::MAX)));
    let part = with_columns(model, x, &penalty);
    Ok(widened(fit(&part, taus, runtime.counting(None))?, columns, model.width()))
}

/// The same rows and effects, with other columns.
pub(super) fn with_columns<'a>(
    model: &'a Model<'_>,
    x: Columns<'a>,
    penalty: &'a [f64],
) -> Model<'a> {
    let weights = model.weights.as_ref().map(|weights| weights.reborrow());
    Model { x, sets: model.sets.clone(), y: model.y.reborrow(), weights, penalty }
}

/// For each of `width` columns, its place among `columns`.
pub(super) fn places_among(columns: &[usize], width: usize) -> Vec<Option<u32>> {
    let mut places = vec![None; width];
    columns.iter().zip(0..).for_each(|(&column, place)| places[column] = Some(place));
    places
}

/// A fit to `columns` as a fit to all `width`, in which the other coefficients are zero.
pub(super) fn widened(mut fit: Fit, columns: &[usize], width: usize) -> Fit {
    for level in &mut fit.levels {
        let own = std::mem::replace(&mut level.coef, vec![0.0; width]);
        columns.iter().zip(own).for_each(|(&column, value)| level.coef[column] = value);
    }
    fit.aliased.iter_mut().for_each(|place| *place = columns[*place]);
    fit
}
