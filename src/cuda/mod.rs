//! The CUDA back end.

mod codes;
mod compute;
mod context;
mod diagnosis;
mod driver;
mod flight;
mod fork;
mod gpu;
mod kernels;
mod memory;
mod module;
mod staging;
mod stream;
mod system;
mod work;

use std::sync::Arc;

pub(crate) use gpu::{Gpu, Limits};
pub(crate) use memory::DeviceBuffer;
pub(crate) use system::select;
pub(crate) use work::Work;

use crate::contents::{Contents, Settings};
use crate::plan::Request;
use crate::{Backend, BuildOptions, LoadOptions, Neighbors, Result, Vectors};

pub(crate) struct CudaIndex;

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
