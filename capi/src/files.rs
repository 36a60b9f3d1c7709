//! Keeps an index in a file.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use crate::arguments::{self, given, make};
use crate::error::{Error, guard};
use crate::index::Index;
use crate::options::Options;

/// Opens a saved index, on any back end. A cut or altered file is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_load(
    path: *const c_char,
    options: Option<&Options>,
    out: Option<&mut MaybeUninit<*mut Index>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let path = unsafe { arguments::path(path, "path") }?;
        Ok(Index(warpwalk::Index::load(path, &given(options, "options")?.for_load())?))
    })
}

/// Writes the index to `path`, atomically: after a failure or a crash, the old file is whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_save(index: Option<&Index>, path: *const c_char) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    guard(|| Ok(given(index, "index")?.0.save(unsafe { arguments::path(path, "path") }?)?))
}

/// Makes the writes since this index loaded or saved `path` durable there, at the cost of those writes.
///
/// If anything else has changed the file since, it fails with WARPWALK_KIND_CONFLICT and changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_save_changes(
    index: Option<&Index>,
    path: *const c_char,
) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    guard(|| Ok(given(index, "index")?.0.save_changes(unsafe { arguments::path(path, "path") }?)?))
}
