//! Orthogonalising the columns of a sample in order, and finding those that add nothing.
//!
//! Gram-Schmidt on the Gram matrix is fast but resolves only half the digits. So a column that it
//! cannot settle is left in doubt, the rows are transformed by what was found, and the next round
//! sees the small remainder of that column at full precision.

use taufit_linalg::gram_schmidt::{GramSchmidt, Remainder};
use taufit_linalg::kernels::{absolute_product, range};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime, Square, Triangle};

use super::pass::{Gram, Scan};
use super::rows::Rows;
use super::units::typical_size;
use super::whitening::Whitening;
pub use crate::tolerances::ALIASED;
use crate::tolerances::{
    ABRUPT, INVOLVED, MODEST_OFFSET, OFFSET_SHARE, RESOLVED, ROUNDED, UNROUNDED,
};
use crate::{Error, Result};

/// Each round gains eight digits or so on every column; this many are never needed.
const MAX_ROUNDS: usize = 12;

/// A row counts as no longer than this many times the typical one, which this many rows show.
const LONG_ROW: f64 = 1e3;
const PROBE: usize = 64;

pub struct Rank {
    /// A kept column of `X transform` has mean square 1, and an aliased one is about zero.
    pub transform: Triangle,
    pub aliased: Vec<bool>,
    /// The root mean square of each column.
    pub sizes: Vec<f64>,
    /// For an aliased column of `X transform`, the size below which it counts as zero.
    pub tolerances: Vec<f64>,
    /// The columns that are aliased because they differ from earlier ones by the data's rounding.
    pub rounded: Vec<bool>,
}

/// `|coef|' sizes`.
#[inline]
pub fn terms(coef: &[f64], sizes: &[f64]) -> f64 {
    coef.iter().zip(sizes).map(|(coef, size)| coef.abs() * size).sum()
}

/// The whitening of rows that hold the basis of a fit, in its frame.
pub fn whiten(rows: &Rows, runtime: Runtime<'_>) -> Result<Whitening> {
    let rank = Rank::new(rows, std::iter::repeat_n(0.0, rows.width), runtime)?;
    if rank.aliased.contains(&true) {
        return Err(Error::Unproved("X is too close to singular"));
    }
    Ok(rank.whitening(&Vec::from_iter(0..rows.width)))
}

fn diagonal_roots(gram: &Square) -> Vec<f64> {
    (0..gram.side()).map(|j| gram.column(j)[j].sqrt()).collect()
}

/// A sample whose rows count in its Gram matrix by their factors.
struct Weighed<'a, F> {
    sample: &'a Rows,
    factors: F,
    /// What centring took from each column, in units of the first.
    offsets: &'a [f64],
    /// [`ROUNDED`], or zero to take the data as exact.
    rounded: f64,
    runtime: Runtime<'a>,
}

/// The root mean square of each column, and that with all or a little of its offset.
struct Sizes {
    centred: Vec<f64>,
    raw: Vec<f64>,
    /// The size that a column's rounding error is relative to.
    noise: Vec<f64>,
}

impl Sizes {
    /// The size that the rounding of a column's data is measured against.
    fn stored(&self, column: usize) -> f64 {
        self.raw[column].min(MODEST_OFFSET * self.centred[column])
    }
}

/// Whether most of a column's first values look printed in ten digits, or once stored in single
/// precision. Either way they are whole multiples of a unit far below the largest of them.
fn has_few_digits(sample: &Rows, column: usize) -> bool {
    /// The decimal digits after the first, and the bits after the first. The bits are the 23 of
    /// single precision, and 12 more for values that are smaller than the largest.
    const DIGITS: f64 = 9.0;
    const BITS: f64 = 35.0;
    /// Printing and centring leave a value within this share of the unit.
    const NEARLY_WHOLE: f64 = 1e-2;
    let values = sample.blocks.iter().flat_map(|block| block.column(column));
    let values = Vec::from_iter(values.copied().filter(|&value| value != 0.0).take(PROBE));
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let units =
        [10f64.powf(largest.log10().floor() - DIGITS), (largest.log2().floor() - BITS).exp2()];
    units.iter().any(|unit| {
        let is_whole =
            |value: &&f64| (*value / unit - (*value / unit).round()).abs() < NEARLY_WHOLE;
        2 * values.iter().filter(is_whole).count() > values.len()
    })
}

/// Whether a column has only one value beside zero, as the intercept and dummies do.
fn is_indicator(sample: &Rows, column: usize) -> bool {
    let values = sample.blocks.iter().flat_map(|block| block.column(column));
    let mut values = values.filter(|&&value| value != 0.0);
    let first = values.next();
    values.all(|value| Some(value) == first)
}

impl<F: Fn(&Block, &mut [f64]) + Sync> Weighed<'_, F> {
    fn gram(&self, transform: Option<&Triangle>) -> Result<Square> {
        let gram = Gram { width: self.sample.width, transform, factors: &self.factors };
        Ok(self.sample.scan(&gram, self.runtime)?.0)
    }

    /// Whether the `remainder` of column `j` of `transform` is the rounding of the caller's data.
    /// What indicators leave is not: they only take offsets away.
    fn is_rounding(&self, transform: &Square, j: usize, remainder: f64, sizes: &Sizes) -> bool {
        let term = |k: usize| transform.column(j)[k].abs() * sizes.centred[k];
        let share = remainder / (transform.column(j)[j].abs() * sizes.stored(j));
        if share >= self.rounded {
            return false;
        }
        let involved =
            (0..j).filter(|&k| term(k) > INVOLVED * term(j) && !is_indicator(self.sample, k));
        let mut all = involved.clone().chain([j]);
        let largest = all.clone().map(term).fold(0.0, f64::max);
        if remainder >= UNROUNDED * largest && !all.any(|k| has_few_digits(self.sample, k)) {
            return false;
        }
        let shares = involved.map(|k| 1.0 / (transform.column(k)[k].abs() * sizes.raw[k]));
        shares.reduce(f64::min).is_some_and(|least| share < ABRUPT * least * least)
    }

    fn rank(&self) -> Result<Rank> {
        let first = self.gram(None)?;
        let sizes = diagonal_roots(&first);
        let with_offsets = |share: f64| {
            let offset = |j: usize| self.offsets[j] * sizes[0];
            Vec::from_iter((0..sizes.len()).map(|j| sizes[j] + share * offset(j)))
        };
        let all = Sizes {
            centred: sizes.clone(),
            raw: with_offsets(1.0),
            noise: with_offsets(OFFSET_SHARE),
        };
        let mut rounded = vec![false; sizes.len()];
        let mut columns = vec![Column::Doubtful; sizes.len()];
        let mut transform = None;
        for _ in 0..MAX_ROUNDS * (1 + sizes.len()) {
            let later =
                transform.as_ref().map(|transform| self.gram(Some(transform))).transpose()?;
            transform = round(
                later.as_ref().unwrap_or(&first),
                transform.as_ref(),
                &all.noise,
                |transform, j, remainder| {
                    rounded[j] = self.is_rounding(transform, j, remainder, &all);
                    rounded[j]
                },
                &mut columns,
                self.runtime,
            )?;
            // What vanishes is known to full precision only from a second round.
            let rough =
                |j: usize| later.is_none() && columns[j] == Column::Aliased && sizes[j] > 0.0;
            let settled = (0..sizes.len())
                .all(|j| matches!(columns[j], Column::Settled | Column::Aliased) && !rough(j));
            if let Some(transform) = transform.take_if(|_| settled) {
                let aliased = columns.iter().map(|&column| column == Column::Aliased).collect();
                let tolerance = |j: usize| match columns[j] {
                    Column::Aliased if rounded[j] => {
                        ROUNDED * all.stored(j) * transform.column(j)[j].abs()
                    }
                    Column::Aliased => ALIASED * terms(transform.column(j), &all.noise),
                    _ => 0.0,
                };
                let tolerances = (0..sizes.len()).map(tolerance).collect();
                return Ok(Rank { transform, aliased, sizes, tolerances, rounded });
            }
        }
        Err(Error::Unproved("the rank of X could not be settled"))
    }
}

impl Rank {
    /// The rank of the caller's columns. `offsets` are what centring took from each, in units of
    /// the first.
    pub fn of_data(sample: &Rows, offsets: &[f64], runtime: Runtime<'_>) -> Result<Self> {
        Self::find(sample, offsets, ROUNDED, runtime)
    }

    /// The same, where only what is lost to the arithmetic counts as nothing.
    pub fn new(
        sample: &Rows,
        offsets: impl Iterator<Item = f64>,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        Self::find(sample, &Vec::from_iter(offsets), 0.0, runtime)
    }

    fn find(sample: &Rows, offsets: &[f64], rounded: f64, runtime: Runtime<'_>) -> Result<Self> {
        let share = 1.0 / sample.len() as f64;
        let equally = |_: &Block, out: &mut [f64]| out.fill(share);
        let rank = Weighed { sample, factors: equally, offsets, rounded, runtime }.rank()?;
        if rank.dropped() == rank.sizes.iter().filter(|&&size| size == 0.0).count() {
            return Ok(rank);
        }

        // One huge row makes its columns look alike. Rank does not depend on the scale of a row.
        let probe = sample.pick(sample.spread(PROBE));
        let per_unit = |column: usize| {
            let mut values = probe
                .values(|block, out| out[..block.padded()].copy_from_slice(block.column(column)));
            typical_size(&mut values)
                .map_or(0.0, |size| 1.0 / (size * LONG_ROW * sample.width as f64))
        };
        let per_unit: Vec<f64> = (0..sample.width).map(per_unit).collect();
        if range(&sample.values(|block, out| absolute_product(block, &per_unit, out))).1 <= 1.0 {
            return Ok(rank);
        }
        let shortened = |block: &Block, out: &mut [f64]| {
            absolute_product(block, &per_unit, out);
            out.iter_mut().for_each(|out| *out = share / out.max(1.0).powi(2));
        };
        let other = Weighed { sample, factors: shortened, offsets, rounded, runtime }.rank()?;
        if other.dropped() >= rank.dropped() {
            return Ok(rank);
        }
        // That whitening leaves the huge rows huge. If they only made a column seem rounded, the
        // rows as they are can still be whitened.
        if rank.rounded.contains(&true) {
            let exact = Weighed { sample, factors: equally, offsets, rounded: 0.0, runtime }.rank();
            match exact {
                Ok(exact) if exact.aliased == other.aliased => return Ok(exact),
                Ok(_) | Err(Error::Unproved(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(other)
    }

    /// The columns that are not aliased.
    pub fn kept(&self) -> Vec<usize> {
        (0..self.aliased.len()).filter(|&j| !self.aliased[j]).collect()
    }

    fn dropped(&self) -> usize {
        self.aliased.iter().filter(|&&aliased| aliased).count()
    }

    /// The whitening of the `kept` columns.
    pub fn whitening(&self, kept: &[usize]) -> Whitening {
        let sizes = kept.iter().map(|&j| self.sizes[j]).collect();
        Whitening::new(self.transform.restricted(kept), sizes)
    }
}

impl Whitening {
    pub fn new(transform: Triangle, sizes: Vec<f64>) -> Self {
        let condition =
            (0..sizes.len()).map(|j| terms(transform.column(j), &sizes)).fold(1.0, f64::max);
        Self { transform, sizes, condition }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Doubtful,
    /// Later columns have been made orthogonal to it.
    Settled,
    /// Settled once, and now in doubt.
    Reopened,
    Aliased,
}

/// One round of Gram-Schmidt on the Gram matrix of `X so_far`. Returns the whole transform, or
/// `None` if it must be found anew because a column that others were built on has been dropped.
fn round(
    gram: &Square,
    so_far: Option<&Triangle>,
    noise: &[f64],
    mut is_rounding: impl FnMut(&Square, usize, f64) -> bool,
    columns: &mut [Column],
    runtime: Runtime<'_>,
) -> Result<Option<Triangle>> {
    let (sizes, side) = (diagonal_roots(gram), gram.side());
    let mut transform = Square::zeros(side);
    let mut settled = GramSchmidt::new(gram);
    for j in 0..side {
        runtime.check()?;
        let Remainder { combination: mut step, square } = settled.remainder(j);
        let column = &mut transform.column_mut(j)[..=j];
        match so_far {
            None => column.copy_from_slice(&step),
            Some(so_far) => (0..=j)
                .filter(|&k| step[k] != 0.0)
                .for_each(|k| add_scaled(column, step[k], &so_far.column(k)[..=k])),
        }

        let remainder = square.max(0.0).sqrt();
        let resolved = remainder > RESOLVED * terms(&step, &sizes);
        let at_most = if resolved { remainder } else { sizes[j] };
        let lost = columns[j] == Column::Aliased || at_most <= ALIASED * terms(column, noise);
        if lost || (resolved && is_rounding(&transform, j, remainder)) {
            if let Column::Settled | Column::Reopened =
                std::mem::replace(&mut columns[j], Column::Aliased)
            {
                columns[..j]
                    .iter_mut()
                    .filter(|state| **state != Column::Aliased)
                    .for_each(|state| *state = Column::Doubtful);
                columns[j + 1..].fill(Column::Doubtful);
                return Ok(None);
            }
        } else if resolved {
            columns[j] = Column::Settled;
            let column = &mut transform.column_mut(j)[..=j];
            column.iter_mut().chain(&mut step).for_each(|entry| *entry /= remainder);
            settled.keep(&step);
        } else if columns[j] != Column::Doubtful {
            columns[j] = Column::Reopened;
        }
    }
    Ok(Some(Triangle::new(transform)))
}
