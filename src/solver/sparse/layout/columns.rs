//! The columns of X and of the effects, copied into the design, centred and scaled.

use taufit_linalg::hash::{mix, uniform};
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};

use super::Layout;
use super::magnitude::Magnitude;
use crate::sparse::design::Lists;
use crate::sparse::input::{Columns, Csr, Model, require_finite};
use crate::{Error, Result};

/// A value that differs by this share from another in its group differs by rounding alone.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// A sparse column is centred if its values differ by less than this share of their size.
const OFFSET: f64 = 0.01;
/// How much the rows' weights in the choice among optima vary, so that the choice is unique.
const UNEVENNESS: f64 = 0.5;

impl Layout {
    pub(super) fn read_dense(
        &mut self,
        model: &Model<'_>,
        penalised: &[usize],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (ids, design, total) = (&self.ids, &mut self.design, self.response.len());
        let table = if let Columns::Dense(table) = &model.x { Some(table) } else { None };
        let width = table.map_or(0, |table| table.width());
        let cost = 8 * BLOCK_ROWS * width;
        let mut blocks = vec![Block::zeros(0, 0, 0); total.div_ceil(BLOCK_ROWS)];
        runtime.for_each(&mut blocks, cost, |index, block| {
            let first = index * BLOCK_ROWS;
            *block = Block::zeros(BLOCK_ROWS.min(total - first), width, 0);
            if let Some((table, ids)) = table.zip(ids.chunks(BLOCK_ROWS).nth(index)) {
                table.gather(ids, block, 0);
            }
        })?;
        blocks.iter().try_for_each(|block| require_finite(block.columns(0).0))?;

        let centres = &mut self.dense_centres;
        for ends in design.starts.windows(2) {
            let picks = [ends[0], (ends[0] + ends[1]) / 2, ends[1] - 1];
            centres.extend((0..width).map(|column| {
                let [a, b, c] =
                    picks.map(|row| blocks[row / BLOCK_ROWS].column(column)[row % BLOCK_ROWS]);
                c.clamp(a.min(b), a.max(b))
            }));
        }
        // Each column's magnitude, and whether it varies by more than rounding within any group.
        type Spread = Vec<(Magnitude, bool)>;
        let centre = |spread: &mut Spread, index: usize, block: &mut Block| {
            let groups = design.group.get(index * BLOCK_ROWS..).unwrap_or(&[]);
            let mut own = Strip::default();
            for (column, (magnitude, varies)) in spread.iter_mut().enumerate() {
                let rows = own.iter_mut().zip(groups);
                rows.for_each(|(own, &group)| *own = centres[group as usize * width + column]);
                let rows = block.column_mut(column).iter_mut().zip(own.iter());
                let (more, also) = vectorised(
                    #[inline(always)]
                    || {
                        let (mut magnitude, mut varies) = (Magnitude::default(), false);
                        for (value, centre) in rows {
                            *value -= centre;
                            varies |= value.abs() > ROUNDING * centre.abs();
                            magnitude.add(*value);
                        }
                        (magnitude, varies)
                    },
                );
                magnitude.merge(more);
                *varies |= also;
            }
            Ok::<(), Error>(())
        };
        let merge = |spread: &mut Spread, later: Spread| {
            for ((own, varies), (other, also)) in spread.iter_mut().zip(later) {
                own.merge(other);
                *varies |= also;
            }
        };
        let start = || vec![Default::default(); width];
        let spread = runtime.fold(&mut blocks, cost, start, centre, merge)?;
        runtime.for_each(&mut blocks, cost / 8, |_, block| {
            for (column, &(magnitude, varies)) in spread.iter().enumerate() {
                let scale = if varies { magnitude.scale() } else { 0.0 };
                block.column_mut(column).iter_mut().for_each(|value| *value *= scale);
            }
        })?;
        for (row, &column) in (ids.len()..).zip(penalised).filter(|_| width > 0) {
            blocks[row / BLOCK_ROWS].column_mut(column)[row % BLOCK_ROWS] = 1.0;
        }
        self.column_scales = spread.iter().map(|(magnitude, _)| magnitude.scale()).collect();
        design.blocks = blocks;
        Ok(())
    }

    /// The least value of each column that is a constant but for its last digits, as a timestamp is.
    fn find_offsets(&self, csr: &Csr<'_>) -> Vec<f64> {
        let mut ranges = Vec::from_iter(csr.row(self.ids[0]).map(|(j, value)| (j, value, value)));
        for &id in &self.ids {
            let mut row = csr.row(id);
            ranges.retain_mut(|(column, low, high)| {
                let found = row.find(|entry| entry.0 == *column);
                let value = found.map_or(0.0, |entry| entry.1);
                if found.is_none() {
                    row = csr.row(id);
                }
                (*low, *high) = (low.min(value), high.max(value));
                *high - *low < OFFSET * low.abs()
            });
        }
        let mut offsets = vec![0.0; csr.width];
        let varying = ranges.into_iter().filter(|(_, low, high)| high - low > ROUNDING * low.abs());
        varying.for_each(|(column, low, _)| offsets[column] = low);
        offsets
    }

    pub(super) fn read_sparse(&mut self, model: &Model<'_>, penalised: &[usize]) {
        let others = self.other_sets();
        self.labelled = others.iter().map(|&(set, _)| self.counts[set]).sum();
        let csr = if let Columns::Sparse(csr) = &model.x { Some(csr) } else { None };
        if let Some(csr) = csr {
            let has_constant = !model.sets.is_empty();
            self.offsets = if has_constant { self.find_offsets(csr) } else { vec![0.0; csr.width] };
            let mut magnitudes = vec![Magnitude::default(); csr.width];
            let entries = self.ids.iter().flat_map(|&id| csr.row(id));
            entries
                .for_each(|(column, value)| magnitudes[column].add(value - self.offsets[column]));
            self.column_scales = magnitudes.into_iter().map(Magnitude::scale).collect();
        }
        let total = self.response.len();
        let entries =
            total * others.len() + csr.map_or(0, |csr| csr.values.len() + penalised.len());
        let mut lists = Lists::with_capacity(total, entries);
        self.preference = vec![0.0; total];
        for (row, &id) in self.ids.iter().enumerate() {
            // A hash of the row's pattern, so that the order of the rows does not matter.
            let mut key = self.design.group_of(row).unwrap_or(0) as u64;
            let mut push = |column: usize, value: f64| {
                key = mix(key).wrapping_add(column as u64 + 1);
                lists.push(column, value);
            };
            others.iter().for_each(|&(set, first)| push(first + model.sets[set][id] as usize, 1.0));
            for (column, value) in csr.iter().flat_map(|csr| csr.row(id)).filter(|e| e.1 != 0.0) {
                push(
                    self.labelled + column,
                    (value - self.offsets[column]) * self.column_scales[column],
                );
            }
            lists.close();
            self.preference[row] = self.weights[row] * (1.0 + UNEVENNESS * (uniform(key) - 0.5));
        }
        for &column in penalised {
            csr.iter().for_each(|_| lists.push(self.labelled + column, 1.0));
            lists.close();
        }
        self.design.sparse = lists;
        self.design.sparse_width = self.labelled + csr.map_or(0, |csr| csr.width);
    }
}
