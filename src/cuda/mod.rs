//! The CUDA back end.
mod kernels;

use std::sync::Arc;

use crate::contents::{Contents, Settings};
use crate::plan::Request;
use crate::{
    Advice, Backend, BuildOptions, Device, Error, ErrorKind, LoadOptions, Neighbors, Result, Vectors,
};

pub(crate) struct Gpu;
pub(crate) struct CudaIndex;

/// The GPU that `device` means, or `None` for the CPU.
pub(crate) fn select(device: Device) -> Result<Option<Arc<Gpu>>> {
    match device {
        Device::Cuda(_) => Err(Error::new(ErrorKind::NoDevice, Advice::FixCall, "no CUDA back end")),
        _ => Ok(None),
    }
}

impl CudaIndex {
    pub fn build(
        _gpu: Arc<Gpu>,
        _ids: Option<&[u64]>,
        _rows: Vectors<'_>,
        _options: &BuildOptions,
    ) -> Result<Self> {
        todo!()
    }
    pub fn upload(
        _gpu: Arc<Gpu>,
        _contents: Arc<Contents>,
        _settings: &Settings,
        _options: &LoadOptions,
    ) -> Result<Self> {
        todo!()
    }
    pub fn search(&self, _queries: Vectors<'_>, _request: &Request) -> Result<Neighbors> {
        todo!()
    }
    pub fn contents(&self) -> Result<Arc<Contents>> {
        todo!()
    }
    pub fn backend(&self) -> Backend {
        todo!()
    }
}
