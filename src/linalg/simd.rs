//! Vectors of the widest kind that the processor has, with ordinary operators.
//!
//! A kernel is generic over [`Simd`] and is given a plain entry point by [`with_simd`]. Whatever it
//! calls must be inlined into it, or that part is compiled without the vector instructions.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};
use std::sync::LazyLock;

pub use pulp::{Arch, Simd, with_simd};

use crate::Total;

static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("TAUFIT_SIMD").as_deref() {
    Ok("none") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// The instruction set in use: the best one, unless `TAUFIT_SIMD` is `avx2` or `none`.
#[inline]
pub fn arch() -> Arch {
    *ARCH
}

/// Runs `work` with the vector instructions enabled, for loops that the compiler can vectorise.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    arch().dispatch(work)
}

/// One vector of `S::F64_LANES` numbers.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(S, S::f64s);

/// The outcome of a comparison, lane by lane.
#[derive(Clone, Copy)]
pub struct Flags<S: Simd>(S, S::m64s);

/// Loads and stores that any instruction set can do.
pub trait SimdExt: Simd {
    /// The same number in every lane.
    #[inline(always)]
    fn splat(self, value: f64) -> Lanes<Self> {
        Lanes(self, self.splat_f64s(value))
    }

    /// The vector that starts at `values[at]`.
    #[inline(always)]
    fn load(self, values: &[f64], at: usize) -> Lanes<Self> {
        let bytes = bytemuck::cast_slice(&values[at..at + Self::F64_LANES]);
        Lanes(self, bytemuck::pod_read_unaligned(bytes))
    }

    /// The first `count` whole vectors of `values`. Indexing them below `count` needs no check.
    #[inline(always)]
    fn vectors(self, values: &[f64], count: usize) -> &[Self::f64s] {
        &Self::as_simd_f64s(values).0[..count]
    }

    /// Gives one of [`SimdExt::vectors`] its operators.
    #[inline(always)]
    fn wrap(self, vector: Self::f64s) -> Lanes<Self> {
        Lanes(self, vector)
    }

    /// Where each vector starts in a slice of `len` numbers.
    #[inline(always)]
    fn steps(self, len: usize) -> std::iter::StepBy<std::ops::Range<usize>> {
        (0..len).step_by(Self::F64_LANES)
    }
}

impl<S: Simd> SimdExt for S {}

macro_rules! operators {
    ($($trait:ident $method:ident $call:ident),*) => {$(
        impl<S: Simd> $trait for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$call(self.1, other.1))
            }
        }
    )*};
}
operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd> AddAssign for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg_f64s(self.1))
    }
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn store(self, values: &mut [f64], at: usize) {
        values[at..at + S::F64_LANES].copy_from_slice(bytemuck::cast_slice(&[self.1]));
    }

    /// `self * factor + term`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f64s(self.1, factor.1, term.1))
    }

    /// `self * factor + term` with one rounding, on any processor.
    #[inline(always)]
    pub fn fused(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_f64s(self.1, factor.1, term.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f64s(self.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f64s(self.1))
    }

    /// x86's vector instructions are [`Self::min`] and [`Self::max`] as they stand. NEON's keep a
    /// NaN from either side, and the scalar ones from neither.
    const NATIVE_EXTREMES: bool = cfg!(target_arch = "x86_64") && S::F64_LANES > 1;

    /// `self` where it is the smaller, and otherwise `other`. So a bound replaces a NaN.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        if Self::NATIVE_EXTREMES {
            Self(self.0, self.0.min_f64s(self.1, other.1))
        } else {
            other.above(self).select(self, other)
        }
    }

    /// `self` where it is the larger, and otherwise `other`.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        if Self::NATIVE_EXTREMES {
            Self(self.0, self.0.max_f64s(self.1, other.1))
        } else {
            self.above(other).select(self, other)
        }
    }

    #[inline(always)]
    pub fn above(self, other: Self) -> Flags<S> {
        Flags(self.0, self.0.greater_than_f64s(self.1, other.1))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.reduce_sum_f64s(self.1)
    }

    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0.reduce_max_f64s(self.1)
    }

    #[inline(always)]
    pub fn smallest(self) -> f64 {
        self.0.reduce_min_f64s(self.1)
    }
}

impl<S: Simd> Total<Lanes<S>> {
    /// The total of all the lanes.
    #[inline(always)]
    pub fn gathered(self) -> Total {
        let mut total = Total { sum: 0.0, error: self.error.sum() };
        for &lane in bytemuck::cast_slice::<_, f64>(&[self.sum.1]) {
            total.add(lane);
        }
        total
    }
}

impl<S: Simd> Flags<S> {
    #[inline(always)]
    pub fn select(self, yes: Lanes<S>, no: Lanes<S>) -> Lanes<S> {
        Lanes(self.0, self.0.select_f64s(self.1, yes.1, no.1))
    }

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        Self(self.0, self.0.and_m64s(self.1, other.1))
    }

    /// One bit a lane, the first lane lowest.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        match bytemuck::bytes_of(&self.1) {
            [packed] => u64::from(*packed),
            // The compiler takes the loop below apart byte by byte, which is five times as slow.
            #[cfg(target_arch = "x86_64")]
            wide if S::F64_LANES == 4 => {
                let flags = bytemuck::pod_read_unaligned(wide);
                // SAFETY: vectors of four numbers mean AVX2.
                unsafe { std::arch::x86_64::_mm256_movemask_pd(flags) as u64 }
            }
            wide => {
                let mut bits = 0;
                for lane in 0..S::F64_LANES {
                    bits |= u64::from(wide[8 * lane + 7] >> 7) << lane;
                }
                bits
            }
        }
    }
}
