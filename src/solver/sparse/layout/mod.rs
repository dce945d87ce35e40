//! From the caller's model to a design of full rank in convenient units.
//!
//! The set with the most labels becomes the groups. The other sets are sparse columns, ahead of
//! those of X. Rows of zero weight are left out, and each penalised column adds a row.

mod columns;
mod magnitude;
mod order;
mod restore;
mod rounded;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::select::quantile;
use taufit_linalg::{Runtime, groups, require};

use super::collinearity;
use super::design::{Design, Lists};
use super::input::{Columns, Model};
use super::problem::Problem;
use crate::data::checks::MAX_COLUMNS;
use crate::{Error, Result};
use magnitude::normalise;

/// Eliminating groups links all the sparse columns in each. Up to this many, that costs little.
const FEW_COLUMNS: usize = 256;
/// The doubles that a solve holds for each row, beside the design.
const NUMBERS_A_ROW: usize = 28;

pub(super) struct Layout {
    pub design: Design,
    /// The caller's number for each row but the penalties.
    pub ids: Vec<usize>,
    /// The weights, and then the penalties.
    pub weights: Vec<f64>,
    response: Vec<f64>,
    preference: Vec<f64>,
    /// The number of the caller's rows, and of the labels in each set.
    rows: usize,
    counts: Vec<usize>,
    /// For each set, each label's share of the weight.
    shares: Vec<Vec<f64>>,
    /// The set that makes the groups, and the label of each group.
    grouped: Option<(usize, Vec<usize>)>,
    /// What was subtracted from the response in each group, or from all of it without groups.
    response_centres: Vec<f64>,
    /// What was subtracted in each group from each dense column.
    dense_centres: Vec<f64>,
    /// What was subtracted from each column of a sparse X.
    offsets: Vec<f64>,
    /// The factors on the response, on the weights and on each column of X.
    response_scale: f64,
    weight_scale: f64,
    column_scales: Vec<f64>,
    /// The reduced columns before those of X, and the ones that were kept.
    labelled: usize,
    kept: Vec<usize>,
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
        model.gather(&ids, &mut response, &mut weights)?;
        let sparse = Lists::with_capacity(0, 0);
        let mut layout = Self {
            design: Design { starts, group, sparse, sparse_width: 0, blocks: Vec::new() },
            response_scale: 1.0,
            weight_scale: normalise(&mut weights),
            column_scales: Vec::new(),
            grouped: largest.map(|set| (set, labels)),
            rows,
            counts,
            shares: Vec::new(),
            response_centres: Vec::new(),
            dense_centres: Vec::new(),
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
            .zip(&layout.counts)
            .map(|(set, &count)| layout.shares(set, count))
            .collect();
        layout.centre_response(!model.sets.is_empty());
        layout.read_dense(model, &penalised, runtime)?;
        layout.read_sparse(model, &penalised);
        if layout.design.sparse.values.iter().any(|value| value.is_nan()) {
            return Err(Error::DataChanged);
        }
        layout.weigh_penalties(model, &penalised);
        let distinct = layout.distinct_columns(runtime)?;
        if distinct.len() < layout.design.reduced_width() {
            layout.design.retain_columns(&distinct);
        }
        let kept =
            collinearity::drop_aliased(&mut layout.design, layout.labelled, aliased, runtime)?;
        layout.kept = kept.iter().map(|&place| distinct[place]).collect();
        Ok(layout)
    }

    /// Scales each column of X by its largest value, instead of its typical one.
    ///
    /// Typical values suit a column with a few wild ones. Where several columns span tens of
    /// digits, they leave rows so unlike in size that elimination loses the smaller entries.
    pub fn scale_by_largest(&mut self) {
        for (&column, factor) in self.kept.iter().zip(self.design.scale_by_largest()) {
            if let Some(of_x) = column.checked_sub(self.labelled) {
                self.column_scales[of_x] *= factor;
            }
        }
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
            self.response_centres.push(centre);
        }
        self.response_scale = normalise(&mut self.response);
    }

    /// The sets that are sparse columns, each with its first column.
    fn other_sets(&self) -> Vec<(usize, usize)> {
        let (counts, mut next) = (&self.counts, 0);
        let others =
            (0..counts.len()).filter(|&set| self.grouped.as_ref().is_none_or(|g| g.0 != set));
        let place = |set: usize| {
            next += counts[set];
            (set, next - counts[set])
        };
        others.map(place).collect()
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
            let penalty = model.penalty[column] * self.weight_scale * self.column_scales[column];
            *weight = penalty.min(2.0 * pulls[column] + 1.0);
        }
    }

    /// The caller's residuals in the design's order and units, unless it has rows of its own.
    pub fn scaled(&self, residuals: &[f64]) -> Option<Vec<f64>> {
        let scaled = self.ids.iter().map(|&id| residuals[id] * self.response_scale);
        (self.ids.len() == self.design.rows()).then(|| scaled.collect())
    }

    pub fn aliased(&self) -> Vec<usize> {
        let dropped = |column: &usize| self.kept.binary_search(&(self.labelled + column)).is_err();
        (0..self.column_scales.len()).filter(dropped).collect()
    }

    pub fn problem(&self, tau: f64) -> Problem<'_> {
        let (weights, penalties) = self.weights.split_at(self.ids.len());
        let ends = |share: f64| {
            let penalties = penalties.iter().map(|penalty| penalty.copysign(share));
            weights.iter().map(|weight| weight * share).chain(penalties).collect()
        };
        let Self { design, response, preference, .. } = self;
        let slopes = self.kept.iter().filter(|&&column| column >= self.labelled).count();
        Problem { design, response, low: ends(tau - 1.0), high: ends(tau), preference, slopes }
    }
}
