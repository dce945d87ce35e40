//! Points ordered coordinate by coordinate.

use std::cmp::Ordering;

use taufit_linalg::interrupt::sort_by;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Argument, BLOCK_ROWS, Block, Error, Result, Runtime, Table, require};

use super::tree::{Tree, arrange, search_all};
use super::{Order, Side};
use crate::partial::observations::{Observation, Observations};

/// Copies of the coordinates that a fit holds at most: its own, its parts' and its trees'.
const COPIES: f64 = 7.0;

#[derive(Clone)]
pub struct Points {
    /// One point after another, negated along the axes where the fit decreases.
    pub coordinates: Vec<f64>,
    pub width: usize,
}

impl Points {
    /// Checks and copies `count` rows.
    pub fn read(x: &Table<'_>, count: usize, increasing: &[bool]) -> Result<Self> {
        let width = x.width();
        require(width > 0, || "x has no columns".into())?;
        require(x.has_rows(count), || format!("x must have {count} rows"))?;
        require(increasing.len() == width, || format!("increasing must have {width} values"))?;
        ensure_room(COPIES * count as f64 * width as f64)?;
        let mut coordinates = Vec::with_capacity(count * width);
        let mut block = Block::zeros(BLOCK_ROWS, width, 0);
        for first in (0..count).step_by(BLOCK_ROWS) {
            let rows = first..count.min(first + BLOCK_ROWS);
            x.read(rows.clone(), &mut block, 0);
            for row in rows {
                for (column, &rises) in increasing.iter().enumerate() {
                    let value = block.column(column)[row - first];
                    if !value.is_finite() {
                        return Err(Error::BadValue {
                            argument: Argument::Column(column),
                            row,
                            value,
                        });
                    }
                    // Adding zero makes the two zeros one.
                    coordinates.push(if rises { value } else { -value } + 0.0);
                }
            }
        }
        Ok(Self { coordinates, width })
    }

    pub fn count(&self) -> usize {
        self.coordinates.len() / self.width
    }

    #[inline]
    pub fn at(&self, point: usize) -> &[f64] {
        &self.coordinates[point * self.width..][..self.width]
    }

    pub fn select(&self, points: impl Iterator<Item = usize>) -> Self {
        let mut coordinates = Vec::new();
        points.for_each(|point| coordinates.extend_from_slice(self.at(point)));
        Self { coordinates, width: self.width }
    }

    pub fn tree(&self, sequence: &[u32], side: Side) -> Tree {
        Tree::new(&self.coordinates, self.width, sequence, side)
    }

    /// A tree with these values, and the sequence that keeps searches for near points together.
    pub fn valued_tree(&self, side: Side, values: &[f64]) -> (Tree, Vec<u32>) {
        let sequence = arrange(&self.coordinates, self.width);
        let mut tree = self.tree(&sequence, side);
        tree.assign(|point| values[point]);
        (tree, sequence)
    }

    /// The distinct points in lexicographic order, their observations, and the node of each row.
    /// Observations are sorted too, so that no sum depends on the order of the rows.
    pub fn group(
        self,
        rows: &[Observation],
        runtime: Runtime<'_>,
    ) -> Result<(Self, Observations, Vec<u32>)> {
        let mut sorted: Vec<(f64, u32)> = (0..rows.len() as u32).map(|row| (0.0, row)).collect();
        let key = |row: usize, depth: usize| match depth.cmp(&self.width) {
            Ordering::Less => self.at(row)[depth],
            Ordering::Equal => rows[row].y,
            Ordering::Greater => rows[row].weight,
        };
        // Each run of ties is sorted by the next key, which is first copied beside its row.
        let mut runs = vec![(&mut sorted[..], 0)];
        while let Some((run, depth)) = runs.pop() {
            runtime.check()?;
            run.iter_mut().for_each(|item| item.0 = key(item.1 as usize, depth));
            sort_by(run, |a, b| a.0.total_cmp(&b.0));
            if depth <= self.width {
                let ties = run.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1);
                runs.extend(ties.map(|ties| (ties, depth + 1)));
            }
        }

        let (mut coordinates, mut starts, mut nodes) =
            (Vec::new(), Vec::new(), vec![0; rows.len()]);
        for (position, &(_, row)) in (0..).zip(&sorted) {
            if !coordinates.ends_with(self.at(row as usize)) {
                coordinates.extend_from_slice(self.at(row as usize));
                starts.push(position);
            }
            nodes[row as usize] = starts.len() as u32 - 1;
        }
        starts.push(rows.len() as u32);
        let rows = sorted.iter().map(|&(_, row)| rows[row as usize]).collect();
        Ok((Self { coordinates, width: self.width }, Observations::grouped(rows, starts), nodes))
    }
}

impl Order for Points {
    fn highest(&self, side: Side, values: &[f64], runtime: Runtime<'_>) -> Result<Vec<u32>> {
        let (tree, _) = self.valued_tree(side, values);
        let mut best = vec![0; values.len()];
        search_all(&mut best, runtime, |point, buffer| {
            tree.highest(self.at(point), values[point], None, buffer).unwrap_or(point as u32)
        })?;
        Ok(best)
    }
}
