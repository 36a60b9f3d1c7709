//! Inner products of codes, with AVX2 where the processor has it.

use crate::distance::widest;
use crate::rows::Table;

/// Codes are padded with zeros to a multiple of this many bytes.
pub(crate) const CODE_STEP: usize = 32;

/// Writes the inner product of `a` with the code in each of `slots` to `out`, which has room for them
/// in whole fours. `codes` holds codes as long as `a`, and no value is -128.
#[inline(always)]
pub(crate) fn dots(a: &[i8], codes: &Table<i8>, slots: &[u32], out: &mut [i32]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::dots(a, codes, slots, out) };
    }
    for (out, &slot) in out.iter_mut().zip(slots) {
        *out = code_dot(a, codes.at(slot as usize));
    }
}

/// The inner product of two codes.
#[inline(always)]
pub(crate) fn code_dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

/// As [`dots`], for codes of bits.
pub(crate) fn bit_dots(a: &[i8], codes: &Table<i8>, slots: &[u32], out: &mut [i32]) {
    widest(
        #[inline(always)]
        || out.iter_mut().zip(slots).for_each(|(out, &slot)| *out = bit_dot(a, codes.at(slot as usize))),
    );
}

#[inline(always)]
pub(crate) fn bit_dot(a: &[i8], b: &[i8]) -> i32 {
    let words = |bytes: &[i8; 8]| bytemuck::cast::<_, u64>(*bytes);
    a.as_chunks().0.iter().zip(b.as_chunks().0).map(|(a, b)| (words(a) & words(b)).count_ones() as i32).sum()
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{CODE_STEP, Table};

    #[target_feature(enable = "avx2")]
    pub fn dots(a: &[i8], codes: &Table<i8>, slots: &[u32], out: &mut [i32]) {
        let a = a.as_chunks::<CODE_STEP>().0;
        for (slots, out) in slots.chunks(4).zip(out.as_chunks_mut::<4>().0) {
            let code = |at: usize| {
                &codes.at(slots[at.min(slots.len() - 1)] as usize).as_chunks::<CODE_STEP>().0[..a.len()]
            };
            let four = [code(0), code(1), code(2), code(3)];
            let mut sums = [_mm256_setzero_si256(); 4];
            for step in 0..a.len() {
                // The multiply takes one side unsigned, so that side's signs move to the other.
                let signs: __m256i = bytemuck::cast(a[step]);
                let sizes = _mm256_abs_epi8(signs);
                for row in 0..4 {
                    let signed = _mm256_sign_epi8(bytemuck::cast(four[row][step]), signs);
                    let pairs = _mm256_maddubs_epi16(sizes, signed);
                    sums[row] = _mm256_add_epi32(sums[row], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                }
            }
            let all =
                _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
            *out = bytemuck::cast(_mm_add_epi32(
                _mm256_castsi256_si128(all),
                _mm256_extracti128_si256::<1>(all),
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_products_match_plain_ones_at_the_extremes() {
        let mixed: Vec<i8> = (0..8192).map(|i| (i * 37 % 255 - 127) as i8).collect();
        let four = [&mixed[..], &[127; 8192], &[-127; 8192], &[0; 8192]];
        for a in four {
            let slots = [3, 1, 0, 2, 1];
            let mut out = [0; 8];
            dots(a, &Table::copy_of(&four.concat(), 8192).unwrap(), &slots, &mut out);
            assert_eq!(out[..5], slots.map(|slot| code_dot(a, four[slot as usize])));
        }
    }
}
