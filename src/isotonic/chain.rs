//! Rows in the order that the fit must rise in, with positive weights, in the solvers' units.

use std::ops::Range;

use taufit_linalg::simd::vectorised;

use crate::Series;
use crate::observation::Observation;
use crate::series::Units;

/// Rows of a chain between two checks for an interrupt: a few milliseconds of any solver.
pub(crate) const CHECK_EVERY: usize = 1 << 16;

/// Rows with equal x are *tied*. They come in an order in which any monotone fit pools them.
pub(crate) trait Chain: Sync {
    fn len(&self) -> usize;

    fn get(&self, row: usize) -> Observation;

    /// False if every weight is known to be 1.
    fn is_weighted(&self) -> bool;

    /// Whether `row`, which is not the first, is tied with the one before it.
    fn tied(&self, row: usize) -> bool;

    /// The responses of a run of rows.
    fn responses(&self, rows: Range<usize>, out: &mut [f64]) {
        out.iter_mut().zip(rows).for_each(|(out, row)| *out = self.get(row).y);
    }

    fn weights(&self, rows: Range<usize>, out: &mut [f64]) {
        out.iter_mut().zip(rows).for_each(|(out, row)| *out = self.get(row).weight);
    }
}

/// A series with no x and no zero weight, read in place.
pub(crate) struct InPlace<'a, 'b> {
    pub series: &'a Series<'b>,
    pub units: Units,
}

impl Chain for InPlace<'_, '_> {
    fn len(&self) -> usize {
        self.series.len()
    }

    #[inline]
    fn get(&self, row: usize) -> Observation {
        let weight = self.series.weights.as_ref().map(|weights| weights.get(row));
        let weight = weight.map_or(1.0, |weight| self.units.scaled_weight(weight));
        Observation { y: self.series.y.get(row) * self.units.response, weight }
    }

    fn is_weighted(&self) -> bool {
        self.series.weights.is_some()
    }

    fn tied(&self, _: usize) -> bool {
        false
    }

    fn responses(&self, rows: Range<usize>, out: &mut [f64]) {
        self.series.y.read(rows, out);
        let factor = self.units.response;
        if factor != 1.0 {
            vectorised(
                #[inline(always)]
                move || { out }.iter_mut().for_each(|y| *y *= factor),
            );
        }
    }

    fn weights(&self, rows: Range<usize>, out: &mut [f64]) {
        let Some(weights) = &self.series.weights else {
            return vectorised(
                #[inline(always)]
                move || { out }.fill(1.0),
            );
        };
        weights.read(rows, out);
        let units = self.units;
        vectorised(
            #[inline(always)]
            move || { out }.iter_mut().for_each(|weight| *weight = units.scaled_weight(*weight)),
        );
    }
}

impl Chain for Vec<Observation> {
    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn get(&self, row: usize) -> Observation {
        self[row]
    }

    fn is_weighted(&self) -> bool {
        self.iter().any(|row| row.weight != 1.0)
    }

    fn tied(&self, _: usize) -> bool {
        false
    }
}

/// Some rows of a chain, in reverse order if `backward`.
pub(crate) struct Stretch<'a, C> {
    pub chain: &'a C,
    pub rows: Range<usize>,
    pub backward: bool,
}

impl<C: Chain> Chain for Stretch<'_, C> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    fn get(&self, row: usize) -> Observation {
        self.chain.get(if self.backward { self.rows.end - 1 - row } else { self.rows.start + row })
    }

    fn is_weighted(&self) -> bool {
        self.chain.is_weighted()
    }

    fn tied(&self, row: usize) -> bool {
        self.chain.tied(if self.backward { self.rows.end - row } else { self.rows.start + row })
    }
}
