//! The sparse fit: the interior point and the simplex in turn, at each level.

use taufit_linalg::Runtime;

use super::collinearity;
use super::input::{Dummies, Model};
use super::interior_point::{Path, Stop};
use super::layout::Layout;
use super::normal::Normal;
use super::simplex::{LastMove, Simplex};
use super::solution::{Fit, Level};
use crate::data::checks::check_levels;
use crate::problem::Effort;
use crate::{Error, Result};

/// A crossover may take this many pivots before the interior point is asked to come closer. Each
/// costs about a third of an iteration, unless factoring is most of that.
const PIVOTS: usize = 40;
/// Where the factor fills in, so does the basis, and a pivot costs this many times as much.
const FILLED_PIVOT: usize = 8;
/// Within a band it may take at least this many times as many.
const BAND_PIVOTS: usize = 4;

/// One way to set up the problem.
struct Attempt {
    /// The share below which a direction counts as null.
    aliased: f64,
    /// Whether the pivots allowed grow with the groups too.
    patient: bool,
    /// See [`Layout::scale_by_largest`].
    by_largest: bool,
    /// Whether it starts from the caller's residuals, if there are any.
    may_be_warm: bool,
}

/// Each is made if rounding has defeated those before. The one that drops more columns is last.
const ATTEMPTS: [Attempt; 3] = [
    Attempt {
        aliased: collinearity::ALIASED,
        patient: false,
        by_largest: false,
        may_be_warm: true,
    },
    Attempt {
        aliased: collinearity::ALIASED,
        patient: false,
        by_largest: true,
        may_be_warm: false,
    },
    Attempt {
        aliased: collinearity::NEARLY_ALIASED,
        patient: true,
        by_largest: false,
        may_be_warm: false,
    },
];

/// Minimises `sum_i w_i rho_tau(y_i - x_i'b - effects_i) + sum_j penalty_j |b_j|` exactly, at each
/// level. The model must have passed [`Model::check`]. The parts of the job are the levels.
///
/// The choice among several optima is that of a dense fit, with the effects before the columns.
pub fn fit(model: &Model<'_>, taus: &[f64], runtime: Runtime<'_>) -> Result<Fit> {
    fit_as_dummies(model, None, taus, runtime)
}

/// As [`fit`]. If the model's only set stands for `dummies`, they take part in that choice.
pub fn fit_as_dummies(
    model: &Model<'_>,
    dummies: Option<Dummies>,
    taus: &[f64],
    runtime: Runtime<'_>,
) -> Result<Fit> {
    fit_levels(model, dummies, taus, None, runtime)
}

/// As [`fit`], from the `residuals` of each level's fit to the same rows under other weights.
pub fn refit(
    model: &Model<'_>,
    taus: &[f64],
    residuals: &[Vec<f64>],
    runtime: Runtime<'_>,
) -> Result<Fit> {
    fit_levels(model, None, taus, Some(residuals), runtime)
}

fn fit_levels(
    model: &Model<'_>,
    dummies: Option<Dummies>,
    taus: &[f64],
    warm: Option<&[Vec<f64>]>,
    runtime: Runtime<'_>,
) -> Result<Fit> {
    check_levels(taus)?;
    let mut reported = 0;
    let mut attempt = |Attempt { aliased, patient, by_largest, may_be_warm }| {
        let warm = warm.filter(|_| may_be_warm);
        let mut layout = Layout::new(model, aliased, runtime)?;
        if by_largest {
            layout.scale_by_largest();
        }
        let (design, mut levels) = (&layout.design, Vec::new());
        let normal = Normal::new(design, runtime)?;
        let last = 1000 + 50 * if patient { design.width() } else { design.reduced_width() };
        let last_move = |edge: &[(usize, f64)]| layout.last_move(edge, dummies);
        for (level, &tau) in taus.iter().enumerate() {
            let warm = warm.and_then(|residuals| layout.scaled(&residuals[level]));
            levels.push(solve(&layout, &normal, tau, warm.as_deref(), last, &last_move, runtime)?);
            if levels.len() > reported {
                reported += 1;
                runtime.advance(1);
            }
        }
        Ok(Fit { levels, aliased: layout.aliased(), rank: design.width() })
    };
    let [first, later @ ..] = ATTEMPTS;
    later.into_iter().fold(attempt(first), |outcome, next| match outcome {
        Err(Error::Unproved(_) | Error::Overflow) => attempt(next),
        outcome => outcome,
    })
}

/// `warm` holds residuals to start from. `last` is the number of pivots allowed once the interior
/// point can come no closer.
fn solve(
    layout: &Layout,
    normal: &Normal<'_>,
    tau: f64,
    warm: Option<&[f64]>,
    last: usize,
    last_move: LastMove<'_>,
    runtime: Runtime<'_>,
) -> Result<Level> {
    let problem = layout.problem(tau);
    let mut path = Path::new(&problem, normal, warm, runtime)?;
    let mut pivots = 0;
    loop {
        let (stop, residuals) = path.approach()?;
        let exhausted = stop != Stop::Close;
        let mut simplex = Simplex::new(&problem, residuals, path.band(), runtime)?;
        let least = if path.band().is_some() { BAND_PIVOTS } else { 1 };
        let budget = if exhausted {
            last
        } else {
            PIVOTS * (normal.effort(problem.design) / FILLED_PIVOT).max(least)
        };
        let mut optimal = simplex.run(budget)?;
        if optimal {
            optimal = simplex.choose(
                || layout.mean_weights(),
                last_move,
                last + layout.design.width(),
            )?;
        }
        pivots += simplex.pivots;
        if optimal {
            let effort = Effort { pivots, iterations: path.iterations(), ..Effort::default() };
            let level = layout.restore(&problem, &simplex.vertex(), effort)?;
            return Ok(Level { unique: simplex.into_unique()?, ..level });
        }
        if exhausted {
            return Err(Error::Unproved("the pivots on the sparse design did not end"));
        }
    }
}
