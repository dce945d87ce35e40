//! The equations `X'QX b = X'v`. The groups' block is diagonal, so it is eliminated as it is
//! summed, and what is solved is its Schur complement in the reduced columns.

mod iterative;
mod laplacian;

use std::ops::Range;

use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::memory::ensure_room;
use taufit_linalg::sparse_cholesky::{Analysis, Factor, Pattern};
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{BLOCK_ROWS, Runtime, Square};

use super::design::{Design, Lists};
use crate::{Error, Result};
use iterative::{Bordered, Preconditioned, longest_set};

/// Up to this many sparse columns, or from this share of the entries, the matrix is held in full.
const FULL: (usize, f64) = (128, 0.2);
/// The rows are summed in at most this many parts, each of at least this many multiply-adds.
const PARTS: (usize, usize) = (16, 100_000);
/// Summing asks whether to stop after about this many multiply-adds.
const CHECK_COST: usize = 1 << 22;

pub(super) struct Normal<'a> {
    design: &'a Design,
    /// The sparse columns of each group, in order.
    linked: Lists,
    method: Method,
}

/// How the reduced equations are solved.
enum Method {
    Direct(Analysis),
    Iterative(Bordered),
}

enum Solver<'a> {
    Direct(Factor<'a>),
    Iterative(Preconditioned<'a>),
}

impl Method {
    /// The quicker of the two, or the one that there is room for.
    fn choose(design: &Design, pattern: Pattern) -> Result<Self> {
        let is_full = pattern.rows.len() == pattern.side() * (pattern.side() + 1) / 2;
        let set = if is_full { 0..0 } else { longest_set(design) };
        let cost = Bordered::cost(&pattern, &set);
        if set.is_empty() || cost >= (pattern.side() as f64).powi(3) / 4.0 {
            return Ok(Self::Direct(Analysis::new(pattern)?));
        }
        let copy = Pattern { starts: pattern.starts.clone(), rows: pattern.rows.clone() };
        match Analysis::new(copy) {
            Ok(analysis) if factoring_cost(&analysis) <= cost => Ok(Self::Direct(analysis)),
            _ => Ok(Self::Iterative(Bordered::new(pattern, set)?)),
        }
    }

    fn pattern(&self) -> &Pattern {
        match self {
            Self::Direct(analysis) => &analysis.pattern,
            Self::Iterative(bordered) => &bordered.pattern,
        }
    }
}

/// About the multiply-adds of a factor.
fn factoring_cost(analysis: &Analysis) -> f64 {
    (analysis.size() as f64).powi(2) / analysis.pattern.side().max(1) as f64
}

/// The Schur complement on its pattern, and the diagonal before any elimination.
struct Sums {
    matrix: Vec<f64>,
    sizes: Vec<f64>,
    /// Each group's total of `q`, and its means under `q` of its sparse and of the dense columns.
    totals: Vec<f64>,
    sparse_means: Vec<f64>,
    dense_means: Vec<f64>,
}

pub(super) struct Factored<'a> {
    normal: &'a Normal<'a>,
    sums: Sums,
    solver: Solver<'a>,
}

impl<'a> Normal<'a> {
    pub fn new(design: &'a Design, runtime: Runtime<'_>) -> Result<Self> {
        let mut linked = Lists::with_capacity(design.groups(), 0);
        let (mut last, mut columns) = (vec![usize::MAX; design.sparse_width], Vec::new());
        for group in 0..design.groups() {
            let all = design.sparse.indices[design.sparse.span(design.members(group))].iter();
            columns
                .extend(all.filter(|&&j| std::mem::replace(&mut last[j as usize], group) != group));
            columns.sort_unstable();
            columns.drain(..).for_each(|column: u32| linked.push(column as usize, 0.0));
            linked.close();
        }
        let pattern = pattern(design, &linked, runtime)?;
        Ok(Self { design, linked, method: Method::choose(design, pattern)? })
    }

    /// Runs of whole groups, and runs of the rows in no group.
    fn parts(&self, design: &Design) -> Vec<(Range<usize>, Range<usize>)> {
        let work = design.product_cost();
        let count = (work / (PARTS.1 + 16 * self.method.pattern().rows.len())).clamp(1, PARTS.0);
        let cut = |part: usize| {
            let row = design.rows() * part / count;
            (design.group_of(row).unwrap_or(design.groups()), row.max(design.group.len()))
        };
        let part = |part| (cut(part).0..cut(part + 1).0, cut(part).1..cut(part + 1).1);
        (0..count).map(part).collect()
    }

    /// About how many passes over the rows of `design` it takes to form and factor the equations.
    pub fn effort(&self, design: &Design) -> usize {
        let (cost, size) = match &self.method {
            Method::Direct(analysis) => (factoring_cost(analysis), analysis.size()),
            Method::Iterative(bordered) => (bordered.cost, bordered.pattern.rows.len()),
        };
        1 + cost as usize / 16 / (design.product_cost() + size)
    }

    /// `design` has some or all of the rows that were analysed, and `gram` is the upper triangle of
    /// `X'QX` in its dense columns. `None` if a sum is not finite.
    pub fn factor(
        &self,
        design: &Design,
        q: &[f64],
        gram: &Square,
        runtime: Runtime<'_>,
    ) -> Result<Option<Factored<'_>>> {
        let (pattern, first) = (self.method.pattern(), self.design.sparse_width);
        let visit = |sums: &mut Option<Sums>, _, part: &mut _| {
            *sums = Some(self.sum(design, part, q));
            Ok::<(), Error>(())
        };
        let merge = |sums: &mut Option<Sums>, later: Option<Sums>| {
            if let Some((sums, later)) = sums.as_mut().zip(later) {
                add_scaled(&mut sums.matrix, 1.0, &later.matrix);
                add_scaled(&mut sums.sizes, 1.0, &later.sizes);
                sums.totals.extend(later.totals);
                sums.sparse_means.extend(later.sparse_means);
                sums.dense_means.extend(later.dense_means);
            }
        };
        // At this cost, each part is a task of its own.
        let sums = runtime.fold(&mut self.parts(design), 1 << 30, || None, visit, merge)?;
        let mut sums = sums.expect("there is a part");
        for column in 0..gram.side() {
            let own = &gram.column(column)[..=column];
            add_scaled(&mut sums.matrix[pattern.starts[first + column] + first..], 1.0, own);
            sums.sizes[first + column] = own[column];
        }
        let (values, sizes) = (std::mem::take(&mut sums.matrix), &sums.sizes);
        let solver = match &self.method {
            Method::Direct(analysis) => analysis.factor(values, sizes).map(Solver::Direct),
            Method::Iterative(bordered) => bordered.factor(values, sizes).map(Solver::Iterative),
        };
        Ok(solver.map(|solver| Factored { normal: self, sums, solver }))
    }

    fn sum(
        &self,
        design: &Design,
        (groups, loose): &(Range<usize>, Range<usize>),
        q: &[f64],
    ) -> Sums {
        let pattern = self.method.pattern();
        let (first, width) = (design.sparse_width, design.dense_width());
        let mut matrix = vec![0.0; pattern.rows.len()];
        let mut sizes = vec![0.0; design.reduced_width()];
        // The products of sparse and dense columns, by sparse column, and those of dense ones.
        let (mut mixed, mut dense) = (vec![0.0; first * width], Square::zeros(width));
        let mut unchecked = 0;
        let mut add_square = |factor: f64, columns: &[u32], values: &[f64], x: &[f64]| {
            unchecked += (columns.len() + width).pow(2);
            if unchecked >= CHECK_COST {
                unchecked = 0;
                checkpoint();
            }
            for (at, (&column, value)) in columns.iter().zip(values).enumerate() {
                let (column, factor) = (column as usize, factor * value);
                for (&row, other) in columns[..at].iter().zip(values) {
                    matrix[pattern.place(row as usize, column)] += factor * other;
                }
                matrix[pattern.starts[column + 1] - 1] += factor * value;
                add_scaled(&mut mixed[column * width..][..width], factor, x);
            }
        };
        let (mut x, mut of_group) = (vec![0.0; width], vec![0.0; first]);
        let (mut totals, mut sparse_means) = (Vec::with_capacity(groups.len()), Vec::new());
        let mut dense_means = Vec::with_capacity(groups.len() * width);
        let runs = groups.clone().map(|group| (Some(group), design.members(group)));
        for (group, rows) in runs.chain([(None, loose.clone())]) {
            for row in rows.clone().filter(|_| first > 0) {
                let run = design.sparse.span(row..row + 1);
                let given = design.blocks[row / BLOCK_ROWS].row(row % BLOCK_ROWS);
                x.iter_mut().zip(given).for_each(|(x, value)| *x = value);
                let Lists { indices, values, .. } = &design.sparse;
                add_square(q[row], &indices[run.clone()], &values[run], &x);
                for (column, value) in design.sparse.get(row) {
                    of_group[column] += q[row] * value;
                    sizes[column] += q[row] * value * value;
                }
            }
            let Some(group) = group else { break };
            let total = q[rows.clone()].iter().sum::<f64>().max(f64::MIN_POSITIVE);
            x.fill(0.0);
            let mut start = rows.start;
            while start < rows.end {
                let (index, offset) = (start / BLOCK_ROWS, start % BLOCK_ROWS);
                let q = &q[start..rows.end.min((index + 1) * BLOCK_ROWS)];
                for (column, sum) in x.iter_mut().enumerate() {
                    *sum += dot(q, &design.blocks[index].column(column)[offset..]);
                }
                start += q.len();
            }
            let share = total.recip();
            x.iter_mut().for_each(|sum| *sum *= share);
            let (columns, known) =
                (&self.linked.indices[self.linked.span(group..group + 1)], sparse_means.len());
            sparse_means
                .extend(columns.iter().map(|&j| std::mem::take(&mut of_group[j as usize]) * share));
            add_square(-total, columns, &sparse_means[known..], &x);
            for (column, mean) in x.iter().enumerate() {
                add_scaled(&mut dense.column_mut(column)[..=column], -total * mean, &x);
            }
            totals.push(total);
            dense_means.extend(&x);
        }
        for column in 0..width {
            let own = &mut matrix[pattern.starts[first + column]..];
            (0..first).for_each(|row| own[row] = mixed[row * width + column]);
            own[first..=first + column].copy_from_slice(&dense.column(column)[..=column]);
        }
        Sums { matrix, sizes, totals, sparse_means, dense_means }
    }
}

impl Factored<'_> {
    /// Replaces `X'v` by `b`. An iterative solve stops at the relative error `tolerance`.
    pub fn solve(&self, vector: &mut [f64], tolerance: f64) {
        let Self { normal: Normal { design, linked, .. }, sums, solver } = self;
        let (first, width) = (design.sparse_width, design.dense_width());
        let (effects, reduced) = vector.split_at_mut(design.groups());
        let sparse = |group: usize| {
            let run = linked.span(group..group + 1);
            linked.indices[run.clone()].iter().zip(&sums.sparse_means[run])
        };
        let dense = |group: usize| &sums.dense_means[group * width..][..width];
        for (group, &sum) in effects.iter().enumerate() {
            sparse(group).for_each(|(&column, mean)| reduced[column as usize] -= sum * mean);
            add_scaled(&mut reduced[first..], -sum, dense(group));
        }
        match solver {
            Solver::Direct(factor) => factor.solve(reduced),
            Solver::Iterative(preconditioned) => preconditioned.solve(reduced, tolerance),
        }
        for (group, effect) in effects.iter_mut().enumerate() {
            let moved: f64 = sparse(group).map(|(&j, mean)| mean * reduced[j as usize]).sum();
            *effect = *effect / sums.totals[group] - moved - dot(dense(group), &reduced[first..]);
        }
    }
}

/// Two sparse columns meet if a group has both, or a row in no group does. Dense ones meet all.
fn pattern(design: &Design, linked: &Lists, runtime: Runtime<'_>) -> Result<Pattern> {
    let (first, side) = (design.sparse_width, design.reduced_width());
    let full = || {
        ensure_room(6.0 * (side as f64).powi(2))?;
        Ok(Pattern::full(side))
    };
    if first <= FULL.0 {
        return full();
    }
    let loose = (design.group.len()..design.rows()).map(|row| (&design.sparse, row));
    let cliques = (0..design.groups()).map(|group| (linked, group)).chain(loose);
    // For each column, the earlier columns of each clique that has it.
    let mut earlier: Vec<Vec<&[u32]>> = vec![Vec::new(); first];
    for (lists, list) in cliques {
        let columns = &lists.indices[lists.span(list..list + 1)];
        (1..columns.len()).for_each(|at| earlier[columns[at] as usize].push(&columns[..at]));
    }
    let (mut starts, mut rows, mut last) = (vec![0], Vec::new(), vec![usize::MAX; first]);
    for column in 0..side {
        runtime.check()?;
        if rows.len() + column >= rows.capacity() {
            ensure_room(8.0 * (rows.len() + column) as f64)?;
            rows.reserve(column + 1);
        }
        if let Some(cliques) = earlier.get(column) {
            let met = cliques.iter().copied().flatten().map(|&row| row as usize);
            rows.extend(met.filter(|&row| std::mem::replace(&mut last[row], column) != column));
            rows[starts[column]..].sort_unstable();
            rows.push(column);
        } else {
            rows.extend(0..=column);
        }
        starts.push(rows.len());
        if rows.len() as f64 > FULL.1 * (side as f64).powi(2) / 2.0 {
            return full();
        }
    }
    Ok(Pattern { starts, rows })
}
