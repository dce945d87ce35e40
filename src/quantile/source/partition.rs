//! The workers' side of a [`super::Remote`] source: answering its requests, and merging answers.

use serde::Serialize;
use serde::de::DeserializeOwned;
use taufit_linalg::{Block, Runtime};

use super::wire::{Order, Request, decode, encode};
use super::{Dense, Pass, RowSource, View};
use crate::Result;
use crate::pass::Collect;
use crate::problem::field::ID;

/// The rows of one partition, and the number of the first among all the rows.
pub struct Partition<'a> {
    pub rows: Dense<'a>,
    pub first: usize,
}

impl Partition<'_> {
    /// A checksum of the rows, and an answer to each request. An error counts rows from the first.
    pub fn answer(&self, requests: &[&[u8]], runtime: Runtime<'_>) -> Result<(u64, Vec<Vec<u8>>)> {
        let (mut checksum, mut answers, own) = (None, Vec::new(), self.rows.rows());
        for request in requests {
            let mut rows = match decode(request)? {
                Request::Scan { frame, tau, order } => {
                    let (answer, sum) =
                        order.pass().run(self, View { frame: &frame, tau }, runtime)?;
                    checksum = Some(sum);
                    answers.push(answer);
                    continue;
                }
                Request::Draw { share, seed } => {
                    let size = (share * own as f64).ceil() as usize;
                    self.rows.draw(size, seed.wrapping_add(self.first as u64), runtime)?
                }
                Request::Gather(ids) => {
                    let ids = ids.iter().filter_map(|id| id.checked_sub(self.first));
                    self.rows.gather(&Vec::from_iter(ids.filter(|&id| id < own)), runtime)?
                }
            };
            rows.blocks.iter_mut().for_each(|block| self.renumber(block));
            answers.push(encode(&rows));
        }
        Ok((checksum.map_or_else(|| self.rows.checksum(runtime), Ok)?, answers))
    }

    fn renumber(&self, block: &mut Block) {
        let (len, first) = (block.len(), self.first as f64);
        block.field_mut(ID)[..len].iter_mut().for_each(|id| *id += first);
    }
}

/// The answer to `request` for a run of partitions, from one or more answers in their order.
pub fn merge_answers(request: &[u8], answers: &[&[u8]]) -> Result<Vec<u8>> {
    match decode(request)? {
        Request::Scan { order, .. } => order.pass().merged(answers),
        Request::Draw { .. } | Request::Gather(_) => Collect.merged(answers),
    }
}

/// A pass whose summaries are bytes.
trait Encoded {
    fn run(
        &self,
        on: &Partition<'_>,
        view: View<'_>,
        runtime: Runtime<'_>,
    ) -> Result<(Vec<u8>, u64)>;

    fn merged(&self, answers: &[&[u8]]) -> Result<Vec<u8>>;
}

impl<P: Pass<Summary: Serialize + DeserializeOwned>> Encoded for P {
    fn run(
        &self,
        on: &Partition<'_>,
        view: View<'_>,
        runtime: Runtime<'_>,
    ) -> Result<(Vec<u8>, u64)> {
        let (summary, checksum) =
            on.rows.scan_with(view, self, |block| on.renumber(block), runtime)?;
        Ok((encode(&summary), checksum))
    }

    fn merged(&self, answers: &[&[u8]]) -> Result<Vec<u8>> {
        let mut summary = decode(answers.first().copied().unwrap_or_default())?;
        for answer in &answers[1..] {
            self.merge(&mut summary, decode(answer)?);
        }
        Ok(encode(&summary))
    }
}

impl Order {
    fn pass(&self) -> &dyn Encoded {
        match self {
            Self::Collect(pass) => pass,
            Self::Outside(pass) => pass,
            Self::Thinned(pass) => pass,
            Self::Recheck(pass) => pass,
            Self::Moments(pass) => pass,
            Self::Buckets(pass) => pass,
            Self::Marking(pass) => pass,
        }
    }
}
