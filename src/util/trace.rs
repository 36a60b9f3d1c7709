//! Marks a call for `tracing` subscribers and, with the `nvtx` feature, for Nsight.

/// Opens a span that lasts as long as the value returned.
macro_rules! span {
    ($name:literal $($fields:tt)*) => {
        (
            tracing::debug_span!($name $($fields)*).entered(),
            #[cfg(feature = "nvtx")]
            nvtx::range!(concat!("warpwalk ", $name)),
        )
    };
}
pub(crate) use span;
