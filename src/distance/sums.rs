//! Sums over rows, in `f64`. They use AVX2 where the processor has it, and elsewhere the target's own vectors
//! (SSE2, NEON) as the compiler finds them. Every path gives the same bits.

pub(crate) fn dot(a: &[f32], b: &[f32]) -> f64 {
    sum_pairs(a, b, |a, b| f64::from(a) * f64::from(b))
}

pub(crate) fn length(row: &[f32]) -> f64 {
    dot(row, row).sqrt()
}

/// `a` with itself, `a` with `b`, and `b` with itself. The sums of the longest rows fit 31 bits.
#[inline(always)]
pub(crate) fn byte_products(a: &[u8], b: &[u8], value: impl Fn(u8) -> i16) -> [f64; 3] {
    let product = |a: u8, b: u8| i32::from(value(a)) * i32::from(value(b));
    let sums = widest(
        #[inline(always)]
        || {
            a.iter().zip(b).fold([0i32; 3], |[aa, ab, bb], (&a, &b)| {
                [
                    aa.wrapping_add(product(a, a)),
                    ab.wrapping_add(product(a, b)),
                    bb.wrapping_add(product(b, b)),
                ]
            })
        },
    );
    sums.map(f64::from)
}

/// Runs `work`, compiled for the widest vectors that the processor has if it is inlined.
#[inline(always)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// The sum of `term` over the pairs of `a` and `b`.
#[inline(always)]
pub(crate) fn sum_pairs<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f64) -> f64 {
    const LANES: usize = 16;
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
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

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}
