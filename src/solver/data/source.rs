//! Where the rows come from. These methods are the only code that touches all of them.

use std::cell::Cell;

use taufit_linalg::{Block, Runtime};

use super::pass::{Pass, Scan};
use super::rows::Rows;
use super::units::View;
use crate::{Error, Result};

/// No read brings back more than this many times the room.
pub(crate) const OVERFILL: usize = 2;

/// Rows in memory, which can be read in any order.
pub trait Stored: Sync {
    fn has_intercept(&self) -> bool;

    /// Reads the block number `index` of a scan, as given. The checksums of all add up to the scan's.
    fn read(&self, index: usize, block: &mut Block) -> Result<u64>;

    /// The responses of the rows with these numbers, unchecked.
    fn responses(&self, ids: &[usize], out: &mut [f64]);
}

/// The caller's data, with the intercept as column 0 if there is one.
///
/// Rows come in blocks with the fields of [`super::field`]: response, weight and number.
pub trait RowSource: Sync {
    fn rows(&self) -> usize;

    fn width(&self) -> usize;

    /// About `size` rows of positive weight, reweighted to stand for all the rows.
    fn draw(&self, size: usize, seed: u64, runtime: Runtime<'_>) -> Result<Rows>;

    /// The rows with these numbers.
    fn gather(&self, ids: &[usize], runtime: Runtime<'_>) -> Result<Rows>;

    /// Runs `pass` over every row as `view` shows it, in blocks that are the same on every call.
    ///
    /// Returns a checksum of the data too. The first bad value is an error.
    fn scan<P: Pass>(
        &self,
        view: View<'_>,
        pass: &P,
        runtime: Runtime<'_>,
    ) -> Result<(P::Summary, u64)>;

    /// The rows, if they are in memory.
    fn stored(&self) -> Option<&dyn Stored> {
        None
    }

    /// If the rows are far away, how many of them a read should bring back at most.
    fn room(&self) -> Option<usize> {
        None
    }

    /// Refuses to bring back far more rows than there is room for.
    fn require_room(&self, rows: usize) -> Result<()> {
        match self.room() {
            Some(room) if rows > OVERFILL * room => Err(Error::Unproved(
                "this data needs more of its rows in one place than taufit.transfer allows",
            )),
            _ => Ok(()),
        }
    }

    /// Runs `count` jobs that each hold about `rows` rows, in shared reads if reads are costly.
    fn abreast<T: Send>(
        &self,
        (count, _rows): (usize, usize),
        job: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        (0..count).map(job).collect()
    }
}

/// The caller's rows at one level. It counts its passes, and sees that the data stays the same.
pub struct Viewed<'a, S> {
    pub source: &'a S,
    pub view: View<'a>,
    pub checksum: &'a Cell<Option<u64>>,
    pub passes: Cell<usize>,
}

impl<S: RowSource> Scan for Viewed<'_, S> {
    fn scan<P: Pass>(&self, pass: &P, runtime: Runtime<'_>) -> Result<P::Summary> {
        let (summary, checksum) = self.source.scan(self.view, pass, runtime)?;
        self.passes.set(self.passes.get() + 1);
        match self.checksum.replace(Some(checksum)) {
            Some(earlier) if earlier != checksum => Err(Error::DataChanged),
            _ => Ok(summary),
        }
    }
}
