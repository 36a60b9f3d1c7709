//! Where a saved index is read from: a file, or bytes in memory.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::types::{Error, Result};

pub(crate) enum Source<'a> {
    File { path: &'a Path, file: File },
    Bytes(&'a [u8]),
}

impl<'a> Source<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        open_regular(path).map(|(file, _)| Self::File { path, file })
    }

    /// Another handle of the same file, if it is one.
    pub fn file(&self) -> Result<Option<File>> {
        match self {
            Self::File { path, file } => file.try_clone().map(Some).map_err(|cause| unreadable(path, cause)),
            Self::Bytes(_) => Ok(None),
        }
    }

    pub fn length(&self) -> Result<u64> {
        match self {
            Self::File { path, file } => {
                file.metadata().map(|file| file.len()).map_err(|cause| unreadable(path, cause))
            }
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// The bytes wanted lie within [`length`](Self::length).
    pub fn read_at(&self, out: &mut [u8], offset: u64) -> Result<()> {
        match self {
            Self::File { path, file } => {
                file.read_exact_at(out, offset).map_err(|cause| unreadable(path, cause))?;
            }
            Self::Bytes(bytes) => out.copy_from_slice(&bytes[offset as usize..][..out.len()]),
        }
        Ok(())
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, .. } => path.display().fmt(f),
            Self::Bytes(_) => f.write_str("the buffer"),
        }
    }
}

/// The file and its length.
pub(crate) fn open_regular(path: &Path) -> Result<(File, u64)> {
    let open = || {
        // Opening a pipe could wait for ever.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = File::open(path)?;
        file.metadata().map(|metadata| (file, metadata.len()))
    };
    open().map_err(|cause| unreadable(path, cause))
}

#[track_caller]
pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Error {
    Error::io(format_args!("read {}", path.display()), cause)
}
