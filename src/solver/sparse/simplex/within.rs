//! The simplex on rows that are part of a larger problem.

use taufit_linalg::hash::uniform;
use taufit_linalg::square::add_scaled;

use super::Simplex;
use crate::Result;
use crate::sparse::problem::Whole;

impl<'a> Simplex<'a> {
    /// Takes account of the rest of the problem from now on.
    pub fn within(mut self, whole: &'a Whole) -> Result<Self> {
        for (seed, errors) in self.errors.iter_mut().enumerate() {
            for (column, (error, mass)) in errors.iter_mut().zip(&whole.mass).enumerate() {
                let share = uniform((seed << 32 | column) as u64);
                *error += (4.0 * f64::EPSILON * mass * share).copysign(*error);
            }
        }
        add_scaled(&mut self.preferred, 1.0, &whole.preference);
        add_scaled(&mut self.masses, 1.0, &whole.mass);
        self.whole = Some(whole);
        self.measure()?;
        Ok(self)
    }
}
