//! Builds an index: from one array, or from batches.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crate::arguments::{array, given, make};
use crate::attributes::{Attributes, columns};
use crate::error::{Error, Result, free, guard};
use crate::index::Index;
use crate::options::Options;
use crate::rows::Rows;

/// Takes the rows of an index a batch at a time. A batch that is refused changes nothing.
pub struct Builder(Option<warpwalk::Builder>);

fn finished() -> Error {
    Error::invalid("`builder` has finished")
}

fn unfinished(builder: Option<&mut Builder>) -> Result<&mut warpwalk::Builder> {
    given(builder, "builder")?.0.as_mut().ok_or_else(finished)
}

/// # Safety
/// As [`array`].
unsafe fn optional_ids<'a>(ids: *const u64, count: usize) -> Result<Option<&'a [u64]>> {
    // SAFETY: the caller's promise is the same.
    (!ids.is_null() || count > 0).then(|| unsafe { array(ids, count, "ids") }).transpose()
}

/// Indexes `rows` under `ids`: one for each, and no two alike. With NULL and 0 for those, a row's id is its
/// number, from 0. `attributes` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_build(
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
    options: Option<&Options>,
    out: Option<&mut MaybeUninit<*mut Index>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let (ids, rows) = unsafe { (optional_ids(ids, id_count)?, given(rows, "rows")?.on_host()?) };
        let options = given(options, "options")?.for_build();
        Ok(Index(warpwalk::Index::build_with_attributes(ids, rows, &columns(attributes), &options)?))
    })
}

/// Opens the device that `options` name.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_builder_new(
    options: Option<&Options>,
    out: Option<&mut MaybeUninit<*mut Builder>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Builder(Some(warpwalk::Builder::new(&given(options, "options")?.for_build())?))))
}

/// Says how many rows there will be in all, so that an index that cannot fit is refused at the first batch.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_builder_expect_rows(
    builder: Option<&mut Builder>,
    count: usize,
) -> Option<Box<Error>> {
    guard(|| Ok(unfinished(builder)?.expect_rows(count)?))
}

/// Adds a batch, given as to warpwalk_build. Either all batches have ids, or none does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_builder_add(
    builder: Option<&mut Builder>,
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (ids, rows) = unsafe { (optional_ids(ids, id_count)?, given(rows, "rows")?.on_host()?) };
        Ok(unfinished(builder)?.add_with_attributes(ids, rows, &columns(attributes))?)
    })
}

/// As warpwalk_builder_add, for rows on the builder's GPU.
///
/// They are read after what is queued on `stream`, a CUstream or cudaStream_t. The ids are on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_builder_add_from_device(
    builder: Option<&mut Builder>,
    ids: *const u64,
    id_count: usize,
    rows: Option<&Rows>,
    attributes: Option<&Attributes>,
    stream: *mut c_void,
) -> Option<Box<Error>> {
    guard(|| {
        let (builder, rows) = (unfinished(builder)?, given(rows, "rows")?.on_device()?);
        let stream = stream.expose_provenance();
        // SAFETY: the header's contract.
        Ok(unsafe {
            builder.add_from_device(optional_ids(ids, id_count)?, rows, &columns(attributes), stream)
        }?)
    })
}

/// Builds the index. Whether that succeeds or fails, the builder can then only be freed.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_builder_finish(
    builder: Option<&mut Builder>,
    out: Option<&mut MaybeUninit<*mut Index>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Index(given(builder, "builder")?.0.take().ok_or_else(finished)?.finish()?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_builder_free(builder: Option<Box<Builder>>) {
    free(builder);
}
