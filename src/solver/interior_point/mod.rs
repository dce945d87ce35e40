//! Interior point methods. They only locate a solution, and [`crossover`] goes on to a vertex.
//!
//! `frisch_newton` is for rows of data, and [`mehrotra`] for few rows of very different weights.

pub mod crossover;
mod frisch_newton;
pub mod mehrotra;
pub(crate) mod passes;
mod pinned;
mod tuning;

pub(crate) use frisch_newton::{Course, Located, line_search, locate};
