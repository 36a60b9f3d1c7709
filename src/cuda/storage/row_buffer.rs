//! Room on the device for rows that may keep coming.

use crate::cuda::kernels::CopyColumns;
use crate::cuda::runtime::{BuildStream, DeviceBuffer, MappedBuffer};
use crate::types::Result;

/// Up to this size it grows by a copy, since a range for mapping takes as many addresses as the card has bytes.
const MOST_COPIED: usize = if cfg!(test) { 4 << 10 } else { 16 << 20 };

/// Dropping it waits for the stream that last [took it over](Self::moved_to).
pub(crate) enum RowBuffer {
    Plain(DeviceBuffer),
    Mapped(MappedBuffer),
}

impl RowBuffer {
    /// No other stream uses it any more.
    pub fn moved_to(self, stream: &BuildStream) -> Self {
        match self {
            Self::Plain(buffer) => Self::Plain(stream.take_over(buffer)),
            Self::Mapped(buffer) => Self::Mapped(buffer.moved_to(stream.shared())),
        }
    }

    /// Makes room for `bytes`, and keeps the first `kept`. Unless it `is_final`, more may be wanted later.
    pub fn reserve(&mut self, stream: &BuildStream, kept: usize, bytes: usize, is_final: bool) -> Result<()> {
        let grown = match self {
            _ if bytes <= self.len() => return Ok(()),
            Self::Mapped(buffer) => return buffer.grow(bytes),
            Self::Plain(_) if is_final => Self::Plain(stream.alloc(bytes)?),
            Self::Plain(_) if bytes > MOST_COPIED && stream.gpu.maps_memory => {
                let mut buffer = MappedBuffer::new(stream.shared(), stream.limits().memory)?;
                buffer.grow(bytes)?;
                Self::Mapped(buffer)
            }
            Self::Plain(buffer) => Self::Plain(stream.alloc(bytes.max(buffer.len() + buffer.len() / 4))?),
        };
        stream.launch(&CopyColumns::bytes(self.address(), grown.address(), kept).launch())?;
        // The old memory belongs to an earlier stream, and would not wait for the copy.
        stream.finish()?;
        *self = grown;
        Ok(())
    }

    pub fn address(&self) -> u64 {
        match self {
            Self::Plain(buffer) => buffer.address(),
            Self::Mapped(buffer) => buffer.address(),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Plain(buffer) => buffer.len(),
            Self::Mapped(buffer) => buffer.len(),
        }
    }
}
