//! The training rows as the trees see them: in the order of y, and with X as integer codes.
//!
//! A split depends only on the order of a column, so codes lose nothing, whatever the units.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::{from_key, key};
use taufit_linalg::{Argument, Error, Runtime, Table, hash, require};

use crate::Result;

/// About the multiply-adds that sorting takes as long as, for each value.
pub const SORT_COST: usize = 200;
/// This many items are sorted in about a tenth of a second, without asking whether to stop.
const SORTED_AT_ONCE: usize = 1 << 21;
/// Rows to score for each value that a row of X can take. Few values leave little to choose.
const SCORED_PER_PATTERN: usize = 10;

/// One column of X.
#[derive(Clone, Default)]
pub struct Column {
    /// Each row's place in `values`.
    pub codes: Vec<u32>,
    /// The distinct values of the rows with weight, rising; then NaN; then the other rows' values.
    pub values: Vec<f64>,
    /// The code of NaN.
    pub missing: u32,
    /// The code of the number that most rows have.
    pub common: u32,
}

impl Column {
    fn read(x: &Table<'_>, column: usize, weights: &[f64], runtime: Runtime<'_>) -> Result<Self> {
        let mut values = vec![0.0; weights.len()];
        x.column(column).read(0..weights.len(), &mut values);
        if let Some(row) = values.iter().position(|value| value.is_infinite()) {
            let argument = Argument::Column(column);
            return Err(Error::BadValue { argument, row, value: values[row] });
        }
        let rows = || values.iter().copied().zip(weights).zip(0u32..);
        let known = rows().filter(|&((value, &weight), _)| !value.is_nan() && weight > 0.0);
        let mut known: Vec<_> = known.map(|((value, _), row)| (key(value), row)).collect();
        sort(&mut known, runtime)?;

        let ties = || known.chunk_by(|a, b| a.0 == b.0);
        let missing = ties().count() as u32;
        let common = ties().zip(0..).max_by_key(|(tied, _)| tied.len()).map_or(0, |(_, code)| code);
        let codes = vec![missing; weights.len()];
        let mut coded = Self { codes, values: vec![], missing, common };
        for (code, tied) in ties().enumerate() {
            if code % SORTED_AT_ONCE == 0 {
                runtime.check()?;
            }
            coded.values.push(from_key(tied[0].0));
            tied.iter().for_each(|&(_, row)| coded.codes[row as usize] = code as u32);
        }
        coded.values.push(f64::NAN);
        for ((value, _), row) in rows().filter(|&((_, &weight), _)| weight == 0.0) {
            coded.codes[row as usize] = coded.values.len() as u32;
            coded.values.push(value);
        }
        Ok(coded)
    }
}

/// The training rows, by rank.
pub struct Sample {
    /// The caller's row for each rank.
    pub order: Vec<usize>,
    pub(super) columns: Vec<Column>,
    pub(super) responses: Vec<f64>,
    /// Empty if all are one.
    pub(super) weights: Vec<f64>,
    /// The ranks with a weight above zero.
    pub(super) counted: Vec<u32>,
}

impl Sample {
    /// `y` must be finite, and the `weights` between zero and one.
    pub fn new(x: Table<'_>, y: &[f64], weights: &[f64], runtime: Runtime<'_>) -> Result<Self> {
        let rows = y.len();
        require(x.has_rows(rows) && weights.len() == rows, || "the rows do not match".into())?;
        ensure_room(rows as f64 * (1.5 * x.width() as f64 + 8.0))?;
        let mut columns = vec![Column::default(); x.width()];
        let read = |(): &mut (), index, column: &mut Column| {
            Column::read(&x, index, weights, runtime).map(|read| *column = read)
        };
        runtime.fold(&mut columns, rows * SORT_COST, || (), read, |(), ()| ())?;

        // Ties in y are broken by a hash of the codes, so the order of the rows changes nothing.
        let mut keys: Vec<_> =
            (0..rows).map(|row| (key(y[row]), 0, key(weights[row]), row)).collect();
        for column in &columns {
            runtime.check()?;
            for ((_, digest, ..), &code) in keys.iter_mut().zip(&column.codes) {
                *digest = hash::mix(*digest ^ u64::from(code));
            }
        }
        sort(&mut keys, runtime)?;
        let order: Vec<_> = keys.into_iter().map(|(.., row)| row).collect();

        runtime.for_each(&mut columns, 10 * rows, |_, column| {
            column.codes = reordered(&column.codes, &order);
        })?;
        let responses = reordered(y, &order);
        runtime.check()?;
        let mut weights = reordered(weights, &order);
        let counted = (0..rows as u32).filter(|&rank| weights[rank as usize] > 0.0).collect();
        if weights.iter().all(|&weight| weight == 1.0) {
            weights = vec![];
        }
        Ok(Self { order, columns, responses, weights, counted })
    }

    pub fn responses(&self) -> &[f64] {
        &self.responses
    }

    /// Empty if all are one.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The ranks at which to score a forest: at most `count` of those with weight, evenly spread.
    pub fn spread(&self, count: usize) -> Vec<u32> {
        let values = self.columns.iter().map(|column| column.missing as usize + 1);
        let enough = values.fold(SCORED_PER_PATTERN, usize::saturating_mul);
        let all = self.counted.len();
        let count = count.min(enough).min(all);
        (0..count).map(|part| self.counted[(2 * part + 1) * all / (2 * count)]).collect()
    }

    pub(super) fn weight(&self, rank: u32) -> f64 {
        self.weights.get(rank as usize).copied().unwrap_or(1.0)
    }
}

fn reordered<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&row| values[row]).collect()
}

/// A sort that can be stopped.
fn sort<T: Ord>(items: &mut [T], runtime: Runtime<'_>) -> Result<()> {
    runtime.check()?;
    if items.len() <= SORTED_AT_ONCE {
        items.sort_unstable();
        return Ok(());
    }
    let (lower, _, upper) = items.select_nth_unstable(items.len() / 2);
    sort(lower, runtime)?;
    sort(upper, runtime)
}
