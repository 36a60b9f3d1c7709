//! Allocations whose size the input decides. Rust's usual ones abort the process when they fail.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

pyo3::import_exception!(warpwalk._errors, OutOfMemoryError);

fn no_room(len: usize, what: &str) -> PyErr {
    OutOfMemoryError::new_err(format!("the host has no room for {len} {what}"))
}

/// An empty vector with room for `len` values, which the error calls `what`.
pub fn reserve<T>(len: usize, what: &str) -> PyResult<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| no_room(len, what))?;
    Ok(values)
}

pub fn collect<T>(items: impl ExactSizeIterator<Item = T>, what: &str) -> PyResult<Vec<T>> {
    let mut values = reserve(items.len(), what)?;
    values.extend(items);
    Ok(values)
}

pub fn bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    let fill = |room: &mut [u8]| {
        room.copy_from_slice(bytes);
        Ok(())
    };
    PyBytes::new_with(py, bytes.len(), fill).map_err(|_| no_room(bytes.len(), "bytes"))
}
