//! Sums over sparse rows of the powers of `a' x`, for each of many axes `a`.

use taufit_linalg::simd::vectorised;
use taufit_linalg::{Runtime, require};

use super::rows::SparseRows;
use crate::{Error, Result};

/// The axes are taken this many at a time, so that their sums stay in registers.
const TILE: usize = 32;

type Tile = [f64; TILE];

impl SparseRows {
    /// What `visit` makes of each tile of the `axes`, given as each column's entry in those axes.
    fn by_tile<T: Send>(
        &self,
        axes: &[f64],
        runtime: Runtime<'_>,
        visit: impl Fn(&[Tile]) -> T + Sync,
    ) -> Result<Vec<T>> {
        require(axes.len().is_multiple_of(self.width()), || "the axes do not match".into())?;
        let add = |found: &mut Vec<T>, _, axes: &mut &[f64]| {
            runtime.check()?;
            let mut columns = vec![[0.0; TILE]; self.width()];
            for (k, axis) in axes.chunks(self.width()).enumerate() {
                columns.iter_mut().zip(axis).for_each(|(column, entry)| column[k] = *entry);
            }
            found.push(visit(&columns));
            Ok::<_, Error>(())
        };
        let mut tiles = Vec::from_iter(axes.chunks(TILE * self.width()));
        runtime.fold(&mut tiles, TILE * self.entries(), Vec::new, add, Vec::extend)
    }

    /// `(a' x)^2` for one row, and each axis of a tile.
    #[inline(always)]
    fn squares(&self, row: usize, columns: &[Tile]) -> Tile {
        let mut along = [0.0; TILE];
        for (j, x) in self.row(row) {
            let column = &columns[j];
            for k in 0..TILE {
                along[k] += x * column[k];
            }
        }
        for entry in &mut along {
            *entry *= *entry;
        }
        along
    }

    /// For each axis, `sum u (a' x)^4` and `sum v (a' x)^4`. The `factors` are each row's `u` and `v`.
    pub fn fourth_powers(
        &self,
        axes: &[f64],
        factors: [&[f64]; 2],
        runtime: Runtime<'_>,
    ) -> Result<[Vec<f64>; 2]> {
        let shaped = factors.iter().all(|own| own.len() == self.count());
        require(shaped, || "the factors do not match".into())?;
        let tiles = self.by_tile(axes, runtime, |columns| {
            vectorised(
                #[inline(always)]
                || {
                    let (mut first, mut second) = ([0.0; TILE], [0.0; TILE]);
                    for (i, (u, v)) in factors[0].iter().zip(factors[1]).enumerate() {
                        let squares = self.squares(i, columns);
                        for k in 0..TILE {
                            let fourth = squares[k] * squares[k];
                            first[k] += u * fourth;
                            second[k] += v * fourth;
                        }
                    }
                    [first, second]
                },
            )
        })?;
        let count = axes.len() / self.width();
        Ok([0, 1].map(|which| tiles.iter().flat_map(|sums| sums[which]).take(count).collect()))
    }

    /// `sum v (a' x)^2` over the rows of each cluster, for one axis after another.
    pub fn shares(
        &self,
        axes: &[f64],
        factors: &[f64],
        (codes, clusters): (&[i64], usize),
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let known = codes.iter().all(|code| (0..clusters as i64).contains(code));
        let shaped = codes.len() == self.count() && factors.len() == self.count();
        require(known && shaped, || "clusters do not match".into())?;
        let tiles = self.by_tile(axes, runtime, |columns| {
            let mut sums = vec![[0.0; TILE]; clusters];
            vectorised(
                #[inline(always)]
                || {
                    for (i, (factor, &code)) in factors.iter().zip(codes).enumerate() {
                        let (squares, own) = (self.squares(i, columns), &mut sums[code as usize]);
                        for k in 0..TILE {
                            own[k] += factor * squares[k];
                        }
                    }
                },
            );
            sums
        })?;
        let of_axis = |j: usize| tiles[j / TILE].iter().map(move |sums| sums[j % TILE]);
        Ok((0..axes.len() / self.width()).flat_map(of_axis).collect())
    }
}
