//! Equal rows, merged. A heap puts nearly all rows in the band, but with discrete X few differ.

use taufit_linalg::hash::{GOLDEN, mix};
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime};
use taufit_solver::data::field::{HIGH, LOW, RESPONSE};
use taufit_solver::data::rows::Rows;

use crate::Result;

/// Fewer rows than this are not worth the search.
const FEW_ROWS: usize = 4096;
/// The search is given up if this many rows, or any more, have under this share of repeats.
const TRIAL: (usize, f64) = (32_768, 0.05);

/// The rows that differ, and how many there are of each.
pub(super) struct Distinct {
    pub rows: Rows,
    pub copies: Vec<f64>,
}

impl Distinct {
    /// Rows as they are. With no `copies`, each counts once.
    pub fn unmerged(rows: Rows) -> Self {
        Self { rows, copies: Vec::new() }
    }
}

/// What makes two rows equal: their response, their weight and their `x`.
fn keys(block: &Block) -> impl Iterator<Item = &[f64]> {
    let fields = [RESPONSE, HIGH, LOW].into_iter().map(|field| block.field(field));
    fields.chain((0..block.width()).map(|column| block.column(column)))
}

fn hashes(block: &Block) -> [u64; BLOCK_ROWS] {
    let mut hashes = [0u64; BLOCK_ROWS];
    vectorised(
        #[inline(always)]
        || {
            for values in keys(block) {
                for (hash, value) in hashes.iter_mut().zip(values) {
                    *hash = (*hash ^ value.to_bits()).rotate_left(26).wrapping_mul(GOLDEN);
                }
            }
            hashes.iter_mut().for_each(|hash| *hash = mix(*hash));
        },
    );
    hashes
}

/// `None` if too few rows repeat.
pub(super) fn distinct(all: &Rows, runtime: Runtime<'_>) -> Result<Option<Distinct>> {
    if all.len() < FEW_ROWS {
        return Ok(None);
    }
    let mut found = Distinct { rows: Rows::new(all.width), copies: Vec::new() };
    // A row has two slots to choose from. If it is pushed out, it is only listed once more.
    let mut slots = vec![u32::MAX; all.len().min(1 << 20).next_power_of_two()];
    // The keys of the distinct rows, one row after another.
    let (mut known, len, mask) = (Vec::<f64>::new(), all.width + 3, slots.len() - 1);
    for (index, block) in all.blocks.iter().enumerate() {
        runtime.check()?;
        let seen = index * BLOCK_ROWS;
        if seen >= TRIAL.0 && found.copies.len() as f64 > (1.0 - TRIAL.1) * seen as f64 {
            return Ok(None);
        }
        let (keys, mut new) = (Vec::from_iter(keys(block)), Vec::new());
        // Most rows are in their first slot. Without branches, these reads of memory overlap.
        let hashes = hashes(block);
        let first = hashes.map(|hash| slots[hash as usize & mask] as usize);
        let mut same = first.map(|number| number < found.copies.len());
        for (k, values) in keys.iter().enumerate() {
            for ((same, number), value) in same.iter_mut().zip(&first).zip(*values) {
                *same &= known.get(number * len + k) == Some(value);
            }
        }
        for (row, &hash) in hashes[..block.len()].iter().enumerate() {
            if same[row] {
                found.copies[first[row]] += 1.0;
                continue;
            }
            let pair = [hash as usize & mask, (hash >> 32) as usize & mask];
            let equal = |number: &usize| {
                let key = known.get(number * len..(number + 1) * len);
                key.is_some_and(|key| key.iter().zip(&keys).all(|(&a, b)| a == b[row]))
            };
            if let Some(number) = pair.into_iter().map(|slot| slots[slot] as usize).find(equal) {
                found.copies[number] += 1.0;
            } else {
                let slot = pair[usize::from(slots[pair[0]] != u32::MAX)];
                slots[slot] = found.copies.len() as u32;
                found.copies.push(1.0);
                known.extend(keys.iter().map(|values| values[row]));
                new.push(row as u8);
            }
        }
        found.rows.extend(block, &new, None);
    }
    Ok(Some(found))
}
