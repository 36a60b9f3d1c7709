//! The CPU back end.
use std::sync::Arc;

use crate::contents::{Contents, Settings};
use crate::plan::Request;
use crate::{BuildOptions, Neighbors, Result, Vectors};

pub(crate) struct CpuIndex;

impl CpuIndex {
    pub fn build(_ids: Option<&[u64]>, _rows: Vectors<'_>, _options: &BuildOptions) -> Result<Self> {
        todo!()
    }
    pub fn new(_contents: Arc<Contents>, _settings: &Settings) -> Self {
        todo!()
    }
    pub fn search(&self, _queries: Vectors<'_>, _request: &Request) -> Neighbors {
        todo!()
    }
    pub fn contents(&self) -> Arc<Contents> {
        todo!()
    }
}
