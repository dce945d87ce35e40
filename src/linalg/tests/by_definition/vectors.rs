//! Vectors of every width give the same answers, also beside a NaN.

use taufit_linalg::kernels;
use taufit_linalg::simd::{Arch, Simd, SimdExt, arch, with_simd};

const SPECIAL: [f64; 6] = [f64::NAN, f64::NEG_INFINITY, -1.0, -0.0, 0.0, 2.0];

fn check_extremes<S: Simd>(simd: S) {
    let mut lanes = vec![0.0; S::F64_LANES];
    for (a, b) in SPECIAL.into_iter().flat_map(|a| SPECIAL.map(|b| (a, b))) {
        simd.splat(a).min(simd.splat(b)).store(&mut lanes, 0);
        assert_eq!(lanes[0].to_bits(), if a < b { a } else { b }.to_bits());
        simd.splat(a).max(simd.splat(b)).store(&mut lanes, 0);
        assert_eq!(lanes[0].to_bits(), if a > b { a } else { b }.to_bits());
    }
}

#[with_simd(check_widest = arch())]
fn check_widest_with<S: Simd>(simd: S) {
    check_extremes(simd);
    for lane in 0..S::F64_LANES {
        let values = Vec::from_iter((0..S::F64_LANES).map(|at| f64::from(at == lane)));
        assert_eq!(simd.load(&values, 0).above(simd.splat(0.5)).bits(), 1 << lane);
    }
}

#[with_simd(check_scalar = Arch::Scalar)]
fn check_scalar_with<S: Simd>(simd: S) {
    check_extremes(simd);
}

#[test]
fn extremes_and_flags_follow_their_definitions() {
    check_widest();
    check_scalar();
}

#[test]
fn a_range_passes_over_a_nan_wherever_it_is() {
    for at in 1..40 {
        let mut values = Vec::from_iter((0..41).map(f64::from));
        values[at] = f64::NAN;
        assert_eq!(kernels::range(&values), (0.0, 40.0));
    }
}
