//! Reading the rows of a fit again, in its units.

use std::cell::Cell;

use taufit_linalg::Runtime;

use super::proof::Proof;
use crate::data::collinearity::whiten;
use crate::data::pass::{ColumnSums, Scan, weights};
use crate::data::rows::Rows;
use crate::data::source::{RowSource, Viewed};
use crate::data::survey::Survey;
use crate::data::units::View;
use crate::{Error, Result};

impl Proof {
    /// Runs `job` on the fitted rows at the level 0.5. Any change in them is an error.
    pub fn reading<S: RowSource, T>(
        &self,
        source: &S,
        job: impl FnOnce(&Viewed<'_, S>) -> Result<T>,
    ) -> Result<T> {
        self.reading_at(source, 0.5, job)
    }

    pub fn reading_at<S: RowSource, T>(
        &self,
        source: &S,
        tau: f64,
        job: impl FnOnce(&Viewed<'_, S>) -> Result<T>,
    ) -> Result<T> {
        self.require_shape(source)?;
        let (view, checksum) =
            (View { frame: &self.frame, tau }, Cell::new(self.levels[0].checksum));
        job(&Viewed { source, view, checksum: &checksum, passes: Cell::new(0) }).map_err(|error| {
            if let Error::BadValue { .. } = error { Error::DataChanged } else { error }
        })
    }

    /// The rows that one level interpolates, converted at `tau`.
    pub fn basis_rows(
        &self,
        source: &impl RowSource,
        (level, tau): (usize, f64),
        runtime: Runtime<'_>,
    ) -> Result<Rows> {
        let basis: Vec<usize> = self.levels[level].basis.iter().map(|&(row, _)| row).collect();
        let mut rows = source.gather(&basis, runtime)?;
        View { frame: &self.frame, tau }.apply_to(&mut rows, runtime)?;
        Ok(rows)
    }

    /// A survey of about `size` rows and the basis of one level, converted at `tau`.
    pub fn survey(
        &self,
        source: &impl RowSource,
        (level, tau): (usize, f64),
        size: usize,
        runtime: Runtime<'_>,
    ) -> Result<Survey> {
        let mut sample = source.draw(size, 0, runtime)?;
        View { frame: &self.frame, tau }.apply_to(&mut sample, runtime)?;
        if size < source.rows() {
            // The basis spans the columns, however rare some are.
            sample.append(self.basis_rows(source, (level, tau), runtime)?);
        }
        let whitening = whiten(&sample, runtime);
        if let Err(Error::Unproved(_)) = whitening {
            self.reading(source, |data| data.scan(&ColumnSums(weights), runtime))?;
        }
        Ok(Survey { frame: self.frame.clone(), whitening: whitening?, sample, passes: 0 })
    }
}
