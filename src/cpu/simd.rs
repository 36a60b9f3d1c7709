//! The inner loops. They use AVX2 where the processor has it, and elsewhere the target's own vectors
//! (SSE2, NEON) as the compiler finds them. Every path gives the same bits.

/// Codes are padded with zeros to a multiple of this many bytes.
pub(super) const CODE_STEP: usize = 32;

/// Runs `work`, compiled for the widest vectors that the processor has if it is inlined.
#[inline(always)]
pub(super) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::run(work) };
    }
    work()
}

/// The sum of `term` over the pairs of `a` and `b`.
#[inline(always)]
pub(super) fn sum_pairs<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f64) -> f64 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let sums = widest(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..LANES {
                    sums[lane] += term(a[lane], b[lane]);
                }
            }
            sums
        },
    );
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum::<f64>()
}

/// The inner product of `a` with each of four codes of its length. No value is -128.
#[inline(always)]
pub(super) fn dots(a: &[i8], four: [&[i8]; 4]) -> [i32; 4] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2::dots(a, four) };
    }
    four.map(|b| dot(a, b))
}

/// The inner product of two codes.
#[inline(always)]
pub(super) fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

/// Starts to load the first lines of `values`; the processor follows on by itself.
#[inline(always)]
pub(super) fn prefetch<T>(values: &[T]) {
    for offset in (0..size_of_val(values).min(512)).step_by(64) {
        let line = values.as_ptr().cast::<i8>().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch cannot fault, and changes nothing that a program can see.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::CODE_STEP;

    #[target_feature(enable = "avx2")]
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn dots(a: &[i8], four: [&[i8]; 4]) -> [i32; 4] {
        let a = a.as_chunks::<CODE_STEP>().0;
        let four = [0, 1, 2, 3].map(|row| four[row].as_chunks::<CODE_STEP>().0);
        assert!(four.iter().all(|b| b.len() == a.len()));
        let mut sums = [_mm256_setzero_si256(); 4];
        for step in 0..a.len() {
            // The multiply takes one side unsigned, so that side's signs move to the other.
            let signs: __m256i = bytemuck::cast(a[step]);
            let sizes = _mm256_abs_epi8(signs);
            for (sum, b) in sums.iter_mut().zip(four) {
                let pairs = _mm256_maddubs_epi16(sizes, _mm256_sign_epi8(bytemuck::cast(b[step]), signs));
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            }
        }
        let halves =
            _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
        bytemuck::cast(_mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves)))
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
            assert_eq!(dots(a, four), four.map(|b| dot(a, b)));
        }
    }
}
