//! Rows as bytes.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use taufit_linalg::Block;

use super::field;
use super::rows::Rows;
use super::wire::{Bytes, packed, unpack};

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
