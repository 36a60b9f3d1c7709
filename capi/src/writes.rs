//! Adds, replaces and removes rows.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crate::arguments::{array, given};
use crate::attributes::{Attributes, columns};
use crate::error::{Error, guard};
use crate::index::Index;
use crate::rows::Rows;

/// Adds `rows` under new `ids`. They need every attribute that the index has; for none, give NULL.
///
/// Like every write it is all or nothing, and each search that starts after it returns sees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_add(
    index: Option<&Index>,
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (ids, rows) = unsafe { (array(ids, id_count, "ids")?, given(rows, "rows")?.on_host()?) };
        Ok(given(index, "index")?.0.add_with_attributes(ids, rows, &columns(attributes))?)
    })
}

/// As warpwalk_add, but a row takes the place of any that has its id, and keeps the attributes that are left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_upsert(
    index: Option<&Index>,
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (ids, rows) = unsafe { (array(ids, id_count, "ids")?, given(rows, "rows")?.on_host()?) };
        Ok(given(index, "index")?.0.upsert_with_attributes(ids, rows, &columns(attributes))?)
    })
}

/// As warpwalk_add, for rows on the index's GPU.
///
/// They are read after what is queued on `stream`, a CUstream or cudaStream_t. The ids are on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_add_from_device(
    index: Option<&Index>,
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
    stream: *mut c_void,
) -> Option<Box<Error>> {
    guard(|| {
        let (Index(index), rows) = (given(index, "index")?, given(rows, "rows")?.on_device()?);
        let stream = stream.expose_provenance();
        // SAFETY: the header's contract.
        Ok(unsafe {
            index.add_from_device(array(ids, id_count, "ids")?, rows, &columns(attributes), stream)
        }?)
    })
}

/// As warpwalk_upsert, for rows on the index's GPU.
///
/// They are read after what is queued on `stream`, a CUstream or cudaStream_t. The ids are on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_upsert_from_device(
    index: Option<&Index>,
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
    stream: *mut c_void,
) -> Option<Box<Error>> {
    guard(|| {
        let (Index(index), rows) = (given(index, "index")?, given(rows, "rows")?.on_device()?);
        let stream = stream.expose_provenance();
        // SAFETY: the header's contract.
        Ok(unsafe {
            index.upsert_from_device(array(ids, id_count, "ids")?, rows, &columns(attributes), stream)
        }?)
    })
}

/// Removes the rows with these ids, and ignores other ids. `removed`, which may be NULL, gets how many there were.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_remove(
    index: Option<&Index>,
    ids: *const u64,
    id_count: usize,
    removed: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let count = given(index, "index")?.0.remove(unsafe { array(ids, id_count, "ids") }?)?;
        if let Some(removed) = removed {
            removed.write(count);
        }
        Ok(())
    })
}

/// Rebuilds the index from its live rows, which erases the removed ones. No index needs it to stay fast.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_compact(index: Option<&Index>) -> Option<Box<Error>> {
    guard(|| Ok(given(index, "index")?.0.compact()?))
}
