//! Memory for tables that are read at random, where address translation is much of the cost.

use crate::types::Result;
use crate::types::room::reserve;

/// An empty vector with room for `count` values, on huge pages if the system grants them.
pub(crate) fn huge_pages<T>(count: usize) -> Result<Vec<T>> {
    let mut values: Vec<T> = Vec::new();
    reserve(&mut values, count, "the index")?;
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = values.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let bytes = (count * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies in the allocation, and the advice changes no byte. A refusal is harmless.
            unsafe {
                libc::madvise(values.as_mut_ptr().byte_add(skipped).cast(), bytes, libc::MADV_HUGEPAGE)
            };
        }
    }
    Ok(values)
}

/// Starts to load the first lines of `values`; the processor follows on by itself.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    for line in 0..size_of_val(values).div_ceil(64).min(8) {
        let line = values.as_ptr().cast::<i8>().wrapping_add(64 * line);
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
