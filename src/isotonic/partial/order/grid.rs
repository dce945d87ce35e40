//! Cells in row-major order, each below its next neighbour along every axis.

use taufit_linalg::{Result, Runtime};

use super::highest::{Order, Side, highest_along};

pub struct Grid {
    /// The lengths of the axes that have more than one cell.
    pub lengths: Vec<usize>,
}

impl Grid {
    pub fn new(shape: &[usize]) -> Self {
        Self { lengths: shape.iter().copied().filter(|&length| length > 1).collect() }
    }

    /// The edges along one axis, in order of their lower cell.
    fn edges_along(&self, axis: usize) -> impl DoubleEndedIterator<Item = [u32; 2]> {
        let (length, stride) = (self.lengths[axis], stride(&self.lengths, axis));
        let slabs: usize = self.lengths[..axis].iter().product();
        (0..slabs)
            .flat_map(move |slab| slab * length * stride..((slab + 1) * length - 1) * stride)
            .map(move |cell| [cell as u32, (cell + stride) as u32])
    }

    pub fn edges(&self) -> impl DoubleEndedIterator<Item = [u32; 2]> {
        (0..self.lengths.len()).flat_map(|axis| self.edges_along(axis))
    }
}

impl Order for Grid {
    /// Any path can take its steps one axis after another, so a sweep along each is enough.
    fn highest(&self, side: Side, values: &[f64], runtime: Runtime<'_>) -> Result<Vec<u32>> {
        runtime.check()?;
        Ok(highest_along(self.edges(), side, values))
    }
}

/// How far apart two neighbours along `axis` are stored.
fn stride(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

/// Reverses the axes along which the fit decreases. Doing it twice restores the cells.
pub fn orient<T>(cells: &mut [T], shape: &[usize], increasing: &[bool]) {
    for axis in (0..shape.len()).filter(|&axis| !increasing[axis]) {
        let stride = stride(shape, axis);
        for slab in cells.chunks_exact_mut(shape[axis] * stride) {
            slab.reverse();
            slab.chunks_exact_mut(stride).for_each(<[T]>::reverse);
        }
    }
}
