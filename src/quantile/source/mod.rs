//! Where the rows come from. These methods are the only code that touches all of them.

mod dense;

use taufit_linalg::Runtime;

use crate::Result;
pub use crate::frame::View;
pub use crate::pass::Pass;
pub use crate::rows::Rows;
pub use dense::Dense;

/// The caller's data, with the intercept as column 0 if there is one.
///
/// Rows come in blocks with the fields of [`crate::problem::field`]: response, weight and number.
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
}
