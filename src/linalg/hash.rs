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
    let length = rows as f64 / strata as f64;
    let start = (stratum as f64 * length) as usize;
    let end = if stratum + 1 == strata { rows } else { ((stratum + 1) as f64 * length) as usize };
    let key = (stratum as u64).wrapping_add(seed.wrapping_mul(GOLDEN));
    start + (uniform(key) * (end - start) as f64) as usize
}
