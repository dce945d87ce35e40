//! The caller's X, dense or sparse, read in place as centred columns of about one size.

use faer::Mat;
use taufit_linalg::hash::uniform;
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Runtime, Strip, Total};
use taufit_solver::sparse::Columns;

use crate::Result;
use crate::restricted::pricing::Pricing;
use crate::restricted::units::normaliser;

/// This many random sums of the rows give the length of `X e` to within about a fifth.
pub(super) const PROBES: usize = 16;
/// Rows go into those sums in runs of up to a cache line.
const RUN: usize = 8;
/// Whole rows are read in order if they are at most this many times as long as the part needed.
const WHOLE_ROWS: usize = 6;
/// The separate sums along such a row. With no more columns in use, reading by column is quicker.
const LANES: usize = 16;

pub(super) type Probe = [f64; PROBES];

/// A fitted value, and the sum of the sizes of its terms.
#[derive(Clone, Copy, Default)]
pub(super) struct Fitted {
    pub value: f64,
    pub terms: f64,
}

/// Column `j` is `(x_j - centre_j) * units[j]`. An intercept is the first.
pub(super) struct Design<'d> {
    pricing: Pricing<'d>,
    rows: usize,
    /// Powers of two, so that scaling is exact.
    pub units: Vec<f64>,
    /// As in [`Pricing`], for the scaled columns.
    pub sizes: Vec<f64>,
}

impl<'d> Design<'d> {
    pub fn new(pricing: Pricing<'d>, weights: &[f64]) -> Self {
        let (mut sizes, total) = (pricing.sizes.clone(), weights.iter().sum::<f64>());
        sizes[..usize::from(pricing.intercept)].fill(total);
        let units = Vec::from_iter(sizes.iter().map(|size| normaliser(size / total)));
        sizes.iter_mut().zip(&units).for_each(|(size, unit)| *size *= unit);
        Self { pricing, rows: weights.len(), units, sizes }
    }

    pub fn has_intercept(&self) -> bool {
        self.pricing.intercept
    }

    /// The coefficients of the caller's columns, for a response that `offset` was taken from.
    pub fn restore(&self, coef: &[f64], offset: f64) -> Vec<f64> {
        let mut coef = Vec::from_iter(coef.iter().zip(&self.units).map(|(b, unit)| b * unit + 0.0));
        if self.has_intercept() {
            let mut intercept = Total { sum: offset, error: 0.0 };
            intercept.add(coef[0]);
            self.pricing.centres.iter().zip(&coef[1..]).for_each(|(x, b)| intercept.add(-x * b));
            coef[0] = intercept.value();
        }
        coef
    }

    /// The sum of these rows, which are in increasing order, each times its factor.
    pub fn sum(&self, rows: &[usize], factors: &[f64], runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let mut sums = self.pricing.centred_column_sums(Some(rows), factors, |x| x, runtime)?;
        let mut total = Total::default();
        factors.iter().for_each(|&factor| total.add(factor));
        sums[..usize::from(self.has_intercept())].fill(total.value());
        sums.iter_mut().zip(&self.units).for_each(|(sum, unit)| *sum *= unit);
        Ok(sums)
    }

    /// For each column, its part in the random sums of the rows. Their mean square weight is 1.
    pub fn probes(&self, weights: &[f64], runtime: Runtime<'_>) -> Result<Vec<Probe>> {
        let run = (self.rows / (RUN * PROBES)).clamp(1, RUN);
        let mean = weights.iter().sum::<f64>() / self.rows as f64;
        let mut probes = vec![[0.0; PROBES]; self.units.len()];
        for probe in 0..PROBES {
            let starts = (probe * run..self.rows).step_by(run * PROBES);
            let rows = Vec::from_iter(starts.flat_map(|start| start..self.rows.min(start + run)));
            let factor = |&row: &usize| weights[row] / mean * noise(row);
            let sums = self.sum(&rows, &Vec::from_iter(rows.iter().map(factor)), runtime)?;
            probes.iter_mut().zip(sums).for_each(|(column, sum)| column[probe] = sum);
        }
        Ok(probes)
    }

    /// The entries of these rows in these columns. Where either is `None` they are zero.
    pub fn gather(&self, rows: &[Option<usize>], columns: &[Option<usize>]) -> Mat<f64> {
        let split = |all: &[Option<usize>]| -> (Vec<usize>, Vec<usize>) {
            all.iter().enumerate().filter_map(|(place, &one)| Some((place, one?))).unzip()
        };
        let mut out = Mat::zeros(rows.len(), columns.len());
        let ((row_places, rows), (column_places, columns)) = (split(rows), split(columns));
        self.visit(&rows, &columns, |i, k, x| out[(row_places[i], column_places[k])] = x);
        out
    }

    /// `y - X coef` on these rows, as accurate as if computed in twice the precision.
    pub fn precise_residuals(&self, rows: &[usize], y: &[f64], coef: &[f64]) -> Vec<f64> {
        let used = Vec::from_iter((0..coef.len()).filter(|&j| coef[j] != 0.0));
        let mut totals = Vec::from_iter(rows.iter().map(|&row| Total { sum: y[row], error: 0.0 }));
        vectorised(
            #[inline(always)]
            || {
                self.visit(
                    rows,
                    &used,
                    #[inline(always)]
                    |i, k, x| {
                        let factor = -coef[used[k]];
                        let term = x * factor;
                        totals[i].merge(Total { sum: term, error: x.mul_add(factor, -term) });
                    },
                )
            },
        );
        totals.into_iter().map(Total::value).collect()
    }

    /// `X coef` on all the rows.
    pub fn fitted(&self, coef: &[f64], out: &mut [Fitted], runtime: Runtime<'_>) -> Result<()> {
        let (first, centres) = (usize::from(self.has_intercept()), &self.pricing.centres);
        let slopes = Vec::from_iter(coef.iter().zip(&self.units).skip(first).map(|(b, u)| b * u));
        let used = Vec::from_iter((0..slopes.len()).filter(|&j| slopes[j] != 0.0));
        let constant = Fitted::default().plus(coef[..first].iter().sum());
        let length = match &self.pricing.x {
            Columns::Dense(_) => used.len(),
            Columns::Sparse(csr) => csr.values.len() / self.rows,
        };
        let visit = |index: usize, out: &mut &mut [Fitted]| {
            let rows = index * BLOCK_ROWS..index * BLOCK_ROWS + out.len();
            out.fill(constant);
            match &self.pricing.x {
                Columns::Sparse(csr) => {
                    for (out, row) in out.iter_mut().zip(rows) {
                        *out = csr.row(row).fold(constant, |sum, (j, x)| sum.plus(x * slopes[j]));
                    }
                }
                Columns::Dense(x) => match x.row_major() {
                    Some(matrix) if slopes.len() <= WHOLE_ROWS * used.len() && length > LANES => {
                        let mut room = vec![0.0; slopes.len()];
                        for (out, row) in out.iter_mut().zip(rows) {
                            let entries = matrix.row(row);
                            let entries = entries.view(0..slopes.len(), &mut room);
                            *out = vectorised(
                                #[inline(always)]
                                || constant.plus_row(entries, centres, &slopes),
                            );
                        }
                    }
                    _ => {
                        let mut room = Strip::default();
                        for &j in &used {
                            let (values, centre, slope) = (x.column(j), centres[j], slopes[j]);
                            let pairs = out.iter_mut().zip(values.view(rows.clone(), &mut room));
                            vectorised(
                                #[inline(always)]
                                || pairs.for_each(|(out, x)| *out = out.plus((x - centre) * slope)),
                            );
                        }
                    }
                },
            }
        };
        let mut blocks = Vec::from_iter(out.chunks_mut(BLOCK_ROWS));
        Ok(runtime.for_each(&mut blocks, BLOCK_ROWS * (1 + 2 * length), visit)?)
    }

    /// Calls `take` with the places of a row and a column among these, and their entry, unless it
    /// is not stored.
    #[inline(always)]
    fn visit(&self, rows: &[usize], columns: &[usize], mut take: impl FnMut(usize, usize, f64)) {
        let first = usize::from(self.has_intercept());
        if let Some(place) = columns.iter().position(|&column| column < first) {
            (0..rows.len()).for_each(|i| take(i, place, 1.0));
        }
        let stored = columns.iter().enumerate().filter(|&(_, &column)| column >= first);
        match &self.pricing.x {
            Columns::Dense(x) => {
                let mut room = Strip::default();
                for (index, rows) in rows.chunks(BLOCK_ROWS).enumerate() {
                    for (place, &column) in stored.clone() {
                        x.column(column - first).gather(rows, &mut room[..rows.len()]);
                        let (centre, unit) =
                            (self.pricing.centres[column - first], self.units[column]);
                        for (i, x) in room[..rows.len()].iter().enumerate() {
                            take(index * BLOCK_ROWS + i, place, (x - centre) * unit);
                        }
                    }
                }
            }
            Columns::Sparse(csr) => {
                let mut places = vec![None; csr.width];
                stored.for_each(|(place, &column)| places[column - first] = Some(place));
                for (i, &row) in rows.iter().enumerate() {
                    for (j, x) in csr.row(row) {
                        if let Some(place) = places[j] {
                            take(i, place, x * self.units[first + j]);
                        }
                    }
                }
            }
        }
    }
}

impl Fitted {
    #[inline(always)]
    fn plus(self, term: f64) -> Self {
        Self { value: self.value + term, terms: self.terms + term.abs() }
    }

    #[inline(always)]
    fn plus_row(self, entries: &[f64], centres: &[f64], slopes: &[f64]) -> Self {
        let [x, c, b] = [entries, centres, slopes].map(<[f64]>::as_chunks::<LANES>);
        let (mut values, mut terms) = ([0.0; LANES], [0.0; LANES]);
        for ((x, c), b) in x.0.iter().zip(c.0).zip(b.0) {
            for lane in 0..LANES {
                let term = (x[lane] - c[lane]) * b[lane];
                values[lane] += term;
                terms[lane] += term.abs();
            }
        }
        let value = self.value + values.iter().sum::<f64>();
        let most = Self { value, terms: self.terms + terms.iter().sum::<f64>() };
        x.1.iter().zip(c.1).zip(b.1).fold(most, |sum, ((x, c), b)| sum.plus((x - c) * b))
    }
}

/// A fixed random number with mean 0 and variance 1.
pub(super) fn noise(key: usize) -> f64 {
    (uniform(key as u64) - 0.5) * 12f64.sqrt()
}
