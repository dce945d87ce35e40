//! Passes and their summaries as bytes, for rows that another process holds.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use taufit_linalg::{Block, Square, Total, Triangle};

use crate::frame::Frame;
use crate::inference::{Buckets, Marking, Moments};
use crate::pass::Collect;
use crate::preprocess::thinned::{Recheck, Thinned};
use crate::problem::field;
use crate::rows::Rows;
use crate::survey::Outside;
use crate::{Error, Result};

/// The passes that can travel. Their summaries hold nothing for each of the rows.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Collect(Collect),
    Outside(Outside),
    Thinned(Thinned),
    Recheck(Recheck),
    Moments(Moments),
    Buckets(Buckets),
    Marking(Marking),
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
        order: Box<Order>,
    },
}

/// A pass as it is sent, and the way to read its summary.
pub struct Wire<S> {
    pub(super) order: Order,
    pub(super) read: fn(&[u8]) -> Result<S>,
}

impl<S: DeserializeOwned> Wire<S> {
    pub(crate) fn of(order: Order) -> Option<Self> {
        Some(Self { order, read: decode })
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every sequence knows its length")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| {
        Error::BadInput("the client and the workers must have the same version of taufit".into())
    })
}

/// Doubles as one run of bytes, which is many times faster than one by one.
fn packed<'a>(runs: impl Iterator<Item = &'a [f64]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    runs.for_each(|run| bytes.extend(run.iter().flat_map(|value| value.to_le_bytes())));
    bytes
}

/// Fills `run` from the front of `bytes`.
fn unpack(bytes: &mut &[u8], run: &mut [f64]) {
    let own = bytes.split_off(..8 * run.len()).unwrap_or_default();
    run.iter_mut().zip(own.as_chunks().0).for_each(|(to, from)| *to = f64::from_le_bytes(*from));
}

/// Serde would otherwise take bytes for a sequence of numbers.
struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        (self.width, Blocks(self)).serialize(to)
    }
}

/// The blocks of some rows, packed one at a time.
struct Blocks<'a>(&'a Rows);

impl Serialize for Blocks<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        let block = |block: &Block| {
            let runs = (0..field::COUNT + self.0.width).map(|run| &block.field(run)[..block.len()]);
            Bytes(packed(runs))
        };
        to.collect_seq(self.0.blocks.iter().map(block))
    }
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let (width, blocks) = <(usize, Vec<&[u8]>)>::deserialize(from)?;
        let block = |mut bytes: &[u8]| {
            let (mut block, runs) = (Block::empty(width, field::COUNT), field::COUNT + width);
            let len = bytes.len() / (8 * runs);
            block.reshape(len, width);
            (0..runs).for_each(|run| unpack(&mut bytes, &mut block.field_mut(run)[..len]));
            block
        };
        Ok(Self { blocks: blocks.into_iter().map(block).collect(), width })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Total")]
pub(crate) struct TotalForm {
    sum: f64,
    error: f64,
}

/// A matrix that can travel.
#[derive(Clone)]
pub(crate) struct Sent<T>(pub T);

fn write_columns<'a, S: Serializer>(
    side: usize,
    column: impl Fn(usize) -> &'a [f64],
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    (side, Bytes(packed((0..side).map(column)))).serialize(to)
}

impl Serialize for Sent<Square> {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        write_columns(self.0.side(), |j| self.0.column(j), to)
    }
}

impl Serialize for Sent<Triangle> {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        write_columns(self.0.side(), |j| self.0.column(j), to)
    }
}

impl<'de> Deserialize<'de> for Sent<Square> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let (side, mut bytes) = <(usize, &[u8])>::deserialize(from)?;
        let mut square = Square::zeros(side);
        (0..side).for_each(|j| unpack(&mut bytes, square.column_mut(j)));
        Ok(Self(square))
    }
}

impl<'de> Deserialize<'de> for Sent<Triangle> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        Ok(Self(Triangle::new(Sent::<Square>::deserialize(from)?.0)))
    }
}
