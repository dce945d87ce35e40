//! Equal rows of a band, merged. A heap puts many rows in the band, and with discrete X few differ,
//! even if the other rows do not repeat. Rows of unequal weight stay apart.

use taufit_linalg::{BLOCK_ROWS, Runtime};
use taufit_solver::data::distinct::Catalogue;
use taufit_solver::data::field::{HIGH, RESPONSE};
use taufit_solver::data::rows::Rows;

use crate::Result;

/// Fewer rows than this are not worth the search.
const FEW_ROWS: usize = 4096;
/// The search is given up if `TRIAL_ROWS`, or any more, have under `LEAST_REPEATS` of repeats.
const TRIAL_ROWS: usize = 32_768;
const LEAST_REPEATS: f64 = 0.05;

/// Some rows, and how many there are of each. With no `copies`, each counts once.
pub(super) struct Copies {
    pub rows: Rows,
    pub copies: Vec<f64>,
}

impl Copies {
    pub fn unmerged(rows: Rows) -> Self {
        Self { rows, copies: Vec::new() }
    }

    /// The rows that differ, or all of them if too few repeat.
    pub fn merged(all: Rows, runtime: Runtime<'_>) -> Result<Self> {
        if all.len() < FEW_ROWS {
            return Ok(Self::unmerged(all));
        }
        let mut found = Self::unmerged(Rows::new(all.width));
        let mut catalogue = Catalogue::new(all.width + 2);
        for (index, block) in all.blocks.iter().enumerate() {
            runtime.check()?;
            let seen = index * BLOCK_ROWS;
            let repeats = (seen - catalogue.count()) as f64;
            let pays = seen < TRIAL_ROWS || repeats >= LEAST_REPEATS * seen as f64;
            let columns = (0..all.width).map(|column| block.column(column));
            let key = columns.chain([block.field(RESPONSE), block.field(HIGH)]);
            let key = Vec::from_iter(key.map(|values| &values[..block.len()]));
            let Some(places) = catalogue.enter(&key)?.filter(|_| pays) else {
                return Ok(Self::unmerged(all));
            };
            let mut new = Vec::new();
            for (row, &place) in places[..block.len()].iter().enumerate() {
                if place as usize == found.copies.len() {
                    found.copies.push(0.0);
                    new.push(row as u8);
                }
                found.copies[place as usize] += 1.0;
            }
            found.rows.extend(block, &new, None);
        }
        Ok(found)
    }
}
