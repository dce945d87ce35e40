//! Turning rows into columns, which needs shuffles that portable SIMD lacks.

use crate::number::Number;
use crate::row_list::RowList;
use crate::simd::{Simd, arch, with_simd};

/// Copies `count` rows, of at least four entries each, into columns that are `stride` apart in `out`.
///
/// If the rows follow each other in memory, it pays to prefetch `ahead` bytes past each one read.
#[with_simd(transpose = arch())]
#[inline(always)]
pub fn transpose_with<S: Simd, R: RowList>(
    _simd: S,
    rows: R,
    count: usize,
    ahead: usize,
    out: &mut [f64],
    stride: usize,
) {
    #[cfg(target_arch = "x86_64")]
    let done = match S::F64_LANES {
        8 => x86::whole_tiles::<_, 8>(&rows, count, ahead, out, stride),
        4 => x86::whole_tiles::<_, 4>(&rows, count, ahead, out, stride),
        _ => 0,
    };
    #[cfg(not(target_arch = "x86_64"))]
    let (done, _) = (0, ahead);
    for i in done..count {
        for (column, value) in rows.row(i).iter().enumerate() {
            out[column * stride + i] = value.to_f64();
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::any::TypeId;
    use std::arch::x86_64::*;

    use crate::number::Number;
    use crate::prefetch::fetch;
    use crate::row_list::RowList;

    /// Transposes as many rows as fill vectors of `LANES` numbers, and returns how many that is.
    ///
    /// With checked indexing this took three times as long.
    #[inline(always)]
    pub fn whole_tiles<T: Number, const LANES: usize>(
        list: &impl RowList<Entry = T>,
        count: usize,
        ahead: usize,
        out: &mut [f64],
        stride: usize,
    ) -> usize {
        if count < LANES {
            return 0;
        }
        let width = list.row(0).len();
        assert!(width >= 4 && (width - 1) * stride + count <= out.len());
        for index in 0..count / LANES {
            let mut rows: [&[T]; LANES] = [&[]; LANES];
            for (offset, row) in rows.iter_mut().enumerate() {
                *row = list.row(index * LANES + offset);
                assert!(row.len() == width);
            }
            for tile in 0..width.div_ceil(4) {
                // The last tile overlaps the one before it, so that none is partial.
                let first = (4 * tile).min(width - 4);
                if tile % 2 == 0 {
                    for row in rows {
                        fetch(row.as_ptr().addr() + size_of::<T>() * first + ahead);
                    }
                }
                // SAFETY: the caller's vectors have `LANES` numbers, so the processor has their
                // instructions. The assertions keep every load and store within its slice.
                unsafe {
                    let out = out.as_mut_ptr().add(first * stride + index * LANES);
                    if LANES == 8 {
                        eight_rows(&rows, first, out, stride)
                    } else {
                        four_rows(&rows, first, out, stride)
                    }
                }
            }
        }
        count / LANES * LANES
    }

    /// # Safety
    /// Needs AVX, and four entries of `row` from `first` on.
    #[inline(always)]
    unsafe fn four<T: Number>(row: &[T], first: usize) -> __m256d {
        // SAFETY: as required; each cast is to the type that `T` was found to be.
        unsafe {
            let run = row.as_ptr().add(first);
            if TypeId::of::<T>() == TypeId::of::<f64>() {
                _mm256_loadu_pd(run.cast())
            } else if TypeId::of::<T>() == TypeId::of::<f32>() {
                _mm256_cvtps_pd(_mm_loadu_ps(run.cast()))
            } else {
                let [a, b, c, d] = run.cast::<[T; 4]>().read();
                _mm256_setr_pd(a.to_f64(), b.to_f64(), c.to_f64(), d.to_f64())
            }
        }
    }

    /// # Safety
    /// As [`four`] for each row, and room for four numbers in each of four columns at `out`.
    #[inline(always)]
    unsafe fn four_rows<T: Number>(rows: &[&[T]], first: usize, out: *mut f64, stride: usize) {
        // SAFETY: as required.
        unsafe {
            let (a, b) = (four(rows[0], first), four(rows[1], first));
            let (c, d) = (four(rows[2], first), four(rows[3], first));
            let (even, odd) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let (later_even, later_odd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            _mm256_storeu_pd(out, _mm256_permute2f128_pd::<0x20>(even, later_even));
            _mm256_storeu_pd(out.add(stride), _mm256_permute2f128_pd::<0x20>(odd, later_odd));
            _mm256_storeu_pd(out.add(2 * stride), _mm256_permute2f128_pd::<0x31>(even, later_even));
            _mm256_storeu_pd(out.add(3 * stride), _mm256_permute2f128_pd::<0x31>(odd, later_odd));
        }
    }

    /// # Safety
    /// Needs AVX-512, and as [`four`] for both rows.
    #[inline(always)]
    unsafe fn pair<T: Number>(low: &[T], high: &[T], first: usize) -> __m512d {
        // SAFETY: as required.
        unsafe {
            _mm512_insertf64x4::<1>(_mm512_castpd256_pd512(four(low, first)), four(high, first))
        }
    }

    /// # Safety
    /// As [`pair`] for each row, and room for eight numbers in each of four columns at `out`.
    #[inline(always)]
    unsafe fn eight_rows<T: Number>(rows: &[&[T]], first: usize, out: *mut f64, stride: usize) {
        // SAFETY: as required.
        unsafe {
            let (a, b) = (pair(rows[0], rows[2], first), pair(rows[1], rows[3], first));
            let (c, d) = (pair(rows[4], rows[6], first), pair(rows[5], rows[7], first));
            let (even, odd) = (_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b));
            let (later_even, later_odd) = (_mm512_unpacklo_pd(c, d), _mm512_unpackhi_pd(c, d));
            _mm512_storeu_pd(out, _mm512_shuffle_f64x2::<0x88>(even, later_even));
            _mm512_storeu_pd(out.add(stride), _mm512_shuffle_f64x2::<0x88>(odd, later_odd));
            _mm512_storeu_pd(out.add(2 * stride), _mm512_shuffle_f64x2::<0xdd>(even, later_even));
            _mm512_storeu_pd(out.add(3 * stride), _mm512_shuffle_f64x2::<0xdd>(odd, later_odd));
        }
    }
}
