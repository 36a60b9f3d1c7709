//! The index file.
use std::path::Path;

use crate::Result;
use crate::contents::{Contents, Settings};

pub(crate) fn read(_path: &Path) -> Result<(Settings, Contents)> {
    todo!()
}
pub(crate) fn write(_path: &Path, _settings: &Settings, _contents: &Contents) -> Result<()> {
    todo!()
}
