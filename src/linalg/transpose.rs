//! Turning rows into columns, which needs shuffles that portable SIMD lacks.

use crate::table::Number;

/// Asks for `values` to be brought into the second-level cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        for offset in (0..size_of_val(values)).step_by(64) {
            let line = values.as_ptr().cast::<i8>().wrapping_add(offset);
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line);
        }
    }
    let _ = values;
}

/// Copies `row(0)` to `row(count - 1)`, of `width >= 4` entries each, into strided columns.
///
/// Meanwhile it prefetches the rows that come `ahead` places later, if `row` has them.
pub fn transpose<'a, T: Number + 'a>(
    row: impl Fn(usize) -> Option<&'a [T]>,
    count: usize,
    ahead: usize,
    width: usize,
    (out, stride): (&mut [f64], usize),
) {
    let fetch = |i: usize| {
        prefetch(row(i + ahead).unwrap_or_default());
        &row(i).expect("the row exists")[..width]
    };
    #[allow(unused_mut)]
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = x86::available() {
        done = count / 4 * 4;
        simd.vectorize(
            #[inline(always)]
            || {
                for i in (0..done).step_by(4) {
                    let rows = [fetch(i), fetch(i + 1), fetch(i + 2), fetch(i + 3)];
                    x86::four_rows(simd, rows, width, &mut out[i..], stride);
                }
            },
        );
    }
    for i in done..count {
        for (column, value) in fetch(i).iter().enumerate() {
            out[column * stride + i] = value.to_f64();
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::__m256d;

    use pulp::x86::V3;

    use crate::simd::{Arch, arch};
    use crate::table::Number;

    pub fn available() -> Option<V3> {
        match arch() {
            Arch::V4(simd) => Some(*simd),
            Arch::V3(simd) => Some(simd),
            _ => None,
        }
    }

    #[inline(always)]
    fn four<T: Number>(row: &[T], first: usize) -> __m256d {
        let run = &row[first..first + 4];
        pulp::cast([run[0].to_f64(), run[1].to_f64(), run[2].to_f64(), run[3].to_f64()])
    }

    #[inline(always)]
    pub fn four_rows<T: Number>(simd: V3, rows: [&[T]; 4], width: usize, out: &mut [f64], stride: usize) {
        let avx = simd.avx;
        for first in (0..width).step_by(4) {
            // The last tile overlaps the one before it, so that none is partial.
            let first = first.min(width - 4);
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
                out[(first + k) * stride..][..4].copy_from_slice(&pulp::cast::<_, [f64; 4]>(column));
            }
        }
    }
}
