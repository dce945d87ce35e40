//! Interior point methods. They only locate a solution, and [`crossover`] goes on to a vertex.
//!
//! `frisch_newton` is for rows of data, and [`mehrotra`] for few rows of very different weights.
//! `newton` solves their equations directly, and `iterative` does so for many columns.

pub mod crossover;
mod frisch_newton;
mod iterative;
pub mod mehrotra;
mod newton;
pub(crate) mod passes;
mod pinned;
mod tuning;

pub(crate) use frisch_newton::{Course, Located, line_search, locate};
pub(crate) use tuning::WIDE_COLUMNS;
