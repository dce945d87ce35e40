//! Several levels fitted together, so that they cannot cross at any row.
//!
//! The summed loss is least subject to `x'(b[k + 1] - b[k]) >= 0` at every row `x` of positive
//! weight, and so on their convex hull. Each such constraint, a *cut*, is a row of the one problem,
//! and only the few that matter are ever made:
//!
//! 1. The levels are fitted apart. One pass finds the rows at which neighbours come closest, and
//!    those that cross, or nearly do, are linked into runs ([`cuts`]).
//! 2. An interior point locates each run's solution, on its cuts and a band of rows for each level.
//!    Both grow until hardly a row is left on the wrong side ([`locate`], [`chain`]).
//! 3. The sparse simplex solves each run of touching levels, and adds any cut or row that proves to
//!    be missing ([`exact`]).
//!
//! [`restricted`] adds a penalty, limits, least gaps and further points of order.

mod banded;
mod chain;
mod cuts;
mod exact;
mod levels;
mod link;
mod locate;
mod member;
mod restricted;

use taufit_linalg::Runtime;
use taufit_linalg::square::add_scaled;
use taufit_solver::data::checks::increasing;
use taufit_solver::data::distinct::Distinct;
use taufit_solver::fit::levels::Solved;
use taufit_solver::fit::solve::finish;
use taufit_solver::{Dense, Fit, Method, RowSource, fit_from};

use crate::Result;
use levels::Levels;
use link::Link;
use member::{Member, Setting};
pub use restricted::{Order, fit_restricted_noncrossing};

pub struct Joint<F = Fit> {
    /// The duals of a level do not balance on their own; see `forces`.
    pub fit: F,
    /// The constraints with a positive multiplier, in the order of their links and rows.
    pub active: Vec<Active>,
    /// For each link, the sum of its active rows times their multipliers. With the levels in
    /// increasing order, `X'd[k] = forces[k] - forces[k - 1]`.
    pub forces: Vec<Vec<f64>>,
    /// Whether the separate fits had to be changed.
    pub binding: bool,
}

impl<F> Joint<F> {
    /// Levels between which no force acts.
    fn apart(fit: F, links: usize, width: usize) -> Self {
        Self { fit, active: Vec::new(), forces: vec![vec![0.0; width]; links], binding: false }
    }

    /// The same forces, with another fit.
    fn of<G>(self, fit: G) -> Joint<G> {
        Joint { fit, active: self.active, forces: self.forces, binding: self.binding }
    }
}

/// A row at which the levels `link` and `link + 1`, in increasing order, press on each other.
pub struct Active {
    pub link: usize,
    pub row: usize,
    pub multiplier: f64,
}

/// Minimises the loss summed over `taus`. The other arguments are for [`fit_from`].
pub fn fit_noncrossing(
    data: &Dense<'_>,
    taus: &[f64],
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Joint> {
    let distinct =
        if method == Method::Auto { Distinct::find(data, taus.len(), runtime)? } else { None };
    let Some(distinct) = distinct else { return fit_as_given(data, taus, start, method, runtime) };
    let mut joint = fit_as_given(&distinct.source(), taus, start, method, runtime)?;
    joint.active.iter_mut().for_each(|active| active.row = distinct.leaders[active.row]);
    joint.active.sort_by_key(|active| (active.link, active.row));
    Ok(Joint { fit: joint.fit.unmerged(&distinct, data.rows()), ..joint })
}

/// The same, without merging any rows.
fn fit_as_given(
    data: &Dense<'_>,
    taus: &[f64],
    start: Option<&[f64]>,
    method: Method,
    runtime: Runtime<'_>,
) -> Result<Joint> {
    let mut fit = fit_from(data, taus, start, method, runtime)?;
    let (order, frame) = (increasing(taus), fit.proof.frame.clone());
    if frame.kept.is_empty() {
        return Ok(Joint::apart(fit, taus.len() - 1, data.width()));
    }
    let survey = Setting::survey(data, &fit.proof, runtime)?;
    let setting = Setting::new(data, &survey, fit.proof.levels[0].checksum, runtime)?;
    let member = |&level: &usize| {
        Member::new(taus[level], &fit.proof.levels[level].coef, fit.levels[level].effort)
    };
    let mut levels = Levels {
        setting: &setting,
        members: order.iter().map(member).collect(),
        links: (1..taus.len()).map(|_| Link::default()).collect(),
    };
    let joint = levels.solve()?;
    for (level, Member { tau, vertex, effort, .. }) in order.into_iter().zip(levels.members) {
        if let Some(vertex) = vertex {
            let solved = Solved { vertex, effort, checksum: setting.checksum };
            (fit.levels[level], fit.proof.levels[level]) =
                finish(&frame, tau, solved, Some(data.rows()))?;
        }
    }
    Ok(joint.of(fit))
}

impl Levels<'_, '_> {
    /// Puts the levels in order, and returns the forces between them.
    fn solve(&mut self) -> Result<Joint<()>> {
        let setting = self.setting;
        let mut joint = Joint::apart((), self.links.len(), setting.data.width());
        joint.binding = self.locate()?;
        if joint.binding {
            self.settle()?;
        }
        for (link, force) in joint.forces.iter_mut().enumerate() {
            let mut cuts =
                Vec::from_iter(self.links[link].cuts.iter().filter(|cut| cut.dual > 0.0));
            cuts.sort_by_key(|cut| cut.id);
            let rows = setting.gather(&Vec::from_iter(cuts.iter().map(|cut| cut.id)))?;
            for (cut, row) in cuts.iter().zip(cuts::entries(&rows.blocks)) {
                let multiplier = setting.survey.frame.dual(cut.dual * cut.scale);
                add_scaled(force, multiplier, &row);
                joint.active.push(Active { link, row: cut.id, multiplier });
            }
        }
        Ok(joint)
    }
}
