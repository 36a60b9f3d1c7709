//! Numbers that look random, and are the same on every run.

/// The output function of SplitMix64 (Steele et al., OOPSLA 2014). No two numbers give the same.
pub(crate) fn scramble(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// Its inverse.
pub(crate) fn unscramble(x: u64) -> u64 {
    let x = (x ^ x >> 31 ^ x >> 62).wrapping_mul(0x3196_42b2_d24d_8ec3);
    let x = (x ^ x >> 27 ^ x >> 54).wrapping_mul(0x96de_1b17_3f11_9089);
    (x ^ x >> 30 ^ x >> 60).wrapping_sub(0x9e37_79b9_7f4a_7c15)
}
