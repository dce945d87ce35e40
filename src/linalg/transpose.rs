//! Turning rows into columns, which needs shuffles and prefetches that portable SIMD lacks.

use crate::simd::{Simd, arch, with_simd};
use crate::table::Number;

/// Asks for `values` to be brought into the second-level cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        let (mut line, end) = (values.as_ptr().cast::<i8>(), values.as_ptr_range().end.cast());
        while line < end {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line);
            line = line.wrapping_add(64);
        }
    }
    let _ = values;
}

/// Copies `rows`, of at least four entries each, into columns that are `stride` apart in `out`.
///
/// Meanwhile it prefetches an equal part of `next` for each row.
#[with_simd(transpose = arch())]
#[inline(always)]
pub fn transpose_with<S: Simd, T: Number>(_simd: S, rows: &[&[T]], next: &[T], out: &mut [f64], stride: usize) {
    #[allow(unused_mut)]
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new().filter(|_| S::F64_LANES >= 4) {
        let mut next = next.chunks(4 * rows.first().map_or(1, |row| row.len()));
        for &four in rows.as_chunks().0 {
            prefetch(next.next().unwrap_or_default());
            x86::four_rows(simd, four, &mut out[done..], stride);
            done += 4;
        }
    }
    for (i, row) in rows.iter().enumerate().skip(done) {
        for (column, value) in row.iter().enumerate() {
            out[column * stride + i] = value.to_f64();
        }
    }
    let _ = next;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::__m256d;

    use pulp::x86::V3;

    use crate::table::Number;

    #[inline(always)]
    fn four<T: Number>(row: &[T], first: usize) -> __m256d {
        let run = &row[first..first + 4];
        pulp::cast([run[0].to_f64(), run[1].to_f64(), run[2].to_f64(), run[3].to_f64()])
    }

    #[inline(always)]
    fn tile<T: Number>(simd: V3, rows: [&[T]; 4], first: usize, out: &mut [f64], stride: usize) {
        let avx = simd.avx;
        let (a, b) = (four(rows[0], first), four(rows[1], first));
        let (c, d) = (four(rows[2], first), four(rows[3], first));
        let (ab_even, ab_odd) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        let (cd_even, cd_odd) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
        let columns = [
            avx._mm256_permute2f128_pd::<0x20>(ab_even, cd_even),
            avx._mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd),
            avx._mm256_permute2f128_pd::<0x31>(ab_even, cd_even),
            avx._mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd),
        ];
        for (k, column) in columns.into_iter().enumerate() {
            let at = (first + k) * stride;
            out[at..at + 4].copy_from_slice(&pulp::cast::<_, [f64; 4]>(column));
        }
    }

    #[inline(always)]
    pub fn four_rows<T: Number>(simd: V3, rows: [&[T]; 4], out: &mut [f64], stride: usize) {
        let width = rows[0].len();
        let rows = [rows[0], &rows[1][..width], &rows[2][..width], &rows[3][..width]];
        for first in 0..width / 4 {
            tile(simd, rows, 4 * first, out, stride);
        }
        // The last tile overlaps the one before it, so that none is partial.
        if !width.is_multiple_of(4) {
            tile(simd, rows, width - 4, out, stride);
        }
    }
}
