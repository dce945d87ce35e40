//! Levels that do not cross, each with the same penalty, bounds and constraints.
//!
//! The terms are pinned rows of each level. Every band holds them, and they are no points of order.

use std::cell::Cell;

use taufit_linalg::{Runtime, require};
use taufit_solver::data::checks::increasing;
use taufit_solver::data::pass::{ColumnSums, Scan, weights};
use taufit_solver::data::source::Viewed;
use taufit_solver::data::units::View;
use taufit_solver::fit::levels::Solved;
use taufit_solver::{Dense, Method, RowSource};

use super::Joint;
use super::levels::Levels;
use super::link::Link;
use super::member::{Member, Setting};
use crate::Result;
use crate::restricted::{Restricted, Shared, Terms, fit_restricted};

/// What order asks beyond `x'(b[k + 1] - b[k]) >= 0` at the rows of the data.
#[derive(Clone, Copy, Default)]
pub struct Order<'a, 'd> {
    /// Coefficients `g[k]` for each link, in C order. The right side is then `x'g[k]`.
    pub gaps: Option<&'a [f64]>,
    /// More rows at which it holds. They are numbered after those of the data.
    pub points: Option<&'a Dense<'d>>,
}

/// Minimises the objective of [`fit_restricted`] summed over `taus`, with the levels in order.
pub fn fit_restricted_noncrossing<'a, 'd>(
    data: &'a Dense<'d>,
    taus: &[f64],
    terms: Terms<'a>,
    order: Order<'a, 'd>,
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'a>,
) -> Result<Joint<Vec<Restricted>>> {
    let mut fit = fit_restricted(data, taus, terms, start, method, runtime)?;
    let (width, count) = (data.width(), taus.len() - 1);
    let shaped = order.gaps.is_none_or(|gaps| gaps.len() == count * width)
        && order.points.is_none_or(|points| points.width() == width);
    require(shaped, || "the gaps and the points of order do not match X".into())?;
    let mut shared = Shared::new(data, terms, method, runtime)?;
    let survey = Setting::measured(shared.survey(), runtime)?;
    let frame = &survey.frame;
    if frame.kept.is_empty() {
        return Ok(Joint::apart(fit, count, width));
    }
    let (view, checksum) = (View { frame, tau: 0.5 }, &Cell::new(None));
    Viewed { source: data, view, checksum, passes: Cell::new(0) }
        .scan(&ColumnSums(weights), runtime)?;
    let setting = Setting {
        pinned: shared.rows(),
        points: order.points,
        ..Setting::new(data, &survey, checksum.get(), runtime)?
    };

    let ranked = increasing(taus);
    let member = |&at: &usize| {
        Member::new(taus[at], &frame.coordinates(&fit[at].level.coef), fit[at].level.effort)
    };
    // The shift of the response is in all coordinates, and in no difference between levels.
    let origin = frame.coordinates(&vec![0.0; width]);
    let link = |link: usize| {
        let gap = order.gaps.map(|gaps| frame.coordinates(&gaps[link * width..][..width]));
        Link::new(gap.iter().flatten().zip(&origin).map(|(gap, origin)| gap - origin).collect())
    };
    let mut levels = Levels {
        setting: &setting,
        members: ranked.iter().map(member).collect(),
        links: (0..count).map(link).collect(),
    };
    let joint = levels.solve()?;
    for (at, Member { tau, vertex, effort, pinned, .. }) in ranked.into_iter().zip(levels.members) {
        if let Some(vertex) = vertex {
            let solved = Solved { vertex, effort, checksum: setting.checksum };
            fit[at] = shared.report(tau, solved, &pinned)?;
        }
    }
    Ok(joint.of(fit))
}
