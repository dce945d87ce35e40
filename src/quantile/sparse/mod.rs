//! Quantile regression with fixed effects or a sparse X, in memory linear in the non-zeros.
//!
//! The problem is that of [`crate::problem`], with a dual interval for each row. A linear term is a
//! shift of those intervals, and a penalty is a row with a symmetric one.
//!
//! | Step | Module |
//! |---|---|
//! | Sort the rows by the largest set of effects, centre and scale them | `layout`, `design` |
//! | Drop the aliased columns | `rank` |
//! | Follow the central path | `path`, on the equations of `normal` |
//! | Pick a basis near it, and pivot until its dual proves it optimal | `simplex`, on `basis` |

mod basis;
mod bootstrap;
mod design;
mod echelon;
pub mod estimable;
mod input;
mod layout;
mod normal;
mod partial;
mod path;
mod rank;
mod simplex;

use taufit_linalg::Runtime;

use crate::fit::check_levels;
use crate::{Effort, Error, Result};
pub use bootstrap::bootstrap;
pub use input::{Columns, Csr, Model};
use layout::Layout;
use normal::Normal;
pub use partial::partial_out;
use path::{Path, Stop};
use simplex::Simplex;

/// A crossover may take this many pivots before the interior point is asked to come closer. Each
/// costs about a third of an iteration, unless factoring is most of that.
const PIVOTS: usize = 40;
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
}

/// Each is made if rounding has defeated those before. The one that drops more columns is last.
const ATTEMPTS: [Attempt; 3] = [
    Attempt { aliased: rank::ALIASED, patient: false, by_largest: false },
    Attempt { aliased: rank::ALIASED, patient: false, by_largest: true },
    Attempt { aliased: rank::NEARLY_ALIASED, patient: true, by_largest: false },
];

/// The solution at one level.
pub struct Level {
    /// One for each column of X.
    pub coef: Vec<f64>,
    /// The weighted mean over the rows of their effects' total.
    pub intercept: f64,
    /// For each set, one for each label, with a weighted mean of 0. One without weight is 0.
    pub effects: Vec<Vec<f64>>,
    /// The weighted sum of check losses, without any penalty.
    pub loss: f64,
    pub unique: bool,
    /// The rows interpolated, in increasing order, with their duals.
    pub basis: Vec<(usize, f64)>,
    /// A bit for each row, the lowest first: whether its dual is at the top of its interval.
    pub above: Vec<u8>,
    /// Likewise, whether its residual is zero to within rounding.
    pub on_fit: Vec<u8>,
    pub effort: Effort,
}

pub struct Fit {
    pub levels: Vec<Level>,
    /// The columns of X that the effects and earlier columns span. Their coefficients are 0.
    pub aliased: Vec<usize>,
    /// The number of free coefficients and effects.
    pub rank: usize,
}

/// Minimises `sum_i w_i rho_tau(y_i - x_i'b - effects_i) + sum_j penalty_j |b_j|` exactly, at each
/// level. The model must have passed [`Model::check`]. The parts of the job are the levels.
pub fn fit(model: &Model<'_>, taus: &[f64], runtime: Runtime<'_>) -> Result<Fit> {
    check_levels(taus)?;
    let mut reported = 0;
    let mut attempt = |Attempt { aliased, patient, by_largest }| {
        let mut layout = Layout::new(model, aliased, runtime)?;
        if by_largest {
            layout.scale_by_largest();
        }
        let (design, mut levels) = (&layout.design, Vec::new());
        let normal = Normal::new(design, runtime)?;
        let last = 1000 + 50 * if patient { design.width() } else { design.reduced_width() };
        for &tau in taus {
            levels.push(solve(&layout, &normal, tau, last, runtime)?);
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

/// `last` is the number of pivots allowed once the interior point can come no closer.
fn solve(
    layout: &Layout,
    normal: &Normal<'_>,
    tau: f64,
    last: usize,
    runtime: Runtime<'_>,
) -> Result<Level> {
    let problem = layout.problem(tau);
    let mut path = Path::new(&problem, normal, runtime)?;
    let mut pivots = 0;
    loop {
        let (stop, residuals) = path.approach()?;
        let exhausted = stop != Stop::Close;
        let mut simplex = Simplex::new(&problem, residuals, path.band(), runtime)?;
        let least = if path.band().is_some() { BAND_PIVOTS } else { 1 };
        let budget =
            if exhausted { last } else { PIVOTS * normal.effort(problem.design).max(least) };
        let optimal = simplex.run(budget)?;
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
