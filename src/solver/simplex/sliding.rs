//! A [`Resumed`] simplex whose rows come and go, as in a window that slides.
//!
//! The number of places is fixed. A place whose interval is a point is vacant.

use taufit_linalg::BLOCK_ROWS;
use taufit_linalg::elimination::Candidate;
use taufit_linalg::square::norm;

use super::line_search::{LENGTH, SIDE};
use super::resumed::Resumed;
use super::state::Slot;
use crate::Result;
use crate::data::rows::Rows;
use crate::problem::{Context, Outcome};

/// What a window adds to its rows, in whitened coordinates.
pub struct Surroundings<'a> {
    /// The linear term, as in [`Linear`](crate::problem::Linear).
    pub sum: &'a [f64],
    pub mass: f64,
    /// As in [`Context`], and of length 1.
    pub preference: &'a [f64],
    /// Whether some of the rows are limits.
    pub has_limits: bool,
}

impl Resumed<'_> {
    /// Fills a vacant place with a whitened row. The caller puts the row as given in the same place.
    pub fn admit(&mut self, place: usize, whitened: &[f64]) {
        let block = &mut self.simplex.blocks[place / BLOCK_ROWS];
        for (column, &entry) in whitened.iter().enumerate() {
            block.column_mut(column)[place % BLOCK_ROWS] = entry;
        }
        self.simplex.set(place, LENGTH, norm(whitened));
        self.simplex.set(place, SIDE, 0.0);
    }

    /// As [`Resumed::solve`], after places were filled or vacated. A place that was vacated since
    /// the last solve must not be filled before this one.
    pub fn solve_slid(
        &mut self,
        context: &mut Context<'_>,
        rows: &Rows,
        surroundings: &Surroundings<'_>,
    ) -> Result<Outcome> {
        let simplex = &mut self.simplex;
        (simplex.idling, simplex.open) = (true, surroundings.has_limits);
        simplex.linear.sum.copy_from_slice(surroundings.sum);
        simplex.linear.mass = surroundings.mass;
        simplex.preference.copy_from_slice(surroundings.preference);
        simplex.set_intervals(rows);
        if simplex.slots.iter().any(|slot| slot.row.is_some() && slot.low == slot.high) {
            let staying = simplex.slots.iter().filter(|slot| slot.low < slot.high);
            let staying =
                staying.filter_map(|slot| Some(Candidate { row: slot.row?, weight: 1.0 }));
            let staying = Vec::from_iter(staying);
            // The other rows keep their sides, which took many pivots to find if they are tied.
            simplex.slots.fill(Slot::ARTIFICIAL);
            simplex.crash(staying)?;
        }
        self.solve(context, rows)
    }
}
