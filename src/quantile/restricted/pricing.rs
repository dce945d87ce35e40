//! How hard the rows push each coefficient: `X'd` over all the columns, read in place.

use taufit_linalg::select::quantile;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, mapped_dot};
use taufit_linalg::{BLOCK_ROWS, Runtime, Strip, Table};
use taufit_solver::{Dense, RowSource};

use crate::{Error, Result};

/// Rows whose median is a column's centre.
const PROBE: usize = 5;

pub(super) struct Pricing<'a, 'd> {
    x: &'a Table<'d>,
    intercept: bool,
    /// Taken from each column of X if there is an intercept, so that an offset costs no digits.
    centres: Vec<f64>,
    /// For each coefficient, the most that the rows could push it with if their duals sum to zero.
    pub sizes: Vec<f64>,
}

impl<'a, 'd> Pricing<'a, 'd> {
    /// Reads all of X, so a bad value in any column is an error.
    pub fn new(data: &'a Dense<'d>, runtime: Runtime<'_>) -> Result<Self> {
        let (x, given, intercept) = data.design();
        let mut weights = vec![1.0; data.rows()];
        given.iter().for_each(|given| given.read(0..data.rows(), &mut weights));
        let weighty = Vec::from_iter((0..data.rows()).filter(|&row| weights[row] > 0.0));
        let mut centres = vec![0.0; x.width()];
        if intercept && !weighty.is_empty() {
            let probe: [usize; PROBE] = std::array::from_fn(|k| weighty[k * weighty.len() / PROBE]);
            for (column, centre) in centres.iter_mut().enumerate() {
                let values = x.column(column);
                *centre = quantile(&mut probe.map(|row| values.get(row)), 0.5);
            }
        }
        let mut pricing = Self { x, intercept, centres, sizes: Vec::new() };
        pricing.sizes = pricing.centred_column_sums(&weights, f64::abs, runtime)?;
        if !pricing.sizes.iter().all(|size| size.is_finite()) {
            data.validate(runtime)?;
            return Err(Error::Overflow);
        }
        Ok(pricing)
    }

    /// `X'd` for each coefficient but the intercept. `total` is the sum of the duals.
    pub fn pushes(&self, duals: &[f64], total: f64, runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let mut pushes = self.centred_column_sums(duals, |value| value, runtime)?;
        add_scaled(&mut pushes[usize::from(self.intercept)..], total, &self.centres);
        Ok(pushes)
    }

    /// The sum of `factors[i] * map(x[i][j] - centres[j])` for each column, after 0 for an intercept.
    fn centred_column_sums(
        &self,
        factors: &[f64],
        map: impl Fn(f64) -> f64 + Sync + Copy,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let (width, centres) = (self.centres.len(), &self.centres);
        let mut sums = vec![0.0; width];
        if let Some(matrix) = self.x.row_major() {
            let visit = |(sums, room): &mut (Vec<f64>, Vec<f64>), row, (): &mut ()| -> Result<()> {
                let (entries, factor) = (matrix.row(row), factors[row]);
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
                    (self.x.column(column), centres[column], Strip::default());
                for (index, factors) in factors.chunks(BLOCK_ROWS).enumerate() {
                    let rows = index * BLOCK_ROWS..index * BLOCK_ROWS + factors.len();
                    let values = values.view(rows, &mut room);
                    *sum += vectorised(
                        #[inline(always)]
                        move || mapped_dot(values, factors, |x| map(x - centre)),
                    );
                }
            })?;
        }
        sums.splice(..0, self.intercept.then_some(0.0));
        Ok(sums)
    }
}
