//! Fixed pseudo-random numbers: a function of the row alone, so the same on any thread.

/// An odd constant with well-spread bits (2^64 divided by the golden ratio).
pub const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A bijection of 64-bit words in which every input bit reaches every output bit.
#[inline(always)]
pub const fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 32)).wrapping_mul(GOLDEN);
    let word = (word ^ (word >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word ^ (word >> 32)
}

/// A number in [0, 1) that looks independent from one key to the next.
#[inline(always)]
pub fn uniform(key: u64) -> f64 {
    f64::from_bits(1f64.to_bits() | mix(key.wrapping_add(GOLDEN)) >> 12) - 1.0
}

/// As [`uniform`], with only 32 bits of the key and of the result, at a third of the cost.
#[inline(always)]
pub fn coarse_uniform(key: u64) -> f64 {
    let fold = |word: u64, factor: u64| {
        let product = (word & 0xffff_ffff) * factor;
        product ^ (product >> 32)
    };
    let word = fold(fold(key, GOLDEN >> 32) ^ GOLDEN, 0x85eb_ca6b);
    f64::from_bits(1f64.to_bits() | (word & 0xffff_ffff) << 20) - 1.0
}

/// The row drawn from stratum `stratum`, when `rows` rows are cut into `strata <= rows` runs.
#[inline]
pub fn stratified(stratum: usize, strata: usize, rows: usize, seed: u64) -> usize {
    // Processors convert signed integers in one step, and unsigned ones in several.
    let (whole, real) = (|x: f64| x as i64 as usize, |count: usize| count as i64 as f64);
    let length = real(rows) / real(strata);
    let start = whole(real(stratum) * length);
    let end = if stratum + 1 == strata { rows } else { whole(real(stratum + 1) * length) };
    let key = (stratum as u64).wrapping_add(seed.wrapping_mul(GOLDEN));
    start + whole(uniform(key) * real(end - start))
}
