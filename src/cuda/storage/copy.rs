//! Copies of rows within the device, and between chosen slots and the host.

use super::arena::borrow_arena;
use crate::cuda::kernels::{CopyColumns, DeviceRows, Kernel, Launch};
use crate::cuda::runtime::BuildStream;
use crate::types::Result;

/// The kernel's unit.
pub(crate) const COPY_PIECE: u32 = 16;

/// The most device memory that rows pass through on their way.
const TRANSIT_BYTES: usize = 64 << 20;

impl CopyColumns {
    /// Whole rows of `stride` bytes.
    pub fn rows(from: u64, to: u64, stride: u32, count: usize) -> Self {
        let columns = stride / COPY_PIECE;
        Self {
            from,
            to,
            from_stride: columns,
            to_stride: columns,
            columns,
            rows: count as u32,
            ..Self::default()
        }
    }

    /// Rounds up to whole pieces, for which every array has room.
    pub fn bytes(from: u64, to: u64, bytes: usize) -> Self {
        Self::rows(from, to, COPY_PIECE, bytes.div_ceil(COPY_PIECE as usize))
    }

    pub fn launch(&self) -> Launch {
        Launch::threads(Kernel::CopyColumns, self.rows as usize * self.columns as usize, self)
    }
}

/// Downloads the first `row_bytes` of the row in each of `slots`.
pub(crate) fn gather(
    stream: &BuildStream,
    rows: DeviceRows,
    slots: &[u32],
    to: &mut [u8],
    row_bytes: usize,
) -> Result<()> {
    let step = (TRANSIT_BYTES / rows.stride as usize).min(slots.len()).max(1);
    let (sources, transit) = borrow_arena(stream, |arena| {
        (arena.array::<u32>(step), arena.array::<u8>(step * rows.stride as usize))
    })?;
    for (slots, to) in slots.chunks(step).zip(to.chunks_mut(step * row_bytes)) {
        stream.upload(sources, bytemuck::cast_slice(slots))?;
        stream.launch(
            &CopyColumns { sources, ..CopyColumns::rows(rows.data, transit, rows.stride, slots.len()) }
                .launch(),
        )?;
        stream.download_rows(transit, rows.stride as usize, to, row_bytes)?;
    }
    Ok(())
}
