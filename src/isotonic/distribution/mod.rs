//! Isotonic distributional regression (Henzi, Ziegel and Gneiting 2021).
//!
//! `F(z | x)` is the decreasing isotonic fit of `[y <= z]` on x. The distinct x are numbered as
//! *places*, and the distinct y as *times*: the time of `z` counts those at or below it. The table
//! of `F` by place and time is never made. It consists of a few rectangles for each row, on which
//! `F` is constant. `changes` finds them, `tiling` looks them up, and `read` and `crps` use them.

mod changes;
mod crps;
mod read;
mod tiling;

use taufit_linalg::interrupt::sort_by;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::{from_key, key};
use taufit_linalg::{Result, Runtime, require};

use crate::sort::{Record, with_sorted};
use crate::{Model, Series};
use changes::Row;
use tiling::Tiling;

/// Places, times and tiles are numbered in 32 bits, and a row makes a few tiles.
const MAX_ROWS: usize = 200_000_000;
/// Doubles for each row that a fit holds at its peak.
const WORKING_NUMBERS: f64 = 24.0;

/// The distribution of y at each x. It moves up as x rises, and is a mixture between fitted x.
pub struct Distribution {
    /// The distinct x and the distinct y of the rows of positive weight, in order.
    x: Vec<f64>,
    y: Vec<f64>,
    tiling: Tiling,
}

impl Distribution {
    pub fn fit(series: &Series<'_>, runtime: Runtime<'_>) -> Result<Self> {
        require(series.len() <= MAX_ROWS, || {
            format!("an isotonic distribution takes at most {MAX_ROWS} rows, not {}", series.len())
        })?;
        let units = series.units(Model::default(), runtime)?;
        ensure_room(WORKING_NUMBERS * series.len() as f64)?;
        let (mut x, mut y, mut rows) = (Vec::new(), Vec::new(), Vec::with_capacity(series.len()));
        let mut by_response = Vec::with_capacity(series.len());
        with_sorted!(series, units, Ties::Falling, runtime, sorted => {
            for row in &sorted.rows {
                if x.last() != Some(&row.x()) {
                    x.push(row.x());
                }
                by_response.push((key(row.y() / units.response), rows.len()));
                rows.push(Row { place: x.len() as u32 - 1, time: 0, weight: row.weight() });
            }
        });
        sort_by(&mut by_response, |a, b| a.0.cmp(&b.0));
        for tied in by_response.chunk_by(|a, b| a.0 == b.0) {
            y.push(from_key(tied[0].0));
            tied.iter().for_each(|&(_, row)| rows[row].time = y.len() as u32);
        }
        drop(by_response);
        let changes = changes::find(&mut rows, runtime)?;
        let tiling = Tiling::new(changes, x.len() as u32, y.len() as u32, runtime)?;
        Ok(Self { x, y, tiling })
    }

    /// The distinct x, at which the distribution was fitted.
    pub fn places(&self) -> &[f64] {
        &self.x
    }

    /// The distinct y, on which every distribution lies.
    pub fn support(&self) -> &[f64] {
        &self.y
    }

    fn time_of(&self, z: f64) -> u32 {
        self.y.partition_point(|&y| y <= z) as u32
    }
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::by_definition::{Random, assert_close, least_squares, responses_and_weights};
    use crate::observation::Observation;

    #[test]
    fn each_threshold_has_the_decreasing_fit_of_its_indicator() {
        let (mut random, runtime) = (Random::default(), Runtime::SERIAL);
        for case in 0..200 {
            let (rows, x) = (random.rows(1 + case % 9), random.whole_numbers(1 + case % 9, 7));
            let [y, weights] = responses_and_weights(&rows);
            let [ys, xs, weights] = [&y, &x, &weights].map(|values| aview1(values).into());
            let series = Series::new(ys, Some(xs), Some(weights)).unwrap();
            let law = Distribution::fit(&series, runtime).unwrap();
            for &z in &y {
                let below = |row: &Observation| Observation { y: f64::from(row.y <= z), ..*row };
                let indicators = Vec::from_iter(rows.iter().map(below));
                let mut found = vec![0.0; x.len()];
                law.cdf(&x, &[z], &mut found, runtime).unwrap();
                assert_close(&found, &least_squares(&indicators, &|i, j| x[i] >= x[j]));
            }
        }
    }
}
