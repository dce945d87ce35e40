//! Orthogonalising the columns of a sample in order, and finding those that add nothing.
//!
//! Gram-Schmidt on the Gram matrix is fast but resolves only half the digits. So a column that it
//! cannot settle is left in doubt, the rows are transformed by what was found, and the next round
//! sees the small remainder of that column at full precision.

use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Square, Triangle};

use crate::pass::{Gram, Scan};
use crate::rows::Rows;
use crate::{Error, Result};

/// A column is aliased when what the earlier ones leave of it is this small a share of the terms
/// that cancelled. Data printed with twelve digits is still seen to be collinear.
pub(crate) const ALIASED: f64 = 1e-11;
/// Centring is exact, so of the offset that it removed only this share counts as such a term.
const OFFSET_SHARE: f64 = 1e-3;
/// A round trusts a remainder down to this share of its terms: its square then has five digits.
const RESOLVED: f64 = 1e-5;
/// Each round gains eight digits or so on every column; this many are never needed.
const MAX_ROUNDS: usize = 12;

pub(crate) struct Rank {
    /// A kept column of `X transform` has mean square 1, and an aliased one is about zero.
    pub transform: Triangle,
    pub aliased: Vec<bool>,
    /// The root mean square of each column.
    pub sizes: Vec<f64>,
    /// The size that each column's rounding error is relative to.
    pub noise: Vec<f64>,
}

/// `|coef|' sizes`.
pub(crate) fn terms(coef: &[f64], sizes: &[f64]) -> f64 {
    coef.iter().zip(sizes).map(|(coef, size)| coef.abs() * size).sum()
}

fn mean_gram(sample: &Rows, transform: Option<&Triangle>, runtime: Runtime<'_>) -> Result<Square> {
    let share = 1.0 / sample.len() as f64;
    let factors = |_: &Block, out: &mut [f64]| out.fill(share);
    Ok(sample.scan(&Gram { width: sample.width, transform, factors }, runtime)?.0)
}

fn diagonal_roots(gram: &Square) -> Vec<f64> {
    (0..gram.side()).map(|j| gram.column(j)[j].sqrt()).collect()
}

impl Rank {
    /// `offsets` are what centring took from each column, in units of the first.
    pub fn new(
        sample: &Rows,
        offsets: impl Iterator<Item = f64>,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let gram = mean_gram(sample, None, runtime)?;
        let sizes = diagonal_roots(&gram);
        let noise: Vec<f64> = offsets
            .zip(&sizes)
            .map(|(offset, size)| size + OFFSET_SHARE * offset * sizes[0])
            .collect();
        let mut aliased = vec![false; sample.width];
        let (mut transform, mut doubtful) = round(&gram, &noise, &mut aliased, runtime)?;
        for _ in 0..MAX_ROUNDS {
            if !doubtful {
                return Ok(Self { transform, aliased, sizes, noise });
            }
            let gram = mean_gram(sample, Some(&transform), runtime)?;
            let noise: Vec<f64> =
                (0..sample.width).map(|j| terms(transform.column(j), &noise)).collect();
            let step;
            (step, doubtful) = round(&gram, &noise, &mut aliased, runtime)?;
            transform = transform.followed_by(&step);
        }
        Err(Error::Unproved("the rank of X could not be settled"))
    }
}

/// One round of Gram-Schmidt. Returns its transform, and whether any column is left in doubt.
fn round(
    gram: &Square,
    noise: &[f64],
    aliased: &mut [bool],
    runtime: Runtime<'_>,
) -> Result<(Triangle, bool)> {
    let sizes = diagonal_roots(gram);
    let mut step = Square::zeros(gram.side());
    let (mut settled, mut doubtful) = (Vec::with_capacity(gram.side()), false);
    let mut column = vec![0.0; gram.side()];
    for j in 0..gram.side() {
        runtime.check()?;
        let (column, products) = (&mut column[..=j], &gram.column(j)[..=j]);
        column.fill(0.0);
        column[j] = 1.0;
        let mut square = products[j];
        for &k in &settled {
            let earlier = &step.column(k)[..=k];
            let overlap = dot(earlier, products);
            add_scaled(column, -overlap, earlier);
            square -= overlap * overlap;
        }
        let remainder = square.max(0.0).sqrt();
        let resolved = remainder > RESOLVED * terms(column, &sizes);
        let at_most = if resolved { remainder } else { sizes[j] };
        aliased[j] |= at_most <= ALIASED * terms(column, noise);
        let mut scale = 1.0;
        if !aliased[j] && resolved {
            settled.push(j);
            scale /= remainder;
        }
        doubtful |= !aliased[j] && !resolved;
        add_scaled(step.column_mut(j), scale, column);
    }
    Ok((Triangle::new(step), doubtful))
}
