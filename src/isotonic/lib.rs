//! Isotonic regression: on a line, on partial orders, and centered.
