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
