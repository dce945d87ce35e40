//! Rows that other processes hold: the source on the client, and the partitions on the workers.

mod partition;
mod request;
mod source;

pub use partition::{Partition, merge_answers};
pub use source::{Remote, Transport};
