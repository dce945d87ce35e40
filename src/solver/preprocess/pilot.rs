//! The first fit, to a subsample.

use taufit_linalg::square::norm;

use super::tuning::{PART, PILOT_SLACK, PLAUSIBLE, SOFTENING, TAIL_ROWS};
use crate::Result;
use crate::band::screen::Screen;
use crate::data::pass::Scan;
use crate::data::rows::Rows;
use crate::interior_point::{Course, Located, locate};
use crate::problem::{Context, Linear};

/// The sampling error of a fit to `sample`, as the number of its rows that the fit is off by.
fn sampling_error(sample: &Rows, tau: f64) -> f64 {
    ((sample.len() * sample.width) as f64 * tau * (1.0 - tau)).sqrt()
}

/// A rough fit to `sample`, whose intervals are those of `tau`.
pub(super) fn pilot(
    context: &mut Context<'_>,
    sample: &Rows,
    start: &[f64],
    tau: f64,
) -> Result<Option<Vec<f64>>> {
    Ok(locate_roughly(context, sample, start, tau)?.map(|pilot| pilot.coef))
}

/// The early iterations only need a part of a large sample.
fn locate_roughly(
    context: &mut Context<'_>,
    sample: &Rows,
    start: &[f64],
    tau: f64,
) -> Result<Option<Located>> {
    let undecided = (PILOT_SLACK * sampling_error(sample, tau)).max(sample.width as f64 + 12.0);
    let mut course = Course { start, softness: tau.min(1.0 - tau), undecided };
    let (part, mut coarse) = (sample.len() / PART, None);
    let least = TAIL_ROWS.at(sample.width) as f64;
    // A part weighs too little beside pinned rows.
    if context.pinned.is_none() && part as f64 * course.softness >= least {
        coarse = locate_roughly(context, &sample.pick(sample.spread(part)), start, tau)?;
    }
    if let Some(coarse) = &coarse {
        course.start = &coarse.coef;
        course.softness = course.softness.min(SOFTENING * coarse.softness);
    }
    Ok(locate(context, sample, &Linear::zero(sample.width), &course)?.ok())
}

/// Whether the sample gives no reason to think that `coef` is not the optimum of all the rows.
pub(super) fn is_plausible(
    context: &Context<'_>,
    sample: &Rows,
    coef: &[f64],
    tau: f64,
) -> Result<bool> {
    let nothing = Screen::nothing(coef, context.dither);
    let gradient = context
        .whitening
        .transform
        .transposed_times(&sample.scan(&nothing, context.runtime)?.glob.sum);
    let errors = 1.0 + PLAUSIBLE / (sample.width as f64).sqrt();
    Ok(norm(&gradient) * sample.len() as f64
        <= errors * sampling_error(sample, tau) * sample.weight())
}

/// The share of the sample that estimates the density, for a band of `share` of the rows.
pub(super) fn kernel_share(sample: &Rows, share: f64) -> f64 {
    share.max(4.0 * sample.width as f64 / sample.len() as f64).min(0.5)
}
