//! Opens DLPack capsules.

use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;

pub fn refuse(reason: impl ToString) -> PyErr {
    PyBufferError::new_err(reason.to_string())
}

/// Where a capsule's values lie. While this lives, so does their memory.
#[pyclass(frozen, module = "warpwalk._native")]
pub struct Tensor {
    #[pyo3(get)]
    address: u64,
    #[pyo3(get)]
    shape: Vec<i64>,
    /// In values, not bytes.
    #[pyo3(get)]
    strides: Vec<i64>,
    /// DLPack's type code, bits and lanes.
    #[pyo3(get)]
    dtype: (u8, u8, u16),
    #[pyo3(get)]
    device_type: u32,
    _owner: ImportedDlpack,
}

#[pymethods]
impl Tensor {
    #[new]
    fn new(capsule: Bound<'_, PyAny>) -> PyResult<Self> {
        let owner = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = owner.validate().map_err(refuse)?;
        let dtype = tensor.dtype();
        Ok(Self {
            address: tensor.data_ptr() as u64 + tensor.byte_offset(),
            shape: tensor.shape().to_vec(),
            strides: tensor.strides_or_compact().map_err(refuse)?.into_owned(),
            dtype: (dtype.code.0, dtype.bits, dtype.lanes),
            device_type: tensor.device().device_type.0,
            _owner: owner,
        })
    }
}
