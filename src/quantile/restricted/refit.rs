//! One problem solved again and again, with other penalties on its columns.

use taufit_linalg::{Runtime, require};
use taufit_solver::{Dense, Level, Method};

use super::model::{Hint, Task};
use super::search::Search;
use super::terms::check;
use super::{Restricted, Terms};
use crate::Result;

/// Fits that differ only in their penalties, each from the one before.
///
/// The survey of the data and the working set are kept, and on few rows so is the simplex with its
/// basis. On many rows, the last solution takes the place of the pilot fit.
///
/// ```
/// use ndarray::{Array2, Axis, array};
/// use taufit_linalg::Runtime;
/// use taufit_quantile::restricted::{Refit, Terms};
/// use taufit_solver::Dense;
///
/// let (x, y) = (array![1.0, 2.0, 3.0, 4.0, 5.0], array![2.0, 4.0, 6.0, 8.0, 10.0]);
/// let data = Dense::new(x.view().insert_axis(Axis(1)).into(), y.view().into(), None, true)?;
/// let (none, bounds) = (Array2::zeros((0, 2)), [&[f64::NEG_INFINITY; 2][..], &[f64::INFINITY; 2]]);
/// let terms = Terms { penalties: &[0.0; 2], bounds, matrix: none.view(), limits: [&[], &[]] };
/// let mut refit = Refit::new(&data, 0.5, terms, Runtime::SERIAL)?;
/// assert_eq!(refit.solve(&[0.0, 10.0])?.level.coef, [6.0, 0.0]);
/// assert_eq!(refit.solve(&[0.0, 1.0])?.level.coef, [0.0, 2.0]);
/// # Ok::<(), taufit_solver::Error>(())
/// ```
pub struct Refit<'a, 'd> {
    task: Task<'a, 'd>,
    search: Option<Search<'a, 'd>>,
    last: Option<Level>,
}

impl<'a, 'd> Refit<'a, 'd> {
    /// The bounds and the constraints of `terms` hold in every fit. Its penalties are not used.
    pub fn new(
        data: &'a Dense<'d>,
        tau: f64,
        terms: Terms<'a>,
        runtime: Runtime<'a>,
    ) -> Result<Self> {
        check(data, &[tau], terms)?;
        let task = Task { data, terms, tau, method: Method::Auto, runtime };
        Ok(Self { task, search: None, last: None })
    }

    /// Solves exactly with these penalties, which are one for each coefficient and may be zero.
    pub fn solve(&mut self, penalties: &[f64]) -> Result<Restricted> {
        let valid = penalties.len() == self.task.terms.penalties.len()
            && penalties.iter().all(|&penalty| penalty >= 0.0);
        require(valid, || "each coefficient needs a penalty that is not negative".into())?;
        let hint = self.last.as_ref().map_or(Hint::default(), |last| Hint {
            coef: Some(&last.coef),
            basis: Some(&last.basis),
            is_final: false,
        });
        let mut search = match self.search.take().filter(|search| search.suits(penalties)) {
            Some(search) => search,
            None => Search::new(self.task, penalties, hint.coef, true)?,
        };
        let solution = search.solve(penalties, hint)?;
        (self.search, self.last) = (Some(search), Some(solution.level.clone()));
        Ok(solution)
    }
}
