//! The kinds of order. Each can search on one side of a node, and has a form in which it is cut.
//!
//! | Order                        | Searched as | Cut as      |
//! |------------------------------|-------------|-------------|
//! | a graph                      | `Dag`       | `Network`   |
//! | a grid with one or two axes  | `Grid`      | `Staircase` |
//! | a grid with more             | `Grid`      | `Network`   |
//! | points in one or two columns | `Points`    | `Plane`     |
//! | points in more               | `Points`    | `Cloud`     |

pub mod cloud;
pub mod dag;
pub mod flow;
pub mod grid;
pub mod highest;
mod keyed;
pub mod plane;
pub mod points;
pub mod staircase;
#[cfg(test)]
mod tests;
pub mod tree;
