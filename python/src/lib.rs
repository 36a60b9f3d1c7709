//! `warpwalk._native`: the calls that the Python package wraps. `_native.pyi` gives their types.

mod arguments;
mod attributes;
mod builder;
mod device;
mod dlpack;
mod filter;
mod inbox;
mod index;
mod memory;
mod results;
mod turnstile;
mod work;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        builder::Builder,
        device::{Pending, Prepared, free_bytes, peak_build_bytes},
        dlpack::Tensor,
        filter::Filter,
        inbox::Inbox,
        index::Index,
        results::doctor,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
