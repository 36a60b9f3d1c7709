//! Reads another library's file from start to end, and knows how much of it is left.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bytemuck::Pod;

use crate::format::{open_regular, unreadable};
use crate::types::room::zeros;
use crate::types::{Error, Result};

pub(crate) struct Input<'a> {
    path: &'a Path,
    file: BufReader<File>,
    left: u64,
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let (file, left) = open_regular(path)?;
        Ok(Self { path, file: BufReader::with_capacity(1 << 16, file), left })
    }

    /// The next bytes, without consuming them.
    pub fn peek(&mut self) -> Result<&[u8]> {
        self.file.fill_buf().map_err(|cause| unreadable(self.path, cause))
    }

    /// Checks that `count` items of `size` bytes are left. Call it before allocating for them.
    pub fn check_holds(&self, count: usize, size: usize, what: &str) -> Result<()> {
        let wanted = count as u128 * size as u128;
        let left = self.left;
        if wanted > left.into() {
            return Err(
                self.damaged(format_args!("it is cut short, at {left} of the {wanted} bytes of {what}"))
            );
        }
        Ok(())
    }

    pub fn read_into(&mut self, out: &mut [u8], what: &str) -> Result<()> {
        self.check_holds(out.len(), 1, what)?;
        self.left -= out.len() as u64;
        self.file.read_exact(out).map_err(|cause| unreadable(self.path, cause))
    }

    pub fn value<T: Pod>(&mut self, what: &str) -> Result<T> {
        let mut value = T::zeroed();
        self.read_into(bytemuck::bytes_of_mut(&mut value), what)?;
        Ok(value)
    }

    pub fn values<T: Pod>(&mut self, count: usize, what: &str) -> Result<Vec<T>> {
        self.check_holds(count, size_of::<T>(), what)?;
        let mut values = zeros(count, what)?;
        self.read_into(bytemuck::cast_slice_mut(&mut values), what)?;
        Ok(values)
    }

    /// Passes `count` items of `size` bytes.
    pub fn skip(&mut self, count: usize, size: usize, what: &str) -> Result<()> {
        self.check_holds(count, size, what)?;
        let bytes = (count * size) as u64;
        self.left -= bytes;
        self.file.seek_relative(bytes.cast_signed()).map_err(|cause| unreadable(self.path, cause))
    }

    pub fn finish(&self) -> Result<()> {
        match self.left {
            0 => Ok(()),
            left => Err(self.damaged(format_args!("{left} bytes follow the end of the index"))),
        }
    }

    /// The file is not as its library writes them.
    #[track_caller]
    pub fn damaged(&self, fault: impl Display) -> Error {
        Error::corrupt(format!("cannot import {}: {fault}", self.path.display()))
    }

    /// The file may be sound, but warpwalk cannot use it.
    #[track_caller]
    pub fn unusable(&self, cause: impl Display) -> Error {
        Error::invalid(format!("cannot import {}: {cause}", self.path.display()))
    }
}
