//! Copies of rows within the device, and between chosen slots and the host.

use super::carve::borrow;
use super::records::{Rows, records};
use crate::cuda::Work;
use crate::cuda::kernels::{Kernel, Launch};
use crate::error::Result;

/// The kernel's unit.
pub(super) const PIECE: u32 = 16;

/// The most device memory that rows pass through on their way.
const TRANSIT_BYTES: usize = 64 << 20;

records! {
    /// In pieces; see `kernels/reorder.cu`.
    pub(super) struct CopyColumns {
        from: u64,
        to: u64,
        sources: u64,
        targets: u64,
        from_stride: u32,
        to_stride: u32,
        columns: u32,
        rows: u32,
    }
}

impl CopyColumns {
    /// Whole rows of `stride` bytes.
    pub fn rows(from: u64, to: u64, stride: u32, count: usize) -> Self {
        let columns = stride / PIECE;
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
        Self::rows(from, to, PIECE, bytes.div_ceil(PIECE as usize))
    }

    pub fn launch(&self) -> Launch {
        Launch::threads(Kernel::CopyColumns, self.rows as usize * self.columns as usize, self)
    }
}

/// Downloads the first `row_bytes` of the row in each of `slots`.
pub(super) fn gather(work: &Work, rows: Rows, slots: &[u32], to: &mut [u8], row_bytes: usize) -> Result<()> {
    let step = (TRANSIT_BYTES / rows.stride as usize).min(slots.len()).max(1);
    let (sources, transit) =
        borrow(work, |carver| (carver.array::<u32>(step), carver.array::<u8>(step * rows.stride as usize)))?;
    for (slots, to) in slots.chunks(step).zip(to.chunks_mut(step * row_bytes)) {
        work.upload(sources, bytemuck::cast_slice(slots))?;
        work.launch(
            &CopyColumns { sources, ..CopyColumns::rows(rows.data, transit, rows.stride, slots.len()) }
                .launch(),
        )?;
        work.download_rows(transit, rows.stride as usize, to, row_bytes)?;
    }
    Ok(())
}

/// Uploads a whole row to each of `slots`, which differ.
pub(super) fn scatter(work: &Work, rows: Rows, slots: &[u32], from: &[u8]) -> Result<()> {
    let (targets, transit) =
        borrow(work, |carver| (carver.array::<u32>(slots.len()), carver.array::<u8>(from.len())))?;
    work.upload(targets, bytemuck::cast_slice(slots))?;
    work.upload(transit, from)?;
    work.launch(
        &CopyColumns { targets, ..CopyColumns::rows(transit, rows.data, rows.stride, slots.len()) }.launch(),
    )
}
