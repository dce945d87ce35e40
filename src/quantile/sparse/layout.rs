//! From the caller's model to a design of full rank in convenient units, and back.
//!
//! The set with the most labels becomes the groups. The other sets are sparse columns, ahead of
//! those of X. Rows of zero weight are left out, and each penalised column adds a row.

use taufit_linalg::hash::{mix, uniform};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::quantile;
use taufit_linalg::square::dot;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Total, groups, require};

use super::design::{Design, Lists};
use super::simplex::Vertex;
use super::{Columns, Csr, Level, Model, rank};
use crate::{Effort, Error, MAX_COLUMNS, Result};

/// Eliminating groups links all the sparse columns in each. Up to this many, that costs little.
const FEW_COLUMNS: usize = 256;
/// A value that differs by this share from another in its group differs by rounding alone.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// A sparse column is centred if its values differ by less than this share of their size.
const OFFSET: f64 = 0.01;
/// How much the rows' weights in the choice among optima vary, so that the choice is unique.
const UNEVENNESS: f64 = 0.5;
/// The doubles that a solve holds for each row, beside the design.
const NUMBERS_A_ROW: usize = 28;

/// The problem at one level.
pub(super) struct Problem<'a> {
    pub design: &'a Design,
    pub response: &'a [f64],
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// Of several optima, the one with the least `preference' X b` is returned.
    pub preference: &'a [f64],
}

pub(super) struct Layout {
    pub design: Design,
    /// The caller's number for each row but the penalties.
    pub ids: Vec<usize>,
    /// The weights, and then the penalties.
    pub weights: Vec<f64>,
    response: Vec<f64>,
    preference: Vec<f64>,
    /// The caller's rows, and the labels of each set.
    sizes: (usize, Vec<usize>),
    /// For each set, each label's share of the weight.
    shares: Vec<Vec<f64>>,
    /// The set that makes the groups, and the label of each group.
    grouped: Option<(usize, Vec<usize>)>,
    /// What was subtracted in each group from the response (or from all of it, without groups),
    /// and from each dense column.
    centres: (Vec<f64>, Vec<f64>),
    /// What was subtracted from each column of a sparse X.
    offsets: Vec<f64>,
    /// The factors on the response, on the weights and on each column of X.
    scales: (f64, f64, Vec<f64>),
    /// The reduced columns before those of X, and the ones that were kept.
    labelled: usize,
    kept: Vec<usize>,
}

/// The mean exponent of some numbers, which no outlier can move far.
#[derive(Clone, Copy, Default)]
struct Magnitude {
    exponents: u64,
    count: u64,
}

impl Magnitude {
    #[inline(always)]
    fn add(&mut self, value: f64) {
        self.exponents += value.to_bits() >> 52 & 0x7ff;
        self.count += u64::from(value != 0.0);
    }

    /// The power of two that brings them near 1.
    fn scale(self) -> f64 {
        let exponent = self.exponents.checked_div(self.count).unwrap_or(1023);
        f64::from_bits((2046 - exponent.clamp(1, 2045)) << 52)
    }
}

fn normalise(values: &mut [f64]) -> f64 {
    let mut magnitude = Magnitude::default();
    values.iter().for_each(|&value| magnitude.add(value));
    let scale = magnitude.scale();
    values.iter_mut().for_each(|value| *value *= scale);
    scale
}

impl Layout {
    /// `aliased` is the share below which a direction counts as null.
    pub fn new(model: &Model<'_>, aliased: f64, runtime: Runtime<'_>) -> Result<Self> {
        let (rows, width) = (model.rows(), model.width());
        let is_dense = matches!(model.x, Columns::Dense(_));
        require(!is_dense || width <= MAX_COLUMNS, || {
            format!("X has {width} dense columns, and the limit is {MAX_COLUMNS}")
        })?;
        ensure_room((NUMBERS_A_ROW * (rows + width) + 2 * model.entries()) as f64)?;
        let counts: Vec<usize> =
            model.sets.iter().map(|set| groups::count(set)).collect::<Result<_>>()?;
        let largest = (0..counts.len())
            .rev()
            .max_by_key(|&set| counts[set])
            .filter(|&set| is_dense || (counts[set] > 1 && width <= counts[set].max(FEW_COLUMNS)));

        let (mut ids, mut starts, mut labels) = (Vec::with_capacity(rows), vec![0], Vec::new());
        let present = |row: &usize| model.weight(*row) > 0.0;
        let mut group = Vec::new();
        if let Some(set) = largest {
            for (label, members) in groups::Groups::new(model.sets[set])?.iter().enumerate() {
                ids.extend(members.iter().copied().filter(present));
                if ids.len() > group.len() {
                    group.resize(ids.len(), labels.len() as u32);
                    labels.push(label);
                    starts.push(ids.len());
                }
            }
        } else {
            ids.extend((0..rows).filter(present));
        }
        require(!ids.is_empty(), || "the weights are all zero".into())?;

        let penalised =
            Vec::from_iter((0..model.penalty.len()).filter(|&j| model.penalty[j] > 0.0));
        let total = ids.len() + penalised.len();
        let (mut response, mut weights) = (vec![0.0; total], vec![1.0; ids.len()]);
        model.y.gather(&ids, &mut response);
        model.weights.iter().for_each(|given| given.gather(&ids, &mut weights));
        let sparse = Lists::with_capacity(0, 0);
        let mut layout = Self {
            design: Design { starts, group, sparse, sparse_width: 0, blocks: Vec::new() },
            scales: (1.0, normalise(&mut weights), Vec::new()),
            grouped: largest.map(|set| (set, labels)),
            sizes: (rows, counts),
            shares: Vec::new(),
            centres: Default::default(),
            offsets: Vec::new(),
            preference: Vec::new(),
            labelled: 0,
            kept: Vec::new(),
            ids,
            weights,
            response,
        };
        layout.shares = model
            .sets
            .iter()
            .zip(&layout.sizes.1)
            .map(|(set, &count)| layout.shares(set, count))
            .collect();
        layout.centre_response(!model.sets.is_empty());
        layout.read_dense(model, &penalised, runtime)?;
        layout.read_sparse(model, &penalised);
        layout.weigh_penalties(model, &penalised);
        layout.kept = rank::drop_aliased(&mut layout.design, layout.labelled, aliased, runtime)?;
        Ok(layout)
    }

    fn shares(&self, set: &[i64], count: usize) -> Vec<f64> {
        let mut sums = vec![0.0; count];
        self.ids
            .iter()
            .zip(&self.weights)
            .for_each(|(&id, weight)| sums[set[id] as usize] += weight);
        let total: f64 = sums.iter().sum();
        sums.iter().map(|sum| sum / total).collect()
    }

    fn centre_response(&mut self, has_constant: bool) {
        let all = [0, self.ids.len()];
        let starts = if self.grouped.is_some() { &self.design.starts[..] } else { &all };
        let mut copy = Vec::new();
        for ends in starts.windows(2).filter(|_| has_constant) {
            let values = &mut self.response[ends[0]..ends[1]];
            // A few dozen rows give a centre that is as good as any.
            copy.clear();
            copy.extend(values.iter().step_by(values.len() / 32 + 1));
            let centre = quantile(&mut copy, 0.5);
            values.iter_mut().for_each(|value| *value -= centre);
            self.centres.0.push(centre);
        }
        self.scales.0 = normalise(&mut self.response);
    }

    fn read_dense(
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

        let centres = &mut self.centres.1;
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
            for (column, (magnitude, varies)) in spread.iter_mut().enumerate() {
                for (row, value) in block.column_mut(column).iter_mut().enumerate() {
                    let centre =
                        groups.get(row).map_or(0.0, |&g| centres[g as usize * width + column]);
                    *value -= centre;
                    *varies |= value.abs() > ROUNDING * centre.abs();
                    magnitude.add(*value);
                }
            }
            Ok::<(), Error>(())
        };
        let merge = |spread: &mut Spread, later: Spread| {
            for ((own, varies), (other, also)) in spread.iter_mut().zip(later) {
                (own.exponents, own.count) =
                    (own.exponents + other.exponents, own.count + other.count);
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
        self.scales.2 = spread.iter().map(|(magnitude, _)| magnitude.scale()).collect();
        design.blocks = blocks;
        Ok(())
    }

    /// The sets that are sparse columns, each with its first column.
    fn other_sets(&self) -> Vec<(usize, usize)> {
        let (counts, mut next) = (&self.sizes.1, 0);
        let others =
            (0..counts.len()).filter(|&set| self.grouped.as_ref().is_none_or(|g| g.0 != set));
        let place = |set: usize| {
            next += counts[set];
            (set, next - counts[set])
        };
        others.map(place).collect()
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

    fn read_sparse(&mut self, model: &Model<'_>, penalised: &[usize]) {
        let others = self.other_sets();
        self.labelled = others.iter().map(|&(set, _)| self.sizes.1[set]).sum();
        let csr = if let Columns::Sparse(csr) = &model.x { Some(csr) } else { None };
        if let Some(csr) = csr {
            let has_constant = !model.sets.is_empty();
            self.offsets = if has_constant { self.find_offsets(csr) } else { vec![0.0; csr.width] };
            let mut magnitudes = vec![Magnitude::default(); csr.width];
            let entries = self.ids.iter().flat_map(|&id| csr.row(id));
            entries
                .for_each(|(column, value)| magnitudes[column].add(value - self.offsets[column]));
            self.scales.2 = magnitudes.into_iter().map(Magnitude::scale).collect();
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
                    (value - self.offsets[column]) * self.scales.2[column],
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

    fn weigh_penalties(&mut self, model: &Model<'_>, penalised: &[usize]) {
        if penalised.is_empty() {
            return;
        }
        self.weights.resize(self.response.len(), 0.0);
        let pulls = self.design.transposed_times::<true>(&self.weights);
        let pulls = &pulls[self.design.groups() + self.labelled..];
        for (weight, &column) in self.weights[self.ids.len()..].iter_mut().zip(penalised) {
            // A penalty beyond all that the rows can pull gives the same zero, with more rounding.
            let penalty = model.penalty[column] * self.scales.1 * self.scales.2[column];
            *weight = penalty.min(2.0 * pulls[column] + 1.0);
        }
    }

    pub fn aliased(&self) -> Vec<usize> {
        let dropped = |column: &usize| self.kept.binary_search(&(self.labelled + column)).is_err();
        (0..self.scales.2.len()).filter(dropped).collect()
    }

    pub fn problem(&self, tau: f64) -> Problem<'_> {
        let (weights, penalties) = self.weights.split_at(self.ids.len());
        let ends = |share: f64| {
            let penalties = penalties.iter().map(|penalty| penalty.copysign(share));
            weights.iter().map(|weight| weight * share).chain(penalties).collect()
        };
        let Self { design, response, preference, .. } = self;
        Problem { design, response, low: ends(tau - 1.0), high: ends(tau), preference }
    }

    /// The solution in the caller's rows, columns and units.
    pub fn restore(
        &self,
        problem: &Problem<'_>,
        vertex: &Vertex<'_>,
        effort: Effort,
    ) -> Result<Level> {
        let (of_response, of_weights, of_columns) = &self.scales;
        let (own, solved) = vertex.coef.split_at(self.design.groups());
        let mut solved = solved.to_vec();
        for row in (self.ids.len()..self.design.rows()).filter(|&row| vertex.residuals[row] == 0.0)
        {
            self.design.entries(row).filter(|e| e.1 != 0.0).for_each(|(j, _)| solved[j] = 0.0);
        }
        let mut reduced = vec![0.0; self.labelled + of_columns.len()];
        self.kept.iter().zip(solved).for_each(|(&j, value)| reduced[j] = value / of_response);
        let coef =
            Vec::from_iter(reduced[self.labelled..].iter().zip(of_columns).map(|(b, s)| b * s));

        let mut effects = Vec::from_iter(self.sizes.1.iter().map(|&count| vec![0.0; count]));
        for (set, first) in self.other_sets() {
            effects[set].copy_from_slice(&reduced[first..][..self.sizes.1[set]]);
        }
        if let Some((set, labels)) = &self.grouped {
            let width = self.centres.1.len() / labels.len();
            for (group, &label) in labels.iter().enumerate() {
                let moved = dot(&self.centres.1[group * width..][..width], &coef);
                effects[*set][label] = own[group] / of_response + (self.centres.0[group] - moved);
            }
        } else if let Some(first) = effects.first_mut() {
            first.iter_mut().for_each(|effect| *effect += self.centres.0[0]);
        }
        let moved = self.offsets.iter().zip(&coef).map(|(offset, slope)| offset * slope);
        let mut intercept = 0.0 - moved.sum::<f64>();
        for (effects, shares) in effects.iter_mut().zip(&self.shares) {
            let mean = dot(effects, shares);
            let labels = effects.iter_mut().zip(shares);
            labels.for_each(|(effect, &share)| {
                *effect = if share > 0.0 { *effect - mean } else { 0.0 }
            });
            intercept += mean;
        }

        let mut above = vec![0; self.sizes.0.div_ceil(8)];
        let (mut on_fit, mut loss) = (above.clone(), Total::default());
        for (row, &id) in self.ids.iter().enumerate() {
            let residual = vertex.residuals[row];
            above[id / 8] |= u8::from(vertex.above[row]) << (id % 8);
            on_fit[id / 8] |= u8::from(residual == 0.0) << (id % 8);
            loss.add((residual * problem.high[row]).max(residual * problem.low[row]));
        }
        let of_caller =
            |&(row, dual): &(usize, f64)| Some((*self.ids.get(row)?, dual / of_weights));
        let mut basis = Vec::from_iter(vertex.basis.iter().filter_map(of_caller));
        basis.sort_unstable_by_key(|&(id, _)| id);
        let loss = loss.value() / of_response / of_weights;
        if !(effects.iter().flatten().chain(&coef).all(|v| v.is_finite()) && loss.is_finite()) {
            return Err(Error::Overflow);
        }
        Ok(Level {
            coef,
            intercept,
            effects,
            loss,
            unique: vertex.unique,
            basis,
            above,
            on_fit,
            effort,
        })
    }
}
