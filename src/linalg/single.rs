//! Rows in single precision, for work that only has to come close: products with them take half
//! the time. Every vector is scaled to a largest entry of 1 on its way in, so none overflows.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Col, ColRef, Mat, MatMut, MatRef, Par, Side};

use crate::hash::mix;
use crate::simd::vectorised;
use crate::{BLOCK_ROWS, Block, Interrupted, Runtime, Triangle};

/// The columns of a product or a factor that one task takes: enough for the full speed of a product.
const PANEL: usize = 128;
/// Random directions that estimate a length. With this many it is seldom off by a factor of two.
const PROBES: usize = 16;
/// Shares of the diagonal that are added to it in turn, until rounding leaves the matrix definite.
const RIDGES: [f32; 3] = [1e-6, 3e-5, 1e-3];

/// The rows of a matrix `Z`, each in one piece, so that any of them are cheap to pick out.
pub struct SingleRows {
    /// Each is the transpose of a block.
    blocks: Vec<Mat<f32>>,
    width: usize,
}

/// The Cholesky factor of a symmetric matrix `M = scale L L'`.
pub struct SingleFactor {
    lower: Mat<f32>,
    scale: f64,
}

/// A vector as `scale * entries`.
struct Scaled {
    entries: Col<f32>,
    scale: f64,
}

impl Scaled {
    fn new(vector: &[f64]) -> Self {
        let scale = vector.iter().fold(f64::MIN_POSITIVE, |size, entry| size.max(entry.abs()));
        Self { entries: Col::from_fn(vector.len(), |j| (vector[j] / scale) as f32), scale }
    }
}

fn widened(entries: ColRef<'_, f32>, scale: f64) -> impl Iterator<Item = f64> {
    entries.iter().map(move |&entry| scale * f64::from(entry))
}

/// The matrix with these columns, in single precision.
fn narrowed<'a>(rows: usize, columns: usize, column: impl Fn(usize) -> &'a [f64]) -> Mat<f32> {
    let mut matrix = Mat::zeros(rows, columns);
    for j in 0..columns {
        let pairs = matrix.col_as_slice_mut(j).iter_mut().zip(column(j));
        vectorised(
            #[inline(always)]
            || pairs.for_each(|(to, &from)| *to = from as f32),
        );
    }
    matrix
}

impl SingleRows {
    /// The rows of `blocks`, times `transform` if there is one.
    pub fn new(
        blocks: &[Block],
        transform: Option<&Triangle>,
        runtime: Runtime<'_>,
    ) -> Result<Self, Interrupted> {
        let width = blocks.first().map_or(0, Block::width);
        let transform = transform.map(|triangle| narrowed(width, width, |j| triangle.column(j)));
        let mut singles = vec![Mat::new(); blocks.len()];
        runtime.for_each(&mut singles, BLOCK_ROWS * width * width / 2, |index, single| {
            let given = narrowed(blocks[index].len(), width, |j| blocks[index].column(j));
            let Some(transform) = &transform else { return *single = given.transpose().to_owned() };
            *single = Mat::zeros(width, given.nrows());
            triangular::matmul(
                single,
                BlockStructure::Rectangular,
                Accum::Replace,
                transform.transpose(),
                BlockStructure::TriangularLower,
                given.transpose(),
                BlockStructure::Rectangular,
                1.0,
                Par::Seq,
            );
        })?;
        Ok(Self { blocks: singles, width })
    }

    /// The squared length of each row.
    pub fn squares(&self) -> Vec<f64> {
        let rows = self.blocks.iter().flat_map(|block| block.col_iter());
        rows.map(|row| f64::from(row.transpose() * row)).collect()
    }

    /// `out = Z vector`, for the rows of one block.
    pub fn product(&self, index: usize, vector: &[f64], out: &mut [f64]) {
        let Scaled { entries, scale } = Scaled::new(vector);
        let product = self.blocks[index].transpose() * entries;
        out.iter_mut().zip(widened(product.as_ref(), scale)).for_each(|(to, from)| *to = from);
    }

    /// `sums += Z' factors`, for the rows of one block.
    pub fn add_transposed_product(&self, index: usize, factors: &[f64], sums: &mut [f64]) {
        let block = &self.blocks[index];
        let Scaled { entries, scale } = Scaled::new(&factors[..block.ncols()]);
        let product = block * entries;
        sums.iter_mut().zip(widened(product.as_ref(), scale)).for_each(|(to, from)| *to += from);
    }

    /// The factor of `ridge I + sum_k weights[k] z_k z_k'`, where `z_k` is row `chosen[k]`.
    ///
    /// `None` if that matrix is zero or not finite.
    pub fn factor(
        &self,
        chosen: &[usize],
        weights: &[f64],
        ridge: f64,
        runtime: Runtime<'_>,
    ) -> Result<Option<SingleFactor>, Interrupted> {
        let scale = weights.iter().copied().fold(ridge, f64::max);
        let mut rows = Mat::zeros(self.width, chosen.len());
        for (k, (row, weight)) in chosen.iter().zip(weights).enumerate() {
            let from = self.blocks[row / BLOCK_ROWS].col_as_slice(row % BLOCK_ROWS);
            let root = (weight / scale).sqrt() as f32;
            rows.col_as_slice_mut(k).iter_mut().zip(from).for_each(|(to, from)| *to = root * from);
        }
        for share in RIDGES {
            let mut lower = Mat::zeros(self.width, self.width);
            add_outer_product(lower.as_mut(), rows.as_ref(), 1.0, runtime)?;
            for j in 0..self.width {
                lower[(j, j)] = (1.0 + share) * lower[(j, j)] + (ridge / scale) as f32;
            }
            if factor_in_place(lower.as_mut(), runtime)? {
                return Ok(Some(SingleFactor { lower, scale }));
            }
        }
        Ok(None)
    }

    /// About a constant times `sqrt(z' M^-1 z)` for each row, where `M` is the factor's matrix.
    pub fn inverse_lengths(
        &self,
        factor: &SingleFactor,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>, Interrupted> {
        let sign =
            |i: usize, k: usize| if mix((i * PROBES + k) as u64) & 1 == 0 { 1.0 } else { -1.0 };
        let mut probes = Mat::from_fn(self.width, PROBES, sign);
        solve_upper_triangular_in_place(factor.lower.transpose(), probes.as_mut(), Par::Seq);
        let mut lengths = vec![Vec::new(); self.blocks.len()];
        runtime.for_each(&mut lengths, BLOCK_ROWS * self.width * PROBES, |index, lengths| {
            let products = probes.transpose() * &self.blocks[index];
            lengths.extend(products.col_iter().map(|row| f64::from(row.norm_l2())));
        })?;
        Ok(lengths.concat())
    }
}

impl SingleFactor {
    /// `M^-1 vector`.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let Scaled { mut entries, scale } = Scaled::new(vector);
        solve_lower_triangular_in_place(self.lower.as_ref(), entries.as_mat_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.lower.transpose(), entries.as_mat_mut(), Par::Seq);
        widened(entries.as_ref(), scale / self.scale).collect()
    }
}

/// Adds `sign * columns * columns'` to the lower triangle of `sum`, a panel to each task.
fn add_outer_product(
    sum: MatMut<'_, f32>,
    columns: MatRef<'_, f32>,
    sign: f32,
    runtime: Runtime<'_>,
) -> Result<(), Interrupted> {
    let cost = PANEL * columns.nrows() * columns.ncols() / 2;
    runtime.for_each(&mut panels(sum), cost, |index, panel| {
        let (first, count) = (index * PANEL, panel.ncols());
        let (own, later) = columns.get(first.., ..).split_at_row(count);
        let (corner, below) = panel.rb_mut().get_mut(first.., ..).split_at_row_mut(count);
        triangular::matmul(
            corner,
            BlockStructure::TriangularLower,
            Accum::Add,
            own,
            BlockStructure::Rectangular,
            own.transpose(),
            BlockStructure::Rectangular,
            sign,
            Par::Seq,
        );
        matmul(below, Accum::Add, later, own.transpose(), sign, Par::Seq);
    })
}

/// `matrix`, cut into runs of [`PANEL`] columns.
fn panels(mut matrix: MatMut<'_, f32>) -> Vec<MatMut<'_, f32>> {
    let mut panels = Vec::new();
    while matrix.ncols() > 0 {
        let (panel, count);
        count = PANEL.min(matrix.ncols());
        (panel, matrix) = matrix.split_at_col_mut(count);
        panels.push(panel);
    }
    panels
}

/// Replaces a lower triangle by its Cholesky factor, panel by panel. False if it is not definite.
fn factor_in_place(mut rest: MatMut<'_, f32>, runtime: Runtime<'_>) -> Result<bool, Interrupted> {
    while rest.ncols() > 0 {
        let count = PANEL.min(rest.ncols());
        let (mut corner, _, mut below, mut later) = rest.split_at_mut(count, count);
        let Ok(factors) = corner.llt(Side::Lower) else { return Ok(false) };
        corner.copy_from(factors.L());
        let runs = &mut panels(below.rb_mut().transpose_mut());
        runtime.for_each(runs, PANEL * count * count / 2, |_, run| {
            solve_lower_triangular_in_place(factors.L(), run.rb_mut(), Par::Seq);
        })?;
        add_outer_product(later.rb_mut(), below.rb(), -1.0, runtime)?;
        rest = later;
    }
    Ok(true)
}
