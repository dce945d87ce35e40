//! How hard the rows push each coefficient: `X'd` over all the columns, read in place.

use taufit_linalg::select::quantile;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, mapped_dot};
use taufit_linalg::{BLOCK_ROWS, Runtime, Strip, Table, Values};
use taufit_solver::sparse::{Columns, Model};
use taufit_solver::{Dense, RowSource};

use crate::{Error, Result};

/// Rows whose median is a column's centre.
const PROBE: usize = 5;

pub(crate) struct Pricing<'d> {
    pub(super) x: Columns<'d>,
    pub(super) intercept: bool,
    /// Taken from each dense column if the model has a constant, so that an offset costs no digits.
    pub(super) centres: Vec<f64>,
    /// For each coefficient, the most that the rows could push it with if their duals sum to zero.
    pub sizes: Vec<f64>,
}

impl<'d> Pricing<'d> {
    /// Reads all of X, so a bad value in any column is an error.
    pub fn new(data: &Dense<'d>, runtime: Runtime<'_>) -> Result<Self> {
        let (x, given, intercept) = data.design();
        let mut weights = vec![1.0; data.rows()];
        given.iter().for_each(|given| given.read(0..data.rows(), &mut weights));
        let centres = if intercept { centres(x, &weights) } else { vec![0.0; x.width()] };
        let x = Columns::Dense(x.clone());
        let mut pricing = Self { x, intercept, centres, sizes: Vec::new() };
        pricing.sizes = pricing.centred_column_sums(None, &weights, f64::abs, runtime)?;
        if !pricing.sizes.iter().all(|size| size.is_finite()) {
            data.validate(runtime)?;
            return Err(Error::Overflow);
        }
        Ok(pricing)
    }

    /// For a model of the sparse solver, which has no intercept among its columns. It has no sizes.
    pub fn of_model(model: &Model<'d>) -> Self {
        let centres = match &model.x {
            Columns::Dense(x) if !model.sets.is_empty() => {
                centres(x, &Vec::from_iter((0..model.rows()).map(|row| model.weight(row))))
            }
            _ => vec![0.0; model.width()],
        };
        Self { x: model.x.clone(), intercept: false, centres, sizes: Vec::new() }
    }

    /// For a checked model whose only set, if it has one, stands for an intercept before its columns.
    pub fn with_intercept(model: &Model<'d>, runtime: Runtime<'_>) -> Result<Self> {
        let mut pricing = Self { intercept: !model.sets.is_empty(), ..Self::of_model(model) };
        let weights = Vec::from_iter((0..model.rows()).map(|row| model.weight(row)));
        pricing.sizes = pricing.centred_column_sums(None, &weights, f64::abs, runtime)?;
        Ok(pricing)
    }

    /// The least multiple of `penalties` that holds every penalised coefficient against `duals`.
    pub fn holding_scale(
        &self,
        duals: &[f64],
        penalties: &[f64],
        runtime: Runtime<'_>,
    ) -> Result<f64> {
        let pushes = self.pushes(duals, 0.0, runtime)?;
        let penalised = pushes.iter().zip(penalties).filter(|&(_, &penalty)| penalty != 0.0);
        Ok(penalised.map(|(push, penalty)| push.abs() / penalty).fold(0.0, f64::max))
    }

    /// `X'd` for each coefficient but the intercept. `total` is the sum of the duals.
    pub fn pushes(&self, duals: &[f64], total: f64, runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let mut pushes = self.centred_column_sums(None, duals, |value| value, runtime)?;
        add_scaled(&mut pushes[usize::from(self.intercept)..], total, &self.centres);
        Ok(pushes)
    }

    /// The sum of `factors[i] * map(x[i][j] - centres[j])` for each column, after 0 for an intercept.
    ///
    /// It is over the listed `rows`, which then have a factor each, or else over all.
    pub(super) fn centred_column_sums(
        &self,
        rows: Option<&[usize]>,
        factors: &[f64],
        map: impl Fn(f64) -> f64 + Sync + Copy,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let (width, centres) = (self.centres.len(), &self.centres);
        let mut sums = vec![0.0; width];
        let row_at = |place: usize| rows.map_or(place, |rows| rows[place]);
        let finish = |mut sums: Vec<f64>| {
            sums.splice(..0, self.intercept.then_some(0.0));
            Ok(sums)
        };
        let x = match &self.x {
            Columns::Dense(x) => x,
            Columns::Sparse(csr) => {
                for (place, factor) in factors.iter().enumerate() {
                    csr.row(row_at(place)).for_each(|(column, x)| sums[column] += factor * map(x));
                }
                return finish(sums);
            }
        };
        if let Some(matrix) = x.row_major() {
            let visit = |(sums, room): &mut (Vec<f64>, Vec<f64>),
                         place,
                         (): &mut ()|
             -> Result<()> {
                let (entries, factor) = (matrix.row(row_at(place)), factors[place]);
                let terms = sums.iter_mut().zip(entries.view(0..width, room).iter().zip(centres));
                vectorised(
                    #[inline(always)]
                    move || terms.for_each(|(sum, (x, centre))| *sum += factor * map(x - centre)),
                );
                Ok(())
            };
            // Fewer, longer tasks, since each has a sum for every column.
            (sums, _) = runtime.fold(
                &mut vec![(); factors.len()],
                width.min(4096),
                || (vec![0.0; width], vec![0.0; width]),
                visit,
                |all, later| add_scaled(&mut all.0, 1.0, &later.0),
            )?;
        } else {
            runtime.for_each(&mut sums, factors.len(), |column, sum| {
                let (values, centre, mut room) =
                    (x.column(column), centres[column], Strip::default());
                for (index, factors) in factors.chunks(BLOCK_ROWS).enumerate() {
                    let run = index * BLOCK_ROWS..index * BLOCK_ROWS + factors.len();
                    let values = match rows {
                        None => values.view(run, &mut room),
                        Some(rows) => {
                            values.gather(&rows[run], &mut room[..factors.len()]);
                            &room[..factors.len()]
                        }
                    };
                    *sum += vectorised(
                        #[inline(always)]
                        move || mapped_dot(values, factors, |x| map(x - centre)),
                    );
                }
            })?;
        }
        finish(sums)
    }
}

/// The median of each column over a few rows that have weight.
fn centres(x: &Table<'_>, weights: &[f64]) -> Vec<f64> {
    let weighty = Vec::from_iter((0..weights.len()).filter(|&row| weights[row] > 0.0));
    if weighty.is_empty() {
        return vec![0.0; x.width()];
    }
    let probe: [usize; PROBE] = std::array::from_fn(|k| weighty[k * weighty.len() / PROBE]);
    let median = |values: Values<'_>| quantile(&mut probe.map(|row| values.get(row)), 0.5);
    (0..x.width()).map(|column| median(x.column(column))).collect()
}

/// Shares the duals of the tied rows among them by weight, so that the order of the rows plays no
/// part. They must be those of a fit to an `intercept` alone, or to nothing.
pub(crate) fn share_ties(
    duals: &mut [f64],
    residuals: &[f64],
    weight: impl Fn(usize) -> f64,
    intercept: bool,
) {
    let tied = Vec::from_iter((0..duals.len()).filter(|&row| residuals[row] == 0.0));
    let total: f64 = tied.iter().map(|&row| duals[row] * f64::from(intercept)).sum();
    let share = total / tied.iter().map(|&row| weight(row)).sum::<f64>().max(f64::MIN_POSITIVE);
    tied.iter().for_each(|&row| duals[row] = share * weight(row));
}
