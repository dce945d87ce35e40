//! The fit of one problem among many by itself, with or without penalties and limits.
//!
//! The problems share their `Terms`, whose penalties are therefore for a total weight of 1.

use taufit_linalg::Runtime;
use taufit_solver::{Dense, Level, Method, RowSource, fit};

use crate::Result;
use crate::restricted::{Terms, fit_restricted};

pub(crate) struct Single {
    pub levels: Vec<Level>,
    pub aliased: Vec<usize>,
}

pub(crate) fn fit_single(
    data: &Dense<'_>,
    taus: &[f64],
    terms: Option<Terms<'_>>,
    runtime: Runtime<'_>,
) -> Result<Single> {
    let runtime = runtime.counting(None);
    let Some(terms) = terms else {
        let fit = fit(data, taus, Method::Auto, runtime)?;
        return Ok(Single { levels: fit.levels, aliased: fit.aliased });
    };
    // This names a bad weight, which would otherwise spoil the penalties.
    data.validate(runtime)?;
    let penalties = &summed_penalties(data, terms);
    let terms = Terms { penalties, matrix: terms.matrix.view(), ..terms };
    let solutions = fit_restricted(data, taus, terms, None, Method::Auto, runtime)?;
    let aliased = solutions[0].aliased.clone();
    Ok(Single { levels: solutions.into_iter().map(|one| one.level).collect(), aliased })
}

/// The penalties on the summed loss of these rows.
pub(crate) fn summed_penalties(data: &Dense<'_>, terms: Terms<'_>) -> Vec<f64> {
    let total = match data.design().1 {
        Some(weights) => (0..data.rows()).map(|row| weights.get(row)).sum::<f64>().min(f64::MAX),
        None => data.rows() as f64,
    };
    terms.penalties.iter().map(|penalty| (penalty * total).min(f64::MAX)).collect()
}
