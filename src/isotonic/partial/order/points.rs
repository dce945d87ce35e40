//! Points ordered coordinate by coordinate.

use std::cmp::Ordering;

use taufit_linalg::interrupt::sort_by;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Argument, BLOCK_ROWS, Block, Error, Result, Runtime, Table, require};

use super::highest::{Order, Side};
use super::keyed::Keyed;
use super::tree::{Tree, arrange, search_all};
use crate::observation::Observation;
use crate::partial::observations::Observations;

/// Copies of the coordinates that a fit holds at most: its own, its parts' and its trees'.
const COPIES: f64 = 7.0;

#[derive(Clone)]
pub struct Points {
    /// One point after another, negated along the axes where the fit decreases.
    pub coordinates: Vec<f64>,
    pub width: usize,
}

/// The distinct points in lexicographic order, which are the nodes, with their observations.
pub struct Grouped {
    pub points: Points,
    pub data: Observations,
    pub node_of_row: Vec<u32>,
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
                        let argument = Argument::Column(column);
                        return Err(Error::BadValue { argument, row, value });
                    }
                    // Adding zero turns -0.0 into 0.0, so that they sort as equal.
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

    /// A tree that finds the highest of `values` on one side of a point.
    pub fn valued_tree(&self, side: Side, values: &[f64]) -> Tree {
        let sequence = arrange(&self.coordinates, self.width);
        let mut tree = Tree::new(&self.coordinates, self.width, &sequence, side);
        tree.assign(|point| values[point]);
        tree
    }

    /// Joins equal points. Their rows are sorted too, so that no sum depends on the caller's order.
    pub fn group(self, rows: Vec<Observation>, runtime: Runtime<'_>) -> Result<Grouped> {
        let mut sorted = Keyed::numbered(rows.iter().map(|_| 0.0));
        let key = |row: usize, depth: usize| match depth.cmp(&self.width) {
            Ordering::Less => self.at(row)[depth],
            Ordering::Equal => rows[row].y,
            Ordering::Greater => rows[row].weight,
        };
        // Each run of ties is sorted by the next key, which is first copied beside its row.
        let mut runs = vec![(&mut sorted[..], 0)];
        while let Some((run, depth)) = runs.pop() {
            runtime.check()?;
            run.iter_mut().for_each(|item| item.key = key(item.index as usize, depth));
            sort_by(run, |a, b| a.key.total_cmp(&b.key));
            if depth <= self.width {
                let ties = run.chunk_by_mut(|a, b| a.key == b.key).filter(|ties| ties.len() > 1);
                runs.extend(ties.map(|ties| (ties, depth + 1)));
            }
        }

        let (mut coordinates, mut starts) = (Vec::new(), Vec::new());
        let mut node_of_row = vec![0; rows.len()];
        for (position, &Keyed { index: row, .. }) in (0..).zip(&sorted) {
            if !coordinates.ends_with(self.at(row as usize)) {
                coordinates.extend_from_slice(self.at(row as usize));
                starts.push(position);
            }
            node_of_row[row as usize] = starts.len() as u32 - 1;
        }
        starts.push(rows.len() as u32);
        let rows = sorted.iter().map(|row| rows[row.index as usize]).collect();
        let points = Self { coordinates, width: self.width };
        Ok(Grouped { points, data: Observations::grouped(rows, starts), node_of_row })
    }
}

impl Order for Points {
    fn highest(&self, side: Side, values: &[f64], runtime: Runtime<'_>) -> Result<Vec<u32>> {
        let tree = self.valued_tree(side, values);
        let mut best = vec![0; values.len()];
        search_all(&mut best, runtime, |point, buffer| {
            tree.highest(self.at(point), values[point], None, buffer).unwrap_or(point as u32)
        })?;
        Ok(best)
    }
}
