//! What the client asks of the workers.

use serde::{Deserialize, Serialize};
use taufit_solver::data::units::Frame;

/// A pass, by its name and its bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub name: String,
    pub pass: Vec<u8>,
}

/// What every partition is asked for.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Its part of a sample that takes this share of all the rows.
    Draw {
        share: f64,
        seed: u64,
    },
    Gather(Vec<usize>),
    Scan {
        frame: Frame,
        tau: f64,
        order: Order,
    },
}
