//! Passes and their summaries as bytes, for rows that another process holds.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use taufit_linalg::{Square, Total, Triangle};

use crate::{Error, Result};

/// A pass that can travel. Its summary holds nothing for each of the rows.
pub trait Portable: Serialize {
    /// What a worker knows the pass by.
    const NAME: &str;
}

/// A pass as it is sent, and the way to read its summary.
pub struct Wire<S> {
    pub name: &'static str,
    pub pass: Vec<u8>,
    pub read: fn(&[u8]) -> Result<S>,
}

impl<S: DeserializeOwned> Wire<S> {
    pub fn of<P: Portable>(pass: &P) -> Option<Self> {
        Some(Self { name: P::NAME, pass: encode(pass), read: decode })
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every sequence knows its length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| other_version())
}

/// The error for bytes that make no sense.
pub fn other_version() -> Error {
    Error::BadInput("the client and the workers must have the same version of taufit".into())
}

/// Doubles as one run of bytes, which is many times faster than one by one.
pub(super) fn packed<'a>(runs: impl Iterator<Item = &'a [f64]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    runs.for_each(|run| bytes.extend(run.iter().flat_map(|value| value.to_le_bytes())));
    bytes
}

/// Fills `run` from the front of `bytes`.
pub(super) fn unpack(bytes: &mut &[u8], run: &mut [f64]) {
    let own = bytes.split_off(..8 * run.len()).unwrap_or_default();
    run.iter_mut().zip(own.as_chunks().0).for_each(|(to, from)| *to = f64::from_le_bytes(*from));
}

/// Serde would otherwise take bytes for a sequence of numbers.
pub(super) struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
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
pub struct Sent<T>(pub T);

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
