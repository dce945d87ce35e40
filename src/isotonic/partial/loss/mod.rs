//! The losses, each written once for every kind of order.

pub mod maximum;
pub mod quantile;
pub mod squared;
