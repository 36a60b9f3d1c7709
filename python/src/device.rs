//! Searches of GPU arrays, which arrive as DLPack capsules.

use std::sync::Mutex;

use dlpark::ffi::{DLDataType, DLDataTypeCode};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::prelude::*;
use warpwalk::gpu::{self, DeviceNeighbors, DeviceQueries, PendingSearch, PreparedSearch};
use warpwalk::{ElementType, Index};

use crate::arguments::Search;
use crate::dlpack::refuse;
use crate::work::{raise, run};

/// The queries, ids, distances and counts.
pub type Capsules<'py> = [Bound<'py, PyAny>; 4];

/// While these live, so does the memory of their arrays.
type Tensors = Vec<ImportedDlpack>;

const ELEMENTS: [(ElementType, DLDataType); 4] = [
    (ElementType::F32, DLDataType::F32),
    (ElementType::F16, DLDataType::scalar(DLDataTypeCode::FLOAT, 16)),
    (ElementType::I8, DLDataType::I8),
    (ElementType::U8, DLDataType::U8),
];

/// The address of a tensor that is `bytes` long, with no gaps.
fn address(tensor: &ImportedDlpack, bytes: usize) -> PyResult<u64> {
    let tensor = tensor.validate().map_err(refuse)?;
    let shape = tensor.shape();
    let strides = tensor.strides_or_compact().map_err(refuse)?;
    // Libraries give an axis of length 1 any stride, which `is_compact` would refuse.
    let packed = |axis: usize| shape[axis] == 1 || strides[axis] == shape[axis + 1..].iter().product::<i64>();
    if tensor.num_bytes() != bytes || !(bytes == 0 || (0..shape.len()).all(packed)) {
        return Err(refuse(format!("an array of shape {shape:?} is not {bytes} contiguous bytes")));
    }
    Ok(tensor.data_ptr() as u64 + tensor.byte_offset())
}

fn import(capsules: &Capsules<'_>, k: usize) -> PyResult<(DeviceQueries, DeviceNeighbors, Tensors)> {
    let tensors = capsules.iter().map(|capsule| from_dlpack(capsule.as_borrowed(), None, None));
    let tensors = tensors.collect::<PyResult<Tensors>>()?;
    let rows = tensors[0].validate().map_err(refuse)?;
    let element = ELEMENTS.iter().find(|(_, dtype)| dtype.matches(rows.dtype()));
    let (&[len, dim], Some(&(element, _))) = (rows.shape(), element) else {
        return Err(refuse("the queries are not a matrix of f32, f16, i8 or u8"));
    };
    let len = len as usize;
    let dim = dim as usize;
    let queries = DeviceQueries::new(address(&tensors[0], rows.num_bytes())?, len, dim, element);
    let neighbors = DeviceNeighbors::new(
        address(&tensors[1], len * k * size_of::<u64>())?,
        address(&tensors[2], len * k * size_of::<f32>())?,
        address(&tensors[3], len * size_of::<u32>())?,
    );
    Ok((queries, neighbors, tensors))
}

/// The Python side keeps it until the search has ended.
#[pyclass(frozen, module = "warpwalk._native")]
pub struct Pending {
    search: PendingSearch,
    _tensors: Tensors,
}

impl Pending {
    pub fn queue(
        index: &Index,
        arrays: Capsules,
        search: Search<'_>,
        timed: bool,
        stream: usize,
    ) -> PyResult<Self> {
        let (queries, neighbors, _tensors) = import(&arrays, search.k)?;
        let options = search.options()?.timed(timed);
        // SAFETY: the stream is the array library's current one, the tensors keep the arrays allocated, and
        // the library orders other uses of them on that stream.
        let search =
            run(arrays[0].py(), || unsafe { index.search_on_stream(queries, neighbors, &options, stream) })?;
        Ok(Self { search, _tensors })
    }
}

#[pymethods]
impl Pending {
    fn poll(&self) -> PyResult<bool> {
        self.search.poll().map_err(raise)
    }

    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        run(py, || self.search.wait())
    }

    fn scanned(&self, py: Python<'_>) -> PyResult<usize> {
        run(py, || self.search.scanned())
    }

    fn elapsed(&self) -> Option<f64> {
        self.search.elapsed().map(|time| time.as_secs_f64())
    }

    fn origin(&self) -> (String, String) {
        (self.search.backend().to_string(), self.search.plan().to_string())
    }
}

#[pyclass(frozen, module = "warpwalk._native")]
pub struct Prepared {
    /// Dropped first, which waits for its launches.
    search: Mutex<PreparedSearch>,
    _tensors: Tensors,
}

impl Prepared {
    pub fn new(index: &Index, arrays: Capsules, search: Search<'_>) -> PyResult<Self> {
        let (queries, neighbors, _tensors) = import(&arrays, search.k)?;
        let options = search.options()?;
        let search = run(arrays[0].py(), || index.prepare(queries, neighbors, &options))?;
        Ok(Self { search: Mutex::new(search), _tensors })
    }
}

#[pymethods]
impl Prepared {
    fn launch(&self, py: Python<'_>, stream: usize) -> PyResult<()> {
        // SAFETY: as in `Pending::queue`. The Python documentation passes on the rules for replays.
        run(py, || unsafe { self.search.lock().unwrap().launch(stream) })
    }

    fn scanned(&self, py: Python<'_>) -> PyResult<usize> {
        run(py, || self.search.lock().unwrap().scanned())
    }

    fn check(&self, py: Python<'_>) -> PyResult<()> {
        run(py, || self.search.lock().unwrap().check())
    }

    fn origin(&self) -> (String, String) {
        let search = self.search.lock().unwrap();
        (search.backend().to_string(), search.plan().to_string())
    }
}

#[pyfunction]
pub fn free_bytes(py: Python<'_>, device: &str) -> PyResult<usize> {
    run(py, || gpu::free_bytes(device.parse()?))
}

#[pyfunction]
pub fn peak_build_bytes(rows: usize, dim: usize, element: &str) -> PyResult<usize> {
    element.parse().and_then(|element| gpu::peak_build_bytes(rows, dim, element)).map_err(raise)
}
