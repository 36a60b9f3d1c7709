//! Searches on the caller's CUDA stream, with queries and answers in GPU memory.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use crate::arguments::{given, make};
use crate::error::{Error, free, guard};
use crate::index::Index;
use crate::rows::Rows;
use crate::search::Neighbors;
use crate::search_options::SearchOptions;

/// A search that has been queued on a stream.
pub struct PendingSearch(warpwalk::gpu::PendingSearch);

/// Queues a search on `stream`, and returns without waiting for it. That is a CUstream or cudaStream_t of the
/// primary context of the index's GPU, or NULL for its default stream.
///
/// The queries' values and the three arrays of `neighbors` are in device, pool or pinned memory; any other is
/// refused. Until the search ends, keep them allocated, and neither write the queries nor touch the answers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_search_on_stream(
    index: Option<&Index>,
    queries: Option<&Rows>,
    options: Option<&SearchOptions>,
    neighbors: Option<&Neighbors>,
    stream: *mut c_void,
    out: Option<&mut MaybeUninit<*mut PendingSearch>>,
) -> Option<Box<Error>> {
    make(out, || {
        let (Index(index), queries) = (given(index, "index")?, given(queries, "queries")?);
        let (options, neighbors) = (given(options, "options")?, given(neighbors, "neighbors")?);
        neighbors.check_shape(queries, options)?;
        let (queries, neighbors) = (queries.on_device()?, neighbors.on_device());
        let stream = stream.expose_provenance();
        // SAFETY: the header's contract.
        Ok(PendingSearch(unsafe { index.search_on_stream(queries, neighbors, &options.inner, stream) }?))
    })
}

/// Waits until the answers are written. A query with NaN or infinity is an error that names it: that query has
/// no hits, and the others are answered.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_pending_search_wait(pending: Option<&PendingSearch>) -> Option<Box<Error>> {
    guard(|| Ok(given(pending, "pending")?.0.wait()?))
}

/// Says whether the answers are written. It never waits, and fails as warpwalk_pending_search_wait does.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_pending_search_poll(
    pending: Option<&PendingSearch>,
    done: Option<&mut MaybeUninit<bool>>,
) -> Option<Box<Error>> {
    guard(|| {
        given(done, "done")?.write(given(pending, "pending")?.0.poll()?);
        Ok(())
    })
}

/// It neither waits for the search nor cancels it.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_pending_search_free(pending: Option<Box<PendingSearch>>) {
    free(pending);
}
