//! Device memory for an array that may keep growing. A large one grows in place, where the GPU can map memory.

use crate::cuda::kernels::CopyColumns;
use crate::cuda::runtime::{BuildStream, DeviceBuffer, MappedBuffer};
use crate::types::{ErrorKind, Result};

/// Up to this size it grows by a copy, since mapped memory comes in large pieces.
const MOST_COPIED: usize = if cfg!(test) { 4 << 10 } else { 16 << 20 };

/// A mapped one has addresses for this many times its first size. It grows by as small a share, if there is room.
const GROWTH_IN_PLACE: usize = 64;

/// Any other grows by one part in this many.
const GROWTH_BY_COPY: usize = 4;

/// Dropping it waits for the stream that it was made for, or last [moved to](Self::moved_to).
pub(crate) enum GrowingBuffer {
    Plain(DeviceBuffer),
    Mapped(MappedBuffer),
}

impl GrowingBuffer {
    pub fn new(stream: &BuildStream, bytes: usize) -> Result<Self> {
        // Copies go in whole pieces.
        let bytes = bytes.next_multiple_of(256);
        if bytes > MOST_COPIED && stream.gpu.maps_memory {
            let most = (GROWTH_IN_PLACE * bytes).min(stream.limits().memory).max(bytes);
            return stream.map(bytes, most).map(Self::Mapped);
        }
        stream.alloc(bytes).map(Self::Plain)
    }

    /// No other stream uses it any more.
    pub fn moved_to(self, stream: &BuildStream) -> Self {
        match self {
            Self::Plain(buffer) => Self::Plain(stream.take_over(buffer)),
            Self::Mapped(buffer) => Self::Mapped(buffer.moved_to(stream.shared())),
        }
    }

    /// Makes room for `bytes`, and unless it `is_final` for some more. If that cannot be in place, it gives a new
    /// buffer with the first `kept`.
    pub fn reserve(
        &self,
        stream: &BuildStream,
        kept: usize,
        bytes: usize,
        is_final: bool,
    ) -> Result<Option<Self>> {
        let len = self.len();
        let ample = |share: usize| if is_final { bytes } else { bytes.max(len + len / share) };
        match self {
            _ if bytes <= len => Ok(None),
            Self::Mapped(buffer) if bytes <= buffer.room() => {
                let grown = buffer.grow(ample(GROWTH_IN_PLACE).min(buffer.room())).or_else(|error| {
                    if error.kind() != ErrorKind::OutOfMemory {
                        return Err(error);
                    }
                    stream.gpu.pool.trim_fully();
                    buffer.grow(bytes)
                });
                grown.map(|()| None)
            }
            _ if bytes > MOST_COPIED && stream.gpu.maps_memory => self.copy(stream, kept, bytes).map(Some),
            _ => self.copy(stream, kept, ample(GROWTH_BY_COPY)).map(Some),
        }
    }

    /// A new buffer of `bytes`, with the first `kept`.
    pub fn copy(&self, stream: &BuildStream, kept: usize, bytes: usize) -> Result<Self> {
        let copy = Self::new(stream, bytes)?;
        stream.launch(&CopyColumns::bytes(self.address(), copy.address(), kept).launch())?;
        // This one may belong to an earlier stream, and would not wait for the copy.
        stream.finish().map(|()| copy)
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
