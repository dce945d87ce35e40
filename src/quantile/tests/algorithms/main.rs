//! Each model against its definition. They share a binary, which compiles once.

mod censored;
#[path = "../../../solver/tests/algorithms/definition.rs"]
mod definition;
mod forest;
mod process;
mod restricted;
mod sample_quantile;
mod spline;
