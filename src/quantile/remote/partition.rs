//! The workers' side of a [`super::Remote`] source: answering its requests, and merging answers.

use serde::Serialize;
use serde::de::DeserializeOwned;
use taufit_linalg::{Block, Runtime};
use taufit_solver::data::field::ID;
use taufit_solver::data::pass::Pass;
use taufit_solver::data::rows::Collect;
use taufit_solver::data::survey::Outside;
use taufit_solver::data::units::View;
use taufit_solver::data::wire::{Portable, decode, encode, other_version};
use taufit_solver::preprocess::thinned::{Recheck, Thinned};
use taufit_solver::{Dense, RowSource};

use super::request::{Order, Request};
use crate::Result;
use crate::inference::smoothed::{Census, Contest, Gather};
use crate::inference::{Buckets, Moments};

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
                        order.decoded()?.run(self, View { frame: &frame, tau }, runtime)?;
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
        Request::Scan { order, .. } => order.decoded()?.merged(answers),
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
    /// The pass itself. Every [`Portable`] pass is listed here.
    fn decoded(&self) -> Result<Box<dyn Encoded>> {
        Ok(match self.name.as_str() {
            Collect::NAME => Box::new(decode::<Collect>(&self.pass)?),
            Outside::NAME => Box::new(decode::<Outside>(&self.pass)?),
            Thinned::NAME => Box::new(decode::<Thinned>(&self.pass)?),
            Recheck::NAME => Box::new(decode::<Recheck>(&self.pass)?),
            Moments::NAME => Box::new(decode::<Moments>(&self.pass)?),
            Buckets::NAME => Box::new(decode::<Buckets>(&self.pass)?),
            Census::NAME => Box::new(decode::<Census>(&self.pass)?),
            Gather::NAME => Box::new(decode::<Gather>(&self.pass)?),
            Contest::NAME => Box::new(decode::<Contest>(&self.pass)?),
            _ => return Err(other_version()),
        })
    }
}
