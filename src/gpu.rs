//! Searching on your own CUDA stream, with queries and answers in GPU memory.
//!
//! Streams are passed as raw handles and memory as addresses, so they may come from any library that
//! uses the GPU's primary context. [`Stream`] and [`Buffer`] are there for programs that have none.
//!
//! ```no_run
//! use warpwalk::gpu::{DeviceNeighbors, DeviceQueries, Stream};
//! use warpwalk::{Device, ElementType, Index, LoadOptions, SearchOptions};
//!
//! let index = Index::load("index.ww", &LoadOptions::new().device(Device::Cuda(0)))?;
//! let count = 100;
//! let dim = index.info().dim;
//! let k = 10;
//! let stream = Stream::new(Device::Cuda(0))?;
//! let rows = stream.upload(&vec![0.5f32; count * dim])?;
//! let ids = stream.zeros::<u64>(count * k)?;
//! let distances = stream.zeros::<f32>(count * k)?;
//! let counts = stream.zeros::<u32>(count)?;
//!
//! let queries = DeviceQueries::new(rows.address(), count, dim, ElementType::F32);
//! let neighbors = DeviceNeighbors::new(ids.address(), distances.address(), counts.address());
//! // SAFETY: the stream and the buffers outlive the search, and nothing else uses them.
//! let pending = unsafe { index.search_on_stream(queries, neighbors, &SearchOptions::new(k), stream.handle()) }?;
//! pending.wait()?;
//! println!("{:?}", &ids.download()?[..k]);
//! # Ok::<(), warpwalk::Error>(())
//! ```

pub use crate::cuda::{
    Buffer, DeviceNeighbors, DeviceQueries, DeviceVectors, PendingSearch, PreparedSearch, Stream, Value,
    free_bytes,
};
use crate::types::{ElementType, Result, RowType, check_dim, check_len};

/// The most device memory that building an index of `rows` rows takes at one time, if 8-bit codes can
/// tell its near neighbours apart. It needs no GPU.
///
/// Other data, such as tight clusters that lie far apart, is built from float codes and takes about 3 more
/// bytes a value. With [`rows_on_host`](crate::BuildOptions::rows_on_host), take off the rows' own size.
/// Rows that short codes suit take much less, and so does a build under a
/// [`memory_budget`](crate::BuildOptions::memory_budget).
pub fn peak_build_bytes(rows: usize, dim: usize, element: ElementType) -> Result<usize> {
    check_len(rows)?;
    check_dim(dim)?;
    Ok(crate::cuda::peak_build_bytes(rows, RowType { dim, element }))
}
