//! Each algorithm of the solver against the definition. They share a binary, which compiles once.

mod band;
mod collinearity;
mod definition;
mod methods;
mod sparse;
mod wide;
