//! The values and their weights.

use std::ops::Range;

use taufit_linalg::{BLOCK_ROWS, Runtime, Strip, Total, Values};

use super::select::{Item, select, targets};
use crate::Result;

/// Fewer rows than this are selected from directly: they fit the cache, and one thread does them.
const BUCKETS_FROM: usize = 1 << 15;

pub(super) struct Sample<'a> {
    pub y: Values<'a>,
    pub weights: Option<Values<'a>>,
    /// A power of two that keeps the total weight clear of overflow and underflow.
    pub scale: f64,
}

impl Sample<'_> {
    pub fn rows(&self) -> usize {
        self.y.shape()[0]
    }

    /// Visits the items of `rows`, a strip at a time.
    pub fn read<I: Item>(&self, rows: Range<usize>, mut visit: impl FnMut(&[I])) {
        let (mut y_room, mut weight_room) = (Strip::default(), Strip::default());
        let mut items = [I::default(); BLOCK_ROWS];
        for start in rows.clone().step_by(BLOCK_ROWS) {
            let run = start..rows.end.min(start + BLOCK_ROWS);
            let y = self.y.view(run.clone(), &mut y_room);
            let weights = self.weights.as_ref().map_or(y, |all| all.view(run, &mut weight_room));
            for (item, (&y, weight)) in items.iter_mut().zip(y.iter().zip(weights)) {
                *item = I::new(y, weight * self.scale);
            }
            visit(&items[..y.len()]);
        }
    }

    /// The keys of the quantiles at rising `taus`.
    pub fn quantiles<I: Item>(&self, taus: &[f64], runtime: Runtime<'_>) -> Result<Vec<u64>> {
        let targets = if self.rows() < BUCKETS_FROM {
            let mut items = Vec::with_capacity(self.rows());
            self.read::<I>(0..self.rows(), |strip| items.extend_from_slice(strip));
            items.retain(|item| item.weight() > 0.0);
            let mut targets = targets(taus, I::added(&items, Total::default()));
            select(&mut items, Total::default(), &mut targets, runtime)?;
            targets
        } else {
            self.through_buckets::<I>(taus, runtime)?
        };
        Ok(targets.iter().map(|target| target.key).collect())
    }
}
