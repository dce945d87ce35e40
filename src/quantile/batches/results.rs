//! Where the results of a batch go.

use taufit_linalg::require;

use crate::Result;

/// Each is in C order: problems, then levels, then coefficients.
pub struct Results<'a> {
    pub coef: &'a mut [f64],
    pub loss: &'a mut [f64],
    pub unique: &'a mut [bool],
    /// Problems by coefficients.
    pub aliased: &'a mut [bool],
    /// The rows of positive weight that each problem has.
    pub rows: &'a mut [i64],
}

impl<'a> Results<'a> {
    /// Those of each problem.
    pub(super) fn split(self, problems: usize, levels: usize, width: usize) -> Result<Vec<Self>> {
        let Self { coef, loss, unique, aliased, rows } = self;
        let sizes = [coef.len(), loss.len(), unique.len(), aliased.len(), rows.len()];
        let wanted = [levels * width, levels, levels, width, 1].map(|size| problems * size);
        require(width > 0 && sizes == wanted, || "the results have the wrong size".into())?;
        let by_level = loss.chunks_mut(levels).zip(unique.chunks_mut(levels));
        let by_column = coef.chunks_mut(levels * width).zip(aliased.chunks_mut(width));
        let parts = by_level.zip(by_column).zip(rows.chunks_mut(1));
        Ok(Vec::from_iter(parts.map(|(((loss, unique), (coef, aliased)), rows)| Self {
            coef,
            loss,
            unique,
            aliased,
            rows,
        })))
    }

    pub(super) fn set_level(&mut self, level: usize, coef: &[f64], loss: f64, unique: bool) {
        self.coef[level * coef.len()..][..coef.len()].copy_from_slice(coef);
        (self.loss[level], self.unique[level]) = (loss, unique);
    }

    pub(super) fn set_aliased(&mut self, columns: &[usize]) {
        self.aliased.fill(false);
        columns.iter().for_each(|&column| self.aliased[column] = true);
    }

    pub(super) fn set_failed(&mut self) {
        self.coef.fill(f64::NAN);
        self.loss.fill(f64::NAN);
        self.unique.fill(false);
        self.aliased.fill(false);
    }
}
