//! Sorting many short rows at once.

use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};

/// Rows that share a trip through the network: enough to hide the cost of its loops.
const TILE_ROWS: usize = 8;
/// Longer rows are sorted one by one, since a tile of them would outgrow the cache.
const NETWORK_LEVELS: usize = 2048;

/// One level of a tile's rows, on a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f64; TILE_ROWS]);

/// Sorts each run of `order.len()` values to rise along `order`.
#[with_simd(sort_rows = arch())]
#[inline(always)]
pub(crate) fn sort_rows_with<S: Simd>(simd: S, out: &mut [f64], order: &[usize]) {
    let (levels, in_order) = (order.len(), order.is_sorted());
    let one_by_one = levels > NETWORK_LEVELS || out.len() < TILE_ROWS * levels;
    let (mut sorter, mut waiting, mut count) = (None, [0; TILE_ROWS], 0);
    for start in (0..out.len()).step_by(levels) {
        let row = &mut out[start..start + levels];
        let crosses = if in_order {
            row.iter().zip(&row[1..]).fold(false, |any, (a, b)| any | (a > b))
        } else {
            order.windows(2).any(|pair| row[pair[0]] > row[pair[1]])
        };
        if crosses && one_by_one {
            let mut sorted = row.to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            order.iter().zip(sorted).for_each(|(&level, value)| row[level] = value);
            continue;
        }
        waiting[count] = start;
        count += usize::from(crosses);
        if count == TILE_ROWS || (count > 0 && start + levels == out.len()) {
            // Spare lanes repeat a row, so that the loops have a fixed length.
            let first = waiting[0];
            waiting[count..].fill(first);
            let (tile, network) = sorter
                .get_or_insert_with(|| (vec![Line::default(); levels], merge_exchange(levels)));
            sort_tile(simd, out, &waiting, order, tile, network);
            count = 0;
        }
    }
}

/// Sorts the rows that begin at `starts`.
#[inline(always)]
fn sort_tile<S: Simd>(
    simd: S,
    out: &mut [f64],
    starts: &[usize; TILE_ROWS],
    order: &[usize],
    tile: &mut [Line],
    network: &[[usize; 2]],
) {
    let levels = tile.len();
    let rows = starts.map(|start| &out[start..][..levels]);
    for (level, line) in tile.iter_mut().enumerate() {
        line.0.iter_mut().zip(&rows).for_each(|(lane, row)| *lane = row[level]);
    }
    for &[low, high] in network {
        let (a, b) = (tile[low].0, tile[high].0);
        for at in simd.steps(TILE_ROWS) {
            let (a, b) = (simd.load(&a, at), simd.load(&b, at));
            a.min(b).store(&mut tile[low].0, at);
            b.max(a).store(&mut tile[high].0, at);
        }
    }
    for (line, &level) in tile.iter().zip(order) {
        starts.iter().zip(line.0).for_each(|(&start, value)| out[start..][..levels][level] = value);
    }
}

/// The pairs that Batcher's merge exchange compares to sort `len` values.
fn merge_exchange(len: usize) -> Vec<[usize; 2]> {
    let mut pairs = Vec::with_capacity(8 * len);
    let top = len.next_power_of_two() / 2;
    let mut bit = top;
    while bit > 0 {
        let (mut span, mut distance, mut low) = (top, bit, 0);
        loop {
            // `low` visits the positions that agree in `bit` with its first value.
            while low + distance < len {
                pairs.push([low, low + distance]);
                low += 1 + ((low ^ (low + 1)) & bit);
            }
            if span == bit {
                break;
            }
            (distance, span, low) = (span - bit, span / 2, bit);
        }
        bit /= 2;
    }
    pairs
}
