//! Eight numbers in single precision, whatever the width of the processor's vectors.
//!
//! The compiler takes plain arrays apart lane by lane, which doubles the time of the rounds.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use taufit_linalg::simd::Simd;

pub(super) const GROUP: usize = 8;

/// The places of the bits that are set in each byte.
static PLACES: [[u32; GROUP]; 256] = {
    let (mut places, mut byte) = ([[0; GROUP]; 256], 0);
    while byte < 256 {
        let (mut bits, mut count) = (byte, 0);
        while bits > 0 {
            places[byte][count] = bits.trailing_zeros();
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        byte += 1;
    }
    places
};

#[derive(Clone, Copy)]
pub(super) struct Group<S> {
    /// The proof that the processor has these instructions.
    pub simd: S,
    pub lanes: [f32; GROUP],
}

/// The first expression where there is AVX2, with the named groups as vectors; else the second.
macro_rules! either {
    ([$($name:ident = $group:ident),*], $avx2:expr, $plain:expr) => {{
        $(let $name = $group.lanes;)*
        match S::F64_LANES {
            #[cfg(target_arch = "x86_64")]
            4.. => {
                $(let $name: __m256 = pulp::cast($name);)*
                // SAFETY: a group holds a token for vectors of four doubles or more, and so for AVX2.
                pulp::cast(unsafe { $avx2 })
            }
            _ => $plain,
        }
    }};
}

macro_rules! operators {
    ($($trait:ident $method:ident $call:ident),*) => {$(
        impl<S: Simd> $trait for Group<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(either!([a = self, b = other], $call(a, b), from_fn(|k| a[k].$method(b[k]))))
            }
        }
    )*};
}
operators!(Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps);

impl<S: Simd> Group<S> {
    #[inline(always)]
    fn with(self, lanes: [f32; GROUP]) -> Self {
        Self { simd: self.simd, lanes }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self { simd, lanes: [value; GROUP] }
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        let values: &[f32; GROUP] =
            values[at..at + GROUP].try_into().expect("the range is a group");
        Self { simd, lanes: either!([], _mm256_loadu_ps(values.as_ptr()), *values) }
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        values[at..at + GROUP].copy_from_slice(&self.lanes);
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with(either!([a = self], _mm256_andnot_ps(_mm256_set1_ps(-0.0), a), a.map(f32::abs)))
    }

    /// The larger in each place, or `other` where `self` is NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(either!(
            [a = self, b = other],
            _mm256_max_ps(a, b),
            from_fn(|k| if a[k] > b[k] { a[k] } else { b[k] })
        ))
    }

    /// A bit for each place where `self` is above `other`, the first lowest.
    #[inline(always)]
    pub fn above(self, other: Self) -> u8 {
        either!(
            [a = self, b = other],
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(a, b)) as u8,
            (0..GROUP).fold(0, |bits, k| bits | u8::from(a[k] > b[k]) << k)
        )
    }

    /// Moves the values that have a bit in `kept` to the front.
    #[inline(always)]
    pub fn compress(self, kept: u8) -> Self {
        let places = PLACES[usize::from(kept)];
        self.with(either!(
            [a = self],
            _mm256_permutevar8x32_ps(a, pulp::cast(places)),
            places.map(|place| a[place as usize % GROUP])
        ))
    }

    /// The total of the values up to each place.
    #[inline(always)]
    pub fn running_totals(self) -> Self {
        self.with(either!(
            [a = self],
            {
                let twos = _mm256_add_ps(a, pulp::cast(_mm256_slli_si256::<4>(pulp::cast(a))));
                let fours =
                    _mm256_add_ps(twos, pulp::cast(_mm256_slli_si256::<8>(pulp::cast(twos))));
                let halves = _mm256_permute_ps::<0xff>(fours);
                _mm256_add_ps(fours, _mm256_permute2f128_ps::<0x08>(halves, halves))
            },
            {
                let mut totals = a;
                (1..GROUP).for_each(|k| totals[k] += totals[k - 1]);
                totals
            }
        ))
    }

    /// The last value, in every place.
    #[inline(always)]
    pub fn last(self) -> Self {
        self.with(either!(
            [a = self],
            _mm256_permutevar8x32_ps(a, _mm256_set1_epi32(7)),
            [a[GROUP - 1]; GROUP]
        ))
    }
}
